import { hashJson } from "../../../formats/hash.ts";
import { sameJson } from "../../../formats/json.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { isSecret } from "../../../kube/objects/secrets.ts";
import type { ReconcileResult } from "../../../runtime/queue/result.ts";
import { NativeSink } from "../act/native-target.ts";
import { retractFromView } from "../act/view-target.ts";
import type { Trouble } from "../api/not-ready.ts";
import { markKey, marksOn } from "../api/ownership-annotation.ts";
import { viewRules } from "../decide/rules.ts";
import type { FieldPath } from "../engine/contract.ts";
import { Budget } from "../observe/cache/memory-budget.ts";
import { SourceCaches } from "../observe/cache/source-caches.ts";
import type { ViewNeed } from "../observe/view-access.ts";
import { type Place, viewId } from "../spec/parse.ts";
import { type View, viewGroup } from "../views/store.ts";
import { Batches } from "./batches.ts";
import type { Flow, Neighbours } from "./controller-lifecycle.ts";
import { Roster } from "./controller-set.ts";
import { type ControllerStanding, standingOf } from "./controller-state.ts";
import type { Definition, Surroundings } from "./options.ts";
import { type Position, positionsOf } from "./view-graph.ts";

const loading: Trouble = { is: "syncing", message: "other Operators are still being loaded" };

/** Runs Operators: the operator's, a program's or a test's. It knows how their controllers depend on each other. */
export class Host implements Neighbours {
  readonly batches: Batches;
  readonly budget: Budget;
  readonly sources: SourceCaches;
  readonly #surroundings: Surroundings;
  readonly #rosters = new Map<string, Roster>();
  #positions = new Map<Flow, Position<Flow>>();
  readonly #revisions = new Map<Flow, string>();
  #bySerial = new Map<string, Flow>();
  /** Of the controllers that are in a spec. */
  #byMark = new Map<string, Flow>();
  /** For each view, the marks of the controllers that write it. */
  #writers = new Map<View, Set<string>>();
  /** Names of Operators that exist, but have not been set yet. One of them may write a view that another reads. */
  #awaited = new Set<string>();
  #serial = 0;
  #isRewiringDue = false;

  constructor(surroundings: Surroundings) {
    this.#surroundings = surroundings;
    this.budget = new Budget(surroundings.memoryBytes);
    this.sources = new SourceCaches(this.budget, surroundings.clock);
    this.batches = new Batches({
      groupOf: (flow) => this.#positions.get(flow)?.group ?? [],
      isPaused: (flow) => this.pausedBy(flow) !== undefined,
    });
  }

  get flows(): Flow[] {
    return [...this.#rosters.values()].flatMap(({ flows, retiring }) => [...flows, ...retiring]);
  }

  expect(names: Iterable<string>): void {
    this.#awaited = new Set(names);
  }

  set(definition: Definition): void {
    const { name } = definition;
    const roster = this.#rosters.get(name) ?? new Roster(definition, this.#surroundings, this);
    this.#rosters.set(name, roster);
    // What one account has read is not for the next to see.
    if (roster.definition.account?.user !== definition.account?.user) {
      const { views } = this.#surroundings;
      for (const view of views.all()) if (view.group === viewGroup(name)) views.remove(view);
    }
    const isChanged = roster.update(definition);
    if (this.#awaited.delete(name) || isChanged) this.#rewire();
  }

  remove(name: string): void {
    this.#rosters.get(name)?.close();
    const wasAwaited = this.#awaited.delete(name);
    if (this.#rosters.delete(name) || wasAwaited) this.#rewire();
  }

  close(): void {
    for (const roster of this.#rosters.values()) roster.close();
    this.#rosters.clear();
    this.#positions.clear();
    this.#bySerial.clear();
  }

  roster(name: string): Roster | undefined {
    return this.#rosters.get(name);
  }

  /** In the order of the spec, then those that have been removed and are retracting. */
  standings(name: string): ControllerStanding[] {
    const roster = this.#rosters.get(name);
    if (roster?.reviewWritten()) this.#rewire();
    for (const flow of roster?.retiring ?? [])
      if (flow.circuit?.hasRun === false && !this.pausedBy(flow)) this.wake(flow);
    // One that only keeps count of orphans has nothing to retract, and holds nothing up.
    const retracting = (roster?.retiring ?? []).filter(
      ({ definition, wiring, circuit }) =>
        (definition.isDeleting || !wiring.formerly?.kept) && !circuit?.nativeSinks.every(({ isEmpty }) => isEmpty),
    );
    return [...(roster?.flows ?? []), ...retracting].map((flow) => standingOf(flow, this.pausedBy(flow)));
  }

  /** Brings one native object in step. */
  async work(serial: string, key: string): Promise<ReconcileResult> {
    const [, target = "", object = ""] = /^(\d+) (.*)$/s.exec(key) ?? [];
    const flow = this.#bySerial.get(serial);
    const sink = String(flow?.serial) === serial ? flow?.circuit?.sinks[Number(target)] : undefined;
    return sink instanceof NativeSink ? sink.work(object) : { do: "rest" };
  }

  nextSerial(): number {
    this.#serial += 1;
    return this.#serial;
  }

  pausedBy(flow: Flow): Trouble | undefined {
    const position = this.#positions.get(flow);
    const own = flow.trouble;
    if (own !== undefined || position === undefined || this.#isRewiringDue) return own ?? loading;
    const unready = flow.wiring.formerly && !flow.circuit?.hasRun && this.#unreadyHeir(flow);
    if (unready) return unready;
    if (this.#awaited.size > 0 && position.views.length > 0) return loading;
    const absent = position.views.find((place) => this.#find(place) === undefined);
    if (absent !== undefined)
      return { is: "stopped", message: `waiting for Operator ${absent.owner}, to which view ${absent.kind} belongs` };
    for (const { trouble, wiring, definition } of position.upstream) {
      if (trouble === undefined) continue;
      const message = `waiting for controller ${wiring.name} of Operator ${definition.name}, whose view it reads`;
      return { is: trouble.is === "syncing" ? "syncing" : "stopped", message };
    }
    return undefined;
  }

  maySweep(flow: Flow): boolean {
    return this.#positions.get(flow)?.hasInputView === false && this.hasAllRows(flow);
  }

  hasAllRows(flow: Flow): boolean {
    const isWhole = ({ circuit }: Flow): boolean =>
      circuit?.hasRun === true && !circuit.hasRowErrors && !circuit.awaitsTrigger;
    return this.#positions.get(flow)?.upstream.every(isWhole) ?? false;
  }

  anyRowFails(flow: Flow): boolean {
    return this.#positions.get(flow)?.upstream.some(({ circuit }) => circuit?.hasRowErrors) ?? true;
  }

  isSensitive(flow: Flow): boolean {
    return this.#positions.get(flow)?.upstream.some(({ circuit }) => circuit?.linked.sources.some(isSecret)) ?? true;
  }

  relativesOf({ wiring, definition: { name } }: Flow): string[] {
    const roster = this.#rosters.get(name);
    const present = roster?.flows.map((flow) => flow.wiring.name) ?? [];
    const removed = roster?.written.map(({ controller }) => controller).filter((one) => !present.includes(one)) ?? [];
    return (wiring.formerly ? present : removed).filter((one) => one !== wiring.name).map((one) => markKey(name, one));
  }

  revisionOf(flow: Flow): string | undefined {
    const known = this.#revisions.get(flow);
    const revisions = known
      ? undefined
      : this.#positions
          .get(flow)
          ?.upstream.map(({ wiring }) => wiring.revision)
          .sort();
    if (revisions !== undefined) this.#revisions.set(flow, hashJson([revisions, this.#surroundings.scope], 10));
    return this.#revisions.get(flow);
  }

  viewsAreCurrent(flow: Flow): boolean {
    // One that is fed by an input view never sweeps, so what an earlier spec left in its views stays there.
    const isCurrent = (one: Flow): boolean =>
      one.circuit?.hasRun === true && (!one.circuit.hasUnsweptViews || this.#positions.get(one)?.hasInputView === true);
    return this.#positions.get(flow)?.upstream.every(isCurrent) ?? false;
  }

  isRunning(key: string): boolean {
    return this.#byMark.get(key)?.circuit !== undefined;
  }

  awaitsEdit(object: KubeObject): boolean {
    return Object.keys(object.metadata.annotations ?? {}).some((key) => {
      const flow = this.#byMark.get(key);
      const revision = flow?.wiring.targets.some(({ type }) => type === "Updater") && this.revisionOf(flow);
      if (!revision || object.metadata.annotations?.[key]?.includes(`"revision":"${revision}"`)) return false;
      return marksOn(object).some((one) => one.key === key && one.mark.type === "Updater" && !one.mark.orphaned);
    });
  }

  followsEdit(flow: Flow): boolean {
    return this.#positions.get(flow)?.upstream.some(({ circuit }) => circuit?.followsEdit) ?? false;
  }

  writesNull(flow: Flow, key: string): boolean {
    return this.#positions.get(flow)?.upstream.some(({ circuit }) => circuit?.writesNull(key)) ?? false;
  }

  wake(flow: Flow): void {
    this.batches.wake(flow);
  }

  /** Many controllers link at once, and one look at them all does for all. */
  relinked(): void {
    if (this.#isRewiringDue) return;
    this.#isRewiringDue = true;
    queueMicrotask(() => {
      for (const roster of this.#rosters.values()) roster.reviewWritten();
      this.#rewire();
    });
  }

  /** A controller that was only renamed must have marked its objects before the old name lets go of them. */
  #unreadyHeir({ definition, circuit }: Flow): Trouble | undefined {
    const [kind] = circuit?.nativeSinks.map(({ resource }) => resource.kind) ?? [];
    for (const heir of this.#rosters.get(definition.name)?.flows ?? []) {
      const sink = heir.circuit?.nativeSinks.find(({ resource }) => resource.kind === kind);
      if (heir.circuit !== undefined && sink === undefined) continue;
      const message = `waiting for controller ${heir.wiring.name}, which may take its objects over`;
      if (sink === undefined || sink.isStarting) return { is: "syncing", message };
      if (this.anyRowFails(heir) || sink.troubles().length > 0) return { is: "stopped", message };
      if (sink.isBehind || !this.hasAllRows(heir)) return { is: "syncing", message };
    }
    return undefined;
  }

  #find({ owner = "", group, kind }: Place): View | undefined {
    return this.#isPresent(owner) ? this.#surroundings.views.find(group, kind) : undefined;
  }

  #isPresent(operator: string): boolean {
    const definition = this.#rosters.get(operator)?.definition;
    return definition !== undefined && !definition.isDeleting;
  }

  #rewire(): void {
    const { flows } = this;
    this.#isRewiringDue = false;
    this.#positions = positionsOf(flows);
    this.#revisions.clear();
    this.#bySerial = new Map(flows.map((flow) => [String(flow.serial), flow]));
    const present = flows.filter(({ wiring }) => !wiring.formerly);
    this.#byMark = new Map(present.map((flow) => [markKey(flow.definition.name, flow.wiring.name), flow]));
    this.#declareViews(flows);
    for (const flow of flows) {
      flow.circuit?.bindViews((place) => this.#find(place));
      flow.viewAccess.require(this.#viewNeeds(flow));
      this.wake(flow);
    }
    this.#markVolatile(flows);
  }

  #declareViews(flows: readonly Flow[]): void {
    const { views } = this.#surroundings;
    const writers = new Map<View, Set<string>>();
    for (const { wiring, views: used, definition } of flows) {
      for (const place of [...used.viewsWritten, ...used.viewsRead]) {
        if (!this.#isPresent(place.owner ?? "")) continue;
        const view = views.declare(place.group, place.kind);
        const marks = writers.get(view) ?? new Set<string>();
        writers.set(
          view,
          used.viewsWritten.some((one) => one === place) ? marks.add(markKey(definition.name, wiring.name)) : marks,
        );
      }
    }
    for (const view of views.all()) if (!writers.has(view)) views.remove(view);
    const emptied = new Set<string>();
    for (const [view, marks] of this.#writers) {
      const gone = [...marks].filter((mark) => !writers.get(view)?.has(mark));
      if (gone.length > 0 || !writers.has(view)) emptied.add(viewId(view));
      for (const mark of writers.has(view) ? gone : []) retractFromView(view, mark, viewRules);
    }
    this.#writers = writers;
    // Its objects did not go because their sources did. Readers start afresh, and so retract only what a start would.
    for (const flow of flows) if (flow.wiring.viewsRead.some((place) => emptied.has(viewId(place)))) flow.restart();
  }

  /** Operators that name no account all run as one, and that has nothing to hide from itself. */
  #viewNeeds({ wiring, definition: { name, account } }: Flow): ViewNeed[] {
    const isForeign = ({ owner }: Place): boolean =>
      account !== undefined &&
      owner !== undefined &&
      owner !== name &&
      (account.isOwn || this.#rosters.get(owner)?.definition.account?.isOwn === true);
    const need = ({ group, kind }: Place, verbs: string[], namespace?: string): ViewNeed => ({
      right: { group, resource: kind.toLowerCase(), verbs },
      namespace,
    });
    return [
      ...wiring.sources
        .filter((source) => source.type === "Watcher" && isForeign(source))
        .map((source) => need(source, ["list", "watch"], source.namespace)),
      ...wiring.viewsWritten
        .filter(isForeign)
        .map((place) => need(place, place.isPatcher ? ["patch"] : ["create", "update", "delete"])),
    ];
  }

  /** In order, so that what a view takes from the clock is known before its readers are looked at. */
  #markVolatile(flows: readonly Flow[]): void {
    const ofViews = new Map<string, FieldPath[]>();
    for (const flow of new Set(flows.flatMap((one) => this.#positions.get(one)?.group ?? []))) {
      const ofTargets = flow.circuit?.markVolatile((place) => ofViews.get(viewId(place)) ?? []) ?? [];
      for (const [index, target] of flow.wiring.targets.entries()) {
        const known = ofViews.get(viewId(target)) ?? [];
        const more = (ofTargets[index] ?? []).filter((field) => !known.some((other) => sameJson(field, other)));
        if (target.owner !== undefined) ofViews.set(viewId(target), [...known, ...more]);
      }
    }
  }
}
