/** A known set of keys, to count after a fault or an edit. */
import assert from "node:assert/strict";
import type { RedkeyFixture } from "./redkey-fixture.ts";

export const keyCount = 1000;
const names = Array.from({ length: keyCount }, (_, index) => `key-${index}`);

/** Resolves once it is Ready, and its replicas have the keys too. */
export async function createWithKeys(redkey: RedkeyFixture, spec: Record<string, unknown>): Promise<void> {
  await redkey.create(spec);
  await redkey.ready();
  const replies = await redkey.script(names.map((name) => `set ${name} value-of-${name}`));
  assert.equal(replies.match(/^OK$/gm)?.length, keyCount);
  if (spec.replicasPerPrimary) await redkey.cliOnEveryPod("wait", "1", "5000");
}

export async function countKeys(redkey: RedkeyFixture): Promise<number> {
  return (await redkey.script(names.map((name) => `get ${name}`))).match(/^value-of-/gm)?.length ?? 0;
}

/** Writes `count` values of 50 kB, as far as they are taken. Resolves to the keys that were acknowledged. */
export async function fill(redkey: RedkeyFixture, count: number): Promise<string[]> {
  const keys = Array.from({ length: count }, (_, index) => `big-${index}`);
  const script = "redis.call('set', KEYS[1], string.rep('x', 50000)) return 'took ' .. KEYS[1]";
  const replies = await redkey.script(keys.map((key) => `eval "${script}" 1 ${key}`));
  return [...replies.matchAll(/^took (\S+)$/gm)].map(([, key = ""]) => key);
}

export async function countFilled(redkey: RedkeyFixture, keys: readonly string[]): Promise<number> {
  return (await redkey.script(keys.map((key) => `strlen ${key}`))).match(/^50000$/gm)?.length ?? 0;
}
