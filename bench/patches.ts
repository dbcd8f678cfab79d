import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Client } from "../src/kube/client.ts";
import { ConfigMap, Secret, ServiceAccount } from "../src/kube/kinds.ts";
import { locateCluster } from "../src/kube/locate.ts";
import { pause } from "../src/kube/timing.ts";
import { Patch } from "../src/modules/patches/kind.ts";
import { FaultProxy } from "../test/support/fault-proxy.ts";
import { LoggingProcess, onLoopback } from "../test/support/processes.ts";
import { commandsFor, installCrds } from "../tools/cluster/commands.ts";
import { kubeconfigText } from "../tools/cluster/control-plane.ts";
import { startLocalCluster } from "../tools/cluster/local.ts";
import { inRepository } from "../tools/places.ts";
import { packages } from "../tools/programs/catalog.ts";
import { program } from "../tools/programs/install.ts";
import { until } from "../tools/wait.ts";
import { median, report, rssOfProcessMiB } from "./report.ts";

const namespace = "default";
const account = `system:serviceaccount:${namespace}:patcher`;
/** As many as the operator gives one Patch. */
const atOnce = 8;
const kilobyte = "x".repeat(1024);

interface Rig {
  readonly client: Client;
  readonly signal: AbortSignal;
  /** With the image's Node.js and heap flags; through a proxy if given one. */
  start(proxy?: FaultProxy): Promise<LoggingProcess>;
  newProxy(): Promise<FaultProxy>;
}

async function withRig(signal: AbortSignal, use: (rig: Rig) => Promise<void>): Promise<void> {
  const cluster = await startLocalCluster("control-plane", signal);
  const access = await locateCluster(cluster);
  const client = Client.connect(access).with({ signal });
  const closers: (() => unknown)[] = [];
  try {
    await installCrds(cluster.kubeconfig, signal);
    const { kubectl } = await commandsFor(cluster.kubeconfig, signal);
    await client.create(ServiceAccount, { metadata: { namespace, name: "patcher" } });
    await kubectl(["create", "role", "patcher", "--verb=get,list,watch,patch", "--resource=configmaps,secrets"]);
    await kubectl(["create", "rolebinding", "patcher", "--role=patcher", `--user=${account}`]);
    const start = async (proxy?: FaultProxy): Promise<LoggingProcess> => {
      const { server, ca } = proxy?.access ?? access;
      const kubeconfig = join(cluster.folder ?? "", "operator.kubeconfig");
      const token = (await access.credentials.current()).authorization?.replace("Bearer ", "");
      await writeFile(kubeconfig, kubeconfigText(server.origin, ca, { token }));
      const node = [await program(packages.node24, signal), "--max-semi-space-size=2", "--max-old-space-size=384"];
      const flags = ["--modules=patches", `--kubeconfig=${kubeconfig}`, ...onLoopback];
      const operator = new LoggingProcess([...node, inRepository("dist/main.js"), "run", ...flags]);
      closers.push(() => operator.kill());
      await operator.logged("ready");
      return operator;
    };
    const newProxy = async (): Promise<FaultProxy> => {
      const proxy = await FaultProxy.start(access);
      closers.push(() => proxy.close());
      return proxy;
    };
    await use({ client, signal, start, newProxy });
  } finally {
    for (const close of closers.toReversed()) await close();
    client.close();
    await cluster.stop();
  }
}

async function forEach(count: number, work: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, worker));
}

function createPatch({ client }: Rig, name: string, entry: object): Promise<Patch> {
  const spec = { serviceAccountRef: { name: "patcher" }, patches: { e: entry } };
  return client.create(Patch, { metadata: { namespace, name }, spec });
}

async function inSync({ client, signal }: Rig, count: number): Promise<void> {
  const total = async (): Promise<number> =>
    (await client.list(Patch)).reduce((sum, { status }) => sum + (status?.summary?.e?.inSync ?? 0), 0);
  await until(`${count} targets in sync`, async () => (await total()) === count, {
    signal,
    everyMs: 500,
    timeoutMs: 600_000,
  });
}

function peakMiB({ child }: LoggingProcess): number {
  return Number(/^VmHWM:\s+(\d+) kB/m.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))?.[1]) / 1024;
}

/** 100 Patches, each of which copies from a Secret of its own to a ConfigMap of its own. */
export function patchMemory(signal: AbortSignal): Promise<void> {
  return withRig(signal, async (rig) => {
    const { client } = rig;
    const ref = (kind: string, name: string): object => ({ apiVersion: "v1", kind, namespace, name });
    const putSecret = (name: string, value: string): Promise<Secret> =>
      client.apply(Secret, { metadata: { namespace, name }, data: { value: btoa(value) } });
    await forEach(10_000, (index) => putSecret(`unrelated-${index}`, kilobyte));
    const operator = await rig.start();
    await pause(5000, signal);
    const idleMiB = rssOfProcessMiB(operator.child.pid);

    await forEach(100, async (index) => {
      const name = `n${index}`;
      await Promise.all([putSecret(name, kilobyte), client.create(ConfigMap, { metadata: { namespace, name } })]);
      const patchTemplate = "data:\n  value: {{ (index . 1).data.value | b64dec | quote }}";
      await createPatch(rig, name, {
        targetObjectRef: ref("ConfigMap", name),
        sourceObjectRefs: [ref("Secret", name)],
        patchTemplate,
      });
    });
    await inSync(rig, 100);
    const repairsMs: number[] = [];
    for (let index = 0; index < 100; index += 1) {
      const [name, startedMs] = [`n${index}`, performance.now()];
      await (index % 2 === 0
        ? putSecret(name, "changed")
        : client.patch(ConfigMap, { namespace, name }, "merge", { data: { value: "drifted" } }));
      const wanted = index % 2 === 0 ? "changed" : kilobyte;
      await until(
        "the repair",
        async () => (await client.get(ConfigMap, { namespace, name }))?.data?.value === wanted,
        { signal, everyMs: 2 },
      );
      repairsMs.push(performance.now() - startedMs);
    }

    const [peak, slowestMs] = [peakMiB(operator), Math.max(...repairsMs)];
    report(
      "peak RSS with 100 Patches among 10,000 Secrets",
      `${peak.toFixed(0)} MiB, ${(peak / idleMiB).toFixed(2)} times idle`,
      {
        text: "under 120 MiB",
        met: peak < 120,
      },
    );
    report("added to the idle operator", `${(peak - idleMiB).toFixed(0)} MiB`, {
      text: "under 50 MiB",
      met: peak - idleMiB < 50,
    });
    report("change to repair", `median ${median(repairsMs).toFixed(0)} ms, slowest ${slowestMs.toFixed(0)} ms`, {
      text: "within 2 s",
      met: slowestMs < 2000,
    });
  });
}

/** One Patch over 5,000 ConfigMaps, between two runs of a loop that makes the same two requests for each. */
export function patchRate(signal: AbortSignal): Promise<void> {
  return withRig(signal, async (rig) => {
    const { client } = rig;
    const count = 5000;
    for (const set of ["bare", "ours"]) {
      await forEach(count, (index) =>
        client.create(ConfigMap, {
          metadata: { namespace, name: `${set}-${index}`, labels: { set } },
          data: { kilobyte },
        }),
      );
    }
    const asAccount = client.with({ as: account });
    const bareRate = async (key: string): Promise<number> => {
      const startedMs = performance.now();
      await forEach(count, async (index) => {
        const { metadata } = (await asAccount.get(ConfigMap, { namespace, name: `bare-${index}` })) as ConfigMap;
        const { name, resourceVersion } = metadata;
        await asAccount.patch(ConfigMap, metadata, "strategic", {
          metadata: { resourceVersion, annotations: { [key]: name } },
        });
      });
      return count / ((performance.now() - startedMs) / 1000);
    };

    const operator = await rig.start();
    const before = await bareRate("first");
    const startedMs = Date.now();
    await createPatch(rig, "all", {
      targetObjectRef: {
        apiVersion: "v1",
        kind: "ConfigMap",
        namespace,
        labelSelector: { matchLabels: { set: "ours" } },
      },
      patchTemplate: "metadata:\n  annotations:\n    first: {{ (index . 0).metadata.name }}",
    });
    await inSync(rig, count);
    const writes = operator.lines("patched");
    const ours = count / ((Date.parse(String(writes.at(-1)?.time)) - startedMs) / 1000);
    const peak = peakMiB(operator);
    await operator.kill("SIGTERM");
    const bare = (before + (await bareRate("second"))) / 2;
    const figure = `${ours.toFixed(0)} a second in ${writes.length} writes, ${((100 * ours) / bare).toFixed(0)}% of the bare loop's ${bare.toFixed(0)}`;
    report("one Patch over 5,000 targets", figure, { text: "70% or more", met: ours >= 0.7 * bare });
    report("peak RSS meanwhile", `${peak.toFixed(0)} MiB`);

    const proxy = await rig.newProxy();
    await rig.start(proxy);
    const reads = (): number =>
      proxy.seen.filter(({ path, open }) => path.includes("/configmaps/ours-") && !open).length;
    await until("every target to be read", () => reads() >= count, { signal, everyMs: 500, timeoutMs: 600_000 });
    await pause(5000, signal);
    const written = proxy.seen.filter(({ isWrite }) => isWrite).length;
    report("a restart after that", `${reads()} reads of targets and ${written} writes`, {
      text: "no write",
      met: written === 0,
    });
  });
}
