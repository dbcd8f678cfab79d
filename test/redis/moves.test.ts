import { describe } from "vitest";
import { until } from "../../tools/common/wait.ts";
import { awkwardPassword } from "../support/redkey/redis-cluster.ts";
import { allSlots, callsOf, entriesNotReadBack, move, test, writeEntries } from "./fixtures.ts";

const paths = [
  { engines: ["valkey", "valkey", "valkey"], target: "valkey-atomic", isAtomic: true },
  { engines: ["redis8", "redis8", "redis8"], target: "redis-atomic", isAtomic: true },
  { engines: ["redis7", "redis7", "redis7"], target: "pipelined", isAtomic: false },
  { engines: ["redis7", "redis7", "redis8"], target: "redis-atomic", isAtomic: false },
] as const;

describe.concurrent.each([undefined, awkwardPassword])("with the password %j", (password) => {
  test.for(paths)("$engines keep binary keys and TTLs", async ({ engines, target, isAtomic }, { start, expect }) => {
    const cluster = await start(engines, { password });
    await cluster.form(["0-8191", "8192-16383"]);
    const moving = [
      ...(await writeEntries(cluster, 0, [
        [0, 99],
        [8000, 8191],
      ])),
      ...(await writeEntries(cluster, 1, [[8192, 8400]])),
    ];
    const staying = await writeEntries(cluster, 0, [[100, 400]]);
    const step = move(cluster, [0, 2, [0, 99], [8000, 8191]], [1, 2, [8192, 8400]]);

    expect(await cluster.execute(step)).toBe(501);
    expect(await cluster.execute(step)).toBe(0);

    await cluster.agreeOn(["100-7999", "8401-16383", "0-99,8000-8400"]);
    expect(await entriesNotReadBack(cluster, 2, moving)).toEqual([]);
    expect(await entriesNotReadBack(cluster, 0, staying)).toEqual([]);
    expect(await cluster.nodeState(2)).toMatchObject({ moves: target, keys: moving.length });
    expect((await callsOf(cluster, 0, "migrate")) === 0).toBe(isAtomic);
    expect(cluster.logged).toEqual([]);
  });
});

describe.concurrent.each(["valkey", "redis8", "redis7"] as const)("%s", (engine) => {
  test("a primary with a replica gives all its slots to two others", async ({ start, expect }) => {
    const cluster = await start([engine, engine, engine, engine]);
    await cluster.form(["0-299", "300-9999", "10000-16383"]);
    await cluster.execute({ do: "replicate", pairs: [{ node: cluster.node(3), primary: cluster.node(0) }] });
    await cluster.until("the replica", async () => (await cluster.nodeState(3)).replication?.isSynced === true);
    const [low, high] = [await writeEntries(cluster, 0, [[0, 149]]), await writeEntries(cluster, 0, [[150, 299]])];

    expect(await cluster.execute(move(cluster, [0, 2, [0, 149]], [0, 1, [150, 299]]))).toBe(300);

    await cluster.agreeOn(["", "150-9999", "0-149,10000-16383"]);
    expect(await entriesNotReadBack(cluster, 2, low)).toEqual([]);
    expect(await entriesNotReadBack(cluster, 1, high)).toEqual([]);
  });
});

test.concurrent.for([
  ["redis8", "redis7"],
  ["valkey", "redis8"],
  ["redis8", "valkey"],
] as const)("no slot is opened from %s to %s, which cannot read its keys", async (engines, { start, expect }) => {
  const cluster = await start(engines);
  await cluster.form([allSlots]);
  expect(await cluster.execute(move(cluster, [0, 1, [0, 9]]))).toBe(10);
  await writeEntries(cluster, 0, [[10, 199]]);

  await expect(cluster.execute(move(cluster, [0, 1, [10, 199]]))).rejects.toThrow("cannot read the keys of pod");

  await cluster.agreeOn(["10-16383", "0-9"]);
});

describe.concurrent("atomic moves", () => {
  test.for(["valkey", "redis8"] as const)("%s: one left running is resumed", async (engine, { start, expect }) => {
    const cluster = await start([engine, engine]);
    await cluster.form([allSlots]);
    const entries = await writeEntries(cluster, 0, [[0, 199]]);
    // The source forks for one thing at a time, so the migration waits for as long as this save takes.
    await cluster.call(0, "CONFIG", "SET", "rdb-key-save-delay", 60_000_000);
    await cluster.call(0, "BGSAVE");
    const saver = await until("the save", () => /saving started by pid (\d+)/.exec(cluster.server(0).output)?.[1]);
    const step = move(cluster, [0, 1, [0, 199]]);

    try {
      await cluster.call(0, "CONFIG", "SET", "rdb-key-save-delay", 0);
      expect(await cluster.execute(step, 0)).toBe(0);
      expect((await cluster.nodeStates()).some(({ runningMigrations }) => runningMigrations === 1)).toBe(true);
      await cluster.newClusterClient().execute(step, cluster.session, 0);
    } finally {
      process.kill(Number(saver), "SIGUSR1");
    }
    await cluster.execute(step);

    await cluster.agreeOn(["200-16383", "0-199"]);
    expect(await entriesNotReadBack(cluster, 1, entries)).toEqual([]);
    expect(cluster.logged).toEqual([]);
  });

  test("redis8: a move waits for gossip to settle the nodes' secret", async ({ start, expect }) => {
    const settings = { "cluster-node-timeout": "600000" };
    const cluster = await start(["redis8", "redis8"], { password: awkwardPassword, settings });
    await cluster.form([allSlots]);
    const dropPings = (ordinal, isOn) => cluster.call(ordinal, "DEBUG", "DROP-CLUSTER-PACKET-FILTER", isOn ? 0 : -1);
    // Each draws a new secret when it starts, and here never hears the other's.
    await Promise.all(cluster.servers.map((server) => server.kill()));
    for (const ordinal of [0, 1]) {
      await cluster.server(ordinal).start();
      await dropPings(ordinal, true);
      cluster.server(ordinal).signal("SIGSTOP");
    }
    for (const server of cluster.servers) server.signal("SIGCONT");
    await cluster.until("a write", async () => (await cluster.call(0, "SET", "a", "b")) === "OK");
    const entries = await writeEntries(cluster, 0, [[0, 199]]);
    const step = move(cluster, [0, 1, [0, 199]]);

    while (cluster.server(1).output.split("invalid internal password").length <= 5)
      expect(await cluster.execute(step, 100)).toBe(0);
    for (const ordinal of [0, 1]) await dropPings(ordinal, false);
    // A dropped ping is sent again only on a new link.
    for (const ordinal of [0, 1])
      await cluster.call(ordinal, "DEBUG", "CLUSTERLINK", "KILL", "TO", cluster.node(1 - ordinal).id);
    expect(await cluster.execute(step)).toBe(200);

    expect(await entriesNotReadBack(cluster, 1, entries)).toEqual([]);
    expect(await callsOf(cluster, 0, "migrate")).toBe(0);
    expect(cluster.logged).toEqual([]);
  });

  test.for([
    { engine: "valkey", timeLimitMs: 60_000 },
    { engine: "valkey", timeLimitMs: 0 },
    { engine: "redis8", timeLimitMs: 60_000 },
    { engine: "redis8", timeLimitMs: 0 },
  ] as const)("$engine: three failures fall back, in steps of $timeLimitMs ms", async (row, { start, expect }) => {
    const cluster = await start([row.engine, row.engine], { password: awkwardPassword });
    await cluster.form([allSlots]);
    const entries = await writeEntries(cluster, 0, [[0, 199]]);
    if (row.engine === "valkey") await cluster.call(0, "CONFIG", "SET", "masterauth", "outdated");
    else await cluster.call(0, "DEBUG", "ASM-FAILPOINT", "migrate-main-channel", "wait-rdbchannel");

    // As the planner does, it waits while a migration runs.
    await cluster.until("the slots to move", async () => {
      const nodeStates = await cluster.nodeStates();
      if (nodeStates.some(({ runningMigrations }) => runningMigrations > 0)) return false;
      await cluster.execute(move(cluster, [0, 1, [0, 199]]), row.timeLimitMs);
      return (await cluster.nodeState(0)).keys === 0;
    });
    await cluster.execute(move(cluster, [0, 1, [0, 199]]));

    await cluster.agreeOn(["200-16383", "0-199"]);
    expect(await entriesNotReadBack(cluster, 1, entries)).toEqual([]);
    expect(cluster.logged.map(({ attempt }) => attempt)).toEqual([1, 2, 3]);
    expect(cluster.logged[2]).toMatchObject({
      msg: expect.stringContaining("key by key"),
      reason: expect.stringMatching(row.engine === "valkey" ? /AUTH/i : /channel/i),
    });
  });
});
