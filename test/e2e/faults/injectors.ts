/** What can befall the operator and its API server. Each resolves when its fault is over. */
import { setTimeout as sleep } from "node:timers/promises";
import { addRevisions, askEtcd, restoreEtcd, snapshotEtcd } from "../../../tools/cluster/etcd.ts";
import { processOf } from "../../../tools/cluster/processes.ts";
import { until } from "../../../tools/wait.ts";
import { cluster, kubectl } from "../../support/cluster/cluster.ts";
import type { FaultProxy } from "../../support/cluster/fault-proxy.ts";
import type { Roll } from "../../support/common/seeded-random.ts";
import type { Fleet } from "./operator-replicas.ts";
import type { Work } from "./workload-runner.ts";

const modules = ["migrations", "patches", "pipelines", "redkey", "migration-gate"];
const { folder = "" } = cluster;
/** Kubernetes asks that all of these be restarted after a restore. */
const cachingPrograms = [
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
  "kubelet",
  "kube-proxy",
  "coredns",
];
const apiServerReady = (): Promise<string> => until("the API server", () => kubectl(["get", "--raw", "/readyz"]));

async function compact(): Promise<boolean> {
  const { revision } = (await askEtcd(folder, "range", { key: btoa("/") })).header;
  return (await askEtcd(folder, "compaction", { revision, physical: true })) !== undefined;
}

export function strikesOn(
  fleet: Fleet,
  proxy: FaultProxy,
  work: Work,
  roll: Roll,
): Record<string, () => Promise<unknown>> {
  const leader = (): ReturnType<Fleet["leaderOf"]> => fleet.leaderOf(modules[roll(modules.length)] ?? "");
  const spoilHalf = async (rule: FaultProxy["rule"]): Promise<void> => {
    proxy.rule = (request) => (Math.random() < 0.5 ? rule(request) : undefined);
    await sleep(5000 + roll(10_000));
    proxy.rule = () => undefined;
  };
  return {
    "API server killed": async () => {
      process.kill(await processOf(folder, "kube-apiserver"), "SIGKILL");
      await sleep(1000);
      await apiServerReady();
    },
    "etcd restored": async () => {
      await work.settle(({ hasPods }) => hasPods === true);
      await snapshotEtcd(folder);
      // Half of the time the cluster soon reaches the lost versions again, and half of the time it stays behind them.
      await addRevisions(folder, roll(2) * 10_000);
      await sleep(5000);
      await restoreEtcd(folder, cachingPrograms);
      await sleep(1000);
      await apiServerReady();
      await sleep(5000);
      // Before another fault can make Keelson list again by chance.
      await work.settle();
      work.resume();
    },
    "etcd compacted": () => until("a compaction", compact),
    "connections reset": async () => proxy.reset(),
    "connections stalled": async () => {
      proxy.silence();
      await sleep(20_000);
    },
    "429 answered": () => spoilHalf(() => ({ status: 429, headers: { "retry-after": "1" } })),
    "500 answered": () => spoilHalf(() => ({ status: 500 })),
    "answers to writes lost": () =>
      spoilHalf(({ isWrite }) => (isWrite ? { insteadOfAnswer: () => undefined } : undefined)),
    "leader frozen": async () => {
      const { child } = await until("a leader", leader);
      child.kill("SIGSTOP");
      await sleep(5000 + roll(25_000));
      child.kill("SIGCONT");
    },
    "leader killed": async () => (await until("a leader", leader)).kill(),
  };
}
