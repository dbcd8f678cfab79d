import { isJsonObject, type JsonObject } from "../../../../formats/json.ts";
import type { ObjectRef } from "../../../../kube/objects/object.ts";
import type { SourceObject } from "../../api/objects.ts";
import type { Ownership } from "../../api/ownership.ts";
import { type Plan, planTarget, type Rules } from "../../decide/plan.ts";
import { RowTable, sourcesOf } from "../../decide/rows/row-table.ts";
import type { FieldPath, RowChange } from "../../engine/engine.ts";
import type { TargetConfig } from "../../spec/parse.ts";
import { type View, type ViewChange, type ViewObject, viewKey } from "../../views/store.ts";
import type { TargetOptions } from "./options.ts";

/** Ownership by view, owner key and object key. It survives an edit of the controller, and goes with the view. */
const allOwnerships = new WeakMap<View, Map<string, Map<string, Ownership>>>();

function ownershipsOf(view: View, controller: string): Map<string, Ownership> {
  const byController = allOwnerships.get(view) ?? new Map<string, Map<string, Ownership>>();
  const ownerships = byController.get(controller) ?? new Map<string, Ownership>();
  allOwnerships.set(view, byController.set(controller, ownerships));
  return ownerships;
}

/** Removes from a view everything that one controller wrote. */
export function retractFromView(view: View, controller: string, rules: Rules): void {
  const ownerships = ownershipsOf(view, controller);
  for (const [key, ownership] of [...ownerships]) {
    const live = view.entries.get(key)?.object;
    applyPlan(planTarget({ live, wanted: undefined, ownership }, rules), view, key, ownerships);
  }
  allOwnerships.get(view)?.delete(controller);
}

function applyPlan(plan: Plan, view: View, key: string, ownerships: Map<string, Ownership>, ref?: ObjectRef): void {
  const ownership = "ownership" in plan ? plan.ownership : undefined;
  if (ownership === undefined) ownerships.delete(key);
  else ownerships.set(key, ownership);
  if (plan.do === "delete") view.delete(key, "pipeline");
  if (plan.do !== "create" && plan.do !== "keep") return;
  const names = ref && { name: ref.name, ...(ref.namespace && { namespace: ref.namespace }) };
  const metadata: JsonObject = { ...(isJsonObject(plan.object.metadata) && plan.object.metadata), ...names };
  view.put({ ...plan.object, metadata } as ViewObject, "pipeline");
}

/** A target that is a view. It writes during the batch, so that the view's readers run in the same batch. */
export class ViewTarget {
  readonly config: TargetConfig;
  volatile: readonly FieldPath[] = [];
  readonly #controller: string;
  readonly #options: TargetOptions;
  readonly #table: RowTable;
  /** Keys to reconcile. The value is true if a user edited the object. */
  #dirty = new Map<string, boolean>();
  readonly #unswept = new Set<string>();
  readonly #timers = new Map<string, () => void>();
  #view: View | undefined;
  #unsubscribe: (() => void) | undefined;
  #isWriting = false;

  /** `controller` is the controller's owner key. */
  constructor(config: TargetConfig, controller: string, options: TargetOptions) {
    const { contentRules, isSensitive, onClash } = options;
    this.config = config;
    this.#controller = controller;
    this.#options = options;
    this.#table = new RowTable({
      contentRules,
      locate: (ref) => ({ key: viewKey(ref), ref }),
      onClash: ({ ref }) =>
        onClash(isSensitive() ? `a ${config.kind}` : `${config.kind} ${viewKey(ref).replace(/^\//, "")}`),
    });
  }

  get hasChanges(): boolean {
    return this.#dirty.size > 0 || (this.#unswept.size > 0 && this.#options.maySweep());
  }

  /** Its view still has objects that an earlier spec wrote, and that no row has named since. */
  get hasUnswept(): boolean {
    return this.#unswept.size > 0;
  }

  originObjects(key: string, visited: Set<object>): Iterable<SourceObject> {
    const desired = this.#table.objects.get(key);
    if (desired === undefined || visited.has(desired)) return [];
    return this.#options.originObjects(sourcesOf(desired), visited.add(desired));
  }

  bind(view: View | undefined): void {
    if (view === this.#view) return;
    this.#unsubscribe?.();
    this.#view?.writers.delete(this);
    view?.writers.add(this);
    this.#view = view;
    this.#unsubscribe = view?.subscribe((change) => this.#viewChanged(change));
    if (view === undefined) return;
    for (const key of [...this.#table.objects.keys(), ...ownershipsOf(view, this.#controller).keys()])
      this.#dirty.set(key, false);
  }

  *apply(changes: Iterable<RowChange>): Generator<void> {
    for (const key of this.#table.apply(changes, {}, this.#options.clock.elapsedMs())) {
      if (!this.#dirty.has(key)) this.#dirty.set(key, false);
      yield;
    }
    const dirty = this.#dirty;
    this.#dirty = new Map();
    if (this.#options.maySweep()) for (const key of this.#unswept) dirty.set(key, false);
    for (const [key, isEdited] of dirty) {
      this.#reconcile(key, isEdited);
      yield;
    }
  }

  close(): void {
    this.bind(undefined);
    for (const cancel of this.#timers.values()) cancel();
  }

  #reconcile(key: string, rewrite: boolean): void {
    const { rules, clock, retractDelayMs, maySweep, metrics, wake } = this.#options;
    const [view, desired] = [this.#view, this.#table.objects.get(key)];
    this.#unswept.delete(key);
    this.#timers.get(key)?.();
    this.#timers.delete(key);
    if (view === undefined) return;
    if (desired === undefined && !maySweep()) return void this.#unswept.add(key);
    const delayMs = (desired?.emptySinceMs ?? Number.NEGATIVE_INFINITY) + retractDelayMs - clock.elapsedMs();
    if (delayMs > 0) {
      const expire = (): void => {
        this.#dirty.set(key, false);
        wake();
      };
      return void this.#timers.set(key, clock.after(delayMs, expire));
    }

    const ownerships = ownershipsOf(view, this.#controller);
    const [entry, ownership] = [view.entries.get(key), ownerships.get(key)];
    const wanted = desired && this.#table.wanted(desired, entry?.object, ownership, this.volatile, rules);
    const plan = planTarget({ live: entry?.object, wanted, ownership, rewrite }, rules);
    this.#isWriting = true;
    applyPlan(plan, view, key, ownerships, desired?.ref);
    this.#isWriting = false;
    if (view.entries.get(key) === entry) metrics.skipped();
    else metrics.wrote();
    if (wanted === undefined) this.#table.objects.delete(key);
  }

  #viewChanged({ key, by }: ViewChange): void {
    if ((this.#isWriting && by === "pipeline") || !this.#table.objects.has(key)) return;
    this.#dirty.set(key, by === "outside" || this.#dirty.get(key) === true);
    this.#options.wake();
  }
}
