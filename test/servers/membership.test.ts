import { describe } from "vitest";
import type { NodeStep } from "../../src/modules/redkey/topology/contract.ts";
import type { RedisCluster } from "../support/redis-cluster.ts";
import { allSlots, engines, move, test } from "./fixtures.ts";

async function twice(cluster: RedisCluster, step: NodeStep): Promise<void> {
  await cluster.execute(step);
  await cluster.execute(step);
}

async function attach(cluster: RedisCluster): Promise<void> {
  await twice(cluster, { do: "replicate", pairs: [{ node: cluster.node(1), primary: cluster.node(0) }] });
  await cluster.until("the replica to sync", async () => (await cluster.view(1)).replication?.isSynced === true);
}

describe.concurrent.each(engines)("%s", (engine) => {
  test("slots that a node already has are not added again", async ({ start, expect }) => {
    const cluster = await start([engine]);
    const node = cluster.node(0);

    await cluster.execute({ do: "addSlots", assignments: [{ node, slots: [[5, 9]] }] });
    await twice(cluster, { do: "addSlots", assignments: [{ node, slots: [[0, 20]] }] });

    expect((await cluster.view(0)).members).toMatchObject([{ id: node.id, slots: [[0, 20]] }]);
  });

  test("steps that come before gossip change nothing", async ({ start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.execute({ do: "addSlots", assignments: [{ node: cluster.node(0), slots: allSlots }] });

    await cluster.execute({ do: "replicate", pairs: [{ node: cluster.node(1), primary: cluster.node(0) }] });
    expect(await cluster.execute(move(cluster, [0, 1, [0, 9]]), 0)).toBe(0);

    expect((await cluster.view(1)).members).toMatchObject([{ flags: ["myself", "master"], slots: [] }]);
    expect(cluster.logged).toEqual([]);
  });

  test("a replica takes over from its primary", async ({ start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.form([allSlots]);
    await cluster.call(0, "SET", "key", "value");
    await attach(cluster);
    await cluster.until("the primary to know its replica", async () =>
      (await cluster.view(0)).members.some(({ primaryId }) => primaryId !== undefined),
    );

    await twice(cluster, { do: "failover", node: cluster.node(1) });

    await cluster.agreeOn([[], allSlots]);
    expect(await cluster.call(1, "GET", "key")).toBe("value");
  });

  test("a primary claims slots that it believes to be another's, and keeps their keys", async ({ start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.form([[[0, 9999]], [[10_000, 16_383]]]);
    await cluster.call(0, "SET", "b", "value");
    await cluster.call(0, "CLUSTER", "DELSLOTS", 3300);
    await cluster.call(1, "CLUSTER", "DELSLOTS", 10_000);
    for (const _ of [1, 2]) expect(await cluster.view(0)).toMatchObject({ straySlots: [3300], openSlots: [] });

    await twice(cluster, {
      do: "claim",
      node: cluster.node(0),
      slots: [
        [3300, 3300],
        [10_000, 10_000],
      ],
    });

    await cluster.agreeOn([[[0, 10_000]], [[10_001, 16_383]]]);
    expect(await cluster.call(0, "GET", "b")).toBe("value");
  });

  test.for(["yes", "no"])("a reset replica restarts blank (appendonly %s)", async (appendonly, { start, expect }) => {
    const cluster = await start([engine, engine], { settings: { appendonly } });
    await cluster.form([allSlots]);
    await cluster.call(0, "SET", "before", "value");
    await attach(cluster);
    await cluster.call(0, "SET", "after", "value");
    await cluster.until("the replica to hold both keys, on disk too", async () => {
      const isRewriting = /aof_rewrite_(in_progress|scheduled):1/.test(`${await cluster.call(1, "INFO")}`);
      return !isRewriting && (await cluster.view(1)).keys === 2;
    });
    const { id } = cluster.node(1);

    await cluster.execute({ do: "reset", nodes: [cluster.node(1)] });
    const { id: newId } = await cluster.view(1);
    expect(newId).not.toBe(id);
    expect(await cluster.call(1, "CLUSTER", "MYSHARDID")).not.toEqual(await cluster.call(0, "CLUSTER", "MYSHARDID"));
    await twice(cluster, { do: "forget", nodes: [cluster.node(0)], ids: [id] });
    await cluster.server(1).kill();
    await cluster.server(1).start();

    await cluster.until("the new process", async () => (await cluster.view(1)).id === newId);
    expect(await cluster.view(1)).toMatchObject({ keys: 0, members: [{ id: newId, flags: ["myself", "master"] }] });
    expect(await cluster.view(0)).toMatchObject({ keys: 2, members: [{ id: cluster.node(0).id }] });
  });

  test("a node that owns slots, or is a primary with keys, is not reset", async ({ start, expect }) => {
    const cluster = await start([engine]);
    const step = { do: "reset", nodes: [cluster.node(0)] } as const;
    await cluster.execute({ do: "addSlots", assignments: [{ node: cluster.node(0), slots: allSlots }] });

    await expect(cluster.execute(step)).rejects.toThrow("it owns slots");
    await cluster.call(0, "DEBUG", "POPULATE", 1);
    await cluster.call(0, "CLUSTER", "DELSLOTSRANGE", 0, 16383);
    await expect(cluster.execute(step)).rejects.toThrow("holds keys");

    expect((await cluster.view(0)).keys).toBe(1);
  });
});
