/** Notices that something keeps undoing our writes to a target, and slows them down. */

import { isJsonObject, type Json } from "../../formats/json.ts";
import { entriesOf } from "../../kube/managed-fields.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Path } from "../../runtime/targets/paths.ts";

/** What a write was made from. */
export interface Cause {
  /** Of the versions of all that the template read, other than the target. */
  readonly sourcesHash: string;
  readonly bodyHash: string;
}

export interface Fight extends Cause {
  /** The latest writes that had the same cause, oldest first. */
  readonly writesMs: readonly number[];
  /** Writes of any cause since `sinceMs`. */
  readonly burst: { readonly sinceMs: number; readonly count: number };
  /** How long to wait after the last write; 0 while the target is not contested. */
  readonly holdMs: number;
}

export interface FightRules {
  readonly windowMs: number;
  readonly firstHoldMs: number;
  readonly longestHoldMs: number;
}

export const fightRules: FightRules = { windowMs: 60_000, firstHoldMs: 30_000, longestHoldMs: 600_000 };
const maxWrites = 5;
/** Patches that feed each other have a new cause for every write, and never end either. */
const maxWritesOfAnyCause = 120;

export function afterWrite(before: Fight | undefined, cause: Cause, nowMs: number, rules: FightRules): Fight {
  const { windowMs, firstHoldMs, longestHoldMs } = rules;
  const wasContested = isContested(before, nowMs);
  const goesOn = before !== undefined && (wasContested || hasSameCause(before, cause));
  const writesMs = [...(goesOn ? before.writesMs : []), nowMs].filter((atMs) => nowMs - atMs < windowMs);
  const burst =
    before !== undefined && nowMs - before.burst.sinceMs < windowMs
      ? { ...before.burst, count: before.burst.count + 1 }
      : { sinceMs: nowMs, count: 1 };
  const startsHold = writesMs.length > maxWrites || burst.count > maxWritesOfAnyCause;
  const holdMs = before && wasContested ? Math.min(before.holdMs * 2, longestHoldMs) : startsHold ? firstHoldMs : 0;
  return { ...cause, writesMs: writesMs.slice(-maxWrites), burst, holdMs };
}

/** A source that changes all the time, but not in what the template reads, is no new cause. */
function hasSameCause(left: Cause, right: Cause): boolean {
  return left.sourcesHash === right.sourcesHash || left.bodyHash === right.bodyHash;
}

export function nextWriteMs({ writesMs, holdMs }: Fight): number {
  return (writesMs.at(-1) ?? 0) + holdMs;
}

/** The fight is over if no write is needed by then. The other side may be holding back too, hence twice the hold. */
export function quietAtMs(fight: Fight): number {
  return nextWriteMs(fight) + fight.holdMs;
}

/** After this, forgetting the fight changes nothing. */
export function remembersUntilMs(fight: Fight | undefined, { windowMs }: FightRules): number {
  return fight === undefined ? 0 : Math.max(quietAtMs(fight), (fight.writesMs.at(-1) ?? 0) + windowMs);
}

export function isContested(fight: Fight | undefined, nowMs: number): boolean {
  return fight !== undefined && fight.holdMs > 0 && nowMs < quietAtMs(fight);
}

/** The field managers that own one of `paths`; or, since a removal leaves no owner, the last to have written. */
export function rivalManagers(object: KubeObject, paths: readonly Path[], own: string): string[] {
  const records = entriesOf(object).filter(({ subresource }) => !subresource);
  const owners = records.filter(({ fieldsV1 }) => paths.some((path) => owns(fieldsV1, path)));
  const others = records.filter(({ manager }) => manager !== own);
  const latest = others.sort((left, right) => String(left.time).localeCompare(String(right.time))).slice(-1);
  const names = (owners.length > 0 ? owners : latest).map(({ manager }) => String(manager));
  return [...new Set(names)].filter((name) => name !== own).sort();
}

function owns(fields: Json | undefined, [step, ...rest]: Path): boolean {
  if (!isJsonObject(fields)) return false;
  if (step === undefined) return true;
  if (typeof step === "string") return Object.hasOwn(fields, `f:${step}`) && owns(fields[`f:${step}`], rest);
  return Object.entries(fields).some(([key, item]) => key !== "." && owns(item, rest));
}
