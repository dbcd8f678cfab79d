import { describe } from "vitest";
import { keysPerWindow } from "../../src/modules/redkey/redis/slot-migration/pipelined-move.ts";
import type { NodeStep } from "../../src/modules/redkey/topology/model/types.ts";
import { awkwardPassword, type RedisCluster } from "../support/redkey/redis-cluster.ts";
import {
  allSlots,
  callsOf,
  engines,
  entriesNotReadBack,
  executeInterrupted,
  move,
  slot,
  test,
  writeEntries,
} from "./fixtures.ts";

const withoutSlot = `0-${slot - 1},${slot + 1}-16383`;

function finish(cluster: RedisCluster, from: number, to: number, slots: readonly number[]): NodeStep {
  return { do: "finishSlots", from: cluster.node(from), to: cluster.node(to), slots };
}

describe.concurrent("the pipelined path", () => {
  test("it stops between windows at the deadline, with no slot open", async ({ start, expect }) => {
    const cluster = await start(["redis7", "redis7"]);
    await cluster.form([allSlots]);

    expect(await cluster.execute(move(cluster, [0, 1, [0, 199]]), 0)).toBe(64);

    await cluster.agreeOn(["64-16383", "0-63"]);
  });

  test("cut short before any one of its commands, it can be finished", async ({ start, expect }) => {
    const cluster = await start(["redis7", "redis7"], { password: awkwardPassword });
    await cluster.form([allSlots]);
    const entries = await writeEntries(cluster, 0, [[0, 319]]);

    // IMPORTING, MIGRATING, MIGRATE, and NODE on either end.
    for (let allowed = 0; allowed < 5; allowed += 1) {
      const step = move(cluster, [0, 1, [allowed * 64, allowed * 64 + 63]]);
      await expect(executeInterrupted(cluster, step, allowed)).rejects.toThrow("leader");
      const open = new Set((await cluster.nodeStates()).flatMap(({ openSlots }) => openSlots.map((one) => one.slot)));
      await cluster.execute(allowed === 0 ? step : finish(cluster, 0, 1, [...open]));
      await cluster.agreeOn([[[allowed * 64 + 64, 16383]], [[0, allowed * 64 + 63]]]);
    }

    expect(await entriesNotReadBack(cluster, 1, entries)).toEqual([]);
  });

  test("a slot larger than a window is left open at the deadline, then finished", async ({ start, expect }) => {
    const cluster = await start(["redis7", "redis7"]);
    await cluster.form([allSlots]);
    const keys = keysPerWindow + 5000;
    await cluster.call(0, "DEBUG", "POPULATE", keys, "{b}");

    expect(await cluster.execute(move(cluster, [0, 1, [slot, slot]]), 0)).toBe(0);
    const [source, target] = await cluster.nodeStates();
    expect(source?.openSlots).toEqual([{ slot, state: "migrating", peerId: target?.id, keys: source?.keys }]);
    expect(target?.openSlots).toEqual([{ slot, state: "importing", peerId: source?.id, keys: target?.keys }]);
    expect(await cluster.execute(finish(cluster, 0, 1, [slot]), 0)).toBe(1);

    await cluster.agreeOn([withoutSlot, [[slot, slot]]]);
    expect((await cluster.nodeStates()).map((nodeState) => nodeState.keys)).toEqual([0, keys]);
  });

  test("large keys travel one at a time", async ({ start, expect }) => {
    const cluster = await start(["redis7", "redis7"]);
    await cluster.form([allSlots]);
    await cluster.call(0, "DEBUG", "POPULATE", 3, "{b}", 5_000_000);

    await cluster.execute(move(cluster, [0, 1, [slot, slot]]));

    expect(await callsOf(cluster, 0, "migrate")).toBe(3);
    expect(await cluster.call(1, "STRLEN", "{b}:2")).toBe(5_000_000);
  });

  test("a target that refuses keys does not get their slot", async ({ start, expect }) => {
    const cluster = await start(["redis7", "redis7"]);
    await cluster.form([allSlots]);
    await cluster.call(0, "SET", "{b}private", "kept");
    await cluster.call(1, "CONFIG", "SET", "maxmemory", 1);

    await expect(cluster.execute(move(cluster, [0, 1, [slot, slot]]))).rejects.toThrow(/refused MIGRATE: .*OOM/);
    await cluster.execute({ do: "stabilize", nodes: [cluster.node(0), cluster.node(1)], slots: [slot, slot + 1] });

    await cluster.agreeOn([allSlots]);
    expect(await cluster.call(0, "GET", "{b}private")).toBe("kept");
  });

  test("a refusal that quotes its command shows no key or password", async ({ start, expect }) => {
    const settings = { "rename-command": ["MIGRATE", "hidden"] };
    const cluster = await start(["redis7", "redis7"], { password: "hunter2", settings });
    await cluster.form([allSlots]);
    await cluster.call(0, "SET", "{b}private", "kept");

    await expect(cluster.execute(move(cluster, [0, 1, [slot, slot]]))).rejects.toThrow(
      /^pod redis7-0 refused MIGRATE: ERR unknown command$/,
    );
  });
});

describe.concurrent.each(engines)("finishing a slot on %s", (engine) => {
  test("the owner's copy of a key wins, whichever end that is", async ({ start, expect }) => {
    const cluster = await start([engine, engine, engine]);
    await cluster.form([allSlots]);
    const leaveOn = async (ordinal: number, owner: number, key: string): Promise<void> => {
      await cluster.call(ordinal, "CLUSTER", "SETSLOT", slot, "IMPORTING", cluster.node(owner).id);
      await cluster.call(ordinal, "ASKING");
      await cluster.call(ordinal, "SET", key, "left behind");
    };
    await cluster.call(0, "SET", "{b}both", "served");
    await leaveOn(1, 0, "{b}both");

    await expect(cluster.execute(finish(cluster, 2, 1, [slot]))).rejects.toThrow("will not give slot 3300");
    expect(await cluster.execute(finish(cluster, 0, 1, [slot]))).toBe(1);
    await cluster.agreeOn([withoutSlot, [[slot, slot]]]);
    await leaveOn(2, 1, "{b}both");
    await leaveOn(2, 1, "{b}stray");
    expect(await cluster.execute(finish(cluster, 2, 1, [slot]))).toBe(0);

    await cluster.agreeOn([withoutSlot, [[slot, slot]]]);
    expect(await cluster.call(1, "MGET", "{b}both", "{b}stray")).toEqual(["served", "left behind"]);
    expect((await cluster.nodeStates()).map(({ keys }) => keys)).toEqual([0, 2, 0]);
  });
});
