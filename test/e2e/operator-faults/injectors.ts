/** The faults that are injected into the operator and its API server. Each resolves when its fault is over. */
import { setTimeout as sleep } from "node:timers/promises";
import { addRevisions, callEtcd, restoreEtcd, snapshotEtcd } from "../../../tools/cluster/etcd.ts";
import { pidOf } from "../../../tools/cluster/processes.ts";
import { until } from "../../../tools/common/wait.ts";
import { cluster, kubectl } from "../../support/cluster/cluster.ts";
import type { FaultProxy } from "../../support/cluster/fault-proxy.ts";
import type { RandomInt } from "../../support/common/seeded-random.ts";
import type { OperatorReplicas } from "./operator-replicas.ts";
import type { WorkloadRunner } from "./workload-runner.ts";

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
  const { revision } = (await callEtcd(folder, "range", { key: btoa("/") })).header;
  return (await callEtcd(folder, "compaction", { revision, physical: true })) !== undefined;
}

export function faultInjectors(
  operators: OperatorReplicas,
  proxy: FaultProxy,
  runner: WorkloadRunner,
  randomInt: RandomInt,
): Record<string, () => Promise<unknown>> {
  const leader = (): ReturnType<OperatorReplicas["leaderOf"]> =>
    operators.leaderOf(modules[randomInt(modules.length)] ?? "");
  const failHalfOfRequests = async (rule: FaultProxy["rule"]): Promise<void> => {
    proxy.rule = (request) => (Math.random() < 0.5 ? rule(request) : undefined);
    await sleep(5000 + randomInt(10_000));
    proxy.rule = () => undefined;
  };
  return {
    "API server killed": async () => {
      process.kill(await pidOf(folder, "kube-apiserver"), "SIGKILL");
      await sleep(1000);
      await apiServerReady();
    },
    "etcd restored": async () => {
      await runner.settle(({ hasPods }) => hasPods === true);
      await snapshotEtcd(folder);
      // Half of the time the cluster soon reaches the lost versions again, and half of the time it stays behind them.
      await addRevisions(folder, randomInt(2) * 10_000);
      await sleep(5000);
      await restoreEtcd(folder, cachingPrograms);
      await sleep(1000);
      await apiServerReady();
      await sleep(5000);
      // Check convergence now, before another fault makes Keelson relist by chance.
      await runner.settle();
      runner.resume();
    },
    "etcd compacted": () => until("a compaction", compact),
    "connections reset": async () => proxy.reset(),
    "connections stalled": async () => {
      proxy.silence();
      await sleep(20_000);
    },
    "429 answered": () => failHalfOfRequests(() => ({ status: 429, headers: { "retry-after": "1" } })),
    "500 answered": () => failHalfOfRequests(() => ({ status: 500 })),
    "answers to writes lost": () =>
      failHalfOfRequests(({ isWrite }) => (isWrite ? { insteadOfAnswer: () => undefined } : undefined)),
    "leader frozen": async () => {
      const { child } = await until("a leader", leader);
      child.kill("SIGSTOP");
      await sleep(5000 + randomInt(25_000));
      child.kill("SIGCONT");
    },
    "leader killed": async () => (await until("a leader", leader)).kill(),
  };
}
