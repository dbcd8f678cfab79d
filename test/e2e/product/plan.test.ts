/** Plans random releases of an application that uses every module, makes each, and compares the two. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { describePath } from "../../../src/formats/field-path.ts";
import { builtInSchema } from "../../../src/formats/patch/built-in.ts";
import { changesBetween } from "../../../src/formats/patch/field-changes.ts";
import { ConfigMap, Deployment, Job } from "../../../src/kube/objects/kinds.ts";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import { Operator } from "../../../src/modules/pipelines/api/kind.ts";
import { Redkey } from "../../../src/modules/redkey/api/kind.ts";
import { until } from "../../../tools/common/wait.ts";
import { access, admin, cli, helm, kind, kubectl, newNamespace, scratchFolder } from "../../support/cluster/cluster.ts";
import { installChart } from "../../support/cluster/installed.ts";
import { fuzzing } from "../../support/common/fuzzing.ts";
import { outline, PlanFixture, stepsOf } from "../../support/plan/fixture.ts";
import { asYaml } from "../../support/plan/manifests.ts";
import { editGroups, initialShop, manifestsOf } from "../../support/plan/random-shop.ts";
import { RedkeyFixture } from "../../support/redkey/redkey-fixture.ts";
import { follow, newInformers } from "../../support/runtime/runtime.ts";

const { seed, numRuns: releases } = fuzzing(6);
const titleOf = (one) => `${one.kind} ${one.name ?? one.metadata.name}`;
const sorted = (items) => [...new Set(items)].sort();
/** What Kubernetes, kubectl and Keelson keep on an object for themselves. */
const bookkeeping =
  /^(status|metadata\.(generation|resourceVersion|managedFields|finalizers|(labels|annotations)(\["(pipeline\.keelson\.dev|[\w.]*kubernetes\.io)\/|$)))/;

test(`${releases} random releases do what their plans say, and nothing else`, {
  timeout: 200_000 * releases,
}, async (t) => {
  const [home, ns, folder] = [await newNamespace(t), await newNamespace(t), await scratchFolder(t)];
  const modules = "--set=clusterWide=true,patches.enabled=true,pipelines.enabled=true,redkey.enabled=true";
  await installChart(home, "--wait", modules, "--set=resources.requests.cpu=1m");
  t.onTestFinished(async () => {
    // Only a running operator can take its finalizers off.
    await kubectl(["delete", "rk,patches,deployments", "--all", "-n", ns]);
    await kubectl(["delete", "operators.dcontroller.io", "-l", `scenario=${ns}`]);
    await helm(["uninstall", "keelson", "-n", home, "--wait"]);
  });
  const [f, cache] = [new PlanFixture(t, ns), new RedkeyFixture(ns)];
  const kinds = [ConfigMap, Deployment, Patch, Redkey, kind(`${ns}.example.com/v1`, "Widget")];
  const readAll = async () => {
    const lists = await Promise.all([
      ...kinds.map((one) => admin.list(one, { namespace: ns })),
      admin.list(Operator, { labelSelector: { matchLabels: { scenario: ns } } }),
    ]);
    // What the Redkey and the migrations keep for themselves is compared by its effects.
    const isOwn = ({ kind, metadata }) =>
      kind !== "ConfigMap" || !/^(cache|kube-root)|-migration-stat/.test(metadata.name);
    return new Map(
      lists
        .flat()
        .filter(isOwn)
        .map((one) => [titleOf(one), one]),
    );
  };
  const settled = () =>
    until(
      "everything to be Ready",
      async () => {
        const all = JSON.parse((await cli(["status", "-n", ns, "-o=json"])).stdout);
        expect(all.filter(({ state }) => state !== "Ready")).toEqual([]);
        return true;
      },
      { timeoutMs: 180_000, everyMs: 250 },
    );

  let shop = initialShop;
  await f.apply(manifestsOf(shop, ns));
  await cache.ready();
  await settled();
  shop = { ...shop };
  const jobs = await follow(newInformers(t, access), { ...Job, namespace: ns });
  let before = await readAll();

  const numbers = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 30 * releases });
  const pick = (choices) => choices[numbers.pop() % choices.length];
  const seen = new Set();
  for (let release = 0; release < releases; release += 1) {
    // A Redkey takes far longer than the rest, so its edits take turns, in every other release.
    const { redkey: slow, ...quick } = editGroups;
    const edits = [
      ...Object.values(quick)
        .filter(() => pick([true, true, false]))
        .map(pick),
      ...(release % 2 ? [slow[(release >> 1) % slow.length]] : []),
    ];
    const next = Object.assign({ ...shop }, ...edits.map((edit) => edit(shop, pick)));
    const [old, wanted] = [manifestsOf(shop, ns), manifestsOf(next, ns)];
    await writeFile(join(folder, "old.yaml"), asYaml(old));
    await cache.cli(0, "-c", "set", "precious", "kept");
    const [owners, pods, jobsSoFar] = [await slotOwners(cache), await cache.uids(), jobs.changes.length];

    const { code, stdout, stderr } = await cli(
      ["plan", "-n", ns, "-f", "-", "--base", join(folder, "old.yaml"), "-o=json"],
      asYaml(wanted),
    );

    expect(stderr).toBe("");
    const plan = JSON.parse(stdout);
    const context = `seed ${seed}, release ${release}: ${JSON.stringify(next)}\n${outline(plan).join("\n")}\n`;
    for (const { reason } of stepsOf(plan)) seen.add(reason);
    const losses = stepsOf(plan).filter(({ severity }) => severity === "DataLoss");
    expect(
      stepsOf(plan).filter(({ severity }) => ["Refused", "Unverified"].includes(severity)),
      context,
    ).toEqual([]);
    expect(code, context).toBe(losses.length > 0 ? 1 : 0);

    await f.apply(wanted);
    const gone = old.filter((one) => !wanted.map(titleOf).includes(titleOf(one)));
    if (gone.length > 0) await kubectl(["delete", "-n", ns, "-f", "-"], { input: asYaml(gone) });
    await cache.ready();
    const compare = async () => {
      const after = await readAll();
      const started = jobs.changes.slice(jobsSoFar).filter((one) => one.startsWith("added"));
      expect(
        { ...differences(before, after), migrated: started.map((one) => one.slice(6, -"-migrate".length)).sort() },
        context,
      ).toEqual(foretold(plan, before, after));
      return after;
    };
    // If it never does, the comparison below shows how the two differ.
    await until("the release to end as planned", compare, { timeoutMs: 45_000 }).catch(() => undefined);
    await settled();
    const after = await compare();

    const steps = stepsOf(plan)
      .filter(({ object }) => object?.kind === "Redkey")
      .flatMap(({ details }) => details)
      .join("\n");
    const counted = (pattern) => Number(pattern.exec(steps)?.[1] ?? 0);
    const [ownersNow, podsNow] = [await slotOwners(cache), await cache.uids()];
    const replaced = counted(/replace (\d+) pod/);
    expect(podsNow.length - pods.length, context).toBe(counted(/add (\d+) pod/) - counted(/remove (\d+) pod/));
    expect(
      pods.slice(0, podsNow.length).filter((uid) => !podsNow.includes(uid)),
      context,
    ).toHaveLength(replaced);
    // An upgrade moves slots away and back, which the owners afterwards do not show.
    if (replaced === 0)
      expect(
        owners.filter((owner, slot) => owner !== ownersNow[slot]),
        context,
      ).toHaveLength(counted(/move (\d+) slot/));
    expect(await cache.cli(0, "-c", "get", "precious"), context).toBe(
      stepsOf(plan, "KeysLost").length > 0 ? "" : "kept",
    );
    const pruned = [...before.values()].filter(
      (one) => one.spec?.note && after.has(titleOf(one)) && !after.get(titleOf(one)).spec.note,
    );
    expect(
      losses.filter(({ reason }) => reason === "CrdFinding").flatMap(({ details }) => details),
      context,
    ).toEqual(pruned.map(({ metadata }) => `${ns}/${metadata.name}: spec.note is pruned`).sort());
    [shop, before] = [next, after];
  }

  expect([...seen]).toEqual(
    expect.arrayContaining(["Changed", "Created", "Deleted", "MigrationRuns", "RedkeySteps", "Restarts"]),
  );
  expect((await cli(["plan", "-n", ns, "-f", "-"], asYaml(manifestsOf(shop, ns)))).stdout).toMatch(/^Safe: No changes/);
});

/** For each slot, the ID of its server. */
async function slotOwners(cache) {
  const owners = [];
  for (const [id, ...fields] of (await cache.cli(0, "cluster", "nodes")).split("\n").map((line) => line.split(" ")))
    for (const [first, last = first] of fields.slice(7).map((range) => range.split("-").map(Number)))
      for (let slot = first; slot <= last; slot += 1) owners[slot] = id;
  return owners;
}

/** What has really come, gone and changed. */
function differences(before, after) {
  const fields = [...after].flatMap(([title, now]) => {
    const changes = before.has(title) ? changesBetween(before.get(title), now, builtInSchema(now)?.root) : [];
    return changes
      .map(({ path }) => describePath(path))
      .filter((path) => !bookkeeping.test(path))
      .map((path) => `${title} ${path}`);
  });
  const revisionOf = (one) => one?.metadata.annotations?.["deployment.kubernetes.io/revision"];
  const restarted = [...after].filter(
    ([title, now]) => now.spec?.replicas > 0 && revisionOf(now) !== revisionOf(before.get(title)),
  );
  return {
    created: sorted([...after.keys()].filter((title) => !before.has(title))),
    deleted: sorted([...before.keys()].filter((title) => !after.has(title))),
    fields: sorted(fields),
    restarted: sorted(restarted.map(([title]) => title)),
  };
}

/** The same, as the plan has it. `before` and `after` only tell which objects have fields to compare. */
function foretold(plan, before, after) {
  const titles = (reason) => sorted(stepsOf(plan, reason).map(({ object }) => titleOf(object)));
  const fields = ["Changed", "GivenBack", "Overwritten"]
    .flatMap((reason) => stepsOf(plan, reason))
    .filter(({ object }) => object.kind !== "CustomResourceDefinition")
    .filter(({ object }) => before.has(titleOf(object)) && after.has(titleOf(object)))
    .flatMap(({ object, details }) => details.map((line) => `${titleOf(object)} ${line.slice(2).replace(/: .*/, "")}`));
  const migrated = titles("MigrationRuns").map((title) => title.replace("Deployment ", ""));
  return {
    created: titles("Created"),
    deleted: titles("Deleted"),
    fields: sorted(fields),
    restarted: titles("Restarts"),
    migrated,
  };
}
