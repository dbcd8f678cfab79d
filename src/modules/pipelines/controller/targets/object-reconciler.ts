import { hasCode } from "../../../../kube/errors.ts";
import { type KubeObject, keyOf, type ObjectRef, refOf } from "../../../../kube/objects/object.ts";
import { isSecret } from "../../../../kube/objects/secrets.ts";
import { done, failed, type ReconcileResult, retry } from "../../../../runtime/queue/result.ts";
import { RecordError } from "../../../../runtime/target-writes/revert-records.ts";
import {
  afterWrite,
  contestedUntilMs,
  expiresAtMs,
  isContested,
  nextWriteMs,
  type WriteBackoff,
  type WriteBackoffRules,
} from "../../../../runtime/target-writes/write-backoff.ts";
import { ObjectWriter } from "../../act/object-writer.ts";
import type { OwnershipStore } from "../../act/ownership-store.ts";
import type { NotReadyReason } from "../../api/not-ready.ts";
import type { LiveObject } from "../../api/objects.ts";
import { readAnnotation } from "../../api/ownership-annotation.ts";
import type { Watch } from "../../cluster/cluster.ts";
import { possibleOwners } from "../../decide/creation-cycles.ts";
import type { Intent, Observed } from "../../decide/object.ts";
import type { Plan } from "../../decide/plan.ts";
import { type DesiredObject, mayCreate, type RowTable, sourcesOf } from "../../decide/rows/row-table.ts";
import type { FieldPath } from "../../engine/engine.ts";
import { fieldsKeptOf } from "../../observe/cache/trimmed-objects.ts";
import type { TargetWatch } from "../../observe/target-watch.ts";
import type { NativeTargetOptions } from "./options.ts";
import { type FailureContext, notReadyFrom, notReadyIn, type Request } from "./write-failures.ts";

/** What the reconciler reads from its `NativeTarget`. */
export interface TargetState {
  readonly table: RowTable;
  readonly watch: TargetWatch;
  readonly volatile: () => readonly FieldPath[];
  readonly flushed: () => { readonly maySweep: boolean; readonly anyRowFails: boolean };
  readonly revision: () => string | undefined;
  readonly isClosed: () => boolean;
  readonly mustWait: (key: string) => boolean;
  /** Reconciles the object again after the next batch. */
  readonly defer: (key: string) => ReconcileResult;
}

/** What is remembered between reconciles of one object. Losing it costs only a few extra requests. */
interface WriteState {
  /** The `resourceVersion` of the last reply. A cache that is older than this is not used. */
  version?: string;
  mustRead?: boolean;
  isWriting?: boolean;
  keepsStaleFields?: boolean;
  /** What our last write achieved. The watch event for that write then needs no new decision. */
  inStepWith?: Pick<Intent, "wanted" | "revision">;
  backoff?: WriteBackoff;
  request?: Request;
  /** The object that the current reconcile has read. An error from the server may quote it. */
  live?: LiveObject;
}

const writeBackoffRules: WriteBackoffRules = {
  windowMs: 10_000,
  maxWrites: 20,
  maxWritesOfAnyCause: 20,
  firstHoldMs: 10_000,
  longestHoldMs: 300_000,
};

/** Reconciles one object of a native target with its rows, and keeps each object's state for the status. */
export class ObjectReconciler {
  readonly orphans = new Set<string>();
  /** Objects that wait for `createWhen` to hold. */
  readonly waiting = new Set<string>();
  readonly failures = new Map<string, NotReadyReason>();
  /** Objects from an earlier run that may have to be retracted, once `maySweep` holds. */
  readonly unswept = new Set<string>();
  readonly #options: NativeTargetOptions;
  readonly #target: TargetState;
  readonly #table: RowTable;
  readonly #writer: ObjectWriter;
  readonly #writeStates = new Map<string, WriteState>();
  /** Never reset: rows made from a Secret can outlive the edit that removes the Secret as a source. */
  #hadSensitiveRows = false;

  constructor(options: NativeTargetOptions, target: TargetState) {
    this.#options = options;
    this.#target = target;
    this.#table = target.table;
    this.#writer = new ObjectWriter(options);
  }

  get ownerships(): OwnershipStore {
    return this.#writer.ownerships;
  }

  /** Call it before the table takes new rows. */
  recordSensitivity(): void {
    this.#hadSensitiveRows ||= this.#options.isSensitive();
  }

  isEcho({ metadata }: KubeObject): boolean {
    const state = this.#writeStates.get(keyOf(metadata));
    return state !== undefined && (state.isWriting === true || state.version === metadata.resourceVersion);
  }

  /** If `rememberMs` is positive, reconcile again after that long, to drop the state of an unwanted object. */
  async reconcile(key: string): Promise<{ readonly next: ReconcileResult; readonly rememberMs: number }> {
    const state = this.#writeStates.get(key) ?? {};
    this.#writeStates.set(key, state);
    state.request = undefined;
    const next = await this.#reconcileOnce(key, state).catch((error: unknown) => this.#failed(key, state, error));
    state.isWriting = false;
    state.live = undefined;
    // Creating and deleting an object repeatedly is a write loop too, so keep its back-off for a while.
    const isUnwanted = next.do === "rest" && !this.#table.objects.has(key);
    const rememberMs = isUnwanted ? expiresAtMs(state.backoff, writeBackoffRules) - this.#options.clock.elapsedMs() : 0;
    if (isUnwanted && rememberMs <= 0) this.#writeStates.delete(key);
    return { next, rememberMs };
  }

  async #reconcileOnce(key: string, state: WriteState): Promise<ReconcileResult> {
    const { cluster, resource, ownerKey, clock, retractDelayMs, maySweep, sources } = this.#options;
    const ref = refOf(key);
    const desired = this.#table.objects.get(key);
    const delayMs = (): number =>
      (desired?.emptySinceMs ?? Number.NEGATIVE_INFINITY) + retractDelayMs - clock.elapsedMs();
    this.unswept.delete(key);
    if (delayMs() > 0) return done(delayMs());
    const ownedWatch = this.#target.watch.of(ref, this.#mayBeSecret(desired));
    if ("is" in ownedWatch && ownedWatch.is === "stopped" && !desired?.rows.size && state.version === undefined) {
      // The row went away before it could be written.
      this.#table.objects.delete(key);
      this.failures.delete(key);
      return done();
    }
    if ("is" in ownedWatch) {
      if (ownedWatch.is !== "syncing") this.failures.set(key, ownedWatch);
      return this.#target.defer(key);
    }
    const labelled = ownedWatch.informer.store.get(ref) as LiveObject | undefined;
    const mustKeep = (): boolean => desired === undefined && !(this.#target.flushed().maySweep && maySweep());
    if (mustKeep()) {
      if (labelled !== undefined) this.unswept.add(key);
      this.failures.delete(key);
      include(this.orphans, key, labelled !== undefined && readAnnotation(labelled, ownerKey)?.orphaned === true);
      return done();
    }

    // A row may copy from its own target. So prefer the source's cached version, which the row was computed from.
    const sourceWatch = sources.map((source) => source.watchOf(ref)).find((watch) => watch?.informer.store.get(ref));
    let live = cached(sourceWatch ?? ownedWatch, ref, state);
    if (live !== undefined && isInStep(live, desired, state, this.#target.revision())) {
      this.#options.metrics.skipped();
      return done();
    }
    state.inStepWith = undefined;
    // Only the target watch keeps `managedFields`, and a source's cache may be trimmed. Use a complete copy.
    if (live !== undefined && labelled !== live && (labelled !== undefined || fieldsKeptOf(live) !== "all"))
      live = labelled?.metadata.resourceVersion === live.metadata.resourceVersion ? labelled : undefined;
    const mayExist = desired || sourceWatch || labelled || state.mustRead || this.#writer.ownerships.hasRecord(key);
    const mustRead = live === undefined && mayExist;
    if (mustRead) {
      live = await cluster.get(resource, ref);
      state.mustRead = false;
    }
    state.live = live;
    const hadLists = this.#table.hasLists;
    const observed = await this.#writer.observe(live, hadLists);

    // The awaits above let other events in. Decide only if nothing that the decision depends on has changed.
    const known = sourceWatch?.informer.store.get(ref);
    if (known !== undefined && known.metadata.resourceVersion !== live?.metadata.resourceVersion) return retry();
    if (this.#target.mustWait(key)) return this.#target.defer(key);
    if (this.#table.objects.get(key) !== desired || this.#table.hasLists !== hadLists || delayMs() > 0 || mustKeep())
      return retry();

    const intent = this.#intentFor(key, state, observed);
    const ownedObject = (owner: ObjectRef): LiveObject | [] =>
      (ownedWatch.informer.store.get(owner) as LiveObject) ?? [];
    const sourceObjects = (): LiveObject[] =>
      [...this.#options.originObjects(sourcesOf(desired))].flatMap(({ stored }) => [
        stored,
        ...possibleOwners(stored, resource.kind).flatMap(ownedObject),
      ]);
    const plan = this.#writer.decide(ref, observed, intent, sourceObjects);
    // Handing a field back to its manager needs `managedFields`, so read the whole object first.
    const replaces = plan.do === "keep" && plan.ownership?.fields.some(({ original }) => original !== undefined);
    if (replaces && !mustRead && live !== labelled) {
      state.mustRead = true;
      return retry();
    }
    return this.#write(key, state, plan, observed, intent);
  }

  #intentFor(key: string, state: WriteState, { live, ownership, relatedOwners }: Observed): Intent {
    const { resource, config, anyRowFails, policy, revision, formerDigest } = this.#options;
    const desired = this.#table.objects.get(key);
    // Fields from an earlier run may belong to a row that now fails. Keep them until no row fails.
    state.keepsStaleFields =
      (this.#target.flushed().anyRowFails || anyRowFails()) && (state.keepsStaleFields ?? ownership !== undefined);
    if (state.keepsStaleFields && desired?.rows.size) this.unswept.add(key);
    const owned = ownership ?? relatedOwners[0];
    return {
      wanted: desired && this.#table.wanted(desired, live, owned, this.#target.volatile(), this.#writer.rulesFor(live)),
      seen: desired?.seen,
      mayCreate: desired && mayCreate(desired),
      keepsStaleFields: state.keepsStaleFields,
      retention: {
        ...policy(),
        kind: resource,
        revision: desired?.followsEdit ? undefined : revision(),
        retain: config.retain,
      },
      revision: this.#target.revision(),
      formerDigest,
    };
  }

  async #write(
    key: string,
    state: WriteState,
    plan: Plan,
    observed: Observed,
    intent: Intent,
  ): Promise<ReconcileResult> {
    const { clock, metrics, config } = this.#options;
    const [ref, desired] = [refOf(key), this.#table.objects.get(key)];
    this.#target.watch.await(ref, plan.do === "refuse" || (plan.do === "wait" && config.type === "Patcher"));
    let hasWritten = false;
    const outcome = await this.#writer.act(ref, plan, observed, intent, {
      beforeWrite: (verb, subresource, isDryRun) => {
        const isHeld = !hasWritten && state.backoff !== undefined && clock.elapsedMs() < nextWriteMs(state.backoff);
        if (this.#target.isClosed() || isHeld) throw new WriteHeldError();
        state.request = { verb, subresource };
        if (isDryRun) return;
        state.isWriting = true;
        metrics.wrote();
      },
      afterWrite: (reply) => {
        const row = ("ownership" in plan && plan.ownership?.row) || "";
        const hashes = { sourcesHash: row, bodyHash: row };
        if (!hasWritten) state.backoff = afterWrite(state.backoff, hashes, clock.elapsedMs(), writeBackoffRules);
        hasWritten = true;
        state.version = reply?.metadata.resourceVersion ?? state.version;
      },
    });
    if (!hasWritten) metrics.skipped();
    include(this.orphans, key, outcome.is === "orphaned");
    include(this.waiting, key, outcome.is === "waiting" && config.type === "Updater");
    // Forget the retracted object, unless a new row arrived during the write.
    if (intent.wanted === undefined && desired?.rows.size === 0) this.#table.objects.delete(key);
    const next = this.#requeueIfHeld(key, state, contestedUntilMs);
    const notReady = notReadyIn(outcome, () => this.#failureContext(key));
    if (notReady !== undefined) this.failures.set(key, notReady);
    if (hasWritten && outcome.is === "in-step" && next.do === "rest" && intent.wanted && !intent.keepsStaleFields)
      state.inStepWith = { wanted: intent.wanted, revision: intent.revision };
    return next;
  }

  #requeueIfHeld(key: string, { backoff }: WriteState, dueMs: (backoff: WriteBackoff) => number): ReconcileResult {
    const nowMs = this.#options.clock.elapsedMs();
    if (backoff === undefined || !isContested(backoff, nowMs)) {
      this.failures.delete(key);
      return done();
    }
    const message = `${this.describe(refOf(key))}: over 20 writes in 10 s, so they are being held back; does the pipeline feed itself, or does another writer undo it?`;
    this.failures.set(key, { is: "failing", message });
    return done(dueMs(backoff) - nowMs + 1);
  }

  #failed(key: string, state: WriteState, error: unknown): ReconcileResult {
    const { metrics, onUnexpectedError } = this.#options;
    if (error instanceof WriteHeldError)
      return this.#target.isClosed() ? done() : this.#requeueIfHeld(key, state, nextWriteMs);
    const { request = { verb: error instanceof RecordError ? "patch" : "get" } } = state;
    state.mustRead = true;
    if (hasCode(error, 409) || (hasCode(error, 404) && request.verb !== "create")) return retry();
    const failureContext = this.#failureContext(key);
    const notReady = notReadyFrom(error, request, failureContext);
    if (notReady === undefined) onUnexpectedError(error);
    const unexplained = `${failureContext.name}: it failed; the operator's log says where`;
    this.failures.set(key, notReady ?? { is: "failing", message: unexplained });
    metrics.failed();
    return failed();
  }

  #failureContext(key: string): FailureContext {
    const { cluster, resource, program } = this.#options;
    const [ref, desired] = [refOf(key), this.#table.objects.get(key)];
    const isHidden = this.#mayBeSecret(desired);
    const namespace = isHidden ? undefined : ref.namespace;
    const objects = isHidden || isSecret(resource) ? undefined : [desired?.wanted, this.#writeStates.get(key)?.live];
    const name = this.describe(ref);
    return { name, namespace, resource, program, objects, user: cluster.user, wanted: desired?.wanted };
  }

  /** Whether the object's name may be a Secret's value. If it has no row, its sources are unknown, so assume so. */
  #mayBeSecret(desired: DesiredObject | undefined): boolean {
    return desired === undefined || this.#hadSensitiveRows || this.#options.isSensitive();
  }

  describe(ref: ObjectRef, desired: DesiredObject | undefined = this.#table.objects.get(keyOf(ref))): string {
    const { resource, ownerKey } = this.#options;
    if (!this.#mayBeSecret(desired)) return `${resource.kind} ${keyOf(ref)}`;
    const [row] = desired?.rows.values() ?? [];
    if (row === undefined) return `a ${resource.kind} that has no row, among those labelled ${ownerKey}`;
    return `the ${resource.kind} for ${row.origin()}`;
  }
}

class WriteHeldError extends Error {}

function include(keys: Set<string>, key: string, isIncluded: boolean): void {
  if (isIncluded) keys.add(key);
  else keys.delete(key);
}

function cached({ informer }: Watch, ref: ObjectRef, { version, mustRead }: WriteState): LiveObject | undefined {
  const isCurrent = !mustRead && (version === undefined || informer.hasReached(version));
  return isCurrent ? (informer.store.get(ref) as LiveObject | undefined) : undefined;
}

function isInStep(
  { metadata }: LiveObject,
  desired: DesiredObject | undefined,
  { inStepWith, version }: WriteState,
  revision: string | undefined,
): boolean {
  if (inStepWith === undefined || desired === undefined || desired.changed !== undefined) return false;
  return (
    metadata.resourceVersion === version && inStepWith.wanted === desired.wanted && inStepWith.revision === revision
  );
}
