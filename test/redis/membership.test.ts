import { describe } from "vitest";
import type { NodeStep } from "../../src/modules/redkey/topology/model/types.ts";
import type { RedisCluster } from "../support/redkey/redis-cluster.ts";
import { allSlots, engines, executeInterrupted, move, test, untilPrimaryKnowsReplica } from "./fixtures.ts";

async function twice(cluster: RedisCluster, step: NodeStep): Promise<void> {
  await cluster.execute(step);
  await cluster.execute(step);
}

async function attach(cluster: RedisCluster): Promise<void> {
  await twice(cluster, { do: "replicate", pairs: [{ node: cluster.node(1), primary: cluster.node(0) }] });
  await cluster.until("the replica to sync", async () => (await cluster.nodeState(1)).replication?.isSynced === true);
}

describe.concurrent.each(engines)("%s", (engine) => {
  test("slots that a node already has are not added again", async ({ start, expect }) => {
    const cluster = await start([engine]);
    const node = cluster.node(0);

    await cluster.execute({ do: "addSlots", assignments: [{ node, slots: [[5, 9]] }] });
    await twice(cluster, { do: "addSlots", assignments: [{ node, slots: [[0, 20]] }] });

    expect((await cluster.nodeState(0)).members).toMatchObject([{ id: node.id, slots: [[0, 20]] }]);
  });

  test("steps that come before gossip change nothing", async ({ start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.execute({ do: "addSlots", assignments: [{ node: cluster.node(0), slots: allSlots }] });

    await cluster.execute({ do: "replicate", pairs: [{ node: cluster.node(1), primary: cluster.node(0) }] });
    expect(await cluster.execute(move(cluster, [0, 1, [0, 9]]), 0)).toBe(0);

    expect((await cluster.nodeState(1)).members).toMatchObject([{ flags: ["myself", "master"], slots: [] }]);
    expect(cluster.logged).toEqual([]);
  });

  test("a replica takes over from its primary", async ({ start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.form([allSlots]);
    await cluster.call(0, "SET", "key", "value");
    await attach(cluster);
    await untilPrimaryKnowsReplica(cluster);

    await twice(cluster, { do: "failover", node: cluster.node(1) });

    await cluster.agreeOn([[], allSlots]);
    expect(await cluster.call(1, "GET", "key")).toBe("value");
  });

  test("a primary claims slots that it believes to be another's, and keeps their keys", async ({ start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.form(["0-9999", "10000-16383"]);
    await cluster.call(0, "SET", "b", "value");
    await cluster.call(0, "CLUSTER", "DELSLOTS", 3300);
    await cluster.call(1, "CLUSTER", "DELSLOTS", 10_000);
    for (const _ of [1, 2]) expect(await cluster.nodeState(0)).toMatchObject({ straySlots: [3300], openSlots: [] });

    await twice(cluster, {
      do: "claim",
      node: cluster.node(0),
      slots: [
        [3300, 3300],
        [10_000, 10_000],
      ],
    });

    await cluster.agreeOn(["0-10000", "10001-16383"]);
    expect(await cluster.call(0, "GET", "b")).toBe("value");
  });

  test("a takeover leaves the slots that its primary had given away, and their keys", async ({ start, expect }) => {
    const cluster = await start([engine, engine, engine]);
    const [lost, failoverTarget, other] = [cluster.node(0), cluster.node(1), cluster.node(2)];
    const ceded = [[3300, 3300]] as const;
    for (const [ordinal, epoch] of [1, 3, 2].entries())
      await cluster.call(ordinal, "CLUSTER", "SET-CONFIG-EPOCH", epoch);
    // The replica has not met the new owner, so it cannot know of the move. A spare slot keeps that one a primary.
    await cluster.call(0, "CLUSTER", "ADDSLOTSRANGE", 0, 16_382);
    await cluster.call(2, "CLUSTER", "ADDSLOTS", 3300, 16_383);
    await cluster.call(2, "DEBUG", "POPULATE", 1, "{b}");
    await cluster.execute({ do: "meet", node: failoverTarget, others: [lost] });
    await cluster.until("the replica to learn its primary's slots", async () =>
      (await cluster.nodeState(1)).members.some(({ slots }) => slots.length > 0),
    );
    await attach(cluster);
    await cluster.server(0).kill();

    await twice(cluster, { do: "takeOver", node: failoverTarget, lostId: lost.id, ceded });
    await cluster.execute({ do: "meet", node: failoverTarget, others: [other] });

    await cluster.until("the other owner to hear of it", async () =>
      `${await cluster.call(2, "CLUSTER", "NODES")}`.includes("-16382"),
    );
    expect(await cluster.call(2, "CLUSTER", "COUNTKEYSINSLOT", 3300)).toBe(1);
  });

  test("a claim that is cut short never has the slots without the epoch", async ({ start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.form(["0-9999", "10000-16383"]);
    await cluster.call(1, "CLUSTER", "DELSLOTS", 10_000);
    const step = { do: "claim", node: cluster.node(0), slots: [[10_000, 10_000]] } as const;

    // Each attempt gets one batch of commands further.
    for (const _ of [1, 2, 3]) {
      await Promise.allSettled([executeInterrupted(cluster, step)]);
      const self = (await cluster.nodeState(0)).members.find(({ id }) => id === step.node.id);
      expect(self).not.toMatchObject({ slots: [[0, 10_000]], epoch: 1 });
    }
  });

  test.for(["yes", "no"])("a reset replica restarts blank (appendonly %s)", async (appendonly, { start, expect }) => {
    const cluster = await start([engine, engine], { settings: { appendonly } });
    await cluster.form([allSlots]);
    await cluster.call(0, "SET", "before", "value");
    await attach(cluster);
    await cluster.call(0, "SET", "after", "value");
    await cluster.until("the replica to hold both keys, on disk too", async () => {
      const isRewriting = /aof_rewrite_(in_progress|scheduled):1/.test(`${await cluster.call(1, "INFO")}`);
      return !isRewriting && (await cluster.nodeState(1)).keys === 2;
    });
    const { id } = cluster.node(1);

    await cluster.execute({ do: "reset", nodes: [cluster.node(1)] });
    const { id: newId } = await cluster.nodeState(1);
    expect(newId).not.toBe(id);
    expect(await cluster.call(1, "CLUSTER", "MYSHARDID")).not.toEqual(await cluster.call(0, "CLUSTER", "MYSHARDID"));
    await twice(cluster, { do: "forget", nodes: [cluster.node(0)], ids: [id] });
    await cluster.server(1).restart();

    await cluster.until("the new process", async () => (await cluster.nodeState(1)).id === newId);
    expect(await cluster.nodeState(1)).toMatchObject({
      keys: 0,
      members: [{ id: newId, flags: ["myself", "master"] }],
    });
    expect(await cluster.nodeState(0)).toMatchObject({ keys: 2, members: [{ id: cluster.node(0).id }] });
  });

  test.for(["yes", "no"])("a cut-short reset leaves no keys (AOF %s)", async (appendonly, { start, expect }) => {
    const cluster = await start([engine, engine], { settings: { appendonly } });
    const isNotRewriting = async (): Promise<boolean> =>
      !/aof_rewrite_(in_progress|scheduled):1/.test(`${await cluster.call(1, "INFO")}`);
    await cluster.form([allSlots]);
    await cluster.call(0, "SET", "key", "value");
    await attach(cluster);
    await cluster.until("the replica's keys to be on disk", isNotRewriting);

    const step = { do: "reset", nodes: [cluster.node(1)] } as const;
    const resetting = executeInterrupted(cluster, step);
    await expect(resetting).rejects.toThrow("no longer the leader");
    await cluster.until("the disk to catch up", isNotRewriting);
    await cluster.server(1).restart();

    await cluster.until("the new process", async () => (await cluster.nodeState(1)).members.length === 1);
    expect(await cluster.nodeState(1)).toMatchObject({ keys: 0, members: [{ slots: [] }] });
  });

  test("a node that owns slots, or is a primary with keys, is not reset", async ({ start, expect }) => {
    const cluster = await start([engine]);
    const step = { do: "reset", nodes: [cluster.node(0)] } as const;
    await cluster.execute({ do: "addSlots", assignments: [{ node: cluster.node(0), slots: allSlots }] });

    await expect(cluster.execute(step)).rejects.toThrow("it owns slots");
    await cluster.call(0, "DEBUG", "POPULATE", 1);
    await cluster.call(0, "CLUSTER", "DELSLOTSRANGE", 0, 16383);
    await expect(cluster.execute(step)).rejects.toThrow("holds keys");

    expect((await cluster.nodeState(0)).keys).toBe(1);
  });
});
