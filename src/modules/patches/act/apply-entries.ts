/** One pass over one target: each entry in name order, again and again until none has anything to write. */

import { type Path, valueAt } from "../../../formats/field-path.ts";
import { hashJson } from "../../../formats/hash.ts";
import { changesBetween } from "../../../formats/patch/field-changes.ts";
import { competingManagers, lastDeployTime, managersOf } from "../../../runtime/targets/field-managers.ts";
import {
  afterWrite,
  contestedUntilMs,
  isContested,
  nextWriteMs,
  type WriteBackoff,
  type WriteBackoffRules,
} from "../../../runtime/targets/write-backoff.ts";
import type { Entry } from "../api/entry.ts";
import { asResult, Failure } from "../api/failure.ts";
import { selects } from "../api/target.ts";
import { contentOf, type Draft, sameContent } from "../decide/apply-in-memory.ts";
import { fieldManager } from "../decide/field-ownership.ts";
import { ignoredPart } from "../decide/ignored-fields.ts";
import { unstampedPart, withoutStamps } from "../decide/webhook-metadata.ts";
import { isSameObject, type Subject, snapshot, type World } from "../observe/object-reader.ts";
import type { OutputShare } from "../plan/output-budget.ts";
import { type Plan, planEntry } from "../plan/plan-entry.ts";
import { changesOf, type Ledger } from "./revert/recorder.ts";
import type { Writer } from "./target-writer.ts";

/** What is remembered of one entry and one target between passes. Losing it costs a few requests, no more. */
export interface EntryMemory {
  /** A write that the server took without a change, as when it spells a quantity in its own way, and whether that is bad. */
  idle?: { readonly situation: string; readonly untilMs: number; readonly failure: Failure | undefined };
  fight?: WriteBackoff;
  /** Who undid our last write. */
  rivals?: readonly string[];
}

export interface Pass {
  readonly entries: readonly Entry[];
  readonly world: World;
  readonly writer: Writer;
  /** Present under `deletionPolicy: Revert`. */
  readonly ledger: Ledger | undefined;
  readonly memoryOf: (entry: Entry) => EntryMemory;
  readonly fightRules: WriteBackoffRules;
  readonly clock: () => number;
  /** Other Patches that have lately written to the target. They share our field manager. */
  readonly rivalPatches: () => readonly string[];
  readonly onWrite?: (entry: Entry | undefined, before: Subject, after: Subject, readSecret: boolean) => void;
}

export interface PassResult {
  readonly target: Subject;
  /** For each entry that selects the target: why it is not in sync, if it is not. */
  readonly results: ReadonlyMap<string, Failure | undefined>;
  readonly revertFailure?: Failure;
  /** When a contested target is next to be looked at. */
  readonly dueMs?: number;
}

/** Rejects with a 409 if the target changes meanwhile; the caller then reads it again and starts over. */
export async function runPass(read: Subject, pass: Pass, share: OutputShare): Promise<PassResult> {
  // Fields are left over if the operator stopped between a write and its hand-back.
  const isOurs = pass.ledger?.hasRecord || pass.entries.some(({ targets }) => selects(targets, read));
  const handed = isOurs ? await pass.writer.handBack(read).catch(asResult) : read;
  const found = handed instanceof Failure ? read : handed;
  const rebased = await (pass.ledger?.rebase(found, share).catch(asResult) ?? found);
  const revertFailure = rebased instanceof Failure ? asRevertFailure(rebased) : undefined;
  let target = rebased instanceof Failure ? found : rebased;
  if (target !== found) pass.onWrite?.(undefined, found, target, true);

  const worlds = new Map(pass.entries.map((entry) => [entry, snapshot(pass.world)]));
  for (;;) {
    const start = target;
    const unreturned = handed instanceof Failure && target === read ? handed : undefined;
    const results = new Map<string, Failure | undefined>();
    const dueMs: number[] = [];
    for (const [entry, world] of worlds) {
      if (!selects(entry.targets, target)) continue;
      const outcome = await enforce(entry, target, world, share, pass).catch(asResult);
      const memory = pass.memoryOf(entry);
      if (outcome instanceof Failure) {
        results.set(entry.name, outcome);
        continue;
      }
      if (outcome !== "held") target = outcome;
      const { fight } = memory;
      const isFighting = fight !== undefined && (outcome === "held" || isContested(fight, pass.clock()));
      results.set(entry.name, isFighting ? contested(memory) : unreturned);
      if (isFighting) dueMs.push(outcome === "held" ? nextWriteMs(fight) : contestedUntilMs(fight));
    }
    if (target === start)
      return { target, results, revertFailure, dueMs: dueMs.length > 0 ? Math.min(...dueMs) : undefined };
  }
}

export function asRevertFailure(failure: Failure): Failure {
  return failure.reason === "RevertBlocked" ? failure : failure.within("cannot restore it", "RevertBlocked");
}

/** Resolves to the target after the entry's write, which is the same object if there was none. */
async function enforce(
  entry: Entry,
  target: Subject,
  world: ReturnType<typeof snapshot>,
  share: OutputShare,
  pass: Pass,
): Promise<Subject | "held"> {
  const { writer, ledger, clock } = pass;
  const memory = pass.memoryOf(entry);
  const isIdle = (situation: () => string): boolean =>
    memory.idle !== undefined && clock() < memory.idle.untilMs && memory.idle.situation === situation();
  const noteIdle = (situation: string, draft: Draft, predicted?: Subject): void => {
    const failure = ignoredPart(target, draft, predicted);
    // Nothing tells when the webhook that is to blame has gone.
    const untilMs = failure ? clock() + pass.fightRules.firstHoldMs : Number.POSITIVE_INFINITY;
    memory.idle = { situation, untilMs, failure };
  };
  const asIdle = (): Subject => {
    if (memory.idle?.failure !== undefined) throw memory.idle.failure;
    return target;
  };
  const rehearseApply = async (draft: Draft): Promise<Subject> => {
    const situation = (): string => hashOf([draft.body, target]);
    if (isIdle(situation)) return asIdle();
    const isAsked = (path: Path): boolean =>
      valueAt(draft.body, path) !== undefined || managersOf(target, path)?.includes(entry.manager) === true;
    const answer = await writer.apply(target, entry, draft, true);
    // A key that has gone may be one that the entry withdraws.
    const rehearsed = withoutStamps(target, answer, (path) => isAsked(path) || valueAt(answer, path) === undefined);
    if (!sameContent(target, rehearsed)) return rehearsed;
    noteIdle(situation(), draft);
    return asIdle();
  };
  const plan = await planEntry(entry, target, { world, share, rehearseApply });
  if (plan === undefined) return target;
  const { draft, predicted } = plan;
  // Stamps are left out, or two idle patches of one target would wake each other for ever.
  const situation = (): string =>
    hashOf([unstampedPart(contentOf(target)), changesBetween(contentOf(target), contentOf(predicted), undefined)]);
  if (isIdle(situation)) return asIdle();

  if (memory.fight !== undefined && memory.fight.writesMs.length > 1)
    memory.rivals = await rivalsOf(target, entry, plan, pass);
  if (memory.fight !== undefined && memory.fight.holdMs > 0 && clock() < nextWriteMs(memory.fight)) return "held";
  const write = (dryRun: boolean): Promise<Subject> => {
    world.signal?.throwIfAborted();
    return writer.patch(target, entry, plan, dryRun);
  };
  const ownPart = (after: Subject): Subject =>
    withoutStamps(target, after, (path) => valueAt(target, path) !== valueAt(predicted, path));
  const result = await (ledger === undefined ? write(false) : ledger.record(entry, target, write, ownPart));
  if (sameContent(target, ownPart(result))) {
    noteIdle(situation(), draft, predicted);
    return result.metadata.resourceVersion === target.metadata.resourceVersion ? asIdle() : result;
  }
  memory.idle = undefined;

  const sources = [...world.seen.values()].flat().filter((source) => !isSameObject(source, target));
  // Each upgrade by Helm is a new cause, and no fight.
  const deployed = lastDeployTime(target);
  // Some kinds, such as those of the metrics API, have no versions.
  const sourcesHash = hashOf([deployed, sources.map((source) => source.metadata.resourceVersion || source)]);
  const cause = { sourcesHash, bodyHash: hashOf([deployed, draft.body]) };
  memory.fight = afterWrite(memory.fight, cause, clock(), pass.fightRules);
  const readSecret = [...world.seen.keys()].some(({ resource }) => resource.kind === "Secret");
  pass.onWrite?.(entry, target, result, readSecret);
  return result;
}

function hashOf(value: unknown): string {
  return hashJson(value, 16);
}

async function rivalsOf(target: Subject, entry: Entry, { predicted }: Plan, pass: Pass): Promise<string[]> {
  const paths = (await changesOf(target, predicted, pass.world)).map(({ path }) => path);
  const managers = competingManagers(target, paths, entry.type === "apply" ? entry.manager : fieldManager);
  const siblings = pass.entries.filter(
    (other) => other !== entry && (pass.memoryOf(other).fight?.writesMs.length ?? 0) > 1,
  );
  return [
    ...managers.map((name) => `field manager ${name}`),
    ...pass.rivalPatches().map((name) => `Patch ${name}`),
    ...siblings.map(({ name }) => `entry ${name}`),
  ];
}

function contested({ rivals = [] }: EntryMemory): Failure {
  const who = rivals.length > 0 ? `; it is also written by ${rivals.join(", ")}` : "";
  return new Failure("Contested", `the target keeps needing the patch again, so writes have been slowed down${who}`);
}
