/**
 * Runs as a pod, and writes without a pause: to the cluster of `SEEDS`, or to the one primary behind `SERVICE`.
 * `GET /` reads back every acknowledged key, `GET /forget` also drops those that are lost from the record,
 * `GET /copy?host=…&below=…` reads the earlier ones from a restored copy, `GET /count` only counts the acknowledged writes, `GET /gap` reads and resets `longestGapMs`, and `GET /use?settings=…` changes its `ClientSettings`.
 */
import { lookup } from "node:dns";
import { createServer } from "node:http";
import { setTimeout as pause } from "node:timers/promises";
import { Cluster, type Command, Redis } from "iovalkey";

export interface ClientSettings {
  readonly username?: string;
  readonly password?: string;
  /** Each server is verified under the name by which it was reached, or else under `servername`. */
  readonly tls?: { readonly ca: string; readonly cert?: string; readonly key?: string; readonly servername?: string };
}

export interface WriteCounts {
  readonly acknowledged: number;
  /** Those that `WAIT` said had reached a replica. */
  readonly confirmed: number;
  readonly errors: number;
  readonly lost: number;
  readonly lostConfirmed: number;
  /** The longest that one write took since the last reading. */
  readonly slowestMs: number;
  /** The longest time without an acknowledged write since then. */
  readonly longestGapMs: number;
}

const seeds = (process.env.SEEDS ?? "").split(",").map((host) => ({ host, port: 6379 }));
const service = process.env.SERVICE || undefined;
const ttlSeconds = 86_400;
const keyOf = (index: number): Buffer => Buffer.concat([Buffer.of(0, 255, 13, 10), Buffer.from(`key ${index}`)]);
/** By index, whether it was confirmed. */
const written = new Map<number, boolean>();
const totals = { acknowledged: 0, confirmed: 0, errors: 0, slowestMs: 0, longestGapMs: 0 };
let acknowledgedMs: number | undefined;
let settings: ClientSettings = JSON.parse(process.env.SETTINGS ?? "{}");
/** `WAIT` counts only on the connection that took the write, wherever redirects have led it. */
let served: Redis | undefined;
let writer = connect();
let index = 0;
process.on("SIGTERM", () => process.exit());

function connect(): Cluster | Redis {
  const redisOptions = { ...settings, commandTimeout: 2000, connectTimeout: 1000 };
  if (service !== undefined)
    return new Redis({ ...redisOptions, host: service, retryStrategy: () => null }).on("error", () => undefined);
  const client = new Cluster(seeds, {
    redisOptions,
    // The client would give up on all seeds for one whose pod has been scaled away. Nothing listens on loopback here.
    // With TLS it must keep the name, which is what the certificate is for.
    dnsLookup: (host, found) =>
      settings.tls ? found(null, host) : lookup(host, (error, address) => found(null, error ? "127.0.0.1" : address)),
  });
  client.on("error", () => undefined);
  client.on("+node", (node: Redis) => {
    const send = node.sendCommand.bind(node);
    node.sendCommand = (command: Command, stream?: Parameters<typeof send>[1]): unknown => {
      if (command.name === "set") served = node;
      return send(command, stream);
    };
  });
  return client;
}

/** A client that has no server queues commands for as long as that lasts. */
function inTime<T>(work: Promise<T>): Promise<T> {
  return Promise.race([
    work,
    pause(10_000, undefined, { ref: false }).then(() => Promise.reject(new Error("no answer"))),
  ]);
}

async function write(index: number): Promise<void> {
  await inTime(writer.set(keyOf(index), index, "EX", ttlSeconds));
  totals.longestGapMs = Math.max(
    totals.longestGapMs,
    Math.round(performance.now() - (acknowledgedMs ?? performance.now())),
  );
  acknowledgedMs = performance.now();
  const copies = process.env.CONFIRM
    ? await (writer instanceof Cluster ? served : writer)?.wait(1, 50).catch(() => 0)
    : 0;
  written.set(index, Boolean(copies));
  totals.acknowledged += 1;
  totals.confirmed += Number(Boolean(copies));
}

async function readBack(
  reader: Cluster | Redis,
  forgetLost: boolean,
  below = Number.POSITIVE_INFINITY,
): Promise<WriteCounts> {
  const [indexes, counts] = [[...written.keys()].filter((index) => index < below), { ...totals }];
  const isKept = async (index: number): Promise<boolean> => {
    const [value, ttl] = await Promise.all([reader.get(keyOf(index)), reader.ttl(keyOf(index))]);
    return value === `${index}` && ttl > 0;
  };
  const lost: number[] = [];
  try {
    for (let start = 0; start < indexes.length; start += 500) {
      const some = indexes.slice(start, start + 500);
      const kept = await inTime(Promise.all(some.map(isKept)));
      lost.push(...some.filter((_, at) => !kept[at]));
    }
  } finally {
    reader.disconnect();
  }
  const lostConfirmed = lost.filter((index) => written.get(index)).length;
  if (forgetLost) for (const index of lost) written.delete(index);
  Object.assign(totals, { slowestMs: 0, longestGapMs: 0 });
  return { ...counts, lost: lost.length, lostConfirmed };
}

createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url ?? "", "http://writer");
  if (pathname === "/count") {
    response.end(JSON.stringify({ acknowledged: totals.acknowledged, next: index }));
    return;
  }
  if (pathname === "/gap") {
    response.end(`${totals.longestGapMs}`);
    totals.longestGapMs = 0;
    return;
  }
  if (pathname === "/use") {
    settings = JSON.parse(searchParams.get("settings") ?? "{}");
    const earlier = writer;
    writer = connect();
    setTimeout(() => earlier.disconnect(), 10_000);
    response.end("{}");
    return;
  }
  const copy = searchParams.get("host");
  const reading = copy
    ? readBack(
        new Redis({ host: copy }).on("error", () => undefined),
        false,
        Number(searchParams.get("below")),
      )
    : readBack(connect(), pathname === "/forget");
  reading.then(
    (found) => response.end(JSON.stringify(found)),
    (error: unknown) => response.writeHead(503).end(String(error)),
  );
}).listen(8080);

for (; ; index++) {
  const startMs = performance.now();
  await write(index).catch((error: unknown) => {
    totals.errors += 1;
    console.log(new Date().toISOString(), String(error));
    if (service === undefined) return;
    // After any error, READONLY included, the Service's name may lead to another server.
    writer.disconnect();
    writer = connect();
  });
  totals.slowestMs = Math.max(totals.slowestMs, Math.round(performance.now() - startMs));
  await pause(10);
}
