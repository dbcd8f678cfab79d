/** Measures the pipeline engine's CPU and memory on a three-way join, without a cluster. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { JsonObject } from "../../src/formats/json.ts";
import type { Dataflow, MemoryBudget } from "../../src/modules/pipelines/engine/engine.ts";
import { compileController, dialects } from "../../src/modules/pipelines/engine/engine.ts";
import { median, report } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";

const rounds = 15;
const changesPerRound = 4000;

const same = (left: string, right: string): JsonObject => ({ "@eq": [`$.${left}`, `$.${right}`] });
const pipeline = [
  {
    "@join": {
      "@and": [
        same("ConfigDeployment.metadata.namespace", "ConfigMap.metadata.namespace"),
        same("ConfigDeployment.metadata.namespace", "Deployment.metadata.namespace"),
        same("ConfigDeployment.spec.configMap", "ConfigMap.metadata.name"),
        same("ConfigDeployment.spec.deployment", "Deployment.metadata.name"),
      ],
    },
  },
  {
    "@project": {
      metadata: { name: "$.Deployment.metadata.name", namespace: "$.Deployment.metadata.namespace" },
      spec: {
        template: { metadata: { annotations: { "example.com/config": "$.ConfigMap.metadata.resourceVersion" } } },
      },
    },
  },
];

type Item = JsonObject & {
  readonly metadata: { readonly name: string; readonly namespace: string };
  readonly spec?: { readonly configMap?: string; readonly deployment?: string };
};

let revision = 1_000_000;

/** As from a watch: about 1 KB of JSON, parsed anew, so that it shares nothing with its last version. */
function parsed(apiVersion: string, kind: string, name: string, index: number, body: JsonObject): Item {
  const metadata = {
    name: `${name}-${index}`,
    namespace: `team-${index % 20}`,
    uid: `6f1c2a9e-41d7-4b0a-9c35-${String(index).padStart(12, "0")}`,
    resourceVersion: String(++revision),
    creationTimestamp: "2030-01-02T03:04:05Z",
    labels: { "app.kubernetes.io/name": `app-${index}`, "app.kubernetes.io/managed-by": "Helm" },
    annotations: { "example.com/notes": "" },
  };
  const object = { apiVersion, kind, metadata, ...body };
  metadata.annotations["example.com/notes"] = "x".repeat(Math.max(0, 1024 - JSON.stringify(object).length));
  return JSON.parse(JSON.stringify(object));
}

function configMap(index: number): Item {
  const data = { "app.properties": `revision=${revision}\n${"feature.enabled=true\n".repeat(24)}`, level: "info" };
  return parsed("v1", "ConfigMap", "config", index, { data });
}

function deployment(index: number): Item {
  const labels = { app: `app-${index}` };
  const container = {
    name: "app",
    image: `registry.example.com/app-${index}:1.4.2`,
    ports: [{ containerPort: 8080, protocol: "TCP" }],
    envFrom: [{ configMapRef: { name: `config-${index}` } }],
    resources: { requests: { cpu: "100m", memory: "128Mi" } },
  };
  const template = { metadata: { labels }, spec: { containers: [container], restartPolicy: "Always" } };
  return parsed("apps/v1", "Deployment", "app", index, {
    spec: { replicas: 2, selector: { matchLabels: labels }, template },
    status: { observedGeneration: 1, replicas: 2, readyReplicas: 2 },
  });
}

function configDeployment(index: number): Item {
  const spec = { configMap: `config-${index}`, deployment: `app-${index}` };
  return parsed("example.com/v1", "ConfigDeployment", "link", index, { spec });
}

const keyed = (item: Item): [string, Item] => [`${item.metadata.namespace}/${item.metadata.name}`, item];

function objectsOf(count: number): Item[][] {
  return [configMap, deployment, configDeployment].map((make) => Array.from({ length: count }, (_, at) => make(at)));
}

function runExpecting(dataflow: Dataflow, rows: number): void {
  const batch = dataflow.run();
  let step = batch.next();
  while (!step.done) step = batch.next();
  if (step.value.length !== rows) throw new Error(`a batch changed ${step.value.length} rows instead of ${rows}`);
}

function load(objects: readonly (readonly Item[])[], budget: MemoryBudget): Dataflow {
  const sources = ["ConfigMap", "Deployment", "ConfigDeployment"].map((kind) => ({ kind, type: "Watcher" as const }));
  const controller = { name: "bench", dialect: dialects.classic, pipeline, sources, targets: [{ kind: "Deployment" }] };
  const dataflow = compileController(controller).start({ nowMs: Date.now, random: Math.random, budget });
  for (const [source, items] of objects.entries()) for (const item of items) dataflow.put(source, ...keyed(item));
  runExpecting(dataflow, objects[0]?.length ?? 0);
  return dataflow;
}

const unlimited = (): MemoryBudget => ({ maxBytes: Number.POSITIVE_INFINITY, usedBytes: 0 });

/** Counts all threads, so that garbage collection is included. */
function cpuMicroseconds(work: () => void): number {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

/** Each change is to a random ConfigMap, is a batch of its own, and changes one output row. */
function costPerChange(dataflow: Dataflow, count: number): number {
  const changes = Array.from({ length: changesPerRound }, () => keyed(configMap(Math.floor(Math.random() * count))));
  const total = cpuMicroseconds(() => {
    for (const [key, item] of changes) {
      dataflow.put(0, key, item);
      runExpecting(dataflow, 1);
    }
  });
  return total / changes.length;
}

/** The best case for a join without indexes: the predicate is plain JavaScript, and no row is built. */
function nestedLoopCost([, deployments = [], links = []]: readonly (readonly Item[])[]): number {
  const { metadata } = configMap(Math.floor(Math.random() * links.length));
  return cpuMicroseconds(() => {
    let matches = 0;
    for (const target of deployments) {
      for (const link of links) {
        if (link.metadata.namespace !== metadata.namespace || link.metadata.namespace !== target.metadata.namespace)
          continue;
        if (link.spec?.configMap === metadata.name && link.spec.deployment === target.metadata.name) matches += 1;
      }
    }
    if (matches !== 1) throw new Error(`the nested loop found ${matches} rows instead of 1`);
  });
}

async function reportCpu(signal: AbortSignal): Promise<void> {
  const few = objectsOf(1000);
  const [small, large] = [load(few, unlimited()), load(objectsOf(10_000), unlimited())];
  const samples: (readonly [number, number, number])[] = [];
  // The three take turns, so that a busy machine slows them alike.
  while (samples.length < rounds) {
    samples.push([costPerChange(small, 1000), costPerChange(large, 10_000), nestedLoopCost(few)]);
    await nextTurn(undefined, { signal });
  }
  const [smallUs = 0, largeUs = 0, loopUs = 0] = [0, 1, 2].map((at) => median(samples.map((round) => round[at] ?? 0)));
  report("CPU per change at 1,000 objects per source", `${smallUs.toFixed(1)} µs`);
  report("CPU per change at 10,000", `${largeUs.toFixed(1)} µs`, { text: "under 100 µs", met: largeUs < 100 });
  report("10,000 against 1,000", `${(largeUs / smallUs).toFixed(2)} times`, {
    text: "at most 2",
    met: largeUs <= 2 * smallUs,
  });
  report("nested loop at 1,000", `${(loopUs / 1000).toFixed(1)} ms, ${(loopUs / smallUs).toFixed(0)} times as much`, {
    text: "at least 100 times",
    met: loopUs >= 100 * smallUs,
  });
}

/** What the engine keeps beyond the source objects themselves, per object. */
function bytesPerObject(count: number, heapBytes: () => number): number {
  const objects = objectsOf(count);
  const budget = unlimited();
  const before = heapBytes();
  const dataflow = load(objects, budget);
  const bytes = heapBytes() - before;
  const each = bytes / (count * objects.length);
  const mebibytes = (total: number): string => `${(total / 2 ** 20).toFixed(1)} MiB`;
  report(
    `memory at ${count.toLocaleString("en")} objects per source`,
    `${mebibytes(bytes)}, ${each.toFixed(0)} bytes per object; the budget counts ${mebibytes(budget.usedBytes)}`,
  );
  dataflow.close();
  return each;
}

export async function pipelineJoin({ signal }: Settings): Promise<void> {
  await reportCpu(signal);
  setFlagsFromString("--expose-gc");
  const collect: () => void = runInNewContext("gc");
  const heapBytes = (): number => {
    collect();
    collect();
    return process.memoryUsage().heapUsed;
  };
  const sizes: number[] = [];
  for (const count of [1000, 10_000, 100_000]) {
    await nextTurn(undefined, { signal });
    sizes.push(bytesPerObject(count, heapBytes));
  }
  const spread = Math.max(...sizes) / Math.min(...sizes);
  report("most against least memory per object", `${spread.toFixed(2)} times`, {
    text: "linear, within 1.5",
    met: spread > 0 && spread <= 1.5,
  });
}
