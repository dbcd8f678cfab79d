/** What a plan says that Patches and pipelines do in answer to a change. */
import { describe, expect, test } from "vitest";
import { unique } from "../../support/cluster/cluster.ts";
import { detailsOf, outline, PlanFixture, stepsOf } from "../../support/plan/fixture.ts";
import {
  account,
  configMap,
  copier,
  deployment,
  install,
  object,
  operator,
  patch,
  redkey,
  ref,
  secret,
} from "../../support/plan/manifests.ts";

const labelling = (value) => `metadata: {labels: {team: ${value}}}`;
const imageFromSource = 'spec: {template: {spec: {containers: [{name: app, image: "{{ (index . 1).data.image }}"}]}}}';

/** A namespace with these objects, on which Keelson has done its work. */
async function running(t, objectsIn) {
  const f = await PlanFixture.create(t);
  await f.apply([...account("writer", f.namespace), ...objectsIn(f.namespace)]);
  await f.runKeelson();
  return [f, f.namespace];
}

describe.concurrent("keelson plan, with Patches and pipelines", () => {
  test("a change is followed through a pipeline and a Patch to the migration that it starts", async (t) => {
    const [f] = await running(t, (ns) => [
      configMap("release", { image: "app:1" }, { role: "given" }),
      deployment("web", { migration: { enabled: "true", args: '["migrate"]' } }),
      operator(ns, "copy", copier(ns, "given", "copy")),
      patch("image", ref(ns, "Deployment", "web"), imageFromSource, [ref(ns, "ConfigMap", "release-copy")]),
    ]);

    const plan = await f.plan([configMap("release", { image: "app:2" }, { role: "given" })]);

    expect(outline(plan)).toEqual([
      "Changed ConfigMap release",
      "  Changed ConfigMap release-copy",
      "    Changed Deployment web",
      "      MigrationRuns Deployment web",
    ]);
    expect(stepsOf(plan, "Changed").map(({ by }) => by?.kind)).toEqual([undefined, "Operator", "Patch"]);
    expect(outline(await f.plan([configMap("release", { image: "app:1" }, { role: "given" })]))).toEqual([]);
  });

  test("a renamed install answers, also beside one that has the chart's name", async (t) => {
    const [f] = await running(t, (ns) => [patch("team", ref(ns, "ConfigMap"), labelling("shop"))]);

    const plan = await f.plan([install("keelson", "migrations", 1), install("patcher", "patches", 1), configMap("a")]);

    expect(stepsOf(plan, "Changed").map(({ object, by }) => [object.name, by?.name])).toEqual([["a", "team"]]);
  });

  test("a Patch and an Operator count though their namespace, their account and its role are new", async (t) => {
    const f = await PlanFixture.create(t);
    const ns = unique("keelson-test");
    const objects = [
      object("v1", "Namespace", ns),
      configMap("a", { x: "1" }, { role: "given" }),
      operator(ns, "copy", copier(ns, "given", "copy")),
      patch("team", ref(ns, "ConfigMap", "a-copy"), labelling("shop")),
    ];
    const planned = (more) => f.plan([...objects, ...more], { namespace: ns });

    const plan = await planned(account("writer", ns));

    expect(plan.verdict).toBe("Safe");
    expect(outline(plan).slice(0, 3)).toEqual([
      "Created ConfigMap a",
      "  Created ConfigMap a-copy",
      "    Changed ConfigMap a-copy",
    ]);
    expect(detailsOf(plan, "Changed")).toEqual(["+ metadata.labels.team: shop"]);
    const failures = (one) => [...detailsOf(one, "OperatorFails"), ...detailsOf(one, "PatchFails")];
    expect(failures(await planned([]))).toEqual(Array(2).fill(expect.stringContaining("there is no ServiceAccount")));
    expect(failures(await planned(account("writer", ns, ["pods"])))).toEqual([
      expect.stringContaining("access denied"),
      expect.stringContaining("is not allowed to get configmaps"),
    ]);
  });

  test("a field that a Patch would at once overwrite is named, with the migration that may start meanwhile", async (t) => {
    const web = (image) => deployment("web", { image, migration: { enabled: "true", args: '["migrate"]' } });
    const [f] = await running(t, (ns) => [
      configMap("pin", { image: "app:1" }),
      web("app:1"),
      patch("pin", ref(ns, "Deployment", "web"), imageFromSource, [ref(ns, "ConfigMap", "pin")]),
    ]);

    const plan = await f.plan([web("app:2")]);

    expect(detailsOf(plan, "Overwritten")).toEqual([
      "~ spec.template.spec.containers[name=app].image: app:2 → app:1, against the manifest",
    ]);
    expect(stepsOf(plan, "MigrationMayRun")).toMatchObject([{ summary: expect.stringContaining("migration to 2,") }]);
  });

  test("a Patch gives back what it no longer selects, and all when it is deleted, only if it reverts", async (t) => {
    const target = (name, role = "chosen") => configMap(name, { x: "own" }, { role });
    const chosen = (ns) => ref(ns, "ConfigMap", undefined, { labelSelector: { matchLabels: { role: "chosen" } } });
    const reverting = (ns) => patch("reverts", chosen(ns), "data: {z: patched}", [], { deletionPolicy: "Revert" });
    const retaining = (ns) => patch("retains", chosen(ns), labelling("shop"));
    const [f, ns] = await running(t, (ns) => [target("a"), target("b"), reverting(ns), retaining(ns)]);

    const deselected = await f.plan([target("a", "other")]);
    const deleted = await f.plan([], { base: [reverting(ns), retaining(ns)] });
    const withAccount = await f.plan([], { base: [reverting(ns), ...account("writer", ns)] });

    expect([outline(deselected), detailsOf(deselected, "GivenBack")]).toEqual([
      ["Changed ConfigMap a", "  GivenBack ConfigMap a"],
      ["- data.z"],
    ]);
    expect(outline(deleted)).toEqual([
      ...["Deleted Patch retains", "  Retained Patch retains"],
      ...["Deleted Patch reverts", "  GivenBack ConfigMap a", "  GivenBack ConfigMap b"],
    ]);
    expect(
      stepsOf(withAccount, "PatchFails")
        .map(({ summary }) => summary.replace(/.*\//, ""))
        .sort(),
    ).toEqual(["retains fails with ServiceAccountNotFound", "reverts fails with RevertBlocked"]);
  });

  test("an Operator's objects go with their sources, and with the Operator only if it says so", async (t) => {
    const given = (name, role) => configMap(name, { x: "1" }, { role });
    const deleting = (ns) => operator(ns, "deletes", copier(ns, "one", "x"), { deletionPolicy: "Delete" });
    const retaining = (ns) => operator(ns, "retains", copier(ns, "two", "y"));
    const [f, ns] = await running(t, (ns) => [
      given("a", "one"),
      given("b", "one"),
      given("c", "two"),
      deleting(ns),
      retaining(ns),
    ]);

    expect(outline(await f.plan([], { base: [given("a"), given("b")] }))).toEqual([
      ...["Deleted ConfigMap a", "  Deleted ConfigMap a-x"],
      ...["Deleted ConfigMap b", "  Deleted ConfigMap b-x"],
    ]);
    expect(outline(await f.plan([], { base: [deleting(ns), retaining(ns)] }))).toEqual([
      ...["Deleted Operator deletes", "  Deleted ConfigMap a-x", "  Deleted ConfigMap b-x"],
      ...["Deleted Operator retains", "  Retained Operator retains"],
    ]);
    expect(outline(await f.plan([], { base: [given("a-x")] }))).toEqual([
      "Deleted ConfigMap a-x",
      "  Created ConfigMap a-x",
    ]);
  });

  test("a failure counts if the change causes it, and not if it is there already", async (t) => {
    const f = await PlanFixture.create(t);
    const ns = f.namespace;
    const reading = (name) =>
      patch(name, ref(ns, "ConfigMap", "target"), "data: {x: '{{ (index . 1).data.x }}'}", [
        ref(ns, "ConfigMap", name),
      ]);
    await f.apply([
      ...account("writer", ns),
      configMap("target", { x: "1" }),
      configMap("there", { x: "1" }),
      reading("there"),
      reading("absent"),
    ]);

    expect(outline(await f.plan([configMap("target", { x: "1", y: "2" })]))).toEqual(["Changed ConfigMap target"]);
    expect(outline(await f.plan([], { base: [configMap("there")] }))).toEqual([
      "Deleted ConfigMap there",
      "  PatchFails ConfigMap target",
    ]);
    const [, role] = account("writer", ns, ["pods"]);
    expect(detailsOf(await f.plan([role]), "PatchFails")).toEqual(
      Array(2).fill(expect.stringContaining("is not allowed to get configmaps")),
    );
  });

  test("two Patches that undo each other are reported, and the plan ends", async (t) => {
    const f = await PlanFixture.create(t);
    const setting = (name) => patch(name, ref(f.namespace, "ConfigMap", "target"), labelling(name));

    const plan = await f.plan([...account("writer", f.namespace), configMap("target"), setting("one"), setting("two")]);

    expect([plan.verdict, stepsOf(plan, "Contested").length]).toEqual(["Unsafe", 1]);
  });

  test("nothing that comes from a Secret is shown: no value, key or name, however many steps away", async (t) => {
    const named = (ns) => ({
      sources: [{ apiGroup: "", kind: "ConfigMap", namespace: ns, labelSelector: { matchLabels: { role: "middle" } } }],
      pipeline: [{ "@project": { metadata: { namespace: ns, name: "$.data.copy" } } }],
      target: { apiGroup: "", kind: "ConfigMap" },
    });
    const [f] = await running(t, (ns) => [
      secret("key", { password: "first-secret" }),
      configMap("middle", {}, { role: "middle" }),
      configMap("end"),
      patch("one", ref(ns, "ConfigMap", "middle"), "data: {copy: '{{ (index . 1).data.password | b64dec }}'}", [
        ref(ns, "Secret", "key"),
      ]),
      patch(
        "two",
        ref(ns, "ConfigMap", "end"),
        "metadata: {labels: {team: '{{ (index . 1).data.copy | upper }}', '{{ (index . 1).data.copy | upper }}': x}}",
        [ref(ns, "ConfigMap", "middle")],
      ),
      operator(ns, "named", named(ns)),
    ]);

    const plan = await f.plan([
      secret("key", { password: "second-secret" }),
      deployment("web", {
        migration: { enabled: "true", args: '["migrate", "second-secret", "postgres://u:third-secret@db"]' },
      }),
    ]);

    expect(outline(plan)).toEqual(
      expect.arrayContaining(["    Changed ConfigMap end", "    Created ConfigMap (hidden)"]),
    );
    expect(JSON.stringify(plan)).not.toMatch(/(first|second|third)-secret/i);
  });

  test("a migration's command is hidden if a Patch may have made it from a Secret, in any form", async (t) => {
    const f = await PlanFixture.create(t);
    const ns = f.namespace;
    const annotating = (name, key) =>
      patch(
        name,
        ref(ns, "Deployment", name),
        `spec: {template: {metadata: {annotations: {${key}: '["-p{{ (index . 1).data.pin | b64dec | upper }}"]'}}}}`,
        [ref(ns, "Secret", "key")],
      );
    const migration = { enabled: "true", args: '["up"]' };

    const plan = await f.plan([
      ...account("writer", ns),
      secret("key", { pin: "zqx" }),
      ...["fed", "plain"].map((name) => deployment(name, { migration })),
      annotating("fed", "keelson.dev/migration-args"),
      annotating("plain", "note"),
    ]);

    expect(JSON.stringify(plan)).not.toContain("ZQX");
    expect(stepsOf(plan, "MigrationRuns").map(({ object, details }) => [object.name, details[1]])).toEqual([
      ["fed", "Command: (hidden)"],
      ["plain", "Command: (the image's entrypoint) up"],
    ]);
  });

  test("a program that reads what Kubernetes makes of the change is unverified", async (t) => {
    const f = await PlanFixture.create(t);
    const ns = f.namespace;
    const pods = ref(ns, "Pod", undefined, { labelSelector: { matchLabels: { app: "web" } } });
    await f.apply([...account("writer", ns, ["pods"]), patch("pods", pods, labelling("shop"))]);

    expect(outline(await f.plan([deployment("web"), deployment("other")]))).toEqual([
      ...["Created Deployment web", "  Unforeseeable Patch pods"],
      "Created Deployment other",
    ]);
  });

  test("a Redkey is planned as a Patch leaves it", async (t) => {
    const f = await PlanFixture.create(t);
    const ns = f.namespace;
    const growing = patch("size", ref(ns, "Redkey", "cache"), "spec: {primaries: 5}");

    const plan = await f.plan([...account("writer", ns, ["redkeys"]), redkey("cache", { primaries: 3 }), growing]);

    expect(detailsOf(plan, "RedkeySteps")).toContain("1. create 5 pods");
  });
});
