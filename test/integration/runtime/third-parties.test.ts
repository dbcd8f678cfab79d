/** Patches and pipelines among other people's webhooks and quotas, and after their objects have gone back in time. */
import { afterAll, describe, expect, test } from "vitest";
import { Secret } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, cli, kind } from "../../support/cluster/cluster.ts";
import { relabel, stamp, startThirdParty } from "../../support/cluster/mutating-webhook.ts";
import { PatchFixture, patchType } from "../../support/patches/fixture.ts";
import { allVerbs, namedAfterSource, OperatorFixture } from "../../support/pipelines/pipelines.ts";

const modules = { patches: { enabled: true }, pipelines: { enabled: true } };
// The second has a namespace in which records can be made to fail.
const [release, crowded] = await Promise.all([
  installChartRbac(afterAll, modules),
  installChartRbac(afterAll, modules),
]);
const Quota = kind("v1", "ResourceQuota");
const reverting = { deletionPolicy: "Revert" };

const shout = ({ metadata, data }) =>
  metadata.labels?.role !== "from" && data?.v ? [{ op: "add", path: "/data/v", value: data.v.toUpperCase() }] : [];
const strip =
  (field) =>
  ({ metadata }) =>
    metadata[field] && metadata.labels?.role !== "from" ? [{ op: "remove", path: `/metadata/${field}` }] : [];
const refuse = (what, words) => (object) => {
  if (object.kind === what) throw new Error(words);
  return [];
};

/** Resolves, once it is in force, to the function that lifts it. */
async function forbidMore(namespace, resource) {
  const metadata = { namespace, name: "full" };
  await admin.create(Quota, { metadata, spec: { hard: { [resource]: "0" } } });
  await until("the quota", async () => (await admin.get(Quota, metadata)).status?.used);
  return () => admin.delete(Quota, metadata);
}

async function pipeline(t, type, mutations, within = release) {
  const fixture = await OperatorFixture.create(t, within);
  const account = await fixture.account("a", [{ group: "", resource: "configmaps", verbs: allVerbs }]);
  await fixture.put("a", "from", { v: "lower" });
  if (type === "Patcher") await fixture.put("a-copy", undefined, { v: "OLD" });
  const party = await startThirdParty(t, fixture.namespace, mutations);
  const controller = {
    name: "c",
    sources: [fixture.source("from")],
    pipeline: [{ "@project": { metadata: namedAfterSource(), data: "$.data" } }],
    target: { apiGroup: "", kind: "ConfigMap", type, retractDelay: type === "Patcher" ? "0" : undefined },
  };
  return { fixture, party, run: () => fixture.apply("o", [controller], account) };
}

/** Resolves to the function that puts these objects back as they are now, as a restore of etcd would. */
async function snapshotOf(...reads) {
  const saved = (await Promise.all(reads.map((read) => read()))).flat();
  return async () => {
    for (const { metadata, ...object } of saved) {
      const { name, namespace, labels, annotations } = metadata;
      const earlier = { ...object, metadata: { name, namespace, labels, annotations } };
      await ((await admin.get(object, metadata)) ? admin.update(object, earlier) : admin.create(object, earlier));
    }
  };
}

describe.concurrent("a Patch", () => {
  test("whose targets a webhook annotates on every write is in sync after one write, and reverts only what it wrote", async (t) => {
    const fixture = await PatchFixture.create(t, release);
    for (const name of ["a", "b"]) await fixture.put(name, { v: "old" });
    const party = await startThirdParty(t, fixture.namespace, [relabel, stamp]);
    const entries = {
      a: fixture.entry("a", "data: {v: new}"),
      b: fixture.entry("b", "data: {v: new}", { patchType: patchType.apply }),
    };

    const patch = await fixture.apply("p", entries, reverting);

    await fixture.waitForReason("p", "InSync");
    expect(party.writes.toSorted()).toEqual(["UPDATE ConfigMap/a", "UPDATE ConfigMap/b"]);
    for (const { data } of await fixture.records(patch))
      expect(atob(data["record.json"])).not.toMatch(/audit|managed-by/);
    await fixture.delete("p");
    for (const name of ["a", "b"]) await fixture.waitForData(name, "v", "old");
  });

  test("whose value a webhook rewrites is in sync with the value that is stored", async (t) => {
    const fixture = await PatchFixture.create(t, release);
    for (const name of ["a", "b"]) await fixture.put(name, { v: "old" });
    await startThirdParty(t, fixture.namespace, [shout, stamp]);

    await fixture.apply("a", { e: fixture.entry("a", "data: {v: lower}") });
    await fixture.apply("b", { e: fixture.entry("b", "data: {v: lower}", { patchType: patchType.apply }) });

    for (const name of ["a", "b"]) {
      await fixture.waitForReason(name, "InSync");
      expect(await fixture.data(name)).toEqual({ v: "LOWER" });
    }
  });

  test("whose status is refused is stuck in keelson status, with the policy's words, until that ends", async (t) => {
    const fixture = await PatchFixture.create(t, release);
    await fixture.put("a");
    const party = await startThirdParty(t, fixture.namespace, [refuse("Patch", "frozen today")], ["patches/status"]);
    const shown = (state) =>
      until(`the Patch to be ${state}`, async () => {
        const { stdout } = await cli(["status", "-n", fixture.namespace, "-o=json"]);
        return JSON.parse(stdout).find((one) => one.kind === "Patch" && one.state === state);
      });

    await fixture.apply("p", { e: fixture.entry("a", "data: {v: new}") });

    expect(await shown("Stuck")).toMatchObject({ reason: "WriteRefused", message: expect.stringContaining("frozen") });
    party.mutations = [];
    await shown("Ready");
  });

  test("follows a source and a lookup of a kind that has neither watches nor versions", async (t) => {
    const fixture = await PatchFixture.create(t, release);
    await fixture.put("a");
    let health = "fine";
    fixture.proxy.rule = ({ path, isWatch }) => {
      if (!path.includes("/componentstatuses")) return undefined;
      const object = { apiVersion: "v1", kind: "ComponentStatus", metadata: { name: "etcd-0" }, health };
      const body = path.endsWith("/etcd-0") ? object : { metadata: {}, items: [object] };
      return isWatch ? { status: 405 } : { status: 200, body };
    };
    const sourceObjectRefs = [{ apiVersion: "v1", kind: "ComponentStatus", name: "etcd-0" }];
    const listed = '(index (lookup "v1" "ComponentStatus" "" "").items 0)';
    await fixture.apply("p", {
      e: fixture.entry("a", "data: {source: {{ (index . 1).health }} }", { sourceObjectRefs }),
    });
    await fixture.apply("q", { e: fixture.entry("a", `data: {lookup: {{ ${listed}.health }} }`) });
    for (const name of ["p", "q"]) await fixture.waitForReason(name, "InSync");

    health = "ill";

    for (const key of ["source", "lookup"]) await fixture.waitForData("a", key, "ill");
  });

  test("gives back the first value though a record that it had removed has come back", async (t) => {
    const fixture = await PatchFixture.create(t, release);
    await fixture.put("a", { v: "first" });
    const patch = await fixture.apply("p", { e: fixture.entry("a", "data: {v: patched}") }, reverting);
    await fixture.waitForData("a", "v", "patched");
    const restore = await snapshotOf(() => fixture.records(patch));
    await fixture.apply("p", { e: fixture.entry("a", "{}") }, reverting);
    await until("the record to go", async () => (await fixture.records(patch)).length === 0);

    await restore();
    await fixture.edit("a", { data: { v: "patched" } });
    await fixture.delete("p");

    await fixture.waitForDeletion("p");
    expect(await fixture.data("a")).toEqual({ v: "first" });
  });
});

describe.concurrent("a pipeline", () => {
  test.for(["Updater", "Patcher"])("%s lets a rewritten value stand until the row changes it", async (type, t) => {
    const { fixture, party, run } = await pipeline(t, type, [shout, relabel, stamp]);

    await run();

    await fixture.has("a-copy", { v: "LOWER" });
    await fixture.waitForReason("o", "Ready");
    await fixture.edit("a", { data: { v: "next" } });
    await fixture.has("a-copy", { v: "NEXT" });
    expect(party.writes.length).toBeLessThan(10);
  });

  test.for(["labels", "annotations"])("overwrites nothing while a webhook strips its %s", async (field, t) => {
    const { fixture, party, run } = await pipeline(t, "Patcher", [strip(field)]);

    await run();

    await fixture.waitForReason("o", "ReconciliationFailed", /webhook removes or changes its label or annotation/);
    expect(party.writes).toEqual([]);
  });

  test("names the quota that refuses its object", async (t) => {
    const { fixture, run } = await pipeline(t, "Updater", []);
    await forbidMore(fixture.namespace, "configmaps");

    await run();

    await fixture.waitForReason("o", "ReconciliationFailed", /exceeded quota: full/);
  });

  test("saves a value again whose record has gone back with its object", async (t) => {
    const { fixture, run } = await pipeline(t, "Patcher", []);
    await fixture.edit("a-copy", { data: { w: "first" } });
    await run();
    await fixture.has("a-copy", { v: "lower", w: "first" });
    const restore = await snapshotOf(
      () => fixture.records("o"),
      () => fixture.read("a-copy"),
    );
    await fixture.edit("a", { data: { w: "patched" } });
    await fixture.has("a-copy", { v: "lower", w: "patched" });

    await restore();
    await fixture.has("a-copy", { v: "lower", w: "patched" });
    await fixture.stop();
    await fixture.remove("a");
    await fixture.start();

    await fixture.has("a-copy", { v: "OLD", w: "first" });
  });
});

describe.concurrent("a revert record", () => {
  test("that a quota refuses or a webhook spoils keeps its target from being written", async (t) => {
    const [patches, { fixture, run }] = await Promise.all([
      PatchFixture.create(t, crowded),
      pipeline(t, "Patcher", [], crowded),
    ]);
    await patches.put("a", { v: "OLD" });
    const party = await startThirdParty(t, crowded.namespace, [], ["secrets"]);
    const lift = await forbidMore(crowded.namespace, "secrets");
    const bothSay = async (words) => {
      await patches.waitForReason("p", "RevertBlocked", ({ conditions }) => words.test(conditions[0].message));
      await fixture.waitForReason("o", "ReconciliationFailed", words);
      expect([await patches.data("a"), (await fixture.read("a-copy")).data]).toEqual([{ v: "OLD" }, { v: "OLD" }]);
    };

    await Promise.all([patches.apply("p", { e: patches.entry("a", "data: {v: new}") }, reverting), run()]);
    await bothSay(/exceeded quota: full/);
    party.mutations = [strip("annotations")];
    await lift();

    await bothSay(/a mutating webhook changes/);
    const secrets = await admin.list(Secret, { namespace: crowded.namespace });
    expect(secrets.filter(({ type }) => type === "keelson.dev/revert-record")).toEqual([]);
  });
});
