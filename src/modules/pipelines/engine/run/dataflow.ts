import type { JsonObject } from "../../../../formats/json.ts";
import type { Dataflow, RowChange } from "../api/types.ts";
import type { Graph, Node } from "./graph.ts";
import type { Meter } from "./state/meter.ts";
import { describeOrigin, namesIn } from "./state/origin.ts";
import { byId } from "./state/row-ids.ts";
import { type Change, type NodeOperator, Table } from "./state/table.ts";
import { UsedObjects } from "./state/used-objects.ts";

interface RunningNode extends Pick<Node, "inputs" | "volatile"> {
  readonly table: Table;
  readonly operator: NodeOperator | undefined;
}

type Puts = Map<number, Map<string, JsonObject | undefined>>;

/** Runs each batch through the nodes in order, so that a node sees all the changes to its inputs at once. */
export class RunningDataflow implements Dataflow {
  readonly errors: Dataflow["errors"];
  readonly counts: Dataflow["counts"];
  readonly #graph: Graph;
  readonly #meter: Meter;
  #nodes: readonly RunningNode[];
  /** For each source that may be given stubs. */
  #usedObjects = new Map<number, UsedObjects>();
  /** For each node that an unfinished batch did not reach, the changes to its inputs. */
  #unapplied = new Map<number, (readonly Change[])[]>();
  #puts: Puts = new Map();
  #refresh = false;
  /** A batch that throws or is abandoned leaves it `running`, with some nodes ahead of others. */
  #state: "idle" | "running" | "closed" = "idle";

  constructor(graph: Graph, meter: Meter) {
    this.errors = meter.errors;
    this.counts = meter.counts;
    this.#graph = graph;
    this.#meter = meter;
    this.#nodes = graph.nodes.map(({ location, inputs, mask, volatile, create }) => {
      const table = new Table(meter, location, mask);
      return { inputs, volatile, table, operator: create?.({ meter, table, location }) };
    });
    for (const [source, kind] of graph.sourceKinds.entries()) {
      const table = this.#nodes[source]?.table;
      if (table && graph.reads[source]?.toFilter !== undefined)
        this.#usedObjects.set(source, new UsedObjects(table, kind, meter.stubs));
    }
  }

  get bytes(): number {
    return this.#meter.bytes;
  }

  get isUnfinished(): boolean {
    return this.#unapplied.size > 0;
  }

  uses(source: number, key: string): boolean {
    return this.#usedObjects.get(source)?.isUsed(key) ?? true;
  }

  stubsInUse(source: number): ReadonlySet<string> {
    return this.#usedObjects.get(source)?.stubsInUse ?? new Set();
  }

  put(source: number, key: string, object: JsonObject | undefined, isStub = false): void {
    if (this.#graph.sourceKinds[source] === undefined) throw new RangeError(`there is no source ${source}`);
    if (this.#state === "closed") return;
    const row = object && isStub ? this.#meter.stubs.of(object) : object;
    if (this.#graph.timers.has(source)) this.refresh();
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
      // It was closed while paused, and continuing would take from the memory budget again.
      if (this.#state !== "running") return [];
    }
  }

  *#batch(puts: Puts, refresh: boolean): Generator<void, RowChange[]> {
    const meter = this.#meter;
    const changes: (readonly Change[])[] = [];
    const [unapplied, usedObjects] = [this.#unapplied, [...this.#usedObjects.values()]];
    let isStopped = false;
    for (const { inputs, volatile, table, operator } of this.#nodes) {
      const index = changes.length;
      for (const [key, object] of puts.get(index) ?? []) {
        // The caller's cache already holds the object, so it is not charged to the memory budget.
        if (object === undefined) table.delete(key);
        else table.set(key, object, `${this.#graph.sourceKinds[index]} ${key}`, 0);
        this.#usedObjects.get(index)?.changed(key);
        if (meter.shouldPause()) yield;
      }
      const given = inputs.map((input, at) => {
        const own = merged(unapplied.get(index)?.[at], changes[input] ?? []);
        if (!refresh || !volatile) return own;
        return [...own.filter(({ value }) => value === undefined), ...(this.#nodes[input]?.table.rows.values() ?? [])];
      });
      if (isStopped) unapplied.set(index, given);
      else unapplied.delete(index);
      if (!isStopped && operator !== undefined && given.some(({ length }) => length > 0)) yield* operator(given);
      changes.push(table.drain());
      if (!this.#graph.filters.has(index)) continue;
      for (const change of changes[index] ?? []) {
        for (const used of usedObjects) used.passed(change);
        if (meter.shouldPause()) yield;
      }
      isStopped ||= usedObjects.some(({ stubsInUse }) => stubsInUse.size > 0);
    }
    if (!isStopped) for (const used of usedObjects) used.endBatch();
    const result: RowChange[] = [];
    for (const [target, node] of this.#graph.targets.entries()) {
      for (const { id, value, origin } of changes[node] ?? []) {
        result.push({ target, id, row: value, origin: () => describeOrigin(origin), sources: () => namesIn(origin) });
        if (meter.shouldPause()) yield;
      }
    }
    return result;
  }

  rowsAfter(branch: number, stage: number): JsonObject[] {
    const rows = this.#nodes[this.#graph.stages[branch]?.[stage] ?? -1]?.table.rows.values() ?? [];
    return [...rows].sort(byId).map(({ value }) => value);
  }

  close(): void {
    this.#state = "closed";
    this.#nodes = [];
    this.#usedObjects = new Map();
    this.#unapplied = new Map();
    this.#puts = new Map();
    this.#meter.releaseAll();
  }
}

function merged(earlier: readonly Change[] | undefined, later: readonly Change[]): readonly Change[] {
  return earlier === undefined ? later : [...new Map([...earlier, ...later].map((one) => [one.id, one])).values()];
}
