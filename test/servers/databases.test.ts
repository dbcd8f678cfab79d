import { describe } from "vitest";
import type { RedisCluster } from "../support/redis-cluster.ts";
import { allSlots, move, test } from "./fixtures.ts";

const settings = { "cluster-databases": "2" };
/** The slot of the key `b`. */
const slot = 3300;

async function withKeyInDatabaseOne(cluster: RedisCluster): Promise<void> {
  await cluster.form([allSlots, []]);
  for (const ordinal of [0, 1]) await cluster.call(ordinal, "SELECT", 1);
  await cluster.call(0, "SET", "b", "kept");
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
});
