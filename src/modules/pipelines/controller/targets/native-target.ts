import type { FoundResource } from "../../../../kube/client/discovery.ts";
import { type KubeObject, type ObjectRef, refOf } from "../../../../kube/objects/object.ts";
import { done, type ReconcileResult } from "../../../../runtime/queue/result.ts";
import type { Priority } from "../../../../runtime/queue/work-queue.ts";
import type { NotReadyReason } from "../../api/not-ready.ts";
import { metadataProblem } from "../../decide/fields/ownership-metadata.ts";
import { locate } from "../../decide/rows/locate.ts";
import { type BatchCause, RowTable, sourcesOf } from "../../decide/rows/row-table.ts";
import { secretValuesOf } from "../../decide/rows/secret-data.ts";
import type { FieldPath, RowChange } from "../../engine/engine.ts";
import { TargetWatch } from "../../observe/target-watch.ts";
import { ObjectReconciler } from "./object-reconciler.ts";
import type { NativeTargetOptions } from "./options.ts";

/** A target of a native kind. It collects rows, and puts the key of each affected object on the write queue. */
export class NativeTarget {
  readonly resource: FoundResource;
  readonly watch: TargetWatch;
  volatile: readonly FieldPath[] = [];
  readonly #options: NativeTargetOptions;
  readonly #table: RowTable;
  readonly #reconciler: ObjectReconciler;
  /** Keys to enqueue after the next batch. */
  readonly #deferred = new Map<string, Priority>();
  /** Keys of the first batch that have not been reconciled yet. `undefined` before that batch. */
  #starting: Set<string> | undefined;
  /** Keys whose rows arrived late, as when a failing row recovers, and that have not been reconciled yet. */
  readonly #late = new Set<string>();
  /** The table has only part of a batch, so an object may wrongly appear to have no rows. */
  #isApplying = false;
  /** A snapshot from the last flush. During a batch the live values run ahead of the rows in the table. */
  #flushed = { maySweep: false, hasAllRows: false, anyRowFails: true };
  /** The revision of the pipelines that all rows in the table are known to come from. */
  #revision: string | undefined;
  #closed = false;

  constructor(options: NativeTargetOptions) {
    const { cluster, resource, ownerKey, scope, likelyNamespaces, contentRules, config, createWhen, originObjects } =
      options;
    this.resource = resource;
    this.#options = options;
    this.#table = new RowTable({
      contentRules,
      createWhen,
      secretValues: (sources) => [...originObjects(sources)].flatMap(secretValuesOf),
      // If the target is not a source, rows copied nothing from it. With views as sources, that is unknown.
      seen: (key) =>
        options.sources.map((source) => source.seen(key)).find(Boolean) ?? (options.readsViews ? undefined : {}),
      locate: (ref, metadata) => metadataProblem(metadata) ?? locate(ref, resource, scope),
      onClash: (desired) => options.onClash(this.#reconciler.describe(desired.ref, desired)),
    });
    this.watch = new TargetWatch({
      cluster,
      resource,
      ownerKey,
      likelyNamespaces,
      removed: options.removed,
      managedFields:
        config.type === "Patcher" || contentRules.isSecret || config.takeOver || options.removed !== undefined,
      namespaces: scope === "all" || !resource.namespaced ? [undefined] : scope,
      onOwned: (key, initial) => this.#enqueue(key, initial ? "routine" : "change"),
      onAppeared: (key) => this.sourceChanged(key),
      onState: options.wake,
    });
    this.#reconciler = new ObjectReconciler(options, {
      table: this.#table,
      watch: this.watch,
      volatile: () => this.volatile,
      flushed: () => this.#flushed,
      revision: () => this.#revision,
      isClosed: () => this.#closed,
      mustWait: (key) => this.#mustWait(key),
      defer: (key) => this.#defer(key),
    });
    // Find the records of objects that were deleted during downtime. If Secrets cannot be listed, there are no records.
    this.#reconciler.ownerships.findRecords(resource.kind).then(
      (keys) => {
        for (const key of keys)
          if (!this.#closed && typeof locate(refOf(key), resource, scope) !== "string") this.#enqueue(key, "routine");
      },
      () => undefined,
    );
  }

  get isStarting(): boolean {
    return this.#starting === undefined || this.#starting.size > 0;
  }

  /** An object that a row wants may not have the ownership annotation yet. */
  get isBehind(): boolean {
    return !this.#flushed.hasAllRows || this.#late.size > 0;
  }

  /** The controller has no rows, failures or pending objects left. */
  get isEmpty(): boolean {
    const { failures, unswept } = this.#reconciler;
    return !this.isStarting && this.#table.objects.size + failures.size + unswept.size + this.#deferred.size === 0;
  }

  get retain(): boolean | undefined {
    return this.#options.config.retain;
  }

  get orphans(): number {
    return this.#reconciler.orphans.size;
  }

  get waiting(): number {
    return this.#reconciler.waiting.size;
  }

  get hasRowErrors(): boolean {
    return this.#table.errors.size > 0;
  }

  failures(): NotReadyReason[] {
    return [
      ...[...this.#table.errors.values()].map((message): NotReadyReason => ({ is: "failing", message })),
      ...this.#reconciler.failures.values(),
    ];
  }

  /** Each object that has rows, with the objects that those come from. */
  *origins(): Iterable<[ObjectRef, KubeObject[]]> {
    for (const desired of this.#table.objects.values())
      yield [desired.ref, [...this.#options.originObjects(sourcesOf(desired))].map(({ stored }) => stored)];
  }

  /** Whether a change to a source object is our own write to it. */
  isEcho(object: KubeObject): boolean {
    return this.#reconciler.isEcho(object);
  }

  sourceChanged(key: string): void {
    if (this.#table.objects.has(key)) this.#enqueue(key, "change");
  }

  *apply(changes: Iterable<RowChange>, cause: BatchCause): Generator<void> {
    this.#isApplying = true;
    this.#reconciler.recordSensitivity();
    for (const key of this.#table.apply(changes, cause, this.#options.clock.elapsedMs())) {
      this.#deferred.set(key, this.#starting === undefined ? "routine" : "change");
      yield;
    }
    this.#isApplying = false;
  }

  /** Enqueues the deferred keys. Call after each batch, unless the controller is paused. */
  flush(): void {
    const keys = [...this.#deferred];
    this.#deferred.clear();
    if (this.#starting !== undefined && !this.#flushed.hasAllRows) for (const [key] of keys) this.#late.add(key);
    const { maySweep, hasAllRows, anyRowFails, viewsAreCurrent, config } = this.#options;
    this.#flushed = { maySweep: maySweep(), hasAllRows: hasAllRows(), anyRowFails: anyRowFails() };
    if (this.#flushed.maySweep) {
      for (const key of this.#reconciler.unswept) keys.push([key, "routine"]);
    }
    const revision = viewsAreCurrent() ? this.#options.revision() : this.#revision;
    if (revision !== this.#revision && this.#starting !== undefined && config.type === "Updater")
      for (const key of this.#table.objects.keys()) keys.push([key, "routine"]);
    this.#revision = revision;
    this.#starting ??= new Set(keys.map(([key]) => key));
    for (const [key, priority] of keys) this.#options.enqueue(key, priority);
  }

  close(): void {
    this.#closed = true;
    this.watch.close();
  }

  async reconcile(key: string): Promise<ReconcileResult> {
    const { onStateChange } = this.#options;
    if (this.#closed) return done();
    if (this.#mustWait(key)) return this.#defer(key);
    this.#deferred.delete(key);
    const summary = (): string => `${this.#reconciler.failures.get(key)?.message} ${this.orphans} ${this.waiting}`;
    const before = summary();
    const { next, rememberMs } = await this.#reconciler.reconcile(key);
    const isDone = next.do !== "retry" && !this.#deferred.has(key);
    const emptied = isDone ? [this.#starting, this.#late].filter((keys) => keys?.delete(key) && keys.size === 0) : [];
    if (emptied.length > 0 || summary() !== before || this.isEmpty) onStateChange();
    return rememberMs > 0 ? done(rememberMs + 1) : next;
  }

  /** Each of these conditions ends with a flush, which enqueues the deferred key again. */
  #mustWait(key: string): boolean {
    const { isPaused, sources } = this.#options;
    return this.#closed || this.#isApplying || isPaused() || sources.some((source) => source.isPending(key));
  }

  #defer(key: string): ReconcileResult {
    this.#deferred.set(key, "change");
    return done();
  }

  #enqueue(key: string, priority: Priority): void {
    if (this.#starting === undefined) this.#deferred.set(key, priority);
    else this.#options.enqueue(key, priority);
  }
}
