/** What the servers do under the directives that keep a restarted, empty primary from emptying its replica. */

import { describe } from "vitest";
import type { RedisCluster } from "../support/redkey/redis-cluster.ts";
import type { EngineName } from "../support/redkey/redis-servers.ts";
import { allSlots, attachReplica, engines, infoOf, type Start, test, untilPrimaryKnowsReplica } from "./fixtures.ts";

const keys = 1000;
const gate = {
  "repl-diskless-sync": "yes",
  "repl-diskless-sync-delay": "2147483647",
  "repl-diskless-sync-max-replicas": "0",
  "min-replicas-to-write": "1",
};
const lifted = ["repl-diskless-sync-delay", 0, "min-replicas-to-write", 0] as const;
/** Short, so that a test can outlast it. */
const replTimeoutSeconds = 3;
const timeouts = { "repl-timeout": `${replTimeoutSeconds}`, "repl-ping-replica-period": "1" };

function untilInfo(cluster: RedisCluster, ordinal: number, field: string, value: RegExp): Promise<void> {
  return cluster.until(`${field} to match ${value}`, async () =>
    value.test((await infoOf(cluster, ordinal))[field] ?? ""),
  );
}

async function startShard(start: Start, engine: EngineName): Promise<RedisCluster> {
  const cluster = await start([engine, engine], { settings: { "cluster-node-timeout": "5000", ...timeouts } });
  await cluster.form([allSlots]);
  await cluster.call(0, "DEBUG", "POPULATE", keys);
  await attachReplica(cluster, 1, 0);
  await untilPrimaryKnowsReplica(cluster);
  await cluster.call(0, "CLUSTER", "SAVECONFIG");
  return cluster;
}

async function startStandalonePair(start: Start, engine: EngineName): Promise<RedisCluster> {
  const pair = await start([engine, engine], { settings: { "cluster-enabled": "no", ...timeouts } });
  await pair.call(0, "DEBUG", "POPULATE", keys);
  await pair.call(1, "REPLICAOF", pair.node(0).ip, pair.port);
  await untilInfo(pair, 1, "master_link_status", /up/);
  await untilInfo(pair, 0, "slave0", /state=online/);
  return pair;
}

/** Returns once the replica has asked it for a full copy, and has been kept waiting past `repl-timeout`. */
async function restartPrimaryEmpty(cluster: RedisCluster, keptFiles: readonly string[]): Promise<void> {
  await cluster.server(0).kill();
  await cluster.server(0).wipe(keptFiles);
  await cluster.server(0).start(gate);
  await untilInfo(cluster, 0, "slave0", /state=wait_bgsave/);
  await cluster.until(
    "repl-timeout to pass",
    async () => Number((await infoOf(cluster, 0)).uptime_in_seconds) > 2 * replTimeoutSeconds + 1,
  );
}

const waiting = { role: "slave", master_link_status: "down", master_sync_in_progress: "0" };

describe.concurrent.each(engines)("a gated primary on %s", (engine) => {
  test("with a new ID leaves its replica the keys, to take over with", async ({ start, expect }) => {
    const cluster = await startShard(start, engine);

    await restartPrimaryEmpty(cluster, []);

    expect(await infoOf(cluster, 1)).toMatchObject(waiting);
    expect(await cluster.nodeState(1)).toMatchObject({ keys, replication: { isSynced: false, copy: "followed" } });
    await cluster.execute({ do: "takeOver", node: cluster.node(1), lostId: cluster.node(0).id, ceded: [] });
    const failoverTarget = await cluster.nodeState(1);
    expect(failoverTarget.members.find(({ id }) => id === failoverTarget.id)?.slots).toEqual(allSlots);
    expect(failoverTarget.keys).toBe(keys);
  });

  test("with its old ID takes no write, and follows its replica after a takeover", async ({ start, expect }) => {
    const cluster = await startShard(start, engine);

    await restartPrimaryEmpty(cluster, ["nodes.conf"]);

    expect(await infoOf(cluster, 1)).toMatchObject(waiting);
    expect(await cluster.nodeState(1)).toMatchObject({ keys, replication: { isSynced: false, copy: "followed" } });
    await expect(cluster.call(0, "SET", "key", "value")).rejects.toThrow("NOREPLICAS");
    // The gate does not stop reads, which miss.
    expect(await cluster.call(0, "GET", "key:1")).toBeNull();
    await cluster.execute({ do: "takeOver", node: cluster.node(1), lostId: cluster.node(0).id, ceded: [] });
    await cluster.agreeOn([[], allSlots]);
    await untilInfo(cluster, 0, "master_link_status", /up/);
    expect((await cluster.nodeStates()).map((nodeState) => nodeState.keys)).toEqual([keys, keys]);
  });

  test("that is standalone leaves its replica the keys", async ({ start, expect }) => {
    const pair = await startStandalonePair(start, engine);

    await restartPrimaryEmpty(pair, []);

    expect(await infoOf(pair, 1)).toMatchObject(waiting);
    expect(await pair.call(1, "DBSIZE")).toBe(keys);
  });

  test("starts the copy that was waiting once the gate is lifted", async ({ start, expect }) => {
    const cluster = await startShard(start, engine);
    await restartPrimaryEmpty(cluster, ["nodes.conf"]);
    const { sync_full } = await infoOf(cluster, 0);

    await cluster.call(0, "CONFIG", "SET", ...lifted);

    await untilInfo(cluster, 1, "master_link_status", /up/);
    // The replica did not have to ask again. It has also lost its keys, so the takeover must come first.
    expect(await infoOf(cluster, 0)).toMatchObject({ sync_full });
    expect(await cluster.call(1, "DBSIZE")).toBe(0);
  });

  test("refuses the operator's writes too", async ({ start, expect }) => {
    const cluster = await start([engine], { settings: gate });

    await expect(cluster.call(0, "FLUSHALL")).rejects.toThrow("NOREPLICAS");
    await expect(cluster.call(0, "FUNCTION", "FLUSH")).rejects.toThrow("NOREPLICAS");
  });

  test("that was a standalone replica takes over by FAILOVER, and writes once lifted", async ({ start, expect }) => {
    const pair = await startStandalonePair(start, engine);
    await pair.call(1, "CONFIG", "SET", ...Object.entries(gate).flat());
    await pair.call(0, "SET", "last", "write");

    await pair.call(0, "FAILOVER", "TO", pair.node(1).ip, pair.port, "TIMEOUT", 30_000);

    await untilInfo(pair, 1, "role", /master/);
    await untilInfo(pair, 0, "master_link_status", /up/);
    // The old primary goes on from where it was, and so needs no full copy.
    expect(await infoOf(pair, 1)).toMatchObject({ sync_full: "0", sync_partial_ok: "1" });
    await expect(pair.call(0, "SET", "next", "write")).rejects.toThrow("READONLY");
    await pair.call(1, "CONFIG", "SET", ...lifted);
    await pair.call(1, "SET", "next", "write");
    expect(await pair.call(1, "DBSIZE")).toBe(keys + 2);
  });
});
