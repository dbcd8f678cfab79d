/** Runs as a pod. Writes to a cluster without a pause, and on any HTTP request reads back every acknowledged key. */
import { createServer } from "node:http";
import { setTimeout as pause } from "node:timers/promises";
import { Cluster } from "iovalkey";

const seeds = (process.env.SEEDS ?? "").split(",").map((host) => ({ host, port: 6379 }));
const client = new Cluster(seeds, { redisOptions: { commandTimeout: 10_000 } });
client.on("error", () => undefined);
process.on("SIGTERM", () => process.exit());

const lifeSeconds = 86_400;
const keyOf = (index: number): Buffer => Buffer.concat([Buffer.of(0, 255, 13, 10), Buffer.from(`key ${index}`)]);
const acknowledged: number[] = [];
let errors = 0;

async function isKept(index: number): Promise<boolean> {
  const [value, ttl] = await Promise.all([client.get(keyOf(index)), client.ttl(keyOf(index))]);
  return value === `${index}` && ttl > 0;
}

async function countLost(indexes: readonly number[]): Promise<number> {
  let lost = 0;
  for (let start = 0; start < indexes.length; start += 500) {
    const kept = await Promise.all(indexes.slice(start, start + 500).map(isKept));
    lost += kept.filter((is) => !is).length;
  }
  return lost;
}

createServer((_, response) => {
  const indexes = [...acknowledged];
  countLost(indexes).then(
    (lost) => response.end(JSON.stringify({ acknowledged: indexes.length, lost, errors })),
    (error: unknown) => response.writeHead(503).end(String(error)),
  );
}).listen(8080);

for (let index = 0; ; index++) {
  await client.set(keyOf(index), index, "EX", lifeSeconds).then(
    () => acknowledged.push(index),
    () => errors++,
  );
  await pause(10);
}
