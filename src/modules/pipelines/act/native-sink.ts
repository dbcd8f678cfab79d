import type { JsonObject } from "../../../formats/json.ts";
import type { FoundResource } from "../../../kube/discovery.ts";
import { hasCode } from "../../../kube/errors.ts";
import { type KubeObject, keyOf, type ObjectRef, refOf } from "../../../kube/objects.ts";
import { isSecret } from "../../../kube/secrets.ts";
import type { Scope } from "../../../runtime/cache.ts";
import type { Priority } from "../../../runtime/queue.ts";
import {
  afterWrite,
  type Fight,
  isContested,
  nextWriteMs,
  quietAtMs,
  remembersUntilMs,
} from "../../../runtime/targets/backoff.ts";
import { RecordError } from "../../../runtime/targets/records.ts";
import type { Next } from "../../../runtime/workers.ts";
import { markingProblem, markOn } from "../api/ownership.ts";
import type { TargetWiring } from "../api/wiring.ts";
import type { Stored } from "../cluster.ts";
import type { Digest } from "../decide/claim.ts";
import { possibleOwners } from "../decide/lineage.ts";
import { locate } from "../decide/locate.ts";
import type { Intent, Observed } from "../decide/object.ts";
import type { Plan } from "../decide/plan.ts";
import { secretValuesOf } from "../decide/secret-data.ts";
import { type Cause, mayCreate, sourcesOf, Table, type Wish } from "../decide/table.ts";
import type { FieldPath, RowChange } from "../engine/contract.ts";
import type { NativeFeed } from "../observe/native-feed.ts";
import { fieldsKeptOf } from "../observe/source-objects.ts";
import { TargetWatch, type TargetWatchOptions } from "../observe/target-watch.ts";
import type { Trouble } from "../status/trouble.ts";
import { type Subject, troubleFrom, troubleIn } from "../status/write-trouble.ts";
import { ObjectWriter, type ObjectWriterOptions } from "./object-writer.ts";
import type { SinkSurroundings } from "./sink.ts";
import { cached, fightRules, isInStep, type Memory } from "./write-memory.ts";

export interface NativeSinkOptions extends SinkSurroundings, ObjectWriterOptions {
  readonly wiring: TargetWiring;
  readonly formerDigest: Digest;
  readonly createWhen: ((row: JsonObject) => boolean) | undefined;
  readonly scope: Scope;
  readonly likelyNamespaces: readonly string[];
  readonly formerly: TargetWatchOptions["formerly"];
  /** The controller's own sources of this very kind. */
  readonly feeds: readonly NativeFeed[];
  readonly readsViews: boolean;
  readonly enqueue: (key: string, priority: Priority) => void;
}

const rest: Next = { do: "rest" };

/** Keeps the native objects of one target as its rows want them. Each object is a key of the workers' queue. */
export class NativeSink {
  readonly resource: FoundResource;
  readonly watch: TargetWatch;
  volatile: readonly FieldPath[] = [];
  readonly #options: NativeSinkOptions;
  readonly #table: Table;
  readonly #writer: ObjectWriter;
  readonly #orphans = new Set<string>();
  /** Not to be created until `createWhen` holds. */
  readonly #waiting = new Set<string>();
  readonly #memories = new Map<string, Memory>();
  readonly #troubles = new Map<string, Trouble>();
  /** To be looked at after the next batch. */
  readonly #deferred = new Map<string, Priority>();
  /** Ours from an earlier run, with no row, and not yet safe to retract. */
  readonly #unswept = new Set<string>();
  /** Those of the first batch that have not had their first turn. */
  #starting: Set<string> | undefined;
  /** Those that may have come late, as with a row that no longer fails, and have not had their turn. */
  readonly #late = new Set<string>();
  /** The table holds part of a batch, in which an object may seem to have lost its rows. */
  #isApplying = false;
  /** As of the last flush. Within a batch, a row stops failing, or a trigger fires, before the table has its rows. */
  #flushed = { maySweep: false, hasAllRows: false, anyRowFails: true };
  /** Of the pipelines that all its rows are known to come from. */
  #revision: string | undefined;
  /** Rows outlive an edit that drops a Secret from the writer of their view. */
  #hadSensitiveRows = false;
  #closed = false;

  constructor(options: NativeSinkOptions) {
    const { cluster, resource, markKey, scope, likelyNamespaces, shaping, wiring, createWhen, objectsBehind } = options;
    this.resource = resource;
    this.#options = options;
    this.#writer = new ObjectWriter(options);
    this.#table = new Table({
      shaping,
      createWhen,
      secretValues: (sources) => [...objectsBehind(sources)].flatMap(secretValuesOf),
      // Rows that never saw their target have copied nothing from it, unless by way of a view.
      seen: (key) => options.feeds.map((feed) => feed.seen(key)).find(Boolean) ?? (options.readsViews ? undefined : {}),
      locate: (ref, metadata) => markingProblem(metadata) ?? locate(ref, resource, scope),
      onClash: (wish) => options.onClash(this.#describe(wish.ref, wish)),
    });
    this.watch = new TargetWatch({
      cluster,
      resource,
      markKey,
      likelyNamespaces,
      formerly: options.formerly,
      managedFields: wiring.type === "Patcher" || shaping.isSecret || wiring.takeOver || options.formerly !== undefined,
      namespaces: scope === "all" || !resource.namespaced ? [undefined] : scope,
      onOwned: (key, initial) => this.#visit(key, initial ? "routine" : "change"),
      onAppeared: (key) => this.heardOf(key),
      onState: options.wake,
    });
    // The record of an object that was deleted during downtime is found only here. Without the right there are none.
    this.#writer.claims.findRecords(resource.kind).then(
      (keys) => {
        for (const key of keys)
          if (!this.#closed && typeof locate(refOf(key), resource, scope) !== "string") this.#visit(key, "routine");
      },
      () => undefined,
    );
  }

  get isStarting(): boolean {
    return this.#starting === undefined || this.#starting.size > 0;
  }

  /** Some object that its rows want may not carry its mark yet. */
  get isBehind(): boolean {
    return !this.#flushed.hasAllRows || this.#late.size > 0;
  }

  /** Nothing of ours is left, or about to be looked at. */
  get isEmpty(): boolean {
    return (
      !this.isStarting && this.#table.wishes.size + this.#troubles.size + this.#unswept.size + this.#deferred.size === 0
    );
  }

  get retain(): boolean | undefined {
    return this.#options.wiring.retain;
  }

  get orphans(): number {
    return this.#orphans.size;
  }

  get waiting(): number {
    return this.#waiting.size;
  }

  get hasRowErrors(): boolean {
    return this.#table.errors.size > 0;
  }

  troubles(): Trouble[] {
    return [
      ...[...this.#table.errors.values()].map((message): Trouble => ({ is: "failing", message })),
      ...this.#troubles.values(),
    ];
  }

  /** Whether a change to a source object is our own write to it. */
  isEcho({ metadata }: KubeObject): boolean {
    const memory = this.#memories.get(keyOf(metadata));
    return memory !== undefined && (memory.isWriting === true || memory.version === metadata.resourceVersion);
  }

  heardOf(key: string): void {
    if (this.#table.wishes.has(key)) this.#visit(key, "change");
  }

  *apply(changes: Iterable<RowChange>, cause: Cause): Generator<void> {
    this.#isApplying = true;
    this.#hadSensitiveRows ||= this.#options.isSensitive();
    for (const key of this.#table.apply(changes, cause, this.#options.clock.elapsedMs())) {
      this.#deferred.set(key, this.#starting === undefined ? "routine" : "change");
      yield;
    }
    this.#isApplying = false;
  }

  /** Call it after each batch, unless the controller is paused. */
  flush(): void {
    const keys = [...this.#deferred];
    this.#deferred.clear();
    if (this.#starting !== undefined && !this.#flushed.hasAllRows) for (const [key] of keys) this.#late.add(key);
    const { maySweep, hasAllRows, anyRowFails, viewsAreCurrent, wiring } = this.#options;
    this.#flushed = { maySweep: maySweep(), hasAllRows: hasAllRows(), anyRowFails: anyRowFails() };
    if (this.#flushed.maySweep) {
      for (const key of this.#unswept) keys.push([key, "routine"]);
    }
    const revision = viewsAreCurrent() ? this.#options.revision() : this.#revision;
    if (revision !== this.#revision && this.#starting !== undefined && wiring.type === "Updater")
      for (const key of this.#table.wishes.keys()) keys.push([key, "routine"]);
    this.#revision = revision;
    this.#starting ??= new Set(keys.map(([key]) => key));
    for (const [key, priority] of keys) this.#options.enqueue(key, priority);
  }

  close(): void {
    this.#closed = true;
    this.watch.close();
  }

  async work(key: string): Promise<Next> {
    const { onStanding } = this.#options;
    if (this.#closed) return rest;
    if (this.#mustWait(key)) return this.#defer(key);
    this.#deferred.delete(key);
    const standing = (): string => `${this.#troubles.get(key)?.message} ${this.orphans} ${this.waiting}`;
    const before = standing();
    const memory = this.#memories.get(key) ?? {};
    this.#memories.set(key, memory);
    memory.request = undefined;
    const next = await this.#converge(key, memory).catch((error: unknown) => this.#failed(key, memory, error));
    memory.isWriting = false;
    memory.live = undefined;
    // An object that is made and deleted again and again is a loop too, so its writes are remembered for a while.
    const isUnwanted = next.do === "rest" && !this.#table.wishes.has(key);
    const afterMs = isUnwanted ? remembersUntilMs(memory.fight, fightRules) - this.#options.clock.elapsedMs() : 0;
    if (isUnwanted && afterMs <= 0) this.#memories.delete(key);
    const isDone = next.do !== "retry" && !this.#deferred.has(key);
    const emptied = isDone ? [this.#starting, this.#late].filter((keys) => keys?.delete(key) && keys.size === 0) : [];
    if (emptied.length > 0 || standing() !== before || this.isEmpty) onStanding();
    return afterMs > 0 ? { do: "runAgain", afterMs: afterMs + 1 } : next;
  }

  async #converge(key: string, memory: Memory): Promise<Next> {
    const { cluster, resource, markKey, clock, retractDelayMs, maySweep, feeds } = this.#options;
    const ref = refOf(key);
    const wish = this.#table.wishes.get(key);
    const delayMs = (): number => (wish?.emptySinceMs ?? Number.NEGATIVE_INFINITY) + retractDelayMs - clock.elapsedMs();
    this.#unswept.delete(key);
    if (delayMs() > 0) return { do: "runAgain", afterMs: delayMs() };
    const owned = this.watch.of(ref, this.#mayBeSecret(wish));
    if ("is" in owned && owned.is === "stopped" && !wish?.rows.size && memory.version === undefined) {
      // Its row has gone before it could ever be written.
      this.#table.wishes.delete(key);
      this.#troubles.delete(key);
      return rest;
    }
    if ("is" in owned) {
      if (owned.is !== "syncing") this.#troubles.set(key, owned);
      return this.#defer(key);
    }
    const marked = owned.informer.store.get(ref) as Stored | undefined;
    const mustSpare = (): boolean => wish === undefined && !(this.#flushed.maySweep && maySweep());
    if (mustSpare()) {
      if (marked !== undefined) this.#unswept.add(key);
      this.#troubles.delete(key);
      include(this.#orphans, key, marked !== undefined && markOn(marked, markKey)?.orphaned === true);
      return rest;
    }

    // A row may copy from its own target, so it is written only over the very version that it was worked out from.
    const source = feeds.map((feed) => feed.watchOf(ref)).find((watch) => watch?.informer.store.get(ref));
    let live = cached(source ?? owned, ref, memory);
    if (live !== undefined && isInStep(live, wish, memory, this.#revision)) {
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
    if (this.#mustWait(key)) return this.#defer(key);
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
    memory.sparesLeaves = (this.#flushed.anyRowFails || anyRowFails()) && (memory.sparesLeaves ?? claim !== undefined);
    if (memory.sparesLeaves && wish?.rows.size) this.#unswept.add(key);
    return {
      wanted: wish && this.#table.wanted(wish, live, claim ?? relatives[0], this.volatile, this.#writer.rulesFor(live)),
      seen: wish?.seen,
      mayCreate: wish && mayCreate(wish),
      sparesLeaves: memory.sparesLeaves,
      retention: {
        ...policy(),
        kind: resource,
        revision: wish?.followsEdit ? undefined : revision(),
        retain: wiring.retain,
      },
      revision: this.#revision,
      formerDigest,
    };
  }

  async #write(key: string, memory: Memory, plan: Plan, observed: Observed, intent: Intent): Promise<Next> {
    const { clock, meter, wiring } = this.#options;
    const [ref, wish] = [refOf(key), this.#table.wishes.get(key)];
    this.watch.await(ref, plan.do === "refuse" || (plan.do === "wait" && wiring.type === "Patcher"));
    let hasWritten = false;
    const outcome = await this.#writer.act(ref, plan, observed, intent, {
      beforeWrite: (verb, subresource, isDryRun) => {
        const isHeld = !hasWritten && memory.fight !== undefined && clock.elapsedMs() < nextWriteMs(memory.fight);
        if (this.#closed || isHeld) throw new Interrupted();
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
    include(this.#orphans, key, outcome.is === "orphaned");
    include(this.#waiting, key, outcome.is === "waiting" && wiring.type === "Updater");
    // Unless a row has come meanwhile.
    if (intent.wanted === undefined && wish?.rows.size === 0) this.#table.wishes.delete(key);
    const next = this.#afterHold(key, memory, quietAtMs);
    const trouble = troubleIn(outcome, () => this.#subject(key));
    if (trouble !== undefined) this.#troubles.set(key, trouble);
    if (hasWritten && outcome.is === "in-step" && next === rest && intent.wanted && !intent.sparesLeaves)
      memory.inStepWith = { wanted: intent.wanted, revision: intent.revision };
    return next;
  }

  #afterHold(key: string, { fight }: Memory, dueMs: (fight: Fight) => number): Next {
    const nowMs = this.#options.clock.elapsedMs();
    if (fight === undefined || !isContested(fight, nowMs)) {
      this.#troubles.delete(key);
      return rest;
    }
    const message = `${this.#describe(refOf(key))}: over 20 writes in 10 s, so they are being held back; does the pipeline feed itself, or does another writer undo it?`;
    this.#troubles.set(key, { is: "failing", message });
    return { do: "runAgain", afterMs: dueMs(fight) - nowMs + 1 };
  }

  #failed(key: string, memory: Memory, error: unknown): Next {
    const { meter, onBug } = this.#options;
    if (error instanceof Interrupted) return this.#closed ? rest : this.#afterHold(key, memory, nextWriteMs);
    const { request = { verb: error instanceof RecordError ? "patch" : "get" } } = memory;
    memory.mustRead = true;
    if (hasCode(error, 409) || (hasCode(error, 404) && request.verb !== "create")) return { do: "retry" };
    const subject = this.#subject(key);
    const trouble = troubleFrom(error, request, subject);
    if (trouble === undefined) onBug(error);
    this.#troubles.set(
      key,
      trouble ?? { is: "failing", message: `${subject.name}: it failed; the operator's log says where` },
    );
    meter.failed();
    return { do: "fail", terminal: false };
  }

  #subject(key: string): Subject {
    const { cluster, resource, program } = this.#options;
    const [ref, wish] = [refOf(key), this.#table.wishes.get(key)];
    const isHidden = this.#mayBeSecret(wish);
    const namespace = isHidden ? undefined : ref.namespace;
    const objects = isHidden || isSecret(resource) ? undefined : [wish?.wanted, this.#memories.get(key)?.live];
    const name = this.#describe(ref);
    return { name, namespace, resource, program, objects, user: cluster.user, wanted: wish?.wanted };
  }

  /** Each cause ends with a flush. */
  #mustWait(key: string): boolean {
    const { isPaused, feeds } = this.#options;
    return this.#closed || this.#isApplying || isPaused() || feeds.some((feed) => feed.isPending(key));
  }

  #defer(key: string): Next {
    this.#deferred.set(key, "change");
    return rest;
  }

  #visit(key: string, priority: Priority): void {
    if (this.#starting === undefined) this.#deferred.set(key, priority);
    else this.#options.enqueue(key, priority);
  }

  /** A name may be a Secret's value. Nothing records what the run that left an object with no wish used to read. */
  #mayBeSecret(wish: Wish | undefined): boolean {
    return wish === undefined || this.#hadSensitiveRows || this.#options.isSensitive();
  }

  #describe(ref: ObjectRef, wish: Wish | undefined = this.#table.wishes.get(keyOf(ref))): string {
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
