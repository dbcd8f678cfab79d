import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import type { ObjectRef } from "../../../kube/objects/object.ts";
import type { Trouble } from "../api/not-ready.ts";
import type { Claim } from "../api/ownership.ts";
import { type Plan, planTarget, type Rules } from "../decide/plan.ts";
import { sourcesOf, Table } from "../decide/rows/row-table.ts";
import type { FieldPath, RowChange } from "../engine/contract.ts";
import type { SourceObject } from "../observe/sources/source.ts";
import type { TargetWiring } from "../spec/parse.ts";
import { type View, type ViewChange, type ViewObject, viewKey } from "../views/store.ts";
import type { SinkSurroundings } from "./target-options.ts";

/** What each controller has written to each view. It outlives an edit of the controller, but not the view. */
const allClaims = new WeakMap<View, Map<string, Map<string, Claim>>>();

function claimsOf(view: View, controller: string): Map<string, Claim> {
  const byController = allClaims.get(view) ?? new Map<string, Map<string, Claim>>();
  const claims = byController.get(controller) ?? new Map<string, Claim>();
  allClaims.set(view, byController.set(controller, claims));
  return claims;
}

/** Takes out of a view all that a controller has put there. */
export function retractFromView(view: View, controller: string, rules: Rules): void {
  const claims = claimsOf(view, controller);
  for (const [key, claim] of [...claims])
    carryOut(planTarget({ live: view.entries.get(key)?.object, wanted: undefined, claim }, rules), view, key, claims);
  allClaims.get(view)?.delete(controller);
}

function carryOut(plan: Plan, view: View, key: string, claims: Map<string, Claim>, ref?: ObjectRef): void {
  const claim = "claim" in plan ? plan.claim : undefined;
  if (claim === undefined) claims.delete(key);
  else claims.set(key, claim);
  if (plan.do === "delete") view.delete(key, "pipeline");
  if (plan.do !== "create" && plan.do !== "keep") return;
  const names = ref && { name: ref.name, ...(ref.namespace && { namespace: ref.namespace }) };
  const metadata: JsonObject = { ...(isJsonObject(plan.object.metadata) && plan.object.metadata), ...names };
  view.put({ ...plan.object, metadata } as ViewObject, "pipeline");
}

/** Keeps the objects of one view as the rows want them. It writes within the batch, so that readers follow in it. */
export class ViewSink {
  readonly wiring: TargetWiring;
  volatile: readonly FieldPath[] = [];
  readonly #controller: string;
  readonly #options: SinkSurroundings;
  readonly #table: Table;
  /** For each key, whether it has been edited from outside. */
  #dirty = new Map<string, boolean>();
  readonly #unswept = new Set<string>();
  readonly #timers = new Map<string, () => void>();
  #view: View | undefined;
  #unsubscribe: (() => void) | undefined;
  #isWriting = false;

  /** `controller` tells it from all others in the process. */
  constructor(wiring: TargetWiring, controller: string, options: SinkSurroundings) {
    const { shaping, isSensitive, onClash } = options;
    this.wiring = wiring;
    this.#controller = controller;
    this.#options = options;
    this.#table = new Table({
      shaping,
      locate: (ref) => ({ key: viewKey(ref), ref }),
      onClash: ({ ref }) =>
        onClash(isSensitive() ? `a ${wiring.kind}` : `${wiring.kind} ${viewKey(ref).replace(/^\//, "")}`),
    });
  }

  get hasNews(): boolean {
    return this.#dirty.size > 0 || (this.#unswept.size > 0 && this.#options.maySweep());
  }

  /** Its view still has objects that an earlier spec wrote, and that no row has named since. */
  get hasUnswept(): boolean {
    return this.#unswept.size > 0;
  }

  objectsBehind(key: string, visited: Set<object>): Iterable<SourceObject> {
    const wish = this.#table.wishes.get(key);
    if (wish === undefined || visited.has(wish)) return [];
    return this.#options.objectsBehind(sourcesOf(wish), visited.add(wish));
  }

  troubles(): Trouble[] {
    return [];
  }

  bind(view: View | undefined): void {
    if (view === this.#view) return;
    this.#unsubscribe?.();
    this.#view?.writers.delete(this);
    view?.writers.add(this);
    this.#view = view;
    this.#unsubscribe = view?.subscribe((change) => this.#heard(change));
    if (view === undefined) return;
    for (const key of [...this.#table.wishes.keys(), ...claimsOf(view, this.#controller).keys()])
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
      this.#converge(key, isEdited);
      yield;
    }
  }

  close(): void {
    this.bind(undefined);
    for (const cancel of this.#timers.values()) cancel();
  }

  #converge(key: string, rewrite: boolean): void {
    const { rules, clock, retractDelayMs, maySweep, meter, wake } = this.#options;
    const [view, wish] = [this.#view, this.#table.wishes.get(key)];
    this.#unswept.delete(key);
    this.#timers.get(key)?.();
    this.#timers.delete(key);
    if (view === undefined) return;
    if (wish === undefined && !maySweep()) return void this.#unswept.add(key);
    const delayMs = (wish?.emptySinceMs ?? Number.NEGATIVE_INFINITY) + retractDelayMs - clock.elapsedMs();
    if (delayMs > 0) {
      const expire = (): void => {
        this.#dirty.set(key, false);
        wake();
      };
      return void this.#timers.set(key, clock.after(delayMs, expire));
    }

    const claims = claimsOf(view, this.#controller);
    const [entry, claim] = [view.entries.get(key), claims.get(key)];
    const wanted = wish && this.#table.wanted(wish, entry?.object, claim, this.volatile, rules);
    this.#isWriting = true;
    carryOut(planTarget({ live: entry?.object, wanted, claim, rewrite }, rules), view, key, claims, wish?.ref);
    this.#isWriting = false;
    if (view.entries.get(key) === entry) meter.skipped();
    else meter.wrote();
    if (wanted === undefined) this.#table.wishes.delete(key);
  }

  #heard({ key, by }: ViewChange): void {
    if ((this.#isWriting && by === "pipeline") || !this.#table.wishes.has(key)) return;
    this.#dirty.set(key, by === "outside" || this.#dirty.get(key) === true);
    this.#options.wake();
  }
}
