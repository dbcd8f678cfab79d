import { sameJson, stringifyJson } from "../../../../formats/json.ts";
import { keyOf } from "../../../../kube/objects/object.ts";
import { isSecret } from "../../../../kube/objects/secrets.ts";
import { targetKey } from "../../../../runtime/target-writes/queue.ts";
import type { NotReadyReason } from "../../api/not-ready.ts";
import type { SourceObject } from "../../api/objects.ts";
import { createDigest, ownerKey } from "../../api/ownership-annotation.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { keysSetToNull } from "../../decide/rows/content.ts";
import { nativeRules, viewRules } from "../../decide/rules.ts";
import type { Dataflow, FieldPath, RowChange } from "../../engine/engine.ts";
import { describeOverBudget, PipelineError, rowsOverBudget } from "../../engine/engine.ts";
import type { MemoryHolder, SharedBudget } from "../../observe/cache/memory-budget.ts";
import type { SourceCaches } from "../../observe/cache/source-cache.ts";
import { type SourceFields, sourceFields, wholeObjects } from "../../observe/cache/source-fields.ts";
import { NativeSource } from "../../observe/sources/native-source.ts";
import type { SourceInput } from "../../observe/sources/source.ts";
import { TriggerSource } from "../../observe/sources/trigger-source.ts";
import { ViewSource } from "../../observe/sources/view-source.ts";
import {
  type ControllerConfig,
  type KindRef,
  namespacesNamedBy,
  type SourceConfig,
  type TargetConfig,
} from "../../spec/parse.ts";
import type { View } from "../../views/store.ts";
import { NativeTarget } from "../targets/native-target.ts";
import type { TargetOptions } from "../targets/options.ts";
import { ViewTarget } from "../targets/view-target.ts";
import { type CompiledController, copiedFields } from "./compile.ts";
import type { HostDependencies, OperatorDefinition } from "./options.ts";

export interface InstanceOptions
  extends Omit<TargetOptions, "contentRules" | "rules" | "retractDelayMs" | "program" | "clock" | "originObjects"> {
  /** Unique for each instance. It prefixes the instance's keys in the write queue. */
  readonly serial: number;
  readonly operator: Pick<OperatorDefinition, "name" | "digestKey" | "formerDigestKey">;
  readonly config: ControllerConfig;
  readonly compiled: CompiledController;
  readonly cluster: Cluster;
  readonly dependencies: HostDependencies;
  readonly budget: SharedBudget;
  readonly sourceCaches: SourceCaches;
  /** The memory budget is exhausted, and this instance must stop. */
  readonly onEvicted: (instance: ControllerInstance, error: PipelineError) => void;
}

const sourceAdvice =
  "narrow the source with namespace or labelSelector, read fewer of its fields, or raise the operator's memory limit";

/** One run of a compiled controller: its sources, its dataflow and its targets. A restart makes a new instance. */
export class ControllerInstance {
  readonly compiled: CompiledController;
  readonly dataflow: Dataflow | undefined;
  readonly targets: readonly (NativeTarget | ViewTarget)[];
  readonly nativeTargets: readonly NativeTarget[];
  readonly #options: InstanceOptions;
  readonly #sources: readonly SourceInput[];
  /** Row changes for each native target, held until the batch ends so that only the final result is written. */
  readonly #pendingChanges: Map<string, RowChange>[];
  readonly #rowsHolder: MemoryHolder;
  #eviction: NotReadyReason | undefined;
  #keysSetToNull: readonly string[] | undefined;
  /** An edit of another controller has changed a source since the last batch. It becomes `followsEdit` in the next. */
  #sawEdit = false;
  followsEdit = false;
  #hasRun = false;
  #reportedRows = 0;
  /** A source has changed since the last batch, other than by our own writes. If not, the next batch is an echo. */
  #hasExternalChanges = false;
  #isEchoBatch = true;

  constructor(options: InstanceOptions) {
    const { config, compiled, dependencies, budget } = options;
    const { clock } = dependencies;
    this.#options = options;
    this.compiled = compiled;
    this.nativeTargets = [];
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
    this.dataflow = compiled.program?.start({ nowMs: clock.nowMs, random: clock.random, budget, makeRoom });
    this.#sources = config.sources.map((source, index) => this.#createSource(source, index));
    this.targets = config.targets.map((target, index) => this.#createTarget(target, index));
    this.nativeTargets = this.targets.filter((target) => target instanceof NativeTarget);
    this.#pendingChanges = this.targets.map(() => new Map());
  }

  get notReady(): NotReadyReason | undefined {
    let worst = this.#eviction;
    for (const { notReady } of this.#sources) worst = moreSevere(worst, notReady);
    for (const { watch } of this.nativeTargets) worst = moreSevere(worst, watch.notReady);
    return worst;
  }

  get isKindGone(): boolean {
    return (
      this.#sources.some((source) => source instanceof NativeSource && source.isKindGone) ||
      this.nativeTargets.some(({ watch }) => watch.isKindGone)
    );
  }

  get hasRun(): boolean {
    return this.#hasRun;
  }

  get hasRowErrors(): boolean {
    return (this.dataflow?.errors.size ?? 0) > 0 || this.nativeTargets.some((target) => target.hasRowErrors);
  }

  /** For a preview, which cannot wait for a period to pass. */
  fireTriggers(): void {
    for (const source of this.#sources)
      if (source instanceof TriggerSource && source.isAwaited) source.hasChanges = true;
    this.#options.wake();
  }

  get hasUnsweptViews(): boolean {
    return this.targets.some((target) => target instanceof ViewTarget && target.hasUnswept);
  }

  /** Whether the pipeline writes an explicit null for this key, or for a path that ends with it. */
  writesNull(key: string): boolean {
    this.#keysSetToNull ??= [...keysSetToNull(this.#options.config.pipeline)];
    return this.#keysSetToNull.some((written) => written.replace(/["']\]$/, "").endsWith(key));
  }

  get awaitsTrigger(): boolean {
    return this.#sources.some((source) => source instanceof TriggerSource && source.isAwaited);
  }

  /** After the first round only views count. Otherwise a busy cluster could keep the batch from ever ending. */
  hasChanges(isFirstRound: boolean): boolean {
    const isChanged = (source: SourceInput): boolean =>
      source.hasChanges && (isFirstRound || source instanceof ViewSource);
    return (
      !this.#hasRun ||
      this.#isUnfinished ||
      this.#sources.some(isChanged) ||
      this.targets.some((target) => target instanceof ViewTarget && target.hasChanges)
    );
  }

  bindViews(find: (kindRef: KindRef) => View | undefined): void {
    for (const part of [...this.#sources, ...this.targets]) {
      if (part instanceof ViewSource || part instanceof ViewTarget) part.bind(find(part.config));
    }
  }

  /** Sets each target's volatile fields, those computed from `@now` or `@rnd`, and returns them. */
  markVolatile(ofView: (kindRef: KindRef) => readonly FieldPath[]): FieldPath[][] {
    const ofSources = this.#sources.map((source) => (source instanceof ViewSource ? ofView(source.config) : []));
    const fields = this.compiled.program?.volatileFields(ofSources) ?? [];
    for (const [index, target] of this.targets.entries()) {
      // A row's `stringData` is written as `data`.
      const asWritten = (field: FieldPath): FieldPath =>
        field[0] === "stringData" && isSecret(this.compiled.targets[index]) ? field.with(0, "data") : field;
      target.volatile = fields[index]?.map(asWritten) ?? [];
    }
    return fields;
  }

  /** One round: takes what has changed, evaluates it, and writes the views. */
  *round(startsBatch: boolean): Generator<void> {
    const { dataflow } = this;
    const isFirstRound = startsBatch || this.#isUnfinished;
    const { metrics, dependencies } = this.#options;
    const startedMs = dependencies.clock.elapsedMs();
    const [probes, errors] = [dataflow?.counts.probes ?? 0, dataflow?.errors.size ?? 0];
    if (isFirstRound) [this.#isEchoBatch, this.#hasExternalChanges] = [!this.#hasExternalChanges, false];
    if (isFirstRound) [this.followsEdit, this.#sawEdit] = [this.#sawEdit, false];
    for (const [index, source] of this.#sources.entries()) {
      if (!source.hasChanges || !(isFirstRound || source instanceof ViewSource)) continue;
      if (!(source instanceof NativeSource)) this.#isEchoBatch = false;
      if (source instanceof TriggerSource && source.refreshes) dataflow?.refresh();
      for (const [key, object, isStub] of source.take()) {
        dataflow?.put(index, key, object, isStub);
        yield;
      }
    }
    const changes = dataflow === undefined || this.#hasGap ? [] : yield* dataflow.run();
    if (this.#eviction !== undefined) return;
    if (dataflow !== undefined && this.#isUnfinished) this.#fetchMissingFields(dataflow);
    else yield* this.#sendToTargets(changes);
    if (dataflow === undefined) return;
    metrics.observeBatch((dependencies.clock.elapsedMs() - startedMs) / 1000, dataflow.counts.probes - probes);
    this.#reportRowCount(dataflow.counts.rows);
    metrics.failed(Math.max(0, dataflow.errors.size - errors));
  }

  /** Passes the batch's final row changes to the native targets. */
  *endBatch(): Generator<void> {
    for (const [index, target] of this.targets.entries()) {
      const pendingChanges = this.#pendingChanges[index];
      if (!(target instanceof NativeTarget) || pendingChanges === undefined || pendingChanges.size === 0) continue;
      const cause = { isEcho: this.#isEchoBatch, followsEdit: this.#options.followsEdit() };
      yield* target.apply(pendingChanges.values(), cause);
      pendingChanges.clear();
    }
    if (this.#isUnfinished) return;
    for (const source of this.#sources) if (source instanceof NativeSource) source.endBatch();
  }

  close(): void {
    this.#options.budget.holders.delete(this.#rowsHolder);
    for (const part of [...this.#sources, ...this.targets]) part.close();
    this.dataflow?.close();
    this.#reportRowCount(0);
  }

  get #hasGap(): boolean {
    return this.#sources.some((source) => source instanceof NativeSource && source.hasGap);
  }

  /** The last round produced no rows, because some cached objects lacked fields that the pipeline reads. */
  get #isUnfinished(): boolean {
    return this.#hasGap || this.dataflow?.isUnfinished === true;
  }

  *#sendToTargets(changes: readonly RowChange[]): Generator<void> {
    this.#hasRun = true;
    for (const [index, target] of this.targets.entries()) {
      const own = changes.filter(({ target }) => target === index);
      if (target instanceof ViewTarget) yield* target.apply(own);
      else for (const change of own) this.#pendingChanges[index]?.set(change.id, change);
    }
  }

  /** The controller pauses until the fields arrive. The next batch inherits this batch's causes. */
  #fetchMissingFields(dataflow: Dataflow): void {
    this.#hasExternalChanges ||= !this.#isEchoBatch;
    this.#sawEdit ||= this.#options.followsEdit();
    for (const [index, source] of this.#sources.entries())
      if (source instanceof NativeSource) source.fill(dataflow.stubsInUse(index));
  }

  /** Pauses the instance at once, but closes it in a microtask, since it may be in the middle of a batch. */
  #evicted(location: string, problem: string): void {
    const error = new PipelineError(`controller ${JSON.stringify(this.#options.config.name)}, ${location}`, problem);
    this.#eviction ??= { is: "stopped", message: error.message };
    queueMicrotask(() => this.#options.onEvicted(this, error));
  }

  *#originObjects(names: Iterable<string>, visited: Set<object>): Iterable<SourceObject> {
    const { config, compiled } = this.#options;
    for (const name of new Set(names)) {
      for (const [index, source] of this.#sources.entries()) {
        const prefix = `${compiled.sources[index]?.kind ?? config.sources[index]?.kind} `;
        if (name.startsWith(prefix)) yield* source.originObjects?.(name.slice(prefix.length), visited) ?? [];
      }
    }
  }

  #reportRowCount(rows: number): void {
    this.#options.metrics.addRows(rows - this.#reportedRows);
    this.#reportedRows = rows;
  }

  #createSource(config: SourceConfig, index: number): SourceInput {
    const { compiled, cluster, dependencies, operator, isSensitive, wake, sourceCaches, budget } = this.#options;
    const { dialect } = this.#options.config;
    const { scope, clock } = dependencies;
    const resource = compiled.sources[index];
    if (config.type !== "Watcher") return new TriggerSource(config, dialect, clock, wake);
    if (resource === undefined)
      return new ViewSource(config, (key) => (isSensitive() ? `#${createDigest(operator.digestKey)(key)}` : key), wake);
    const { namespace } = config;
    const inScope = scope === "all" ? [namespace] : scope.filter((one) => namespace === undefined || one === namespace);
    const ownTarget = compiled.targets.find((target) => sameJson(target, resource));
    return new NativeSource({
      config,
      resource,
      cluster,
      sourceCaches,
      fields: this.#fieldsOf(config, index),
      isUsed: (key) => this.dataflow?.uses(index, key) ?? false,
      isStarting: () => !this.#hasRun,
      onEvicted: (bytes) =>
        this.#evicted(
          config.field,
          `the ${resource.plural} that it reads need ${describeOverBudget(budget, bytes)}; ${sourceAdvice}`,
        ),
      namespaces: resource.namespaced ? inScope : [undefined],
      managedFields: compiled.program?.readsManagedFields(index) ?? false,
      keepsSeenObjects: ownTarget !== undefined,
      readsViews: this.#options.config.viewsRead.length > 0,
      ownerKey: ownerKey(operator.name, this.#options.config.name),
      decodesSecrets: dialect.decodesSecrets,
      onState: wake,
      onChange: (change, counts) => {
        const { object } = change;
        if (change.type !== "added")
          this.#sawEdit ||= this.#options.awaitsEdit(change.type === "modified" ? change.previous : object);
        const target = this.nativeTargets.find((one) => one.resource === ownTarget);
        if (counts && !target?.isEcho(object)) this.#hasExternalChanges = true;
        target?.sourceChanged(keyOf(object.metadata));
        if (counts) wake();
      },
    });
  }

  #fieldsOf({ predicate }: SourceConfig, index: number): SourceFields {
    const { program, sources, targets } = this.#options.compiled;
    if (program === undefined || this.#options.dependencies.keepsWholeObjects) return wholeObjects;
    const target = targets.findIndex((one) => sameJson(one, sources[index]));
    return sourceFields({
      reads: program.reads(index),
      predicate,
      isSecret: isSecret(sources[index]),
      mayFeedSecret: targets.some((one) => one === undefined || isSecret(one)),
      copied: target < 0 ? undefined : copiedFields(this.#options, target),
      readsViews: this.#options.config.viewsRead.length > 0,
    });
  }

  #createTarget(config: TargetConfig, index: number): NativeTarget | ViewTarget {
    const { serial, operator, compiled, cluster, dependencies, writesNull, config: whole } = this.#options;
    const { name, dialect, pipeline, sources, removed } = whole;
    const { type, retractDelayMs, takeOver, retain } = config;
    const condition = compiled.conditions[index];
    const resource = compiled.targets[index];
    const isView = resource === undefined;
    const rules = {
      ...(resource ? nativeRules(resource, operator.digestKey) : viewRules),
      takeOver,
      conditions: condition?.reads,
      type,
      copied: copiedFields(this.#options, index),
      byPosition: type === "Patcher" && dialect.patcherLists === "by-position",
    };
    const shared = {
      ...this.#options,
      rules,
      retractDelayMs,
      clock: dependencies.clock,
      program: stringifyJson(pipeline),
      contentRules: { type, dialect, isView, isSecret: isSecret(resource), isRetained: retain, writesNull },
      originObjects: (names: Iterable<string>, visited = new Set<object>()) => this.#originObjects(names, visited),
    };
    if (resource === undefined) return new ViewTarget(config, ownerKey(operator.name, name), shared);
    return new NativeTarget({
      ...shared,
      cluster,
      resource,
      config,
      operator: operator.name,
      formerDigest: createDigest(isSecret(resource) ? (operator.formerDigestKey ?? operator.digestKey) : undefined),
      createWhen: condition && ((row) => condition.holds(row, dependencies.clock)),
      ownerKey: ownerKey(operator.name, name),
      scope: dependencies.scope,
      removed,
      likelyNamespaces: removed?.namespaces ?? namespacesNamedBy(sources),
      sources: this.#sources.filter(
        (source): source is NativeSource => source instanceof NativeSource && sameJson(source.resource, resource),
      ),
      readsViews: sources.some((source, at) => source.type === "Watcher" && compiled.sources[at] === undefined),
      enqueue: (key, priority) => dependencies.enqueue(targetKey(String(serial), `${index} ${key}`), priority),
    });
  }
}

function moreSevere(first: NotReadyReason | undefined, second: NotReadyReason | undefined): NotReadyReason | undefined {
  return first?.is !== "stopped" && second?.is === "stopped" ? second : (first ?? second);
}
