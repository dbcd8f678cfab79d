import { describe } from "vitest";
import type { RedisCluster } from "../support/redkey/redis-cluster.ts";
import {
  allSlots,
  attachReplica,
  engines,
  executeInterrupted,
  executeStep,
  infoOf,
  move,
  nextStep,
  test,
} from "./fixtures.ts";

const halves = [[[0, 8191]], [[8192, 16_383]]] as const;

/** A library with one function, which has the library's name unless given another. */
async function load(cluster: RedisCluster, ordinal: number, name: string, answer: string, fn = name): Promise<void> {
  const code = `#!lua name=${name}\nredis.register_function('${fn}', function() return '${answer}' end)`;
  await cluster.call(ordinal, "FUNCTION", "LOAD", code);
}

/** What each library's function returns, by the library's name. */
async function answersOf(cluster: RedisCluster, ordinal: number): Promise<object> {
  const listed = `${await cluster.call(ordinal, "FUNCTION", "LIST", "WITHCODE")}`;
  return Object.fromEntries([...listed.matchAll(/name=(\w+)\n.*?return '(\w+)'/g)].map((match) => match.slice(1)));
}

describe.concurrent.each(engines)("function libraries on %s", (engine) => {
  test("a new shard gets those of all its sources, and loses its stale ones", async ({ start, expect }) => {
    const cluster = await start([engine, engine, engine], { settings: { appendonly: "yes" } });
    await cluster.form(halves);
    for (const ordinal of [0, 1]) await load(cluster, ordinal, "shared", "new");
    await load(cluster, 0, "low", "low");
    await load(cluster, 1, "high", "high");
    await load(cluster, 2, "shared", "old");
    await load(cluster, 2, "renamed", "old", "low");

    await cluster.execute(move(cluster, [0, 2, [3300, 3300]], [1, 2, [9000, 9000]]));

    expect(await cluster.call(2, "FCALL", "shared", 1, "{b}")).toBe("new");
    await cluster.server(2).restart();
    expect(await answersOf(cluster, 2)).toEqual({ shared: "new", low: "low", high: "high" });
  });

  test("a shard that serves gains those of a leaving one, and its own are not replaced", async ({ start, expect }) => {
    const cluster = await start([engine, engine], { settings: { "cluster-allow-replica-migration": "no" } });
    await cluster.form(["10-16383", "0-9"]);
    await load(cluster, 0, "shared", "staying");
    await load(cluster, 0, "own", "staying");
    await load(cluster, 1, "shared", "private");
    await load(cluster, 1, "rival", "private", "own");
    await load(cluster, 1, "only", "leaving");

    expect(await cluster.execute(move(cluster, [1, 0, [0, 9]]))).toBe(10);

    expect(await answersOf(cluster, 0)).toEqual({ shared: "staying", own: "staying", only: "leaving" });
    expect(cluster.logged).toMatchObject([{ libraries: ["rival", "shared"] }]);
    expect(JSON.stringify(cluster.logged)).not.toContain("private");
  });

  test("they are copied before an open slot is finished", async ({ start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.form([allSlots]);
    await load(cluster, 0, "shared", "new");

    await cluster.execute({ do: "finishSlots", from: cluster.node(0), to: cluster.node(1), slots: [3300] });

    expect(await answersOf(cluster, 1)).toEqual({ shared: "new" });
  });

  // The planner forms the cluster again if the survivors have their first layout, and otherwise makes a claim.
  test.for([
    { by: "addSlots", last: 8191 },
    { by: "claim", last: 9999 },
  ])("an empty server gets them with a lost shard's slots, by $by", async ({ by, last }, { start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.call(0, "CLUSTER", "ADDSLOTSRANGE", 0, last);
    await cluster.call(0, "DEBUG", "POPULATE", 1, "{b}");
    await load(cluster, 0, "shared", "new");
    await load(cluster, 1, "stale", "old");

    await cluster.until(`the planner to ask for ${by}`, async () => {
      const step = await nextStep(cluster, 2);
      await executeStep(cluster, step);
      return step.do === by;
    });

    expect(await answersOf(cluster, 1)).toEqual({ shared: "new" });
  });

  test("a target that is full gets no slot until it has room for them", async ({ start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.form([allSlots]);
    await load(cluster, 0, "shared", "new");
    await cluster.call(1, "CONFIG", "SET", "maxmemory", 1);
    const step = move(cluster, [0, 1, [0, 9]]);

    await expect(cluster.execute(step)).rejects.toThrow(/refused FUNCTION: OOM/);
    await cluster.agreeOn([allSlots]);
    await cluster.call(1, "CONFIG", "SET", "maxmemory", 0);

    expect(await cluster.execute(step)).toBe(10);
    expect(await answersOf(cluster, 1)).toEqual({ shared: "new" });
  });

  test("a full shard still claims the slots that nobody serves", async ({ start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.form(halves);
    await load(cluster, 0, "shared", "new");
    await cluster.call(1, "CONFIG", "SET", "maxmemory", 1);
    await cluster.call(0, "CLUSTER", "DELSLOTS", 8191);

    await cluster.execute({ do: "claim", node: cluster.node(1), slots: [[8191, 8191]], owners: [cluster.node(0)] });

    await cluster.agreeOn(["0-8190", "8191-16383"]);
    expect(cluster.logged).toHaveLength(1);
  });

  test("with FUNCTION renamed, slots move unless libraries would be left behind", async ({ start, expect }) => {
    const cluster = await start([engine, engine], { settings: { "rename-command": ["FUNCTION", "hidden"] } });
    const code = "#!lua name=shared\nredis.register_function('shared', function() return 'new' end)";
    await cluster.form([allSlots]);
    expect(await cluster.execute(move(cluster, [0, 1, [0, 9]]))).toBe(10);
    await cluster.call(0, "hidden", "LOAD", code);

    await expect(cluster.execute(move(cluster, [0, 1, [10, 19]]))).rejects.toMatchObject({
      reason: "FunctionsNotCopied",
    });
    await cluster.call(1, "hidden", "LOAD", code);

    expect(await cluster.execute(move(cluster, [0, 1, [10, 19]]))).toBe(10);
  });

  test("a target that denies FUNCTION gets no slot", async ({ start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.form([allSlots]);
    await load(cluster, 0, "shared", "new");
    await cluster.call(1, "ACL", "SETUSER", "default", "-function");

    await expect(cluster.execute(move(cluster, [0, 1, [0, 9]]))).rejects.toMatchObject({
      reason: "FunctionsNotCopied",
    });
    await cluster.agreeOn([allSlots]);
  });

  test.for(["primary", "replica"])("a reset %s has none, also after a restart", async (role, { start, expect }) => {
    const cluster = await start([engine, engine], { settings: { appendonly: "yes" } });
    await cluster.form([allSlots]);
    await load(cluster, role === "primary" ? 1 : 0, "stale", "old");
    if (role === "replica") await attachReplica(cluster, 1, 0);

    await cluster.execute({ do: "reset", nodes: [cluster.node(1)] });
    await cluster.server(1).restart();

    expect(await infoOf(cluster, 1)).toMatchObject({ number_of_libraries: "0" });
  });
});

describe.concurrent("function libraries", () => {
  test("are copied to a server with an older dump format", async ({ start, expect }) => {
    const cluster = await start(["redis8", "redis7"]);
    await cluster.form([allSlots]);
    await load(cluster, 0, "shared", "new");

    await cluster.execute(move(cluster, [0, 1, [0, 9]]));

    expect(await answersOf(cluster, 1)).toEqual({ shared: "new" });
  });

  test("that the other engine cannot load stop the move, and their code is not shown", async ({ start, expect }) => {
    const cluster = await start(["valkey", "redis7"]);
    await cluster.form([allSlots]);
    const code = "#!lua name=native\nserver.register_function('native', function() return 'private' end)";
    await cluster.call(0, "FUNCTION", "LOAD", code);

    await expect(cluster.execute(move(cluster, [0, 1, [0, 9]]))).rejects.toThrow(
      /^pod redis7-1 cannot load the function library native of pod valkey-0; [\w ,]+$/,
    );
    await cluster.agreeOn([allSlots]);
  });

  test("are all there before the first slot, wherever the step is cut short", async ({ start, expect }) => {
    const cluster = await start(["redis7", "redis7"]);
    await cluster.form([allSlots]);
    for (const name of ["first", "second"]) await load(cluster, 0, name, "new");
    await load(cluster, 1, "first", "old");

    // Each attempt gets one batch of commands further.
    while ((await cluster.nodeState(1)).openSlots.length === 0) {
      const moving = executeInterrupted(cluster, move(cluster, [0, 1, [0, 9]]));
      await expect(moving).rejects.toThrow("no longer the leader");
    }

    expect(await answersOf(cluster, 1)).toEqual({ first: "new", second: "new" });
  });
});
