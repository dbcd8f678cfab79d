/** Applies a Patch's entries to one target, in name order, and repeats until none has anything to write. */
import { type Path, valueAt } from "../../../formats/field-path.ts";
import { hashJson } from "../../../formats/hash.ts";
import { changesBetween } from "../../../formats/patch/field-changes.ts";
import { competingManagers, lastDeployTime, managersOf } from "../../../runtime/target-writes/field-managers.ts";
import {
  afterWrite,
  contestedUntilMs,
  isContested,
  nextWriteMs,
  type WriteBackoff,
  type WriteBackoffRules,
  type WriteCause,
} from "../../../runtime/target-writes/write-backoff.ts";
import type { Entry } from "../api/entry.ts";
import { asFailure, asRevertFailure, Failure } from "../api/failure.ts";
import { fieldManager } from "../api/kind.ts";
import { isSameObject, type Unstructured } from "../api/object.ts";
import type { RenderedPatch } from "../api/patch-types.ts";
import { selects } from "../api/target.ts";
import { contentOf, sameContent } from "../decide/content.ts";
import { ignoredFieldFailure } from "../decide/ignored-fields.ts";
import { withoutLabelsAndAnnotations, withoutWebhookChanges } from "../decide/webhook-metadata.ts";
import { type MemoizingReader, memoizingReader, type ObjectReader } from "../observe/object-reader.ts";
import type { OutputReservation } from "../plan/output-budget.ts";
import { type Plan, planEntry } from "../plan/plan-entry.ts";
import { changesOf } from "../plan/predict.ts";
import type { RevertRecorder } from "./revert/recorder.ts";
import type { TargetWriter } from "./target-writer.ts";

/** The recent writes of one entry to one target. It is kept in memory only: losing it costs a few requests. */
export interface WriteHistory {
  /**
   * The last write, if the server accepted it and changed nothing, as when it normalises a quantity. The same write is
   * not sent again before `untilMs`. `failure` is set if the server dropped a field.
   */
  noOp?: { readonly hash: string; readonly untilMs: number; readonly failure: Failure | undefined };
  backoff?: WriteBackoff;
  /** Who may have undone our last write. */
  competitors?: readonly string[];
}

export interface AppliedWrite {
  /** Absent for a revert. */
  readonly entry: Entry | undefined;
  readonly before: Unstructured;
  readonly after: Unstructured;
  readonly readSecret: boolean;
}

export interface ApplyContext {
  readonly entries: readonly Entry[];
  readonly reader: ObjectReader;
  readonly writer: TargetWriter;
  readonly reservation: OutputReservation;
  /** Present under `deletionPolicy: Revert`. */
  readonly recorder: RevertRecorder | undefined;
  readonly historyOf: (entry: Entry) => WriteHistory;
  readonly backoffRules: WriteBackoffRules;
  readonly clock: () => number;
  /** Other Patches that keep writing to the target. They share our field manager, so the object does not name them. */
  readonly competingPatches: () => readonly string[];
  readonly onWrite: (write: AppliedWrite) => void;
}

export interface ApplyResult {
  readonly target: Unstructured;
  /** For each entry that selects the target: why it is not in sync, or `undefined` if it is. */
  readonly results: ReadonlyMap<string, Failure | undefined>;
  readonly revertFailure?: Failure;
  /** When a contested target is to be reconciled again. */
  readonly dueMs?: number;
}

/** Rejects with a 409 if the target changes meanwhile. The caller then reads it again and starts over. */
export async function applyEntries(live: Unstructured, context: ApplyContext): Promise<ApplyResult> {
  const { entries, writer, recorder, reservation, clock } = context;
  // We still own fields if the operator stopped between a write and its hand-back.
  const isOurs = recorder?.hasRecord || entries.some(({ targets }) => selects(targets, live));
  const handedBack = isOurs ? await writer.handBack(live).catch(asFailure) : live;
  const before = handedBack instanceof Failure ? live : handedBack;
  const reverted = await (recorder?.revertUnwanted(before, reservation).catch(asFailure) ?? before);
  const revertFailure = reverted instanceof Failure ? asRevertFailure(reverted) : undefined;
  let target = reverted instanceof Failure ? before : reverted;
  if (target !== before) context.onWrite({ entry: undefined, before, after: target, readSecret: true });

  const readers = new Map(entries.map((entry) => [entry, memoizingReader(context.reader)]));
  for (;;) {
    const start = target;
    const handBackFailure = handedBack instanceof Failure && target === live ? handedBack : undefined;
    const results = new Map<string, Failure | undefined>();
    const dueMs: number[] = [];
    for (const [entry, reader] of readers) {
      if (!selects(entry.targets, target)) continue;
      const outcome = await applyEntry(entry, target, reader, context).catch(asFailure);
      if (outcome instanceof Failure) {
        results.set(entry.name, outcome);
        continue;
      }
      if (outcome !== "held") target = outcome;
      const { backoff, competitors } = context.historyOf(entry);
      const isBackingOff = backoff !== undefined && (outcome === "held" || isContested(backoff, clock()));
      results.set(entry.name, isBackingOff ? contestedFailure(competitors) : handBackFailure);
      if (isBackingOff) dueMs.push(outcome === "held" ? nextWriteMs(backoff) : contestedUntilMs(backoff));
    }
    if (target === start)
      return { target, results, revertFailure, dueMs: dueMs.length > 0 ? Math.min(...dueMs) : undefined };
  }
}

export function isRepeatingWrites({ backoff }: WriteHistory): boolean {
  return backoff !== undefined && backoff.writesMs.length > 1;
}

/** Resolves to the target after the write, which is the same object if there was none, or to "held" during a back-off. */
async function applyEntry(
  entry: Entry,
  target: Unstructured,
  reader: MemoizingReader,
  context: ApplyContext,
): Promise<Unstructured | "held"> {
  const { writer, recorder, reservation, clock, backoffRules } = context;
  const history = context.historyOf(entry);
  const isKnownNoOp = (hash: () => string): boolean =>
    history.noOp !== undefined && clock() < history.noOp.untilMs && history.noOp.hash === hash();
  const rememberNoOp = (hash: string, patch: RenderedPatch, predicted?: Unstructured): void => {
    const failure = ignoredFieldFailure(target, patch, predicted);
    // No event says that a webhook has stopped dropping the field, so a failed write is tried again later.
    const untilMs = failure ? clock() + backoffRules.firstHoldMs : Number.POSITIVE_INFINITY;
    history.noOp = { hash, untilMs, failure };
  };
  const noOpResult = (): Unstructured => {
    if (history.noOp?.failure !== undefined) throw history.noOp.failure;
    return target;
  };
  const dryRunApply = async (patch: RenderedPatch): Promise<Unstructured> => {
    const applyHash = (): string => hashJson([patch.body, target], 16);
    if (isKnownNoOp(applyHash)) return noOpResult();
    const isAsked = (path: Path): boolean =>
      valueAt(patch.body, path) !== undefined || managersOf(target, path)?.includes(entry.manager) === true;
    const answer = await writer.apply(target, entry, patch, true);
    // A key that is gone from the answer may be one that the entry has stopped naming.
    const result = withoutWebhookChanges(
      target,
      answer,
      (path) => isAsked(path) || valueAt(answer, path) === undefined,
    );
    if (!sameContent(target, result)) return result;
    rememberNoOp(applyHash(), patch);
    return noOpResult();
  };

  const plan = await planEntry(entry, target, { reader, reservation, dryRunApply });
  if (plan === undefined) return target;
  const { patch, predicted } = plan;
  const writeHash = (): string => hashOfWrite(target, predicted);
  if (isKnownNoOp(writeHash)) return noOpResult();

  if (isRepeatingWrites(history)) history.competitors = await competitorsOf(target, entry, plan, context);
  const { backoff } = history;
  if (backoff !== undefined && backoff.holdMs > 0 && clock() < nextWriteMs(backoff)) return "held";

  const write = (dryRun: boolean): Promise<Unstructured> => {
    reader.signal?.throwIfAborted();
    return writer.patch(target, entry, plan, dryRun);
  };
  const ownPart = (after: Unstructured): Unstructured =>
    withoutWebhookChanges(target, after, (path) => valueAt(target, path) !== valueAt(predicted, path));
  const result = await (recorder === undefined ? write(false) : recorder.recordAndWrite(entry, target, write, ownPart));
  if (sameContent(target, ownPart(result))) {
    rememberNoOp(writeHash(), patch, predicted);
    return result.metadata.resourceVersion === target.metadata.resourceVersion ? noOpResult() : result;
  }

  history.noOp = undefined;
  const cause = writeCause(target, patch, [...reader.results.values()].flat());
  history.backoff = afterWrite(history.backoff, cause, clock(), backoffRules);
  const readSecret = [...reader.results.keys()].some(({ resource }) => resource.kind === "Secret");
  context.onWrite({ entry, before: target, after: result, readSecret });
  return result;
}

/** A webhook may change labels and annotations on every write. If they counted, two no-op patches would never stop. */
function hashOfWrite(target: Unstructured, predicted: Unstructured): string {
  const content = contentOf(target);
  return hashJson([withoutLabelsAndAnnotations(content), changesBetween(content, contentOf(predicted), undefined)], 16);
}

async function competitorsOf(target: Unstructured, entry: Entry, plan: Plan, context: ApplyContext): Promise<string[]> {
  const paths = (await changesOf(target, plan.predicted, context.reader)).map(({ path }) => path);
  const managers = competingManagers(target, paths, entry.type === "apply" ? entry.manager : fieldManager);
  const siblings = context.entries.filter((other) => other !== entry && isRepeatingWrites(context.historyOf(other)));
  return [
    ...managers.map((name) => `field manager ${name}`),
    ...context.competingPatches().map((name) => `Patch ${name}`),
    ...siblings.map(({ name }) => `entry ${name}`),
  ];
}

function contestedFailure(competitors: readonly string[] = []): Failure {
  const who = competitors.length > 0 ? `; it is also written by ${competitors.join(", ")}` : "";
  return new Failure("Contested", `the target keeps needing the patch again, so writes have been slowed down${who}`);
}

/** What the write back-off compares, to tell a write that someone has undone from one that has new inputs. */
function writeCause(target: Unstructured, patch: RenderedPatch, read: readonly Unstructured[]): WriteCause {
  // Each Helm upgrade counts as a new input, so that a series of upgrades does not make the target contested.
  const deployed = lastDeployTime(target);
  const sources = read.filter((source) => !isSameObject(source, target));
  // Some kinds, such as those of the metrics API, have no resource versions.
  const versions = sources.map((source) => source.metadata.resourceVersion || source);
  return { sourcesHash: hashJson([deployed, versions], 16), bodyHash: hashJson([deployed, patch.body], 16) };
}
