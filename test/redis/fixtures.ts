import { test as base } from "vitest";
import { connect, type NodeConnection } from "../../src/modules/redkey/redis/protocol/connection.ts";
import { fieldsInInfo } from "../../src/modules/redkey/redis/protocol/info.ts";
import { NodeClient } from "../../src/modules/redkey/redis/protocol/node-client.ts";
import type { Command } from "../../src/modules/redkey/redis/protocol/resp.ts";
import type { StepContext } from "../../src/modules/redkey/redis/steps/step-context.ts";
import { hasSlot } from "../../src/modules/redkey/topology/model/slots.ts";
import type { NodeStep, SlotRange, Step } from "../../src/modules/redkey/topology/model/types.ts";
import { plan } from "../../src/modules/redkey/topology/plan.ts";
import { createLog } from "../../src/runtime/log.ts";
import { type ClusterOptions, RedisCluster } from "../support/redkey/redis-cluster.ts";
import type { EngineName } from "../support/redkey/redis-servers.ts";

export type Start = (engines: readonly EngineName[], options?: ClusterOptions) => Promise<RedisCluster>;

export const test = base.extend<{ start: Start }>({
  start: async ({ signal }, use) => {
    const started: Promise<RedisCluster>[] = [];
    await use((engines, options) => {
      const cluster = RedisCluster.start(engines, { signal, ...options });
      started.push(cluster);
      return cluster;
    });
    await Promise.allSettled(started.map(async (cluster) => (await cluster).remove()));
  },
});

export const engines = ["valkey", "redis8", "redis7"] as const;
export const allSlots: readonly SlotRange[] = [[0, 16383]];

export function move(cluster: RedisCluster, ...moves: [from: number, to: number, ...slots: SlotRange[]][]): NodeStep {
  return {
    do: "move",
    moves: moves.map(([from, to, ...slots]) => ({ from: cluster.node(from), to: cluster.node(to), slots })),
  };
}

/** How often the server has run a command, such as `cluster|migrateslots`. */
export async function callsOf(cluster: RedisCluster, ordinal: number, command: string): Promise<number> {
  const stats = `${await cluster.call(ordinal, "INFO", "commandstats")}`;
  return Number(/^\d+/.exec(stats.split(`cmdstat_${command}:calls=`)[1] ?? "0")?.[0]);
}

export async function infoOf(cluster: RedisCluster, ordinal: number): Promise<Record<string, string>> {
  return Object.fromEntries(fieldsInInfo(`${await cluster.call(ordinal, "INFO")}`));
}

/** Makes one server another's replica, and waits for its first copy. */
export async function attachReplica(cluster: RedisCluster, replica: number, primary: number): Promise<void> {
  await cluster.execute({ do: "replicate", pairs: [{ node: cluster.node(replica), primary: cluster.node(primary) }] });
  await cluster.until("the replica to sync", async () => (await infoOf(cluster, replica)).master_link_status === "up");
}

/** The planner's next step for the servers as they are now, as if they had been unchanged for a minute. */
export async function nextStep(
  cluster: RedisCluster,
  primaries: number,
  { replicasPerPrimary = 0, isEphemeral = true, drainedOrdinal = -1 } = {},
): Promise<Step> {
  const running = { host: undefined, isTerminating: false, isRunning: true, isOutdated: false };
  const pods = (await cluster.nodeStates()).map((node, ordinal) => ({
    ...cluster.server(ordinal).pod,
    ...running,
    isBeingDrained: ordinal === drainedOrdinal,
    node,
  }));
  const goal = { primaries, replicasPerPrimary, isEphemeral };
  return plan(goal, { size: pods.length, pods, unchangedMs: 60_000 }).step;
}

export async function executeStep(cluster: RedisCluster, step: Step): Promise<void> {
  if (step.do === "wait" || step.do === "refuse") throw new Error(step.message);
  if (step.do === "resize" || step.do === "recycle") throw new Error(`there are no pods to ${step.do}`);
  if (step.do !== "done") await cluster.execute(step);
}

/** Takes the planner's steps until it is done. */
export function converge(cluster: RedisCluster, primaries: number): Promise<void> {
  return cluster.until("the planner to be done", async () => {
    const step = await nextStep(cluster, primaries);
    await executeStep(cluster, step);
    return step.do === "done";
  });
}

/** Runs a step, and awaits `afterBatch` after each batch of commands, before the step sees the replies. */
export async function runWithHookAfterEachBatch(
  cluster: RedisCluster,
  afterBatch: (commands: readonly string[]) => Promise<void>,
  step: (context: StepContext) => Promise<unknown>,
): Promise<void> {
  const { port, session } = cluster;
  const connections: NodeConnection[] = [];
  const verifiedClient: StepContext["verifiedClient"] = async (node) => {
    const connection = connect(node.ip, port, session.connectTimeoutMs);
    connections.push(connection);
    const watched: NodeConnection = {
      isUsable: true,
      opened: (signal) => connection.opened(signal),
      close: () => connection.close(),
      send: async (commands: readonly Command[], timeoutMs, signal) => {
        const replies = await connection.send(commands, timeoutMs, signal);
        await afterBatch(commands.map((command) => command.join(" ")));
        return replies;
      },
    };
    const client = new NodeClient(node, watched, session, () => {});
    await client.authenticate();
    return client;
  };
  try {
    const log = createLog("debug", { write: (line) => cluster.logged.push(JSON.parse(line)) });
    await step({ port, log, signal: session.signal, verifiedClient, isPastDeadline: () => false });
  } finally {
    for (const connection of connections) connection.close();
  }
}

export interface Entry {
  readonly key: Buffer;
  readonly value: Buffer | null;
  /** -1 for never. */
  readonly expiresAtMs: number;
}

/** Writes keys and values that are not UTF-8 to some of these slots, every other one with a TTL. */
export async function writeEntries(
  cluster: RedisCluster,
  owner: number,
  slots: readonly SlotRange[],
): Promise<Entry[]> {
  const { client } = cluster.server(owner);
  const candidates = Array.from({ length: 2000 }, (_, index) => Buffer.from([255, 0, 13, 10, index >> 8, index]));
  const homes = await Promise.all(candidates.map((key) => client.call("CLUSTER", "KEYSLOT", key)));
  const keys = candidates.filter((_, index) => hasSlot(slots, Number(homes[index])));
  if (keys.length < 4) throw new Error("too few keys fall in these slots");
  await Promise.all(
    keys.map((key, index) => {
      const value = Buffer.concat([Buffer.from([0xc3, 0x28]), key]);
      return index % 2 === 0 ? client.set(key, value) : client.set(key, value, "EX", 3600 * index);
    }),
  );
  return readEntries(cluster, owner, keys);
}

export function readEntries(cluster: RedisCluster, owner: number, keys: readonly Buffer[]): Promise<Entry[]> {
  const { client } = cluster.server(owner);
  return Promise.all(
    keys.map(async (key) => ({ key, value: await client.getBuffer(key), expiresAtMs: await client.pexpiretime(key) })),
  );
}

/** Those that do not read back. MIGRATE sends the time that is left, so an expiry may drift by the time in transit. */
export async function entriesNotReadBack(
  cluster: RedisCluster,
  owner: number,
  written: readonly Entry[],
): Promise<Entry[]> {
  const found = await readEntries(
    cluster,
    owner,
    written.map(({ key }) => key),
  );
  return written.filter(({ value, expiresAtMs }, index) => {
    const entry = found[index];
    return !(value && entry?.value?.equals(value) && Math.abs(entry.expiresAtMs - expiresAtMs) < 600_000);
  });
}

/** The slot of every key that holds `{b}`. */
export const slot = 3300;

/** Runs the step with a client that loses leadership after `writes` batches of commands. */
export function executeInterrupted(cluster: RedisCluster, step: NodeStep, writes = 1): Promise<unknown> {
  let left = writes;
  const beforeWrite = (): void => {
    if (left-- === 0) throw new Error("no longer the leader");
  };
  return cluster.newClusterClient({ beforeWrite }).execute(step, cluster.session, 0);
}

export function untilPrimaryKnowsReplica(cluster: RedisCluster): Promise<void> {
  return cluster.until("the primary to know its replica", async () =>
    (await cluster.nodeState(0)).members.some(({ primaryId }) => primaryId !== undefined),
  );
}
