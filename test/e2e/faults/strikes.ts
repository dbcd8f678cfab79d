/** What can befall the operator and its API server. Each resolves when its fault is over. */
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Blueprint } from "../../../tools/cluster/cluster.ts";
import { processOf } from "../../../tools/cluster/processes.ts";
import { until } from "../../../tools/wait.ts";
import { cluster, kubectl } from "../../support/cluster.ts";
import type { FaultProxy } from "../../support/fault-proxy.ts";
import type { Roll } from "./dice.ts";
import type { Fleet } from "./fleet.ts";

const modules = ["migrations", "patches", "pipelines", "redkey", "migration-gate"];
const { folder = "" } = cluster;

async function askEtcd(method: string, body: object): Promise<{ header: { revision: string } }> {
  const { components }: Blueprint = JSON.parse(await readFile(join(folder, "blueprint.json"), "utf8"));
  const flag = components.flatMap(({ args }) => args).find((arg) => arg.startsWith("--listen-client-urls="));
  const response = await fetch(`${flag?.split("=")[1]}/v3/kv/${method}`, {
    method: "POST",
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`etcd refused: ${await response.text()}`);
  return (await response.json()) as never;
}

async function compact(): Promise<boolean> {
  const { revision } = (await askEtcd("range", { key: btoa("/") })).header;
  return (await askEtcd("compaction", { revision, physical: true })) !== undefined;
}

export function strikesOn(fleet: Fleet, proxy: FaultProxy, roll: Roll): Record<string, () => Promise<unknown>> {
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
      await until("the API server", () => kubectl(["get", "--raw", "/readyz"]));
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
