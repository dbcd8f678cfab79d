import { hasCode } from "../../../kube/errors.ts";
import { type KubeObject, keyOf, type ObjectRef, refOf } from "../../../kube/objects/object.ts";
import { isSecret } from "../../../kube/objects/secrets.ts";
import type { ReconcileResult } from "../../../runtime/queue/result.ts";
import { RecordError } from "../../../runtime/targets/revert-records.ts";
import {
  afterWrite,
  contestedUntilMs,
  expiresAtMs,
  isContested,
  nextWriteMs,
  type WriteBackoff,
} from "../../../runtime/targets/write-backoff.ts";
import type { Trouble } from "../api/not-ready.ts";
import { markOn } from "../api/ownership-annotation.ts";
import type { Stored } from "../cluster/cluster.ts";
import { possibleOwners } from "../decide/creation-cycles.ts";
import type { Intent, Observed } from "../decide/object.ts";
import type { Plan } from "../decide/plan.ts";
import { mayCreate, sourcesOf, type Table, type Wish } from "../decide/rows/row-table.ts";
import type { FieldPath } from "../engine/contract.ts";
import { fieldsKeptOf } from "../observe/cache/trimmed-objects.ts";
import type { TargetWatch } from "../observe/target-watch.ts";
import type { NativeSinkOptions } from "./native-target.ts";
import { ObjectWriter } from "./object-writer.ts";
import type { Claims } from "./ownership-store.ts";
import { type Subject, troubleFrom, troubleIn } from "./write-failures.ts";
import { cached, fightRules, isInStep, type Memory } from "./write-state.ts";

/** The sink's rows, and how far its batches have come. */
export interface SinkState {
  readonly table: Table;
  readonly watch: TargetWatch;
  readonly volatile: () => readonly FieldPath[];
  readonly flushed: () => { readonly maySweep: boolean; readonly anyRowFails: boolean };
  readonly revision: () => string | undefined;
  readonly isClosed: () => boolean;
  readonly mustWait: (key: string) => boolean;
  /** Has the object looked at after the next batch. */
  readonly defer: (key: string) => ReconcileResult;
}

export const rest: ReconcileResult = { do: "rest" };

/** Brings one object of a native target in step with its rows, and keeps how each object stands. */
export class ObjectReconciler {
  readonly orphans = new Set<string>();
  /** Not to be created until `createWhen` holds. */
  readonly waiting = new Set<string>();
  readonly troubles = new Map<string, Trouble>();
  /** Ours from an earlier run, with no row, and not yet safe to retract. */
  readonly unswept = new Set<string>();
  readonly #options: NativeSinkOptions;
  readonly #sink: SinkState;
  readonly #table: Table;
  readonly #writer: ObjectWriter;
  readonly #memories = new Map<string, Memory>();
  /** Rows outlive an edit that drops a Secret from the writer of their view. */
  #hadSensitiveRows = false;

  constructor(options: NativeSinkOptions, sink: SinkState) {
    this.#options = options;
    this.#sink = sink;
    this.#table = sink.table;
    this.#writer = new ObjectWriter(options);
  }

  get claims(): Claims {
    return this.#writer.claims;
  }

  /** Call it before the table takes new rows. */
  noteRows(): void {
    this.#hadSensitiveRows ||= this.#options.isSensitive();
  }

  isEcho({ metadata }: KubeObject): boolean {
    const memory = this.#memories.get(keyOf(metadata));
    return memory !== undefined && (memory.isWriting === true || memory.version === metadata.resourceVersion);
  }

  /** A positive `rememberMs` asks for one more turn after that long, to forget an object that is no longer wanted. */
  async reconcile(key: string): Promise<{ readonly next: ReconcileResult; readonly rememberMs: number }> {
    const memory = this.#memories.get(key) ?? {};
    this.#memories.set(key, memory);
    memory.request = undefined;
    const next = await this.#converge(key, memory).catch((error: unknown) => this.#failed(key, memory, error));
    memory.isWriting = false;
    memory.live = undefined;
    // An object that is made and deleted again and again is a loop too, so its writes are remembered for a while.
    const isUnwanted = next.do === "rest" && !this.#table.wishes.has(key);
    const rememberMs = isUnwanted ? expiresAtMs(memory.fight, fightRules) - this.#options.clock.elapsedMs() : 0;
    if (isUnwanted && rememberMs <= 0) this.#memories.delete(key);
    return { next, rememberMs };
  }

  async #converge(key: string, memory: Memory): Promise<ReconcileResult> {
    const { cluster, resource, markKey, clock, retractDelayMs, maySweep, feeds } = this.#options;
    const ref = refOf(key);
    const wish = this.#table.wishes.get(key);
    const delayMs = (): number => (wish?.emptySinceMs ?? Number.NEGATIVE_INFINITY) + retractDelayMs - clock.elapsedMs();
    this.unswept.delete(key);
    if (delayMs() > 0) return { do: "runAgain", afterMs: delayMs() };
    const owned = this.#sink.watch.of(ref, this.#mayBeSecret(wish));
    if ("is" in owned && owned.is === "stopped" && !wish?.rows.size && memory.version === undefined) {
      // Its row has gone before it could ever be written.
      this.#table.wishes.delete(key);
      this.troubles.delete(key);
      return rest;
    }
    if ("is" in owned) {
      if (owned.is !== "syncing") this.troubles.set(key, owned);
      return this.#sink.defer(key);
    }
    const marked = owned.informer.store.get(ref) as Stored | undefined;
    const mustSpare = (): boolean => wish === undefined && !(this.#sink.flushed().maySweep && maySweep());
    if (mustSpare()) {
      if (marked !== undefined) this.unswept.add(key);
      this.troubles.delete(key);
      include(this.orphans, key, marked !== undefined && markOn(marked, markKey)?.orphaned === true);
      return rest;
    }

    // A row may copy from its own target, so it is written only over the very version that it was worked out from.
    const source = feeds.map((feed) => feed.watchOf(ref)).find((watch) => watch?.informer.store.get(ref));
    let live = cached(source ?? owned, ref, memory);
    if (live !== undefined && isInStep(live, wish, memory, this.#sink.revision())) {
      this.#options.meter.skipped();
      return rest;
    }
    memory.inStepWith = undefined;
    // Only the watch of marked objects keeps their field managers, and a source's may keep only the fields that are read.
    if (live !== undefined && marked !== live && (marked !== undefined || fieldsKeptOf(live) !== "all"))
      live = marked?.metadata.resourceVersion === live.metadata.resourceVersion ? marked : undefined;
    const mayExist = wish || source || marked || memory.mustRead || this.#writer.claims.hasRecord(key);
    const mustRead = live === undefined && mayExist;
    if (mustRead) {
      live = await cluster.get(resource, ref);
      memory.mustRead = false;
    }
    memory.live = live;
    const hadLists = this.#table.hasLists;
    const observed = await this.#writer.observe(live, hadLists);
    const known = source?.informer.store.get(ref);
    if (known !== undefined && known.metadata.resourceVersion !== live?.metadata.resourceVersion)
      return { do: "retry" };
    if (this.#sink.mustWait(key)) return this.#sink.defer(key);
    if (this.#table.wishes.get(key) !== wish || this.#table.hasLists !== hadLists || delayMs() > 0 || mustSpare())
      return { do: "retry" };

    const intent = this.#intentFor(key, memory, observed);
    const sources = (): Stored[] =>
      [...this.#options.objectsBehind(sourcesOf(wish))].flatMap(({ stored }) => [
        stored,
        ...possibleOwners(stored, resource.kind).flatMap(
          (name) =>
            (owned.informer.store.get({ namespace: stored.metadata.namespace, name }) as Stored | undefined) ?? [],
        ),
      ]);
    const plan = this.#writer.decide(ref, observed, intent, sources);
    // To hand a field back to its manager, the write has to know who that is.
    const replaces = plan.do === "keep" && plan.claim?.leaves.some(({ original }) => original !== undefined);
    if (replaces && !mustRead && live !== marked) {
      memory.mustRead = true;
      return { do: "retry" };
    }
    return this.#write(key, memory, plan, observed, intent);
  }

  #intentFor(key: string, memory: Memory, { live, claim, relatives }: Observed): Intent {
    const { resource, wiring, anyRowFails, policy, revision, formerDigest } = this.#options;
    const wish = this.#table.wishes.get(key);
    // What an earlier run wrote may have come from a row that now fails, and has no last good output to show for it.
    memory.sparesLeaves =
      (this.#sink.flushed().anyRowFails || anyRowFails()) && (memory.sparesLeaves ?? claim !== undefined);
    if (memory.sparesLeaves && wish?.rows.size) this.unswept.add(key);
    return {
      wanted:
        wish &&
        this.#table.wanted(wish, live, claim ?? relatives[0], this.#sink.volatile(), this.#writer.rulesFor(live)),
      seen: wish?.seen,
      mayCreate: wish && mayCreate(wish),
      sparesLeaves: memory.sparesLeaves,
      retention: {
        ...policy(),
        kind: resource,
        revision: wish?.followsEdit ? undefined : revision(),
        retain: wiring.retain,
      },
      revision: this.#sink.revision(),
      formerDigest,
    };
  }

  async #write(key: string, memory: Memory, plan: Plan, observed: Observed, intent: Intent): Promise<ReconcileResult> {
    const { clock, meter, wiring } = this.#options;
    const [ref, wish] = [refOf(key), this.#table.wishes.get(key)];
    this.#sink.watch.await(ref, plan.do === "refuse" || (plan.do === "wait" && wiring.type === "Patcher"));
    let hasWritten = false;
    const outcome = await this.#writer.act(ref, plan, observed, intent, {
      beforeWrite: (verb, subresource, isDryRun) => {
        const isHeld = !hasWritten && memory.fight !== undefined && clock.elapsedMs() < nextWriteMs(memory.fight);
        if (this.#sink.isClosed() || isHeld) throw new Interrupted();
        memory.request = { verb, subresource };
        if (isDryRun) return;
        memory.isWriting = true;
        meter.wrote();
      },
      afterWrite: (reply) => {
        const row = ("claim" in plan && plan.claim?.row) || "";
        if (!hasWritten)
          memory.fight = afterWrite(memory.fight, { sourcesHash: row, bodyHash: row }, clock.elapsedMs(), fightRules);
        hasWritten = true;
        memory.version = reply?.metadata.resourceVersion ?? memory.version;
      },
    });
    if (!hasWritten) meter.skipped();
    include(this.orphans, key, outcome.is === "orphaned");
    include(this.waiting, key, outcome.is === "waiting" && wiring.type === "Updater");
    // Unless a row has come meanwhile.
    if (intent.wanted === undefined && wish?.rows.size === 0) this.#table.wishes.delete(key);
    const next = this.#afterHold(key, memory, contestedUntilMs);
    const trouble = troubleIn(outcome, () => this.#subject(key));
    if (trouble !== undefined) this.troubles.set(key, trouble);
    if (hasWritten && outcome.is === "in-step" && next === rest && intent.wanted && !intent.sparesLeaves)
      memory.inStepWith = { wanted: intent.wanted, revision: intent.revision };
    return next;
  }

  #afterHold(key: string, { fight }: Memory, dueMs: (fight: WriteBackoff) => number): ReconcileResult {
    const nowMs = this.#options.clock.elapsedMs();
    if (fight === undefined || !isContested(fight, nowMs)) {
      this.troubles.delete(key);
      return rest;
    }
    const message = `${this.describe(refOf(key))}: over 20 writes in 10 s, so they are being held back; does the pipeline feed itself, or does another writer undo it?`;
    this.troubles.set(key, { is: "failing", message });
    return { do: "runAgain", afterMs: dueMs(fight) - nowMs + 1 };
  }

  #failed(key: string, memory: Memory, error: unknown): ReconcileResult {
    const { meter, onBug } = this.#options;
    if (error instanceof Interrupted) return this.#sink.isClosed() ? rest : this.#afterHold(key, memory, nextWriteMs);
    const { request = { verb: error instanceof RecordError ? "patch" : "get" } } = memory;
    memory.mustRead = true;
    if (hasCode(error, 409) || (hasCode(error, 404) && request.verb !== "create")) return { do: "retry" };
    const subject = this.#subject(key);
    const trouble = troubleFrom(error, request, subject);
    if (trouble === undefined) onBug(error);
    this.troubles.set(
      key,
      trouble ?? { is: "failing", message: `${subject.name}: it failed; the operator's log says where` },
    );
    meter.failed();
    return { do: "fail" };
  }

  #subject(key: string): Subject {
    const { cluster, resource, program } = this.#options;
    const [ref, wish] = [refOf(key), this.#table.wishes.get(key)];
    const isHidden = this.#mayBeSecret(wish);
    const namespace = isHidden ? undefined : ref.namespace;
    const objects = isHidden || isSecret(resource) ? undefined : [wish?.wanted, this.#memories.get(key)?.live];
    const name = this.describe(ref);
    return { name, namespace, resource, program, objects, user: cluster.user, wanted: wish?.wanted };
  }

  /** A name may be a Secret's value. Nothing records what the run that left an object with no wish used to read. */
  #mayBeSecret(wish: Wish | undefined): boolean {
    return wish === undefined || this.#hadSensitiveRows || this.#options.isSensitive();
  }

  describe(ref: ObjectRef, wish: Wish | undefined = this.#table.wishes.get(keyOf(ref))): string {
    const { resource, markKey } = this.#options;
    if (!this.#mayBeSecret(wish)) return `${resource.kind} ${keyOf(ref)}`;
    const [row] = wish?.rows.values() ?? [];
    if (row === undefined) return `a ${resource.kind} that has no row, among those labelled ${markKey}`;
    return `the ${resource.kind} for ${row.origin()}`;
  }
}

class Interrupted extends Error {}

function include(keys: Set<string>, key: string, isIncluded: boolean): void {
  if (isIncluded) keys.add(key);
  else keys.delete(key);
}
