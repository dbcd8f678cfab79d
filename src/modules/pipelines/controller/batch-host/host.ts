import { hashJson } from "../../../../formats/hash.ts";
import { sameJson } from "../../../../formats/json.ts";
import type { KubeObject } from "../../../../kube/objects/object.ts";
import { isSecret } from "../../../../kube/objects/secrets.ts";
import { done, type ReconcileResult } from "../../../../runtime/queue/result.ts";
import type { NotReadyReason } from "../../api/not-ready.ts";
import { ownerKey, readAnnotations } from "../../api/ownership-annotation.ts";
import { viewRules } from "../../decide/rules.ts";
import type { FieldPath } from "../../engine/engine.ts";
import { SharedBudget } from "../../observe/cache/memory-budget.ts";
import { SourceCaches } from "../../observe/cache/source-cache.ts";
import type { ViewPermission } from "../../observe/view-access.ts";
import type { KindRef } from "../../spec/parse.ts";
import type { ControllerState } from "../../status/status.ts";
import { type View, viewGroup, viewId } from "../../views/store.ts";
import { NativeTarget } from "../targets/native-target.ts";
import type { HostQueries } from "../targets/options.ts";
import { retractFromView } from "../targets/view-target.ts";
import { Batches } from "./batches.ts";
import { type ControllerHost, type ControllerLifecycle, controllerStateOf } from "./controller-lifecycle.ts";
import { ControllerSet } from "./controller-set.ts";
import type { HostDependencies, OperatorDefinition } from "./options.ts";
import { type GraphPosition, positionsOf } from "./view-graph.ts";

const loading: NotReadyReason = { is: "syncing", message: "other Operators are still being loaded" };

/**
 * Runs a set of Operators, for the operator, the library or a preview. It tracks how their controllers depend on each
 * other through views. A controller is upstream of another if its rows can reach that one.
 */
export class Host implements ControllerHost {
  readonly batches: Batches;
  readonly budget: SharedBudget;
  readonly sourceCaches: SourceCaches;
  readonly #dependencies: HostDependencies;
  readonly #controllerSets = new Map<string, ControllerSet>();
  #positions = new Map<ControllerLifecycle, GraphPosition<ControllerLifecycle>>();
  readonly #revisions = new Map<ControllerLifecycle, string>();
  #bySerial = new Map<string, ControllerLifecycle>();
  /** Only controllers that are in a spec, not retiring ones. */
  #byOwnerKey = new Map<string, ControllerLifecycle>();
  /** For each view, the owner keys of the controllers that write it. */
  #writers = new Map<View, Set<string>>();
  /** Operators that exist but are not `set` yet. They may write views, so users of views wait for them. */
  #awaited = new Set<string>();
  #serial = 0;
  #isGraphStale = false;

  constructor(dependencies: HostDependencies) {
    this.#dependencies = dependencies;
    this.budget = new SharedBudget(dependencies.memoryBytes);
    this.sourceCaches = new SourceCaches(this.budget, dependencies.clock);
    this.batches = new Batches({
      groupOf: (controller) => this.#positions.get(controller)?.group ?? [],
      isPaused: (controller) => this.pausedBy(controller) !== undefined,
    });
  }

  get controllers(): ControllerLifecycle[] {
    return [...this.#controllerSets.values()].flatMap(({ controllers, retiring }) => [...controllers, ...retiring]);
  }

  expect(names: Iterable<string>): void {
    this.#awaited = new Set(names);
  }

  set(definition: OperatorDefinition): void {
    const { name } = definition;
    const controllerSet = this.#controllerSets.get(name) ?? new ControllerSet(definition, this.#dependencies, this);
    this.#controllerSets.set(name, controllerSet);
    // Drop the views when the ServiceAccount changes: the new one must not see what the old one read.
    if (controllerSet.definition.account?.user !== definition.account?.user) {
      const { views } = this.#dependencies;
      for (const view of views.all()) if (view.group === viewGroup(name)) views.remove(view);
    }
    const isChanged = controllerSet.update(definition);
    if (this.#awaited.delete(name) || isChanged) this.#rebuildGraph();
  }

  remove(name: string): void {
    this.#controllerSets.get(name)?.close();
    const wasAwaited = this.#awaited.delete(name);
    if (this.#controllerSets.delete(name) || wasAwaited) this.#rebuildGraph();
  }

  close(): void {
    for (const controllerSet of this.#controllerSets.values()) controllerSet.close();
    this.#controllerSets.clear();
    this.#positions.clear();
    this.#bySerial.clear();
  }

  controllerSet(name: string): ControllerSet | undefined {
    return this.#controllerSets.get(name);
  }

  /** In the order of the spec, then those that have been removed and are retracting. */
  controllerStates(name: string): ControllerState[] {
    const controllerSet = this.#controllerSets.get(name);
    if (controllerSet?.updateWritten()) this.#rebuildGraph();
    for (const controller of controllerSet?.retiring ?? [])
      if (controller.instance?.hasRun === false && !this.pausedBy(controller)) this.wake(controller);
    // Leave out a removed controller that only counts its orphans: it must not affect readiness.
    const retracting = (controllerSet?.retiring ?? []).filter(
      ({ definition, config, instance }) =>
        (definition.isDeleting || !config.removed?.kept) && !instance?.nativeTargets.every(({ isEmpty }) => isEmpty),
    );
    return [...(controllerSet?.controllers ?? []), ...retracting].map((controller) =>
      controllerStateOf(controller, this.pausedBy(controller)),
    );
  }

  /** Reconciles one native object, for a key from the write queue. */
  async work(serial: string, key: string): Promise<ReconcileResult> {
    const [, index = "", object = ""] = /^(\d+) (.*)$/s.exec(key) ?? [];
    const controller = this.#bySerial.get(serial);
    const target = String(controller?.serial) === serial ? controller?.instance?.targets[Number(index)] : undefined;
    return target instanceof NativeTarget ? target.reconcile(object) : done();
  }

  nextSerial(): number {
    return ++this.#serial;
  }

  queriesFor(controller: ControllerLifecycle): HostQueries {
    const upstream = (): readonly ControllerLifecycle[] | undefined => this.#positions.get(controller)?.upstream;
    // A controller behind an input view never sweeps, so do not wait for it to remove old objects.
    const isCurrent = (one: ControllerLifecycle): boolean =>
      one.instance?.hasRun === true &&
      (!one.instance.hasUnsweptViews || this.#positions.get(one)?.hasInputView === true);
    return {
      isPaused: () => this.pausedBy(controller) !== undefined,
      maySweep: () => this.maySweep(controller),
      hasAllRows: () => this.hasAllRows(controller),
      anyRowFails: () => this.#anyRowFails(controller),
      relatedOwners: () => this.#relatedOwnersOf(controller),
      revision: () => this.#revisionOf(controller),
      awaitsEdit: (object) => this.#awaitsEdit(object),
      isRunning: (key) => this.#byOwnerKey.get(key)?.instance !== undefined,
      viewsAreCurrent: () => upstream()?.every(isCurrent) ?? false,
      isSensitive: () => upstream()?.some(({ instance }) => instance?.compiled.sources.some(isSecret)) ?? true,
      followsEdit: () => upstream()?.some(({ instance }) => instance?.followsEdit) ?? false,
      writesNull: (key) => upstream()?.some(({ instance }) => instance?.writesNull(key)) ?? false,
    };
  }

  /** Why the controller may not run: its own reason, or that of a controller upstream. */
  pausedBy(controller: ControllerLifecycle): NotReadyReason | undefined {
    const position = this.#positions.get(controller);
    const own = controller.notReady;
    if (own !== undefined || position === undefined || this.#isGraphStale) return own ?? loading;
    const unready = controller.config.removed && !controller.instance?.hasRun && this.#waitForNewOwners(controller);
    if (unready) return unready;
    if (this.#awaited.size > 0 && position.views.length > 0) return loading;
    const absent = position.views.find((kindRef) => this.#find(kindRef) === undefined);
    if (absent !== undefined)
      return { is: "stopped", message: `waiting for Operator ${absent.owner}, to which view ${absent.kind} belongs` };
    for (const { notReady, config, definition } of position.upstream) {
      if (notReady === undefined) continue;
      const message = `waiting for controller ${config.name} of Operator ${definition.name}, whose view it reads`;
      return { is: notReady.is === "syncing" ? "syncing" : "stopped", message };
    }
    return undefined;
  }

  maySweep(controller: ControllerLifecycle): boolean {
    return this.#positions.get(controller)?.hasInputView === false && this.hasAllRows(controller);
  }

  hasAllRows(controller: ControllerLifecycle): boolean {
    const isWhole = ({ instance }: ControllerLifecycle): boolean =>
      instance?.hasRun === true && !instance.hasRowErrors && !instance.awaitsTrigger;
    return this.#positions.get(controller)?.upstream.every(isWhole) ?? false;
  }

  #anyRowFails(controller: ControllerLifecycle): boolean {
    return this.#positions.get(controller)?.upstream.some(({ instance }) => instance?.hasRowErrors) ?? true;
  }

  #relatedOwnersOf({ config, definition: { name } }: ControllerLifecycle): string[] {
    const controllerSet = this.#controllerSets.get(name);
    const present = controllerSet?.controllers.map((controller) => controller.config.name) ?? [];
    const removed =
      controllerSet?.written.map(({ controller }) => controller).filter((one) => !present.includes(one)) ?? [];
    return (config.removed ? present : removed).filter((one) => one !== config.name).map((one) => ownerKey(name, one));
  }

  #revisionOf(controller: ControllerLifecycle): string | undefined {
    const upstream = this.#revisions.has(controller) ? undefined : this.#positions.get(controller)?.upstream;
    const revisions = upstream?.map(({ config }) => config.revision).sort();
    if (revisions !== undefined) this.#revisions.set(controller, hashJson([revisions, this.#dependencies.scope], 10));
    return this.#revisions.get(controller);
  }

  #awaitsEdit(object: KubeObject): boolean {
    return Object.keys(object.metadata.annotations ?? {}).some((key) => {
      const controller = this.#byOwnerKey.get(key);
      const revision =
        controller?.config.targets.some(({ type }) => type === "Updater") && this.#revisionOf(controller);
      if (!revision || object.metadata.annotations?.[key]?.includes(`"revision":"${revision}"`)) return false;
      return readAnnotations(object).some(
        (one) => one.key === key && one.annotation.type === "Updater" && !one.annotation.orphaned,
      );
    });
  }

  wake(controller: ControllerLifecycle): void {
    this.batches.wake(controller);
  }

  /** Rebuilds the graph in a microtask, so that controllers which compile together share one rebuild. */
  controllerChanged(): void {
    if (this.#isGraphStale) return;
    this.#isGraphStale = true;
    queueMicrotask(() => {
      for (const controllerSet of this.#controllerSets.values()) controllerSet.updateWritten();
      this.#rebuildGraph();
    });
  }

  /**
   * A removed controller may only have been renamed. It retracts nothing until the present controllers of the same kind
   * have taken over their objects.
   */
  #waitForNewOwners({ definition, instance }: ControllerLifecycle): NotReadyReason | undefined {
    const [kind] = instance?.nativeTargets.map(({ resource }) => resource.kind) ?? [];
    for (const newOwner of this.#controllerSets.get(definition.name)?.controllers ?? []) {
      const target = newOwner.instance?.nativeTargets.find(({ resource }) => resource.kind === kind);
      if (newOwner.instance !== undefined && target === undefined) continue;
      const message = `waiting for controller ${newOwner.config.name}, which may take its objects over`;
      if (target === undefined || target.isStarting) return { is: "syncing", message };
      if (this.#anyRowFails(newOwner) || target.failures().length > 0) return { is: "stopped", message };
      if (target.isBehind || !this.hasAllRows(newOwner)) return { is: "syncing", message };
    }
    return undefined;
  }

  #find({ owner = "", group, kind }: KindRef): View | undefined {
    return this.#isPresent(owner) ? this.#dependencies.views.find(group, kind) : undefined;
  }

  #isPresent(operator: string): boolean {
    const definition = this.#controllerSets.get(operator)?.definition;
    return definition !== undefined && !definition.isDeleting;
  }

  #rebuildGraph(): void {
    const { controllers } = this;
    this.#isGraphStale = false;
    this.#positions = positionsOf(controllers);
    this.#revisions.clear();
    this.#bySerial = new Map(controllers.map((controller) => [String(controller.serial), controller]));
    const present = controllers.filter(({ config }) => !config.removed);
    this.#byOwnerKey = new Map(
      present.map((controller) => [ownerKey(controller.definition.name, controller.config.name), controller]),
    );
    this.#declareViews(controllers);
    for (const controller of controllers) {
      controller.instance?.bindViews((kindRef) => this.#find(kindRef));
      controller.viewAccess.require(this.#viewPermissions(controller));
      this.wake(controller);
    }
    this.#markVolatile(controllers);
  }

  #declareViews(controllers: readonly ControllerLifecycle[]): void {
    const { views } = this.#dependencies;
    const writers = new Map<View, Set<string>>();
    for (const { config, views: used, definition } of controllers) {
      for (const kindRef of [...used.viewsWritten, ...used.viewsRead]) {
        if (!this.#isPresent(kindRef.owner ?? "")) continue;
        const view = views.declare(kindRef.group, kindRef.kind);
        const ownerKeys = writers.get(view) ?? new Set<string>();
        if (used.viewsWritten.some((one) => one === kindRef)) ownerKeys.add(ownerKey(definition.name, config.name));
        writers.set(view, ownerKeys);
      }
    }
    for (const view of views.all()) if (!writers.has(view)) views.remove(view);
    const emptied = new Set<string>();
    for (const [view, ownerKeys] of this.#writers) {
      const gone = [...ownerKeys].filter((key) => !writers.get(view)?.has(key));
      if (gone.length > 0 || !writers.has(view)) emptied.add(viewId(view));
      for (const key of writers.has(view) ? gone : []) retractFromView(view, key, viewRules);
    }
    this.#writers = writers;
    // These views lost a writer, not their sources. Restart their readers, so that they retract only what a fresh start
    // would.
    for (const controller of controllers)
      if (controller.config.viewsRead.some((kindRef) => emptied.has(viewId(kindRef)))) controller.restart();
  }

  /** The RBAC rules needed for other Operators' views. None are needed if both Operators run as the default account. */
  #viewPermissions({ config, definition: { name, account } }: ControllerLifecycle): ViewPermission[] {
    const isForeign = ({ owner }: KindRef): boolean =>
      account !== undefined &&
      owner !== undefined &&
      owner !== name &&
      (account.isOwn || this.#controllerSets.get(owner)?.definition.account?.isOwn === true);
    const need = ({ group, kind }: KindRef, verbs: string[], namespace?: string): ViewPermission => ({
      rule: { group, resource: kind.toLowerCase(), verbs },
      namespace,
    });
    return [
      ...config.sources
        .filter((source) => source.type === "Watcher" && isForeign(source))
        .map((source) => need(source, ["list", "watch"], source.namespace)),
      ...config.viewsWritten
        .filter(isForeign)
        .map((kindRef) => need(kindRef, kindRef.isPatcher ? ["patch"] : ["create", "update", "delete"])),
    ];
  }

  /** Visits writers before readers, so that volatile fields propagate through views. */
  #markVolatile(controllers: readonly ControllerLifecycle[]): void {
    const ofViews = new Map<string, FieldPath[]>();
    for (const controller of new Set(controllers.flatMap((one) => this.#positions.get(one)?.group ?? []))) {
      const ofTargets = controller.instance?.markVolatile((kindRef) => ofViews.get(viewId(kindRef)) ?? []) ?? [];
      for (const [index, target] of controller.config.targets.entries()) {
        const known = ofViews.get(viewId(target)) ?? [];
        const more = (ofTargets[index] ?? []).filter((field) => !known.some((other) => sameJson(field, other)));
        if (target.owner !== undefined) ofViews.set(viewId(target), [...known, ...more]);
      }
    }
  }
}
