/** Measures the time from a source's change to its target's write, against a minimal loop that does the same. */
import { EventEmitter, once } from "node:events";
import { ConfigMap } from "../../src/kube/objects/kinds.ts";
import { Patch } from "../../src/modules/patches/api/kind.ts";
import { Operator } from "../../src/modules/pipelines/api/kind.ts";
import { until } from "../../tools/common/wait.ts";
import { bulkCreate, firstName, nameOf, type Rewrite } from "../harness/bulk-objects.ts";
import { bundleProgram } from "../harness/bundle-program.ts";
import { type Environment, kilobyte, namespace, withEnvironment } from "../harness/environment.ts";
import { apiRequestCount } from "../harness/process-usage.ts";
import { median, quantile, report, reportGrowth, reportRatios, rounded } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";
import { type ChartRow, drawChart } from "../harness/svg-chart.ts";
import { createPatcherAccount } from "../modules/patches.ts";

interface Times {
  readonly oursMs: readonly number[];
  readonly bareMs: readonly number[];
  /** Keelson's, for each change. */
  readonly requests: number;
}

/** The namespaces of one contender. */
interface Side {
  readonly sources: string;
  readonly targets: string;
}

const [warmUps, changes, perTurn] = [500, 1000, 25];
const runs = 3;
/** For each quantile, how many times as long as the bare loop Keelson may take. */
const goals = new Map([
  [0.5, 1.25],
  [0.99, 1.5],
]);
const ours: Side = { sources: namespace, targets: "targets" };
const bare: Side = { sources: "bare", targets: "bare-targets" };
const modules = {
  patches: ({ client }: Environment, serviceAccountRef: object): Promise<unknown> => {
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
  pipelines: ({ client }: Environment, account: object): Promise<unknown> => {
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

function measureAtSize(signal: AbortSignal, size: number): Promise<Record<Module, Times>> {
  return withEnvironment(signal, async (environment) => {
    const account = await createPatcherAccount(environment);
    const resets: Rewrite[] = [];
    for (const where of [ours.targets, bare.sources, bare.targets])
      await environment.kubectl(["create", "namespace", where]);
    for (const where of [ours, bare].flatMap(Object.values)) {
      const data = { kilobyte, value: where === ours.targets ? "old" : "new" };
      resets.push(
        await bulkCreate(environment, ConfigMap, { metadata: { namespace: where, name: firstName }, data }, size),
      );
    }
    const seen = new EventEmitter();
    await environment.observe(ConfigMap, ({ metadata, data }) =>
      seen.emit(`${metadata.namespace} ${data?.value}`, performance.now()),
    );
    let serial = 0;
    const timeChange = async ({ sources, targets }: Side, index: number): Promise<number> => {
      const [name, value] = [nameOf(index % size), `v${++serial}`];
      const [[changedMs], [copiedMs]] = await Promise.all([
        once(seen, `${sources} ${value}`, { signal }),
        once(seen, `${targets} ${value}`, { signal }),
        environment.client.patch(ConfigMap, { namespace: sources, name }, "merge", { data: { value } }),
      ]);
      return copiedMs - changedMs;
    };
    // The two alternate, so that a slow period of the machine affects both.
    const timeBoth = async (from: number, count: number): Promise<Omit<Times, "requests">> => {
      const [oursMs, bareMs]: [number[], number[]] = [[], []];
      for (let start = from; start < from + count; start += perTurn) {
        for (let index = start; index < start + perTurn; index++) bareMs.push(await timeChange(bare, index));
        for (let index = start; index < start + perTurn; index++) oursMs.push(await timeChange(ours, index));
      }
      return { oursMs, bareMs };
    };
    const measure = async (module: Module): Promise<Times> => {
      await Promise.all(resets.map((reset) => reset(size)));
      const loop = environment.launch([...environment.node, await bundleProgram("bare-loop"), module]);
      for (const where of Object.values(bare)) await loop.logged("watching", { namespace: where });
      let copied = 0;
      seen.on(`${ours.targets} new`, () => copied++);
      await modules[module](environment, account);
      const operator = await environment.keelson([`--modules=${module}`]);
      await until("every target", () => copied >= size, { signal, timeoutMs: 600_000 });
      await timeBoth(0, warmUps);
      const before = await apiRequestCount(operator);
      const times = await timeBoth(warmUps, changes);
      const requests = ((await apiRequestCount(operator)) - before) / changes;
      await Promise.all([operator.kill(), loop.kill()]);
      return { ...times, requests };
    };
    return { patches: await measure("patches"), pipelines: await measure("pipelines") };
  });
}

export async function compareWithBareLoop(settings: Settings): Promise<void> {
  const small: Record<Module, Times>[] = [];
  while (small.length < runs) small.push(await measureAtSize(settings.signal, 500));
  const large = settings.runsTenTimesLarger ? await measureAtSize(settings.signal, 5000) : undefined;
  const chartRows: ChartRow[] = [];
  for (const module of ["patches", "pipelines"] as const) {
    const all = small.map((run) => run[module]);
    const typicalMs = (side: "oursMs" | "bareMs", share: number): number =>
      median(all.map((run) => quantile(run[side], share)));
    report(`${module}, requests for each change`, rounded(median(all.map(({ requests }) => requests))));
    for (const [share, ratio] of goals) {
      const [title, keelson, loop] = [
        `${module}, p${100 * share}`,
        typicalMs("oursMs", share),
        typicalMs("bareMs", share),
      ];
      const ratios = all.map(({ oursMs, bareMs }) => quantile(oursMs, share) / quantile(bareMs, share));
      reportRatios(`${title}, ${rounded(keelson)} ms against ${rounded(loop)}`, ratios, { is: "at most", ratio });
      chartRows.push({ title: `Change to write: ${title}`, unit: "ms", ours: keelson, theirs: loop });
    }
    if (large) reportGrowth(`${module}, p50`, "ms", typicalMs("oursMs", 0.5), quantile(large[module].oursMs, 0.5), 1);
  }
  await drawChart(settings, "latency", "A bare loop", chartRows);
}
