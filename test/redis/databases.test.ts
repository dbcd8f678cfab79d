import { describe } from "vitest";
import type { NodeStep } from "../../src/modules/redkey/topology/model/types.ts";
import type { RedisCluster } from "../support/redkey/redis-cluster.ts";
import { allSlots, move, slot, test } from "./fixtures.ts";

const settings = { "cluster-databases": "2" };

async function withKeyInDatabaseOne(cluster: RedisCluster): Promise<void> {
  await cluster.form([allSlots, []]);
  for (const ordinal of [0, 1]) await cluster.call(ordinal, "SELECT", 1);
  await cluster.call(0, "SET", "b", "kept");
}

async function open(cluster: RedisCluster): Promise<NodeStep> {
  const [from, to] = [cluster.node(0), cluster.node(1)];
  await cluster.call(1, "CLUSTER", "SETSLOT", slot, "IMPORTING", from.id);
  await cluster.call(0, "CLUSTER", "SETSLOT", slot, "MIGRATING", to.id);
  return { do: "finishSlots", from, to, slots: [slot] };
}

describe.concurrent("Valkey's numbered databases", () => {
  test("an atomic move takes them along", async ({ start, expect }) => {
    const cluster = await start(["valkey", "valkey"], { settings });
    await withKeyInDatabaseOne(cluster);

    await cluster.execute(move(cluster, [0, 1, [slot, slot]]));

    expect(await cluster.call(1, "GET", "b")).toBe("kept");
  });

  test("a move never falls back to MIGRATE, which would leave them behind", async ({ start, expect }) => {
    const cluster = await start(["valkey", "valkey"], { settings });
    await withKeyInDatabaseOne(cluster);
    const step = move(cluster, [0, 1, [slot, slot]]);
    await cluster.call(0, "ACL", "SETUSER", "default", "-cluster|migrateslots");

    await expect(cluster.execute(step)).rejects.toMatchObject({ reason: "SeveralDatabases" });
    expect(await cluster.call(0, "GET", "b")).toBe("kept");
    await cluster.agreeOn([allSlots]);

    await cluster.call(0, "ACL", "SETUSER", "default", "+cluster|migrateslots");
    await cluster.execute(step);

    expect(await cluster.call(1, "GET", "b")).toBe("kept");
  });

  test("an open slot changes hands only once the source has none of them in it", async ({ start, expect }) => {
    const cluster = await start(["valkey", "valkey"], { settings });
    await withKeyInDatabaseOne(cluster);
    await cluster.call(0, "SET", "in another slot", "stays");
    const step = await open(cluster);

    await expect(cluster.execute(step)).rejects.toMatchObject({ reason: "SeveralDatabases" });
    expect(await cluster.call(0, "GET", "b")).toBe("kept");

    await cluster.call(0, "MIGRATE", cluster.node(1).ip, cluster.port, "b", 1, 5000);
    await cluster.execute(step);

    expect(await cluster.call(1, "GET", "b")).toBe("kept");
    expect(await cluster.call(0, "GET", "in another slot")).toBe("stays");
  });

  test("they count among an open slot's keys, or it would be closed with them on the target", async ({
    start,
    expect,
  }) => {
    const cluster = await start(["valkey", "valkey"], { settings });
    await withKeyInDatabaseOne(cluster);
    await open(cluster);
    await cluster.call(0, "MIGRATE", cluster.node(1).ip, cluster.port, "b", 1, 5000);

    expect((await cluster.nodeState(1)).openSlots).toMatchObject([{ slot, state: "importing", keys: 1 }]);
  });
});
