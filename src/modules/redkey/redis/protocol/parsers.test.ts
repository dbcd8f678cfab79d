import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseClusterNodes } from "./cluster-nodes.ts";
import { parseInfo } from "./info.ts";
import { parseRedisMigrations, parseValkeyMigrations } from "./migration-status.ts";
import { UnreadableReply, unquoted } from "./replies.ts";

const [a, b, c] = ["a".repeat(40), "b".repeat(40), "c".repeat(40)];
const nodes = `${a} 10.0.0.1:6379@16379,host,shard-id=x myself,master - 0 0 7 connected 9 0-5 6 [9->-${b}] [20-<-${b}]
${b} fd00::2:6379@16379 master,fail? - 1 1 3 disconnected 10-16383
${c} :0@0 slave,noaddr ${a} 0 0 7 connected
`;
const info = `# Memory
used_memory:1000
maxmemory:2000
loading:0
role:slave
master_link_status:up
master_sync_in_progress:0
slave_repl_offset:42
cluster_enabled:1
# Keyspace
db0:keys=3,expires=1,avg_ttl=0
db2:keys=4,expires=0,avg_ttl=0
`.replaceAll("\n", "\r\n");

function listing(fields: Record<string, string | number>): unknown {
  return [
    Object.entries(fields).flatMap((pair) => pair.map((one) => (typeof one === "string" ? Buffer.from(one) : one))),
  ];
}

describe("CLUSTER NODES", () => {
  test("gives addresses, roles, merged ranges and the node's own open slots", () => {
    const { self, members, markers } = parseClusterNodes(nodes);

    expect(self).toBe(members[0]);
    expect(members.map((one) => [one.id, one.ip, one.primaryId, one.epoch, one.isConnected, one.flags])).toEqual([
      [a, "10.0.0.1", undefined, 7, true, ["myself", "master"]],
      [b, "fd00::2", undefined, 3, false, ["master", "fail?"]],
      [c, "", a, 7, true, ["slave", "noaddr"]],
    ]);
    expect(members.map(({ slots }) => slots.join(" "))).toEqual(["0,6 9,9", "10,16383", ""]);
    expect(markers).toEqual([
      { slot: 9, state: "migrating", peerId: b },
      { slot: 20, state: "importing", peerId: b },
    ]);
  });

  test.each([
    ["myself,", ""],
    ["slave,", "myself,"],
    ["10-16383", "10-16384"],
    ["0-5", "5-0"],
    ["->-", "-?-"],
    [" disconnected 10-16383", ""],
  ])("is unreadable as a whole with %j turned to %j", (from, to) => {
    expect(() => parseClusterNodes(nodes.replace(from, to))).toThrow(UnreadableReply);
  });
});

describe("INFO", () => {
  test("counts the keys of every database", () => {
    expect(parseInfo(info)).toEqual({
      isClustered: true,
      isLoading: false,
      isRewriting: false,
      keys: 7,
      usedBytes: 1000,
      maxmemoryBytes: 2000,
      replication: { isSynced: true, offset: 42, copy: "followed" },
    });
  });

  test.each([
    ["status:up", "status:down", { isSynced: false, offset: 42, copy: "followed" }],
    ["progress:0", "progress:1", { isSynced: false, offset: 42, copy: "followed" }],
    ["role:slave", "role:master", undefined],
  ])("with %s turned to %s, replication is %j", (from, to, replication) => {
    expect(parseInfo(info.replace(from, to)).replication).toEqual(replication);
  });

  test("without its Keyspace section is not taken for an empty server", () => {
    expect(() => parseInfo(info.slice(0, info.indexOf("# Keyspace")))).toThrow(UnreadableReply);
  });
});

describe("migrations", () => {
  test.each([
    ["success", "succeeded"],
    ["failed", "failed"],
    ["cancelled", "failed"],
    ["some-new-state", "running"],
  ])("Valkey's %s is %s", (state, expected) => {
    expect(
      parseValkeyMigrations(listing({ name: "m", source_node: a, target_node: b, state, message: "why" })),
    ).toEqual([{ id: "m", sourceId: a, targetId: b, state: expected, message: "why" }]);
  });

  test.each([
    ["import", "completed", 2, "succeeded"],
    ["import", "canceled", 0, "failed"],
    ["import", "failed", 0, "retrying"],
    ["import", "connecting", 1, "retrying"],
    ["import", "connecting", 0, "running"],
    ["migrate", "failed", 0, "failed"],
  ])("Redis's %s that is %s after %i retries is %s", (operation, state, retries, expected) => {
    const reply = listing({ id: "m", source: a, dest: b, operation, state, retries, last_error: "why" });

    expect(parseRedisMigrations(reply)).toEqual([
      { id: "m", sourceId: a, targetId: b, state: expected, message: "why" },
    ]);
  });
});

test.each([
  ["ERR unknown command `AUTH`, with args beginning with: `secret`", "ERR unknown command"],
  ["NOPERM no permissions to access the 'se\ncret' key", "NOPERM no permissions to access the"],
  ["ERR I don't know about node abc", "ERR I don't know about node abc"],
])("a server's %j is shown as %j", (message, shown) => {
  expect(unquoted(message)).toBe(shown);
});

describe("damaged replies give a result or a clean error", () => {
  const junk = fc.oneof(fc.string({ unit: "binary", maxLength: 4 }), fc.constantFrom(..." \n-:[9", "99999", "-1"));
  const damage = (text: string): fc.Arbitrary<string> =>
    fc
      .array(fc.tuple(fc.nat(text.length), fc.nat(6), junk), { maxLength: 3 })
      .map((edits) => edits.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), text));
  const readOrNot = <T>(parse: () => T): T | undefined => {
    try {
      return parse();
    } catch (error) {
      if (error instanceof UnreadableReply) return undefined;
      throw error;
    }
  };

  test("CLUSTER NODES, whose ranges stay sorted, apart and in bounds", () => {
    const property = fc.property(damage(nodes), (text) => {
      for (const { slots } of readOrNot(() => parseClusterNodes(text))?.members ?? [])
        for (const [index, [first, last]] of slots.entries())
          expect((slots[index - 1]?.[1] ?? -2) + 1 < first && first <= last && last < 16384).toBe(true);
    });
    fc.assert(property, { seed: 1, numRuns: 3000 });
  });

  test("INFO, whose figures stay counts", () => {
    const property = fc.property(damage(info), (text) => {
      const read = readOrNot(() => parseInfo(text));
      const figures = read ? [read.keys, read.usedBytes, read.maxmemoryBytes, read.replication?.offset ?? 0] : [];
      return figures.every((figure) => Number.isInteger(figure) && figure >= 0);
    });
    fc.assert(property, { seed: 2, numRuns: 3000 });
  });

  test("lists of migrations", () => {
    const names = ["id", "name", "state", "source", "dest", "operation", "retries", "message", "last_error"];
    const text = fc.string().map((one) => Buffer.from(one));
    const value = fc.oneof({ arbitrary: text, weight: 12 }, fc.integer(), fc.anything());
    const entry = fc
      .array(value, { minLength: 7, maxLength: 9 })
      .map((values) => values.flatMap((one, index) => [Buffer.from(names[index] ?? ""), one]));
    const property = fc.property(fc.oneof(fc.array(entry, { maxLength: 2 }), fc.anything()), (reply) =>
      [parseValkeyMigrations, parseRedisMigrations]
        .flatMap((parse) => readOrNot(() => parse(reply)) ?? [])
        .every((migration) => Object.values(migration).every((field) => typeof field === "string")),
    );
    fc.assert(property, { seed: 3, numRuns: 2000 });
  });
});
