/** From a source's change to the write of its target, as one watcher sees both. */
import { EventEmitter, once } from "node:events";
import { ConfigMap } from "../../src/kube/kinds.ts";
import { Patch } from "../../src/modules/patches/kind.ts";
import { Operator } from "../../src/modules/pipelines/kind.ts";
import { until } from "../../tools/wait.ts";
import { drawChart, type Pair } from "../chart.ts";
import { first, nameOf, type Rewrite, storeCopies } from "../copies.ts";
import { addPatcher } from "../patches.ts";
import { quantile, report, reportGrowth, rounded } from "../report.ts";
import { kilobyte, namespace, type Rig, withRig } from "../rig.ts";
import type { Settings } from "../settings.ts";
import { smallProgram } from "../small-program.ts";
import { requestsOf } from "../usage.ts";

interface Times {
  readonly oursMs: readonly number[];
  readonly bareMs: readonly number[];
  /** Keelson's, for each change. */
  readonly requests: number;
}

const [warmUps, changes] = [500, 1000];
const modules = {
  patches: ({ client }: Rig, serviceAccountRef: object): Promise<unknown> => {
    const copy = {
      targetObjectRef: { apiVersion: "v1", kind: "ConfigMap", namespace: "targets" },
      sourceObjectRefs: [{ apiVersion: "v1", kind: "ConfigMap", namespace, name: "{{ .metadata.name }}" }],
      patchTemplate: "data:\n  value: {{ (index . 1).data.value | quote }}",
      patchType: "application/merge-patch+json",
    };
    return client.apply(Patch, {
      metadata: { namespace, name: "copy" },
      spec: { serviceAccountRef, patches: { copy } },
    });
  },
  pipelines: ({ client }: Rig, account: object): Promise<unknown> => {
    const copy = {
      name: "copy",
      sources: [{ apiGroup: "", kind: "ConfigMap", namespace }],
      pipeline: [
        {
          "@project": { metadata: { namespace: "targets", name: "$.metadata.name" }, data: { value: "$.data.value" } },
        },
      ],
      target: { apiGroup: "", kind: "ConfigMap", type: "Patcher" },
    };
    const spec = { serviceAccountRef: { ...account, namespace }, controllers: [copy] };
    return client.apply(Operator, { metadata: { name: "copy" }, spec });
  },
};
type Module = keyof typeof modules;

function atSize(signal: AbortSignal, size: number): Promise<Record<Module, Times>> {
  return withRig(signal, async (rig) => {
    const account = await addPatcher(rig);
    await rig.kubectl(["create", "namespace", "targets"]);
    const resets: Rewrite[] = [];
    for (const [where, value] of [
      [namespace, "new"],
      ["targets", "old"],
    ])
      resets.push(
        await storeCopies(
          rig,
          ConfigMap,
          { metadata: { namespace: where, name: first }, data: { kilobyte, value } },
          size,
        ),
      );
    const seen = new EventEmitter();
    await rig.observe(ConfigMap, ({ metadata, data }) =>
      seen.emit(`${metadata.namespace} ${data?.value}`, performance.now()),
    );
    let serial = 0;
    const timeChanges = async (count: number): Promise<number[]> => {
      const timesMs: number[] = [];
      for (let index = 0; index < count; index++) {
        const [name, value] = [nameOf(++serial % size), `v${serial}`];
        const [[changedMs], [copiedMs]] = await Promise.all([
          once(seen, `${namespace} ${value}`, { signal }),
          once(seen, `targets ${value}`, { signal }),
          rig.client.patch(ConfigMap, { namespace, name }, "merge", { data: { value } }),
        ]);
        timesMs.push(copiedMs - changedMs);
      }
      return timesMs;
    };
    const measure = async (module: Module, reset: () => Promise<unknown>): Promise<Times> => {
      const loop = rig.launch([...rig.node, await smallProgram("bare-loop"), module]);
      for (const where of [namespace, "targets"]) await loop.logged("watching", { namespace: where });
      await timeChanges(warmUps);
      const bareMs = await timeChanges(changes);
      await loop.kill();

      await reset();
      let copied = 0;
      seen.on("targets new", () => copied++);
      await modules[module](rig, account);
      const operator = await rig.keelson([`--modules=${module}`]);
      await until("every target", () => copied >= size, { signal, timeoutMs: 600_000 });
      await timeChanges(warmUps);
      const before = await requestsOf(operator);
      const oursMs = await timeChanges(changes);
      const requests = ((await requestsOf(operator)) - before) / changes;
      await operator.kill();
      return { oursMs, bareMs, requests };
    };
    const reset = (): Promise<unknown> => Promise.all(resets.map((one) => one(size)));
    return { patches: await measure("patches", reset), pipelines: await measure("pipelines", reset) };
  });
}

export async function besideBareLoop(settings: Settings): Promise<void> {
  const small = await atSize(settings.signal, 500);
  const large = settings.tenfold ? await atSize(settings.signal, 5000) : undefined;
  const pairs: Pair[] = [];
  for (const module of ["patches", "pipelines"] as const) {
    const { oursMs, bareMs, requests } = small[module];
    report(`${module}, requests for each change`, rounded(requests));
    for (const share of [0.5, 0.99]) {
      const [title, ours, theirs] = [`${module}, p${100 * share}`, quantile(oursMs, share), quantile(bareMs, share)];
      report(title, `${rounded(ours)} ms against ${rounded(theirs)}, ${rounded(ours / theirs)} times`, {
        text: "within 1.5 times",
        met: ours <= 1.5 * theirs,
      });
      pairs.push({ title: `Change to write: ${title}`, unit: "ms", ours, theirs });
    }
    if (large) reportGrowth(`${module}, p50`, "ms", quantile(oursMs, 0.5), quantile(large[module].oursMs, 0.5), 1);
  }
  await drawChart(settings, "latency", "A bare loop", pairs);
}
