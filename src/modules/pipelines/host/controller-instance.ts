import { sameJson, stringifyJson } from "../../../formats/json.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import { isSecret } from "../../../kube/objects/secrets.ts";
import { targetKey } from "../../../runtime/targets/queue.ts";
import { NativeSink } from "../act/native-target.ts";
import type { SinkSurroundings } from "../act/target-options.ts";
import { ViewSink } from "../act/view-target.ts";
import type { Trouble } from "../api/not-ready.ts";
import { digester, markKey } from "../api/ownership-annotation.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { keysSetToNull } from "../decide/rows/content.ts";
import { nativeRules, viewRules } from "../decide/rules.ts";
import type { Dataflow, FieldPath, RowChange } from "../engine/contract.ts";
import { PipelineError } from "../engine/errors.ts";
import { moreThan, rowsOverBudget } from "../engine/run/meter.ts";
import type { Budget, Holder } from "../observe/cache/memory-budget.ts";
import type { SourceCaches } from "../observe/cache/source-caches.ts";
import { type SourceFields, sourceFields, wholeObjects } from "../observe/cache/source-fields.ts";
import { NativeFeed } from "../observe/sources/native-source.ts";
import type { Feed, SourceObject } from "../observe/sources/source.ts";
import { TriggerFeed } from "../observe/sources/trigger-source.ts";
import { ViewFeed } from "../observe/sources/view-source.ts";
import { namespacesNamedBy, type Place, type SourceWiring, type TargetWiring, type Wiring } from "../spec/parse.ts";
import type { View } from "../views/store.ts";
import type { Linked } from "./compile.ts";
import type { Definition, Surroundings } from "./options.ts";

export interface CircuitOptions
  extends Omit<SinkSurroundings, "shaping" | "rules" | "retractDelayMs" | "program" | "clock" | "objectsBehind"> {
  /** Of this controller, or of one whose view it reads. */
  readonly writesNull: (key: string) => boolean;
  readonly isRunning: (markKey: string) => boolean;
  /** Whether an object is as its controller left it before that was last edited. */
  readonly awaitsEdit: (object: KubeObject) => boolean;
  /** In this batch, a source of this controller, or of one whose view it reads, has changed through an edit. */
  readonly followsEdit: () => boolean;
  /** Tells its keys in the workers' queue from those of every other circuit. */
  readonly serial: number;
  readonly operator: Pick<Definition, "name" | "digestKey" | "formerDigestKey">;
  readonly wiring: Wiring;
  readonly linked: Linked;
  readonly cluster: Cluster;
  readonly surroundings: Surroundings;
  readonly budget: Budget;
  readonly sources: SourceCaches;
  /** The memory budget is spent, and this circuit is the one to stop. */
  readonly onEvicted: (circuit: Circuit, error: PipelineError) => void;
}

const sourceAdvice =
  "narrow the source with namespace or labelSelector, read fewer of its fields, or raise the operator's memory limit";

/** A linked controller at work: its sources, its dataflow and its targets. */
export class Circuit {
  readonly linked: Linked;
  readonly dataflow: Dataflow | undefined;
  readonly sinks: readonly (NativeSink | ViewSink)[];
  readonly nativeSinks: readonly NativeSink[];
  readonly #options: CircuitOptions;
  readonly #feeds: readonly Feed[];
  /** For each native target, held until the batch ends, so that only its net effect is written. */
  readonly #held: Map<string, RowChange>[];
  readonly #rowsHolder: Holder;
  #eviction: Trouble | undefined;
  #keysSetToNull: readonly string[] | undefined;
  /** A source has changed through an edit of the controller that writes it: since the last batch, and in this one. */
  #heardOfEdit = false;
  followsEdit = false;
  #hasRun = false;
  #meteredRows = 0;
  /** Something other than our own writes has changed: since the last batch, and in this one. */
  #hasForeignNews = false;
  #isEchoBatch = true;

  constructor(options: CircuitOptions) {
    const { wiring, linked, surroundings, budget } = options;
    const { clock } = surroundings;
    this.#options = options;
    this.linked = linked;
    this.nativeSinks = [];
    this.#rowsHolder = {
      bytes: () => this.dataflow?.bytes ?? 0,
      isStarting: () => !this.#hasRun,
      evict: (bytes) => {
        this.#evicted("pipeline", rowsOverBudget(budget, bytes));
        this.dataflow?.close();
      },
    };
    budget.holders.add(this.#rowsHolder);
    const makeRoom = (bytes: number): boolean => budget.evictFor(bytes, this.#rowsHolder);
    this.dataflow = linked.program?.start({ nowMs: clock.nowMs, random: clock.random, budget, makeRoom });
    this.#feeds = wiring.sources.map((source, index) => this.#feedFor(source, index));
    this.sinks = wiring.targets.map((target, index) => this.#sinkFor(target, index));
    this.nativeSinks = this.sinks.filter((sink) => sink instanceof NativeSink);
    this.#held = this.sinks.map(() => new Map());
  }

  get trouble(): Trouble | undefined {
    let gravest = this.#eviction;
    for (const { trouble } of this.#feeds) gravest = graver(gravest, trouble);
    for (const { watch } of this.nativeSinks) gravest = graver(gravest, watch.trouble);
    return gravest;
  }

  get isUnserved(): boolean {
    return (
      this.#feeds.some((feed) => feed instanceof NativeFeed && feed.isUnserved) ||
      this.nativeSinks.some(({ watch }) => watch.isUnserved)
    );
  }

  get hasRun(): boolean {
    return this.#hasRun;
  }

  get hasRowErrors(): boolean {
    return (this.dataflow?.errors.size ?? 0) > 0 || this.nativeSinks.some((sink) => sink.hasRowErrors);
  }

  /** For a preview, which cannot wait for a period to pass. */
  fireTriggers(): void {
    for (const feed of this.#feeds) if (feed instanceof TriggerFeed && feed.isAwaited) feed.hasNews = true;
    this.#options.wake();
  }

  get hasUnsweptViews(): boolean {
    return this.sinks.some((sink) => sink instanceof ViewSink && sink.hasUnswept);
  }

  /** Whether its pipeline writes a null out for a key of this name, which may be the end of a path. */
  writesNull(key: string): boolean {
    this.#keysSetToNull ??= [...keysSetToNull(this.#options.wiring.pipeline)];
    return this.#keysSetToNull.some((written) => written.replace(/["']\]$/, "").endsWith(key));
  }

  get awaitsTrigger(): boolean {
    return this.#feeds.some((feed) => feed instanceof TriggerFeed && feed.isAwaited);
  }

  /** After the first round of a batch only views count, or a busy cluster could keep the batch from ever ending. */
  hasNews(isFirstRound: boolean): boolean {
    const isHeard = (feed: Feed): boolean => feed.hasNews && (isFirstRound || feed instanceof ViewFeed);
    return (
      !this.#hasRun ||
      this.#isUnfinished ||
      this.#feeds.some(isHeard) ||
      this.sinks.some((sink) => sink instanceof ViewSink && sink.hasNews)
    );
  }

  bindViews(find: (place: Place) => View | undefined): void {
    for (const part of [...this.#feeds, ...this.sinks]) {
      if (part instanceof ViewFeed || part instanceof ViewSink) part.bind(find(part.wiring));
    }
  }

  /** Tells each target which of its fields come from the clock or from chance, and returns the same. */
  markVolatile(ofView: (place: Place) => readonly FieldPath[]): FieldPath[][] {
    const ofSources = this.#feeds.map((feed) => (feed instanceof ViewFeed ? ofView(feed.wiring) : []));
    const fields = this.linked.program?.volatileFields(ofSources) ?? [];
    for (const [index, sink] of this.sinks.entries()) {
      // A row's `stringData` is written as `data`.
      const asWritten = (field: FieldPath): FieldPath =>
        field[0] === "stringData" && isSecret(this.linked.targets[index]) ? field.with(0, "data") : field;
      sink.volatile = fields[index]?.map(asWritten) ?? [];
    }
    return fields;
  }

  /** One round: takes what has changed, evaluates it, and writes the views. */
  *round(startsBatch: boolean): Generator<void> {
    const { dataflow } = this;
    const isFirstRound = startsBatch || this.#isUnfinished;
    const { meter, surroundings } = this.#options;
    const [startedMs, probes, errors] = [
      surroundings.clock.elapsedMs(),
      dataflow?.counts.probes ?? 0,
      dataflow?.errors.size ?? 0,
    ];
    if (isFirstRound) [this.#isEchoBatch, this.#hasForeignNews] = [!this.#hasForeignNews, false];
    if (isFirstRound) [this.followsEdit, this.#heardOfEdit] = [this.#heardOfEdit, false];
    for (const [index, feed] of this.#feeds.entries()) {
      if (!feed.hasNews || !(isFirstRound || feed instanceof ViewFeed)) continue;
      if (!(feed instanceof NativeFeed)) this.#isEchoBatch = false;
      if (feed instanceof TriggerFeed && feed.refreshes) dataflow?.refresh();
      for (const [key, object, isStub] of feed.take()) {
        dataflow?.put(index, key, object, isStub);
        yield;
      }
    }
    const changes = dataflow === undefined || this.#hasGap ? [] : yield* dataflow.run();
    if (this.#eviction !== undefined) return;
    if (dataflow !== undefined && this.#isUnfinished) this.#askForLacking(dataflow);
    else yield* this.#handOn(changes);
    if (dataflow === undefined) return;
    meter.ran((surroundings.clock.elapsedMs() - startedMs) / 1000, dataflow.counts.probes - probes);
    this.#meterRows(dataflow.counts.rows);
    meter.failed(Math.max(0, dataflow.errors.size - errors));
  }

  /** Hands the batch's net effect to the native targets. */
  *endBatch(): Generator<void> {
    for (const [index, sink] of this.sinks.entries()) {
      const held = this.#held[index];
      if (!(sink instanceof NativeSink) || held === undefined || held.size === 0) continue;
      yield* sink.apply(held.values(), { isEcho: this.#isEchoBatch, followsEdit: this.#options.followsEdit() });
      held.clear();
    }
    if (this.#isUnfinished) return;
    for (const feed of this.#feeds) if (feed instanceof NativeFeed) feed.endBatch();
  }

  close(): void {
    this.#options.budget.holders.delete(this.#rowsHolder);
    for (const part of [...this.#feeds, ...this.sinks]) part.close();
    this.dataflow?.close();
    this.#meterRows(0);
  }

  get #hasGap(): boolean {
    return this.#feeds.some((feed) => feed instanceof NativeFeed && feed.hasGap);
  }

  /** Its last round gave no rows, because some objects lacked fields. */
  get #isUnfinished(): boolean {
    return this.#hasGap || this.dataflow?.isUnfinished === true;
  }

  *#handOn(changes: readonly RowChange[]): Generator<void> {
    this.#hasRun = true;
    for (const [index, sink] of this.sinks.entries()) {
      const own = changes.filter(({ target }) => target === index);
      if (sink instanceof ViewSink) yield* sink.apply(own);
      else for (const change of own) this.#held[index]?.set(change.id, change);
    }
  }

  /** That pauses the controller. The batch that follows has the causes of this one too. */
  #askForLacking(dataflow: Dataflow): void {
    this.#hasForeignNews ||= !this.#isEchoBatch;
    this.#heardOfEdit ||= this.#options.followsEdit();
    for (const [index, feed] of this.#feeds.entries())
      if (feed instanceof NativeFeed) feed.fill(dataflow.lacking(index));
  }

  /** It is paused at once and closed a moment later, as it may be in the middle of a batch. */
  #evicted(location: string, problem: string): void {
    const error = new PipelineError(`controller ${JSON.stringify(this.#options.wiring.name)}, ${location}`, problem);
    this.#eviction ??= { is: "stopped", message: error.message };
    queueMicrotask(() => this.#options.onEvicted(this, error));
  }

  *#objectsBehind(names: Iterable<string>, visited: Set<object>): Iterable<SourceObject> {
    const { wiring, linked } = this.#options;
    for (const name of new Set(names)) {
      for (const [index, feed] of this.#feeds.entries()) {
        const prefix = `${linked.sources[index]?.kind ?? wiring.sources[index]?.kind} `;
        if (name.startsWith(prefix)) yield* feed.objectsBehind?.(name.slice(prefix.length), visited) ?? [];
      }
    }
  }

  #meterRows(rows: number): void {
    this.#options.meter.holdsMore(rows - this.#meteredRows);
    this.#meteredRows = rows;
  }

  #feedFor(wiring: SourceWiring, index: number): Feed {
    const { linked, cluster, surroundings, operator, isSensitive, wake, sources, budget } = this.#options;
    const { dialect } = this.#options.wiring;
    const { scope, clock } = surroundings;
    const resource = linked.sources[index];
    if (wiring.type !== "Watcher") return new TriggerFeed(wiring, dialect, clock, wake);
    if (resource === undefined)
      return new ViewFeed(wiring, (key) => (isSensitive() ? `#${digester(operator.digestKey)(key)}` : key), wake);
    const { namespace } = wiring;
    const inScope = scope === "all" ? [namespace] : scope.filter((one) => namespace === undefined || one === namespace);
    const ownTarget = linked.targets.find((target) => sameJson(target, resource));
    return new NativeFeed({
      wiring,
      resource,
      cluster,
      sources,
      fields: this.#fieldsOf(wiring, index),
      isUsed: (key) => this.dataflow?.uses(index, key) ?? false,
      isStarting: () => !this.#hasRun,
      onEvicted: (bytes) =>
        this.#evicted(
          wiring.field,
          `the ${resource.plural} that it reads need ${moreThan(budget, bytes)}; ${sourceAdvice}`,
        ),
      namespaces: resource.namespaced ? inScope : [undefined],
      managedFields: linked.program?.readsManagedFields(index) ?? false,
      remembers: ownTarget !== undefined,
      readsViews: this.#options.wiring.viewsRead.length > 0,
      markKey: markKey(operator.name, this.#options.wiring.name),
      decodesSecrets: dialect.decodesSecrets,
      onState: wake,
      onChange: (change, counts) => {
        const { object } = change;
        if (change.type !== "added")
          this.#heardOfEdit ||= this.#options.awaitsEdit(change.type === "modified" ? change.previous : object);
        const sink = this.nativeSinks.find((one) => one.resource === ownTarget);
        if (counts && !sink?.isEcho(object)) this.#hasForeignNews = true;
        sink?.heardOf(keyOf(object.metadata));
        if (counts) wake();
      },
    });
  }

  #fieldsOf({ predicate }: SourceWiring, index: number): SourceFields {
    const { program, sources, targets } = this.#options.linked;
    if (program === undefined || this.#options.surroundings.keepsWholeObjects) return wholeObjects;
    const target = targets.findIndex((one) => sameJson(one, sources[index]));
    return sourceFields({
      reads: program.reads(index),
      predicate,
      isSecret: isSecret(sources[index]),
      mayFeedSecret: targets.some((one) => one === undefined || isSecret(one)),
      copied: target < 0 ? undefined : this.#copiedFields(target),
      readsViews: this.#options.wiring.viewsRead.length > 0,
    });
  }

  #copiedFields(target: number): FieldPath[] {
    const { wiring, linked } = this.#options;
    // A view may hold copies of anything.
    const mayBeTarget = ({ type }: SourceWiring, found: FoundResource | undefined): boolean =>
      type === "Watcher" && (found === undefined || sameJson(found, linked.targets[target]));
    return wiring.sources.flatMap((source, at) =>
      mayBeTarget(source, linked.sources[at]) ? (linked.program?.copiedFields(target, at) ?? []) : [],
    );
  }

  #sinkFor(wiring: TargetWiring, index: number): NativeSink | ViewSink {
    const { serial, operator, linked, cluster, surroundings, writesNull, wiring: whole } = this.#options;
    const { name, dialect, pipeline, sources, formerly } = whole;
    const { type, retractDelayMs, takeOver, retain } = wiring;
    const condition = linked.conditions[index];
    const resource = linked.targets[index];
    const rules = {
      ...(resource ? nativeRules(resource, operator.digestKey) : viewRules),
      takeOver,
      conditions: condition?.reads,
      type,
      copied: this.#copiedFields(index),
      byPosition: type === "Patcher" && dialect.patcherLists === "by-position",
    };
    const shared = {
      ...this.#options,
      rules,
      retractDelayMs,
      clock: surroundings.clock,
      program: stringifyJson(pipeline),
      shaping: {
        type,
        dialect,
        isView: resource === undefined,
        isSecret: isSecret(resource),
        isRetained: retain,
        writesNull,
      },
      objectsBehind: (names: Iterable<string>, visited = new Set<object>()) => this.#objectsBehind(names, visited),
    };
    if (resource === undefined) return new ViewSink(wiring, markKey(operator.name, name), shared);
    return new NativeSink({
      ...shared,
      cluster,
      resource,
      wiring,
      operator: operator.name,
      formerDigest: digester(isSecret(resource) ? (operator.formerDigestKey ?? operator.digestKey) : undefined),
      createWhen: condition && ((row) => condition.holds(row, surroundings.clock)),
      markKey: markKey(operator.name, name),
      scope: surroundings.scope,
      formerly,
      likelyNamespaces: formerly?.namespaces ?? namespacesNamedBy(sources),
      feeds: this.#feeds.filter(
        (feed): feed is NativeFeed => feed instanceof NativeFeed && sameJson(feed.resource, resource),
      ),
      readsViews: sources.some((source, at) => source.type === "Watcher" && linked.sources[at] === undefined),
      enqueue: (key, priority) => surroundings.enqueue(targetKey(String(serial), `${index} ${key}`), priority),
    });
  }
}

function graver(first: Trouble | undefined, second: Trouble | undefined): Trouble | undefined {
  return first?.is !== "stopped" && second?.is === "stopped" ? second : (first ?? second);
}
