import { randomBytes, randomUUID } from "node:crypto";
import { expect } from "vitest";
import type { Location, Shard, TransferContext } from "../../src/modules/redkey/backup/transfer/types.ts";
import type { NodeClient } from "../../src/modules/redkey/redis/protocol/node-client.ts";
import { initialSlots } from "../../src/modules/redkey/topology/model/slots.ts";
import { Minio } from "../support/redkey/minio.ts";
import type { RedisCluster } from "../support/redkey/redis-cluster.ts";
import type { EngineName, Settings } from "../support/redkey/redis-servers.ts";
import { test as base, infoOf, type Start } from "./fixtures.ts";

export const test = base.extend<{ minio: Minio }>({
  minio: [
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's dependencies from this pattern.
    async ({}, use) => {
      const minio = await Minio.start();
      await use(minio);
      await minio.remove();
    },
    { scope: "file" },
  ],
});

/** Formed servers. The first ones are the primaries of `shards`. */
export interface Servers {
  readonly cluster: RedisCluster;
  readonly shards: readonly Shard[];
}

export function newLocation(minio: Minio): Location {
  return { bucket: minio.bucket, path: `tests/${randomUUID()}` };
}

export async function standalone(start: Start, engine: EngineName, settings: Settings = {}): Promise<Servers> {
  const cluster = await start([engine], { password: "secret", settings: { "cluster-enabled": "no", ...settings } });
  return { cluster, shards: [{ primary: cluster.server(0).pod, replicas: [] }] };
}

export async function replicated(start: Start, engine: EngineName): Promise<Servers> {
  const cluster = await start([engine, engine], { settings: { "cluster-enabled": "no" } });
  await cluster.call(1, "REPLICAOF", cluster.server(0).pod.ip, cluster.port);
  await cluster.until("the replica to sync", async () => (await infoOf(cluster, 1)).master_link_status === "up");
  // A replica gets no commands until its first acknowledgement.
  await cluster.call(0, "PUBLISH", "channel", "message");
  await cluster.call(0, "WAIT", 1, 0);
  return { cluster, shards: [{ primary: cluster.server(0).pod, replicas: [cluster.server(1).pod] }] };
}

export async function sharded(start: Start, engine: EngineName, count: number, settings?: Settings): Promise<Servers> {
  const cluster = await start(Array(count).fill(engine), { settings });
  const layout = cluster.servers.map((_, ordinal) => initialSlots(ordinal, count));
  await cluster.form(layout);
  return {
    cluster,
    shards: layout.map((slots, ordinal) => ({ primary: cluster.server(ordinal).pod, replicas: [], slots })),
  };
}

type Call<T> = (location: Location, shards: readonly Shard[], context: TransferContext) => Promise<T>;

/** Calls the engine, and checks that it has closed its connections however it ends. */
export async function run<T>(
  call: Call<T>,
  location: Location,
  { cluster, shards }: Servers,
  overrides: Partial<TransferContext> = {},
): Promise<T> {
  const connecting: Promise<NodeClient>[] = [];
  const connect: TransferContext["connect"] = (pod) => {
    const client = overrides.connect?.(pod) ?? cluster.clusterClient.dedicatedClient(pod, cluster.session);
    connecting.push(client);
    return client;
  };
  const context = { beforeWrite: () => {}, onProgress: () => {}, signal: cluster.session.signal };
  try {
    return await call(location, shards, { ...context, ...overrides, connect });
  } finally {
    const clients = await Promise.allSettled(connecting);
    expect(clients.filter((client) => client.status === "fulfilled" && client.value.connection.isUsable)).toEqual([]);
  }
}

type Word = string | number | Buffer;
export type Words = readonly [string, ...Word[]];

/** Offers each command to every primary. Those that do not hold its key redirect it. */
export async function write({ cluster, shards }: Servers, commands: readonly Words[]): Promise<void> {
  const send = (ordinal: number, [name, ...args]: Words): Promise<unknown> =>
    cluster.call(ordinal, name, ...args).catch((error: Error) => {
      if (!error.message.startsWith("MOVED")) throw error;
    });
  await Promise.all(shards.flatMap((_, ordinal) => commands.map((command) => send(ordinal, command))));
}

/** The digest and the expiry time of every key in the selected database, by its name in Latin-1. */
export async function contentsOf({ cluster, shards }: Servers, offset = 0): Promise<Record<string, string>> {
  const contents: Record<string, string> = {};
  for (const ordinal of shards.keys()) {
    const { client } = cluster.server(ordinal + offset);
    const describe = async (key: Buffer): Promise<void> => {
      const replies = [client.call("DEBUG", "DIGEST-VALUE", key), client.call("PEXPIRETIME", key)];
      contents[key.toString("latin1")] = (await Promise.all(replies)).join(" ");
    };
    await Promise.all((await client.keysBuffer("*")).map(describe));
  }
  return contents;
}

export function strings(count: number, bytes = 10): Words[] {
  return Array.from({ length: count }, (_, index) => ["SET", `key:${index}`, randomBytes(bytes)]);
}

export const farFutureMs = 4_102_444_800_000;
export const library = "#!lua name=greetings\nredis.register_function('hello', function() return 'hello' end)";

/** Every type of an engine, in each of its encodings, with awkward names and values. */
export function everyType(engine: EngineName): Words[] {
  const many = (item: (index: number) => Word[]): Word[] =>
    Array.from({ length: 600 }, (_, index) => item(index)).flat();
  const fields = many((index) => [`field-${index}`, `${"v".repeat(70)}${index}`]);
  const names = ["", "7", "-300", "70000", "a".repeat(200), "{tag}a", "{tag}b", "{}x", "a{b{c}d}", "open{", "a\r\nb"];
  const values = [
    "",
    "0",
    "-128",
    "32767",
    "-2147483648",
    "9007199254740993",
    "007",
    "ab".repeat(900),
    "z".repeat(99_999),
  ];
  const common: Words[] = [
    ...names.map((name): Words => ["SET", name, `value of ${name}`]),
    ...values.map((value, index): Words => ["SET", `value-${index}`, value]),
    ...values.map((value, index): Words => ["SET", `expiring-${index}`, value, "PXAT", farFutureMs + index]),
    ["SET", "zeros-in-its-time", "abc".repeat(50), "PXAT", 4_100_000_000_007],
    ...Array.from({ length: 1200 }, (_, index): Words => ["SET", `{run}${index}`, index]),
    ["SET", Buffer.from([0, 255, 13, 10, 128]), randomBytes(200_000)],
    ["RPUSH", "list", "a", 1],
    ["RPUSH", "long-list", ...fields, randomBytes(20_000)],
    ["SADD", "intset", 1, 2, 3],
    ["SADD", "set", "a", "b"],
    ["SADD", "long-set", ...fields],
    ["ZADD", "zset", 1.5, "a", "-inf", "b"],
    ["ZADD", "long-zset", ...many((index) => [index / 3, `member-${index}`])],
    ["HSET", "hash", "a", 1],
    ["PEXPIREAT", "hash", farFutureMs],
    ["HSET", "long-hash", ...fields],
    ["HSET", "field-ttl", "a", 1, "b", 2],
    ["HPEXPIREAT", "field-ttl", farFutureMs, "FIELDS", 1, "a"],
    ["HSET", "long-field-ttl", ...fields],
    ["HPEXPIREAT", "long-field-ttl", farFutureMs, "FIELDS", 2, "field-1", "field-9"],
    ["PFADD", "hyperloglog", "a", "b"],
    ["GEOADD", "places", 13.36, 38.11, "Palermo"],
    ...Array.from({ length: 250 }, (_, index): Words => ["XADD", "stream", `${index + 1}-1`, "n", index]),
    ["XDEL", "stream", "9-1"],
    ["XGROUP", "CREATE", "stream", "readers", 0],
    ["XGROUP", "CREATE", "stream", "idle", "$"],
    ["XREADGROUP", "GROUP", "readers", "ann", "COUNT", 3, "STREAMS", "stream", ">"],
    ["XGROUP", "CREATE", "empty-stream", "readers", "$", "MKSTREAM"],
    ["FUNCTION", "LOAD", library],
  ];
  if (engine !== "redis8") return common;
  return [
    ...common,
    ["XNACK", "stream", "readers", "FAIL", "IDS", 1, "1-1"],
    ["XADD", "idempotent", "IDMP", "producer", "message", "*", "a", 1],
    ["ARSET", "array", 0, "short", 1, 3.5, "a longer string than that"],
    ["ARSET", "array", 1_000_000, "far"],
    ["ARINSERT", "inserted", "a"],
    ["VADD", "vectors", "VALUES", 2, 0.5, 1, "a", "SETATTR", '{"n":1}'],
    ["VADD", "vectors", "VALUES", 2, 1, 0.5, "b"],
  ];
}
