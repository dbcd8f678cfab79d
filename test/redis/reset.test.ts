import { describe } from "vitest";
import { reset } from "../../src/modules/redkey/redis/steps/reset.ts";
import type { RedisCluster } from "../support/redkey/redis-cluster.ts";
import type { EngineName, Settings } from "../support/redkey/redis-servers.ts";
import { allSlots, attachReplica, engines, infoOf, runWithHookAfterEachBatch, type Start, test } from "./fixtures.ts";

const keys = 20;
/** For each key, so that a child process takes two seconds to write them out. */
const saveDelayMicroseconds = 100_000;

function untilNoChildProcess(cluster: RedisCluster): Promise<void> {
  return cluster.until("the replica's child processes to end", async () => {
    const info = await infoOf(cluster, 1);
    return [info.aof_rewrite_in_progress, info.aof_rewrite_scheduled, info.rdb_bgsave_in_progress].join("") === "000";
  });
}

async function startShard(start: Start, engine: EngineName, settings: Settings = {}): Promise<RedisCluster> {
  const cluster = await start([engine, engine], { settings: { appendonly: "yes", ...settings } });
  await cluster.form([allSlots]);
  await cluster.call(0, "DEBUG", "POPULATE", keys);
  await attachReplica(cluster, 1, 0);
  await untilNoChildProcess(cluster);
  await cluster.call(1, "CONFIG", "SET", "rdb-key-save-delay", saveDelayMicroseconds);
  return cluster;
}

async function restart(cluster: RedisCluster): Promise<void> {
  await cluster.server(1).restart();
  await cluster.until("the new process", async () => (await cluster.nodeState(1)).members.length === 1);
}

/** Stops the step as soon as the server has answered CLUSTER RESET. */
async function resetAndStop(cluster: RedisCluster, then: () => Promise<void>): Promise<void> {
  const stop = async (commands: readonly string[]): Promise<void> => {
    if (!commands.includes("CLUSTER RESET HARD")) return;
    await then();
    throw new Error("stopped");
  };
  await runWithHookAfterEachBatch(cluster, stop, (context) => reset(cluster.node(1), context));
}

const activities: Record<string, readonly (readonly [string, ...string[]])[]> = {
  "no rewrite": [],
  "a running rewrite": [["BGREWRITEAOF"]],
  "a scheduled rewrite": [["BGSAVE"], ["BGREWRITEAOF"]],
  // As after a full sync: until this rewrite ends, new commands go to a file that a restart does not read.
  "the first rewrite": [
    ["CONFIG", "SET", "appendonly", "no"],
    ["CONFIG", "SET", "appendonly", "yes"],
  ],
};
const blank = { keys: 0, members: [{ slots: [] }] };

describe.concurrent.each(engines)("a reset replica of %s restarts blank", (engine) => {
  test.for(Object.entries(activities))("if killed at once, after %s", async ([, commands], { start, expect }) => {
    const cluster = await startShard(start, engine);
    for (const command of commands) await cluster.call(1, ...command);

    await expect(resetAndStop(cluster, () => cluster.server(1).kill())).rejects.toThrow("stopped");
    await restart(cluster);

    expect(await cluster.nodeState(1)).toMatchObject(blank);
  });

  test("if the operator stopped, during a rewrite", async ({ start, expect }) => {
    const cluster = await startShard(start, engine);
    await cluster.call(1, "BGREWRITEAOF");

    await expect(resetAndStop(cluster, async () => {})).rejects.toThrow("stopped");
    await untilNoChildProcess(cluster);
    await restart(cluster);

    expect(await cluster.nodeState(1)).toMatchObject(blank);
  });

  test("if a full sync ended just before the reset", async ({ start, expect }) => {
    const cluster = await startShard(start, engine);
    let isDue = true;
    const restartAof = async ([command]: readonly string[]): Promise<void> => {
      if (!isDue || command !== "CLUSTER NODES") return;
      isDue = false;
      for (const value of ["no", "yes"]) await cluster.call(1, "CONFIG", "SET", "appendonly", value);
    };

    await runWithHookAfterEachBatch(cluster, restartAof, (context) => reset(cluster.node(1), context));
    await restart(cluster);

    expect(await cluster.nodeState(1)).toMatchObject(blank);
  });

  test("if min-replicas-to-write refuses writes, which it still does afterwards", async ({ start, expect }) => {
    const cluster = await startShard(start, engine, { "min-replicas-to-write": "1" });

    await cluster.execute({ do: "reset", nodes: [cluster.node(1)] });
    await expect(cluster.call(1, "FLUSHALL")).rejects.toThrow("NOREPLICAS");
    await restart(cluster);

    expect(await cluster.nodeState(1)).toMatchObject(blank);
  });

  test.for(["FLUSHALL", "EVAL"])("if %s is renamed", async (command, { start, expect }) => {
    const cluster = await startShard(start, engine, { "rename-command": [command, "hidden"] });
    await cluster.call(1, "BGREWRITEAOF");

    await cluster.execute({ do: "reset", nodes: [cluster.node(1)] });
    await restart(cluster);

    expect(await cluster.nodeState(1)).toMatchObject(blank);
  });
});

test.concurrent.for(engines)(
  "a replica of %s that is promoted just before its reset keeps its keys",
  async (engine, { start, expect }) => {
    const cluster = await startShard(start, engine);
    const promote = async ([command]: readonly string[]): Promise<void> => {
      if (command === "CLUSTER NODES") await cluster.call(1, "CLUSTER", "FAILOVER", "TAKEOVER");
    };

    const resetting = runWithHookAfterEachBatch(cluster, promote, (context) => reset(cluster.node(1), context));

    await expect(resetting).rejects.toThrow("refused CLUSTER RESET");
    expect(await cluster.call(1, "DBSIZE")).toBe(keys);
  },
);
