/**
 * Runs one planned join. A batch first brings every side up to date, then finds the tuples of each changed row, and
 * last drops those of its earlier tuples that were not found again. A tuple that lasts is therefore never retracted.
 */
import type { JsonObject } from "../../../../../formats/json.ts";
import type { Language } from "../../api/types.ts";
import { compilePredicate } from "../../expressions/expression.ts";
import { type MutableMap, putKey } from "../../expressions/values/access.ts";
import type { Predicate } from "../../expressions/values/context.ts";
import type { JoinPlan } from "../../plan/join-plan.ts";
import type { Term } from "../../plan/join-terms.ts";
import { RowErrors } from "../state/row-errors.ts";
import { tupleId } from "../state/row-ids.ts";
import type { Change, NodeContext, NodeOperator } from "../state/table.ts";
import { compileTerm, compositeKeys } from "./keys.ts";
import { Multimap } from "./multimap.ts";
import { type CompiledSide, type Entry, JoinSide } from "./side.ts";

interface CompiledProbe {
  readonly side: number;
  readonly index: number;
  readonly by: readonly { readonly side: number; readonly term: number }[];
}

interface CompiledJoin {
  readonly sides: readonly CompiledSide[];
  /** For a change to each side. */
  readonly probes: readonly (readonly CompiledProbe[])[];
  readonly conjuncts: readonly Predicate[];
  /** The name of the side that may be null. */
  readonly soft: string | undefined;
}

/** One row from each side, for which the predicate holds or throws. */
interface Tuple {
  readonly id: string;
  readonly entries: readonly Entry[];
  /** The last batch that found it. */
  batch: number;
}

export function compileJoin(
  { kind, sides, conjuncts }: JoinPlan,
  language: Language,
): (node: NodeContext) => NodeOperator {
  const termIndex = (term: Term): number => sides[term.side]?.terms.indexOf(term) ?? -1;
  const compiled: CompiledJoin = {
    sides: sides.map(({ names, filters, terms, indexes }, side) => ({
      name: kind === "left" && side === 0 ? undefined : names[0],
      filters: filters.map((tree) => compilePredicate(tree, language)),
      terms: terms.map((term) => compileTerm(term, language)),
      indexes: indexes.map((key) => key.map(termIndex)),
    })),
    probes: sides.map(({ probes }) =>
      probes.map((probe) => ({ ...probe, by: probe.by.map((term) => ({ side: term.side, term: termIndex(term) })) })),
    ),
    conjuncts: conjuncts.map((tree) => compilePredicate(tree, language)),
    soft: kind === "left" ? sides[1]?.names[0] : undefined,
  };
  return (node) => {
    const join = new Join(compiled, node);
    return (inputs) => join.apply(inputs);
  };
}

const bytesPerPart = 200;

class Join {
  readonly #plan: CompiledJoin;
  readonly #node: NodeContext;
  readonly #sides: readonly JoinSide[];
  readonly #tuples = new Map<string, Tuple>();
  readonly #tuplesOf = new Multimap<Entry, Tuple>();
  readonly #rowErrors: RowErrors;
  /** In a left join, the rows of side 0 that may have gained their first match or lost their last. */
  readonly #toRepad = new Set<Entry>();
  #batch = 0;

  constructor(plan: CompiledJoin, node: NodeContext) {
    this.#plan = plan;
    this.#node = node;
    this.#sides = plan.sides.map((side) => new JoinSide(side, node.meter, node.location));
    this.#rowErrors = new RowErrors(node.meter, node.location);
  }

  *apply(inputs: readonly (readonly Change[])[]): Generator<void, void> {
    const { meter } = this.#node;
    const batch = ++this.#batch;
    const changed: { readonly entries: Entry[]; readonly all: boolean }[] = [];
    for (const [sideIndex, side] of this.#sides.entries()) {
      const entries: Entry[] = [];
      let present = 0;
      for (const change of inputs[sideIndex] ?? []) {
        const entry = side.apply(change, batch);
        if (entry !== undefined) {
          entries.push(entry);
          if (change.value !== undefined) present += 1;
          if (sideIndex === 0) this.#markToRepad(entry);
        }
        if (meter.shouldPause()) yield;
      }
      changed.push({ entries, all: present === side.entries.size });
    }

    const bound = new Array<Entry>(changed.length);
    for (const [start, { entries, all }] of changed.entries()) {
      for (const entry of entries) {
        bound[start] = entry;
        if (entry.keys !== undefined) yield* this.#extend(bound, start, 0);
        if (meter.shouldPause()) yield;
      }
      // Every tuple has a row of this side, so all have been found.
      if (all) break;
    }

    for (const { entries } of changed) {
      for (const entry of entries) {
        for (const tuple of this.#tuplesOf.get(entry)) {
          if (tuple.batch !== batch) this.#drop(tuple);
          if (meter.shouldPause()) yield;
        }
        if (meter.shouldPause()) yield;
      }
    }
    if (this.#toRepad.size === 0) return;
    for (const entry of this.#toRepad) {
      this.#updateNullPadding(entry);
      if (meter.shouldPause()) yield;
    }
    this.#toRepad.clear();
  }

  *#extend(bound: Entry[], start: number, depth: number): Generator<void, void> {
    const { meter } = this.#node;
    const probes = this.#plan.probes[start] ?? [];
    const probe = probes[depth];
    if (probe === undefined) return this.#examine(bound);
    for (const key of compositeKeys(probe.by.map(({ side, term }) => bound[side]?.keys?.[term] ?? []))) {
      for (const candidate of this.#sides[probe.side]?.find(probe.index, key) ?? []) {
        meter.counts.probes += 1;
        // A tuple with several changed rows is found from the first of them only.
        if (probe.side > start || candidate.batch !== this.#batch) {
          bound[probe.side] = candidate;
          if (depth + 1 === probes.length) this.#examine(bound);
          else yield* this.#extend(bound, start, depth + 1);
        }
        if (meter.shouldPause()) yield;
      }
      if (meter.shouldPause()) yield;
    }
  }

  #examine(bound: readonly Entry[]): void {
    const { meter, table } = this.#node;
    const row = this.#rowOf(bound);
    const context = meter.startEvaluation();
    try {
      for (const holds of this.#plan.conjuncts) if (!holds(row, context)) return;
    } catch (error) {
      const { id } = this.#recordTuple(bound);
      this.#rowErrors.record(id, originsOf(bound), error);
      table.dropIfStub(id);
      return;
    }
    const { id } = this.#recordTuple(bound);
    this.#rowErrors.clear(id);
    table.set(id, row, originsOf(bound), 0);
  }

  #rowOf(bound: readonly Entry[]): JsonObject {
    const { sides } = this.#plan;
    const row: MutableMap = sides[0]?.name === undefined ? { ...bound[0]?.value } : {};
    for (let side = 0; side < sides.length; side += 1) {
      const name = sides[side]?.name;
      if (name !== undefined) putKey(row, name, bound[side]?.value ?? null);
    }
    return row;
  }

  #recordTuple(bound: readonly Entry[]): Tuple {
    const id = tupleId(bound.map((entry) => entry.id));
    let tuple = this.#tuples.get(id);
    if (tuple === undefined) {
      this.#node.meter.account(0, bytesPerPart * bound.length, this.#node.location);
      tuple = { id, entries: [...bound], batch: 0 };
      this.#tuples.set(id, tuple);
      for (const entry of bound) this.#tuplesOf.add(entry, tuple);
    }
    tuple.batch = this.#batch;
    this.#markToRepad(bound[0]);
    return tuple;
  }

  #drop(tuple: Tuple): void {
    const { meter, table, location } = this.#node;
    this.#tuples.delete(tuple.id);
    for (const entry of tuple.entries) this.#tuplesOf.delete(entry, tuple);
    meter.account(0, -bytesPerPart * tuple.entries.length, location);
    this.#rowErrors.clear(tuple.id);
    table.delete(tuple.id);
    this.#markToRepad(tuple.entries[0]);
  }

  #markToRepad(entry: Entry | undefined): void {
    if (entry !== undefined && this.#plan.soft !== undefined) this.#toRepad.add(entry);
  }

  /** Adds or removes a row's null-padded output. While all its candidate tuples fail, the output is left as it is. */
  #updateNullPadding(entry: Entry): void {
    const { table } = this.#node;
    const id = tupleId([entry.id]);
    if (this.#sides[0]?.entries.get(entry.id) !== entry) table.delete(id);
    else if (!this.#tuplesOf.has(entry)) table.set(id, this.#rowOf([entry]), entry.origin, bytesPerPart);
    else if (table.rows.has(id) && [...this.#tuplesOf.get(entry)].some((tuple) => table.rows.has(tuple.id)))
      table.delete(id);
  }
}

function originsOf(entries: readonly Entry[]): Entry["origin"][] {
  return entries.map(({ origin }) => origin);
}
