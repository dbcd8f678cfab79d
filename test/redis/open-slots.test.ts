import { describe } from "vitest";
import { endpointsOf, finishSlots } from "../../src/modules/redkey/redis/slot-migration/pipelined-move.ts";
import { stabilize } from "../../src/modules/redkey/redis/steps/slot-ownership.ts";
import { hasSlot } from "../../src/modules/redkey/topology/model/slots.ts";
import type { RedisCluster } from "../support/redkey/redis-cluster.ts";
import type { EngineName } from "../support/redkey/redis-servers.ts";
import {
  converge,
  engines,
  executeStep,
  nextStep,
  runWithHookAfterEachBatch,
  type Start,
  slot,
  test,
} from "./fixtures.ts";

const key = "{b}list";

/** A move that was cut short before its first key. */
async function startWithOpenSlot(start: Start, engine: EngineName): Promise<RedisCluster> {
  const cluster = await start([engine, engine]);
  await cluster.form(["0-8191", "8192-16383"]);
  await cluster.call(1, "CLUSTER", "SETSLOT", slot, "IMPORTING", cluster.node(0).id);
  await cluster.call(0, "CLUSTER", "SETSLOT", slot, "MIGRATING", cluster.node(1).id);
  return cluster;
}

/** Whether the write was acknowledged, and not redirected. */
async function push(cluster: RedisCluster, ordinal: number, item: string, isAsking = false): Promise<boolean> {
  if (isAsking) await cluster.call(ordinal, "ASKING");
  try {
    await cluster.call(ordinal, "RPUSH", key, item);
    return true;
  } catch (error) {
    if (/MOVED|ASK/.test(`${error}`)) return false;
    throw error;
  }
}

async function listOnOwner(cluster: RedisCluster): Promise<unknown> {
  const { id } = (await cluster.nodeState(0)).members.find(({ slots }) => hasSlot(slots, slot)) ?? {};
  return cluster.call(id === cluster.node(0).id ? 0 : 1, "LRANGE", key, 0, -1);
}

describe.concurrent.each(engines)("an open slot on %s", (engine) => {
  test.for([0, 1])("keeps a write made between plan %i and its step", async (late, { start, expect }) => {
    const cluster = await startWithOpenSlot(start, engine);
    const acknowledged: string[] = [];
    expect(await push(cluster, 0, "redirected")).toBe(false);

    for (const planIndex of [0, 1]) {
      const step = await nextStep(cluster, 2);
      if (planIndex === late && (await push(cluster, 1, "redirected", true))) acknowledged.push("redirected");
      await executeStep(cluster, step);
      if (planIndex === late && (await push(cluster, 0, "direct"))) acknowledged.push("direct");
    }
    await converge(cluster, 2);

    expect(acknowledged).not.toEqual([]);
    expect(await listOnOwner(cluster)).toEqual(acknowledged);
  });

  test("keeps a write that arrives just before its target is closed", async ({ start, expect }) => {
    const cluster = await startWithOpenSlot(start, engine);
    const write = async ([command]: readonly string[]): Promise<void> => {
      if (command?.includes("COUNTKEYSINSLOT")) expect(await push(cluster, 1, "redirected", true)).toBe(true);
    };

    await runWithHookAfterEachBatch(cluster, write, (context) => stabilize(cluster.node(1), [slot], context));
    expect(await cluster.nodeState(1)).toMatchObject({ openSlots: [], straySlots: [slot] });
    await converge(cluster, 2);

    expect(await listOnOwner(cluster)).toEqual(["redirected"]);
  });
});

// An importing Valkey server takes the slot by itself as soon as its source stops claiming it.
describe.concurrent.each(["redis8", "redis7"] as const)("an open slot on %s", (engine) => {
  test("is not taken from a third node that has won it in the middle of the step", async ({ start, expect }) => {
    const cluster = await start([engine, engine, engine]);
    await cluster.form(["0-8191", "8192-9999", "10000-16383"]);
    const loseSlot = async ([command]: readonly string[]): Promise<void> => {
      if (!command?.includes("MIGRATING")) return;
      await cluster.execute({ do: "claim", node: cluster.node(2), slots: [[slot, slot]] });
      await push(cluster, 2, "served");
      await cluster.until("the source to hear of it", async () =>
        (await cluster.nodeState(0)).members.some(({ id, slots }) => id === cluster.node(2).id && hasSlot(slots, slot)),
      );
    };

    const finishing = runWithHookAfterEachBatch(cluster, loseSlot, async (context) =>
      finishSlots(await endpointsOf(cluster.node(0), cluster.node(1), context), [slot], context),
    );

    await expect(finishing).rejects.toThrow("will not give slot 3300");
    expect(await cluster.call(2, "LRANGE", key, 0, -1)).toEqual(["served"]);
  });
});
