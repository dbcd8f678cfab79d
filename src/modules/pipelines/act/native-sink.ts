import { isDnsLabel, isObjectName } from "../../../formats/names.ts";
import type { FoundResource } from "../../../kube/discovery.ts";
import { ApiError, hasCode, NetworkError } from "../../../kube/errors.ts";
import { groupOf, type KubeObject, keyOf, type ObjectRef, refOf } from "../../../kube/objects.ts";
import { keysIn, maskKeys, summarize } from "../../../kube/refusal.ts";
import type { Scope } from "../../../runtime/cache.ts";
import type { Priority } from "../../../runtime/queue.ts";
import type { Next } from "../../../runtime/workers.ts";
import { claimOn, markingProblem, UnreadableMark } from "../api/ownership.ts";
import type { Cluster, Stored, Watch } from "../cluster.ts";
import { type Claim, planTarget } from "../decide/plan.ts";
import { Table, type Wish } from "../decide/table.ts";
import { bequeath } from "../decide/transfer.ts";
import type { FieldPath, RowChange } from "../engine/contract.ts";
import type { NativeFeed } from "../observe/native-feed.ts";
import { TargetWatch, type TargetWatchOptions } from "../observe/target-watch.ts";
import { denial, type Trouble } from "../status/trouble.ts";
import type { SinkSurroundings } from "./sink.ts";
import { afterWrite, calmAtMs, forgottenAtMs, isTroubled, type Throttle } from "./throttle.ts";
import { carryOut } from "./write.ts";

export interface NativeSinkOptions extends SinkSurroundings {
  readonly cluster: Cluster;
  readonly resource: FoundResource;
  readonly markKey: string;
  readonly scope: Scope;
  readonly likelyNamespaces: readonly string[];
  readonly formerly: TargetWatchOptions["formerly"];
  /** The controller's own sources of this very kind. */
  readonly feeds: readonly NativeFeed[];
  readonly readsViews: boolean;
  readonly enqueue: (key: string, priority: Priority) => void;
}

/** What is remembered of writing to one object. */
interface Memory {
  /** Of the last reply. A cache that has not come this far is not used. */
  version?: string;
  mustRead?: boolean;
  isWriting?: boolean;
  sparesLeaves?: boolean;
  throttle?: Throttle;
  full?: { readonly claim: Claim; readonly mark: string };
}

const rest: Next = { do: "rest" };

/** Keeps the native objects of one target as its rows want them. Each object is a key of the workers' queue. */
export class NativeSink {
  readonly resource: FoundResource;
  readonly watch: TargetWatch;
  volatile: readonly FieldPath[] = [];
  readonly #options: NativeSinkOptions;
  readonly #table: Table;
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
  /** Rows outlive an edit that drops a Secret from the writer of their view. */
  #hadSensitiveRows = false;
  #closed = false;

  constructor(options: NativeSinkOptions) {
    const { cluster, resource, markKey, scope, likelyNamespaces, shaping, rules } = options;
    this.resource = resource;
    this.#options = options;
    this.#table = new Table({
      shaping,
      rules,
      // Rows that never saw their target have copied nothing from it, unless by way of a view.
      seen: (key) =>
        options.feeds.map(({ given }) => given.get(key)).find(Boolean) ?? (options.readsViews ? undefined : {}),
      locate: (ref, metadata) => markingProblem(metadata) ?? this.#locate(ref),
      onClash: (wish) => options.onClash(this.#describe(wish.ref, wish)),
    });
    this.watch = new TargetWatch({
      cluster,
      resource,
      markKey,
      likelyNamespaces,
      formerly: options.formerly,
      namespaces: scope === "all" || !resource.namespaced ? [undefined] : scope,
      onOwned: (key, initial) => this.#visit(key, initial ? "routine" : "change"),
      onAppeared: (key) => this.heardOf(key),
      onState: options.wake,
    });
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

  *apply(changes: Iterable<RowChange>, isEcho: boolean): Generator<void> {
    this.#isApplying = true;
    this.#hadSensitiveRows ||= this.#options.isSensitive();
    for (const key of this.#table.apply(changes, isEcho, this.#options.clock.elapsedMs())) {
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
    const { maySweep, hasAllRows, anyRowFails } = this.#options;
    this.#flushed = { maySweep: maySweep(), hasAllRows: hasAllRows(), anyRowFails: anyRowFails() };
    if (this.#flushed.maySweep) {
      for (const key of this.#unswept) keys.push([key, "routine"]);
    }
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
    const before = this.#troubles.get(key)?.message;
    const memory = this.#memories.get(key) ?? {};
    this.#memories.set(key, memory);
    const doing = { verb: "get", subresource: undefined as string | undefined };
    const next = await this.#converge(key, memory, doing).catch((error: unknown) =>
      this.#failed(key, memory, doing, error),
    );
    memory.isWriting = false;
    // An object that is made and deleted again and again is a loop too, so its writes are remembered for a while.
    const isUnwanted = next.do === "rest" && !this.#table.wishes.has(key);
    const afterMs = isUnwanted ? forgottenAtMs(memory.throttle) - this.#options.clock.elapsedMs() : 0;
    if (isUnwanted && afterMs <= 0) this.#memories.delete(key);
    const isDone = next.do !== "retry" && !this.#deferred.has(key);
    const emptied = isDone ? [this.#starting, this.#late].filter((keys) => keys?.delete(key) && keys.size === 0) : [];
    if (emptied.length > 0 || this.#troubles.get(key)?.message !== before || this.isEmpty) onStanding();
    return afterMs > 0 ? { do: "runAgain", afterMs: afterMs + 1 } : next;
  }

  async #converge(key: string, memory: Memory, doing: { verb: string; subresource?: string }): Promise<Next> {
    const { cluster, resource, markKey, rules, clock, retractDelayMs, maySweep, anyRowFails, feeds, meter } =
      this.#options;
    const ref = refOf(key);
    const wish = this.#table.wishes.get(key);
    this.#unswept.delete(key);
    const delayMs = (wish?.emptySinceMs ?? Number.NEGATIVE_INFINITY) + retractDelayMs - clock.elapsedMs();
    if (delayMs > 0) return { do: "runAgain", afterMs: delayMs };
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

    if (wish === undefined && !(this.#flushed.maySweep && maySweep())) {
      if (owned.informer.store.get(ref) !== undefined) this.#unswept.add(key);
      this.#troubles.delete(key);
      return rest;
    }

    // A row may copy from its own target, so it is written only over the very version that it was worked out from.
    const source = feeds.map((feed) => feed.watchOf(ref)).find((watch) => watch?.informer.store.get(ref));
    let live = cached(source ?? owned, ref, memory);
    if (live === undefined && (wish !== undefined || memory.mustRead)) {
      live = await cluster.get(resource, ref);
      memory.mustRead = false;
      const known = source?.informer.store.get(ref);
      if (known !== undefined && known.metadata.resourceVersion !== live?.metadata.resourceVersion)
        return { do: "retry" };
      if (this.#mustWait(key)) return this.#defer(key);
      if (this.#table.wishes.get(key) !== wish) return { do: "retry" };
      if (wish?.emptySinceMs !== undefined && clock.elapsedMs() < wish.emptySinceMs + retractDelayMs)
        return { do: "retry" };
    }
    const isRemembered = memory.full !== undefined && memory.full.mark === live?.metadata.annotations?.[markKey];
    const claim = live && (isRemembered ? memory.full?.claim : claimOn(live, markKey));
    // What an earlier run wrote may have come from a row that now fails, and has no last good output to show for it.
    memory.sparesLeaves = (this.#flushed.anyRowFails || anyRowFails()) && (memory.sparesLeaves ?? claim !== undefined);
    if (memory.sparesLeaves && wish?.rows.size) this.#unswept.add(key);
    const wanted = wish && this.#table.wanted(wish, live, claim, this.volatile);
    const left = live && claim && bequeath(live, claim, this.#options.heirs());
    const { sparesLeaves } = memory;
    const plan = planTarget(
      { live: left?.object ?? live, claim: left?.claim, wanted, seen: wish?.seen, sparesLeaves },
      rules,
    );
    this.watch.await(ref, plan.do === "wait");

    let writes = 0;
    const beforeWrite = (verb: string, subresource?: string): void => {
      Object.assign(doing, { verb, subresource });
      if (this.#closed) throw new Interrupted();
      if (writes === 0 && clock.elapsedMs() < (memory.throttle?.heldUntilMs ?? 0)) throw new Interrupted();
      if (writes === 0) memory.throttle = afterWrite(memory.throttle, clock.elapsedMs());
      writes += 1;
      memory.isWriting = true;
      meter.wrote();
    };
    const noteReply = (reply: Stored): void => {
      memory.version = reply.metadata.resourceVersion;
    };
    memory.full = await carryOut(plan, {
      cluster,
      resource,
      markKey,
      ref,
      live,
      wanted,
      digest: rules.digest,
      beforeWrite,
      afterWrite: noteReply,
    });
    if (writes === 0) meter.skipped();
    // Unless a row has come meanwhile.
    if (wanted === undefined && wish?.rows.size === 0) this.#table.wishes.delete(key);
    return this.#afterThrottle(key, memory, calmAtMs);
  }

  #afterThrottle(key: string, { throttle }: Memory, dueMs: (throttle: Throttle) => number): Next {
    const nowMs = this.#options.clock.elapsedMs();
    if (throttle === undefined || !isTroubled(throttle, nowMs)) {
      this.#troubles.delete(key);
      return rest;
    }
    const message = `${this.#describe(refOf(key))}: over 20 writes in 10 s, so they are being held back; does the pipeline feed itself, or does another writer undo it?`;
    this.#troubles.set(key, { is: "failing", message });
    return { do: "runAgain", afterMs: dueMs(throttle) - nowMs + 1 };
  }

  #failed(
    key: string,
    memory: Memory,
    { verb, subresource }: { verb: string; subresource?: string },
    error: unknown,
  ): Next {
    const { cluster, resource, program, meter, onBug } = this.#options;
    if (error instanceof Interrupted)
      return this.#closed ? rest : this.#afterThrottle(key, memory, ({ heldUntilMs }) => heldUntilMs);
    // A request that was refused is no write, and its retries have their own back-off.
    if (memory.throttle !== undefined && memory.isWriting)
      memory.throttle = { ...memory.throttle, writesMs: memory.throttle.writesMs.slice(0, -1) };
    memory.mustRead = true;
    if (hasCode(error, 409) || (hasCode(error, 404) && verb !== "create")) return { do: "retry" };

    const ref = refOf(key);
    const wish = this.#table.wishes.get(key);
    const refusal = error instanceof ApiError ? summarize(error) : undefined;
    let why = "it failed; the operator's log says where";
    if (refusal !== undefined) {
      const fields = maskKeys(refusal.fields, keysIn(wish?.wanted), program);
      why = `${refusal.answer}${fields && ` (${fields})`}${hasCode(error, 404) ? "; does its namespace exist?" : ""}`;
    } else if (error instanceof NetworkError) why = "the API server did not answer";
    else if (error instanceof UnreadableMark) why = error.message;
    else onBug(error);
    const right = {
      group: groupOf(resource),
      resource: [resource.plural, subresource].filter(Boolean).join("/"),
      verbs: [verb],
    };
    const trouble: Trouble = refusal?.deniedBy
      ? denial(cluster.user, right, this.#mayBeSecret(wish) ? undefined : ref.namespace)
      : { is: "failing", message: `cannot ${verb === "get" ? "read" : verb} ${this.#describe(ref)}: ${why}` };
    this.#troubles.set(key, trouble);
    meter.failed();
    return { do: "fail", terminal: false };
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

  #locate({ namespace, name }: ObjectRef): { key: string; ref: ObjectRef } | string {
    const { resource, scope } = this.#options;
    if (!isObjectName(name)) return "metadata.name cannot name an object";
    if (!resource.namespaced) return { key: name, ref: { name } };
    if (namespace === undefined) return `metadata.namespace is missing, and ${resource.kind} is namespaced`;
    if (!isDnsLabel(namespace)) return "metadata.namespace is not a namespace name";
    if (scope !== "all" && !scope.includes(namespace)) return "its namespace is not among those that Keelson watches";
    return { key: `${namespace}/${name}`, ref: { namespace, name } };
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

function cached({ informer }: Watch, ref: ObjectRef, { version, mustRead }: Memory): Stored | undefined {
  const isCurrent = !mustRead && (version === undefined || informer.hasReached(version));
  return isCurrent ? (informer.store.get(ref) as Stored | undefined) : undefined;
}
