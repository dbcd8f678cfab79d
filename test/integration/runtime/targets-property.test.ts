/** Random edits, outside writes, restarts and deletions, against both modules at once. */
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { ConfigMap, Deployment } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin } from "../../support/cluster/cluster.ts";
import { fuzzing } from "../../support/common/fuzzing.ts";
import { PatchFixture } from "../../support/patches/fixture.ts";
import { allVerbs, OperatorFixture } from "../../support/pipelines/pipelines.ts";

const release = await installChartRbac(afterAll, { pipelines: { enabled: true }, patches: { enabled: true } });
const rules = [
  { group: "", resource: "configmaps", verbs: allVerbs },
  { group: "apps", resource: "deployments", verbs: allVerbs },
];
const someone = admin.with({ fieldManager: "someone" });

/** Each writer has keys of its own, since two that want different values of one field would only overwrite each other. */
const valuesOf = (prefix) =>
  fc.dictionary(
    fc.constantFrom(...["1", "2", "3"].map((digit) => prefix + digit)),
    fc.constantFrom("found", "x", "y"),
    {
      noNullPrototype: true,
    },
  );
const target = fc.constantFrom("shared", "adopted", "taken");
const step = fc.oneof(
  {
    weight: 3,
    arbitrary: fc.record({ do: fc.constant("source"), data: fc.option(valuesOf("A"), { nil: undefined }) }),
  },
  {
    weight: 2,
    arbitrary: fc.record({
      do: fc.constant("operator"),
      dialect: fc.constantFrom("classic", "successor"),
      suffix: fc.constantFrom("", "", "-renamed"),
      hasTypo: fc.constantFrom(false, false, true),
      sidecar: fc.boolean(),
      replicas: fc.constantFrom(undefined, 5, 8),
    }),
  },
  { weight: 2, arbitrary: fc.record({ do: fc.constant("patch"), data: fc.option(valuesOf("B"), { nil: undefined }) }) },
  { weight: 2, arbitrary: fc.record({ do: fc.constant("outside"), target, value: fc.constantFrom("p", "q") }) },
  fc.record({ do: fc.constant("restart") }),
);
const { seed, numRuns } = fuzzing(4);
const runs = fc.sample(fc.array(fc.tuple(step, fc.boolean()), { minLength: 12, maxLength: 16 }), { seed, numRuns });

test.concurrent.for(runs.map((steps, run) => ({ run, steps })))(
  "nothing that Keelson did not write is lost, and retracting everything restores the start: run $run",
  async ({ steps }, t) => {
    const patching = await PatchFixture.create(t, release, { rules });
    const { namespace } = patching;
    const pipelines = await OperatorFixture.create(t, release, { namespace });
    const account = await pipelines.account("a", rules);
    const start = { A1: "found", A2: "found", B1: "found", B2: "found", theirs: "0" };
    const expected = { shared: { ...start }, adopted: { ...start }, taken: { ...start } };
    for (const [name, data] of Object.entries(expected))
      await someone.create(ConfigMap, { metadata: { namespace, name }, data });
    const envOf = (data) => Object.entries(data).map(([name, value]) => ({ name, value }));
    const inTemplate = (...containers) => ({ template: { spec: { containers } } });
    const app = { namespace, name: "app" };
    const { spec: startSpec } = await someone.create(Deployment, {
      metadata: app,
      spec: {
        replicas: 5,
        paused: true,
        selector: { matchLabels: { a: "b" } },
        template: {
          metadata: { labels: { a: "b" } },
          spec: { containers: [{ name: "app", image: "app:1", env: envOf(start) }] },
        },
      },
    });
    let theirEnv = "0";

    const applyOperator = ({ dialect, suffix, hasTypo, sidecar, replicas }) => {
      const controller = (name, row, to) => ({
        name: name + suffix,
        sources: [pipelines.source(hasTypo ? "typo" : "from")],
        pipeline: [{ "@project": { metadata: { namespace, name }, ...row } }],
        ...(dialect === "classic"
          ? { target: { retractDelay: "0", ...to } }
          : { targets: [{ retractDelay: "0", ...to }] }),
      });
      const copying = (name, more) =>
        controller(name, { data: "$.data" }, { apiGroup: "", kind: "ConfigMap", ...more });
      const env = ["A1", "A3"].map((name) => ({ name, value: { "@definedOr": [`$.data.${name}`, "unset"] } }));
      const spec = {
        replicas,
        ...inTemplate({ name: "app", env }, ...(sidecar ? [{ name: "sidecar", image: "s" }] : [])),
      };
      return pipelines.apply(
        "o",
        [
          copying("shared", { type: "Patcher" }),
          copying("adopted", { takeOver: true }),
          copying("taken"),
          copying("own"),
          controller("app", { spec }, { apiGroup: "apps", kind: "Deployment", type: "Patcher" }),
        ],
        account,
      );
    };
    const deletePatch = () => patching.delete("p").then(() => patching.waitForDeletion("p"));
    const perform = async (one) => {
      if (one.do === "source")
        await (one.data ? pipelines.put("source", "from", one.data) : pipelines.remove("source"));
      if (one.do === "operator") await applyOperator(one);
      if (one.do === "restart") {
        // A controller is known after a restart only once the status lists it.
        await until("the status to list each controller", async () => {
          const { spec, status } = await pipelines.get("o");
          return (
            (await hasReported()) &&
            spec.controllers.every(({ name }) =>
              status.written.some(({ controller, kept }) => controller === name && !kept),
            )
          );
        });
        await Promise.all([pipelines.stop().then(() => pipelines.start()), patching.restart()]);
      }
      if (one.do === "patch" && one.data === undefined) await deletePatch();
      if (one.do === "patch" && one.data !== undefined) {
        const patchTemplate = JSON.stringify({ spec: inTemplate({ name: "app", env: envOf(one.data) }) });
        const entries = {
          data: patching.entry("shared", JSON.stringify({ data: one.data })),
          env: { targetObjectRef: patching.ref("Deployment", "app", "apps/v1"), patchTemplate },
        };
        await patching.apply("p", entries, { deletionPolicy: "Revert" });
      }
      if (one.do === "outside") {
        const data = { theirs: one.value, [`more-${one.value}`]: "1" };
        Object.assign(expected[one.target], data);
        theirEnv = one.value;
        await someone.patch(ConfigMap, { namespace, name: one.target }, "merge", { data });
        await someone.patch(Deployment, app, "strategic", {
          spec: inTemplate({ name: "app", env: envOf({ theirs: theirEnv }) }),
        });
      }
    };
    const observe = async () => ({
      ...Object.fromEntries(
        await Promise.all(Object.keys(expected).map(async (name) => [name, (await pipelines.read(name))?.data])),
      ),
      spec: (await admin.get(Deployment, app)).spec,
    });
    /** The fields that no manifest ever names have their values, and no key of the start is gone. */
    const checkNothingLost = async () => {
      const { spec, ...found } = await observe();
      const mayChange = (data) =>
        Object.fromEntries(
          Object.entries(data).map(([key, value]) => [key, /^[AB]/.test(key) ? expect.any(String) : value]),
        );
      for (const [name, data] of Object.entries(expected)) expect(found[name], name).toMatchObject(mayChange(data));
      const { image, env } = spec.template.spec.containers[0];
      expect([image, Object.fromEntries(env.map(({ name, value }) => [name, value]))]).toMatchObject([
        "app:1",
        mayChange({ ...start, theirs: theirEnv }),
      ]);
    };
    const hasReported = () =>
      until("the status", async () => {
        const { metadata, status } = await pipelines.get("o");
        if (status?.observedGeneration !== metadata.generation) throw new Error(JSON.stringify([status, steps]));
        return true;
      });

    await pipelines.put("source", "from", { A1: "x", A3: "y" });
    await applyOperator({ dialect: "classic", suffix: "", sidecar: true, replicas: 8 });
    await pipelines.has("own", { A1: "x", A3: "y" });
    for (const [one, waits] of steps) {
      await perform(one);
      if (waits) await hasReported();
      await checkNothingLost();
    }
    await hasReported();
    await admin.patch(await pipelines.get("o"), { name: pipelines.nameOf("o") }, "merge", {
      spec: { deletionPolicy: "Delete" },
    });
    await hasReported();
    await Promise.all([pipelines.delete("o"), deletePatch()]);

    const containers = [{ ...startSpec.template.spec.containers[0], env: envOf({ ...start, theirs: theirEnv }) }];
    const template = { ...startSpec.template, spec: { ...startSpec.template.spec, containers } };
    expect(await observe(), JSON.stringify(steps)).toEqual({
      ...expected,
      spec: { ...startSpec, template },
    });
    expect([await pipelines.read("own"), await pipelines.records("o")]).toEqual([undefined, []]);
  },
);
