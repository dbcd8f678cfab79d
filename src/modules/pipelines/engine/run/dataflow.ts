import type { JsonObject } from "../../../../formats/json.ts";
import type { Dataflow, RowChange } from "../contract/types.ts";
import type { Circuit, Node } from "./graph.ts";
import type { Meter } from "./state/meter.ts";
import { describeOrigin, namesIn } from "./state/origin.ts";
import { byId } from "./state/row-ids.ts";
import { type Change, type Operator, Table } from "./state/table.ts";
import { Usage } from "./state/used-objects.ts";

interface RunningNode extends Pick<Node, "inputs" | "volatile"> {
  readonly table: Table;
  readonly operator: Operator | undefined;
}

type Puts = Map<number, Map<string, JsonObject | undefined>>;

/** Runs each batch through the nodes in order, so that a node sees all the changes to its inputs at once. */
export class RunningCircuit implements Dataflow {
  readonly errors: Dataflow["errors"];
  readonly counts: Dataflow["counts"];
  readonly #circuit: Circuit;
  readonly #meter: Meter;
  #nodes: readonly RunningNode[];
  /** For each source that may be given stubs. */
  #usages = new Map<number, Usage>();
  /** For each node that a batch stopped short of, the changes to its inputs. */
  #unapplied = new Map<number, (readonly Change[])[]>();
  #puts: Puts = new Map();
  #refresh = false;
  /** A batch that throws or is abandoned leaves it `running`, with some nodes ahead of others. */
  #state: "idle" | "running" | "closed" = "idle";

  constructor(circuit: Circuit, meter: Meter) {
    this.errors = meter.errors;
    this.counts = meter.counts;
    this.#circuit = circuit;
    this.#meter = meter;
    this.#nodes = circuit.nodes.map(({ location, inputs, demand, volatile, create }) => {
      const table = new Table(meter, location, demand);
      return { inputs, volatile, table, operator: create?.({ meter, table, location }) };
    });
    for (const [source, kind] of circuit.sourceKinds.entries()) {
      const table = this.#nodes[source]?.table;
      if (table && circuit.reads[source]?.toFilter !== undefined)
        this.#usages.set(source, new Usage(table, kind, meter.stubs));
    }
  }

  get bytes(): number {
    return this.#meter.bytes;
  }

  get isUnfinished(): boolean {
    return this.#unapplied.size > 0;
  }

  uses(source: number, key: string): boolean {
    return this.#usages.get(source)?.isUsed(key) ?? true;
  }

  stubsInUse(source: number): ReadonlySet<string> {
    return this.#usages.get(source)?.stubsInUse ?? new Set();
  }

  put(source: number, key: string, object: JsonObject | undefined, isStub = false): void {
    if (this.#circuit.sourceKinds[source] === undefined) throw new RangeError(`there is no source ${source}`);
    if (this.#state === "closed") return;
    const row = object && isStub ? this.#meter.stubs.of(object) : object;
    if (this.#circuit.timers.has(source)) this.refresh();
    else this.#puts.set(source, (this.#puts.get(source) ?? new Map()).set(key, row));
  }

  refresh(): void {
    this.#refresh = true;
  }

  *run(): Generator<void, RowChange[]> {
    if (this.#state === "closed") return [];
    if (this.#state === "running")
      throw this.#meter.fatal("pipeline", "an earlier batch did not finish, so the dataflow can only be closed");
    this.#state = "running";
    const batch = this.#batch(this.#puts, this.#refresh);
    this.#puts = new Map();
    this.#refresh = false;
    for (let step = batch.next(); ; step = batch.next()) {
      if (step.done) {
        this.#state = "idle";
        return step.value;
      }
      yield;
      // Closed while paused: going on would take from the budget again.
      if (this.#state !== "running") return [];
    }
  }

  *#batch(puts: Puts, refresh: boolean): Generator<void, RowChange[]> {
    const meter = this.#meter;
    const changes: (readonly Change[])[] = [];
    const [unapplied, usages] = [this.#unapplied, [...this.#usages.values()]];
    let isStopped = false;
    for (const { inputs, volatile, table, operator } of this.#nodes) {
      const place = changes.length;
      for (const [key, object] of puts.get(place) ?? []) {
        // Whoever puts an object holds it anyway, so it costs the budget nothing more.
        if (object === undefined) table.delete(key);
        else table.set(key, object, `${this.#circuit.sourceKinds[place]} ${key}`, 0);
        this.#usages.get(place)?.changed(key);
        if (meter.shouldPause()) yield;
      }
      const given = inputs.map((input, at) => {
        const own = merged(unapplied.get(place)?.[at], changes[input] ?? []);
        if (!refresh || !volatile) return own;
        return [...own.filter(({ value }) => value === undefined), ...(this.#nodes[input]?.table.rows.values() ?? [])];
      });
      if (isStopped) unapplied.set(place, given);
      else unapplied.delete(place);
      if (!isStopped && operator !== undefined && given.some(({ length }) => length > 0)) yield* operator(given);
      changes.push(table.drain());
      if (!this.#circuit.filters.has(place)) continue;
      for (const change of changes[place] ?? []) {
        for (const usage of usages) usage.passed(change);
        if (meter.shouldPause()) yield;
      }
      isStopped ||= usages.some(({ stubsInUse }) => stubsInUse.size > 0);
    }
    if (!isStopped) for (const usage of usages) usage.endBatch();
    const result: RowChange[] = [];
    for (const [target, node] of this.#circuit.targets.entries()) {
      for (const { id, value, origin } of changes[node] ?? []) {
        result.push({ target, id, row: value, origin: () => describeOrigin(origin), sources: () => namesIn(origin) });
        if (meter.shouldPause()) yield;
      }
    }
    return result;
  }

  rowsAfter(branch: number, stage: number): JsonObject[] {
    const rows = this.#nodes[this.#circuit.stages[branch]?.[stage] ?? -1]?.table.rows.values() ?? [];
    return [...rows].sort(byId).map(({ value }) => value);
  }

  close(): void {
    this.#state = "closed";
    this.#nodes = [];
    this.#usages = new Map();
    this.#unapplied = new Map();
    this.#puts = new Map();
    this.#meter.releaseAll();
  }
}

function merged(earlier: readonly Change[] | undefined, later: readonly Change[]): readonly Change[] {
  return earlier === undefined ? later : [...new Map([...earlier, ...later].map((one) => [one.id, one])).values()];
}
