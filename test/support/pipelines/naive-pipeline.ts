/** Evaluates a whole pipeline from scratch by nested loops. It shares nothing with the engine but its expressions. */
import { canonicalJson, isJsonObject, type Json, type JsonObject } from "../../../src/formats/json.ts";
import { EvaluationError } from "../../../src/modules/pipelines/engine/api/errors.ts";
import {
  compileExpression,
  compilePredicate,
  parseExpression,
} from "../../../src/modules/pipelines/engine/expressions/expression.ts";
import { createContext } from "../../../src/modules/pipelines/engine/expressions/values/context.ts";
import { languageOf } from "./expressions.ts";

type Id = string | number | readonly Id[];
type Row = { readonly id: Id; readonly value: JsonObject };

export interface NaiveBranch {
  readonly inputs: readonly string[];
  /** The paths of `@unwind` and `@gather`, and the keys of `@project` fragments, are plain dotted ones. */
  readonly stages: readonly JsonObject[];
  readonly output: string;
}

/** A row that fails is dropped and counted. Branches come after those that they read. */
export class NaivePipeline {
  readonly rowErrors = { inJoins: 0, elsewhere: 0 };
  readonly #dialect: "classic" | "successor";
  readonly #nowMs: number;

  constructor(dialect: "classic" | "successor", nowMs: number) {
    this.#dialect = dialect;
    this.#nowMs = nowMs;
  }

  rows(branches: readonly NaiveBranch[], sources: ReadonlyMap<string, ReadonlyMap<string, JsonObject>>): JsonObject[] {
    const streams = new Map<string, Row[]>();
    for (const [name, objects] of sources)
      streams.set(
        name,
        [...objects].map(([id, value]) => ({ id, value })),
      );
    for (const [place, { inputs, stages, output }] of branches.entries()) {
      let rows = streams.get(inputs[0] ?? "") ?? [];
      for (const stage of stages) {
        const [name = "", argument = null] = Object.entries(stage)[0] ?? [];
        rows = name === "@join" ? this.#join(argument, inputs, streams) : this.#stage(name, argument, rows);
      }
      streams.set(
        output,
        (streams.get(output) ?? []).concat(rows.map(({ id, value }) => ({ id: [place, id], value }))),
      );
    }
    return this.#each(streams.get("Out") ?? [], "elsewhere", ({ value }) => {
      const name = read(value, "$.metadata.name");
      if (typeof name !== "string" || name === "") throw new EvaluationError("", "no name");
      return [value];
    });
  }

  #stage(name: string, argument: Json, rows: readonly Row[]): Row[] {
    const each = <Out>(step: (row: Row) => Out[]): Out[] => this.#each(rows, "elsewhere", step);
    const [keyText = null, valueText = null, options] = Array.isArray(argument) ? (argument as Json[]) : [];
    if (name === "@select") {
      const holds = this.#compile(argument, compilePredicate);
      return each((row) => (holds(row.value) ? [row] : []));
    }
    if (name === "@project") {
      const parts = [argument].flat().map((fragment) => this.#compile(fragment, compileExpression));
      const assigns = Array.isArray(argument) && this.#dialect === "successor";
      const combine = (built: Json, part: Json): Json =>
        assigns
          ? Object.entries(part ?? {}).reduce((map, [key, inner]) => write(map, key.split("."), inner), built)
          : merge(built, part);
      return each(({ id, value }) => [
        { id, value: parts.map((part) => part(value) ?? null).reduce(combine, {}) as JsonObject },
      ]);
    }
    if (name === "@unwind") {
      return each(({ id, value }) => {
        const list = read(value, String(argument)) ?? [];
        if (!Array.isArray(list)) throw new EvaluationError("", "no list");
        return list.map((item, index) => {
          const child = write(value, keysOf(String(argument)), item);
          const old = read(child, "$.metadata.name");
          const renames = this.#dialect === "classic" && typeof old === "string";
          return { id: [id, index], value: renames ? write(child, ["metadata", "name"], `${old}-${index}`) : child };
        });
      });
    }
    const keyOf = this.#compile(name === "@distinct" ? "$" : keyText, compileExpression);
    const itemOf = this.#compile(valueText ?? "$", compileExpression);
    const members = each((row) => [{ ...row, key: keyOf(row.value) ?? null, item: itemOf(row.value) ?? null }])
      .filter(({ key, item }) => name !== "@gather" || (key !== null && item !== null))
      .sort((left, right) => compareIds(left.id, right.id));
    return unique(members.map(({ key }) => key)).map((key) => {
      const id = typeof key === "string" ? key : `\0${canonicalJson(key)}`;
      const group = members.filter((member) => canonicalJson(member.key) === canonicalJson(key));
      const lowest = group[0]?.value ?? {};
      group.sort((left, right) => compareValues(left.item, right.item));
      const [values, documents] = [group.map(({ item }) => item), group.map(({ value }) => value)];
      if (name === "@distinct") return { id, value: lowest };
      if (name === "@gather") return { id, value: write(lowest, keysOf(String(valueText)), values) };
      const collapse = isJsonObject(options) && options.distinct === true ? unique : (all: Json[]) => all;
      return { id, value: { key, values: collapse(values), documents: collapse(documents) } };
    });
  }

  /** Takes `[{"@and": conjuncts}, options]`. */
  #join(argument: Json, inputs: readonly string[], streams: ReadonlyMap<string, readonly Row[]>): Row[] {
    const [{ "@and": conjuncts }, { soft = [], index = {} }] = argument as [
      { "@and": Json[] },
      { soft?: string[]; index?: Record<string, string> },
    ];
    const mentions = (conjunct: Json): string[] =>
      inputs.filter((name) => canonicalJson(conjunct).includes(`$.${name}.`));
    const matching = (rows: readonly Row[], terms: readonly Json[], names: readonly string[]): Row[] => {
      const keys = names.flatMap((name) => index[name]?.replace("$", `$.${name}`) ?? []);
      const equal = keys.slice(1).map((key) => ({ "@eq": [keys[0] ?? null, key] }));
      const holds = this.#compile({ "@and": [...equal, ...terms] }, compilePredicate);
      return this.#each(rows, "inJoins", (row) => (holds(row.value) ? [row] : []));
    };
    const extend = (ids: readonly Id[], value: JsonObject, name: string): Row[] =>
      (streams.get(name) ?? []).map((row) => ({ id: [...ids, row.id], value: { ...value, [name]: row.value } }));

    const bound = inputs.filter((name) => !soft.includes(name));
    let rows: Row[] = [{ id: [], value: {} }];
    for (const name of bound) rows = rows.flatMap(({ id, value }) => extend(id as Id[], value, name));
    const isInner = (conjunct: Json): boolean =>
      soft.length === 0 || (mentions(conjunct).length > 1 && !soft.some((name) => mentions(conjunct).includes(name)));
    rows = matching(rows, conjuncts.filter(isInner), bound);
    for (const name of soft) {
      const terms = conjuncts.filter(
        (conjunct) =>
          !isInner(conjunct) && (soft.findLast((other) => mentions(conjunct).includes(other)) ?? name) === name,
      );
      const pair = [bound.find((other) => other in index) ?? "", name];
      rows = rows.flatMap(({ id, value }) => {
        const matches = matching(extend([id], value, name), terms, pair);
        return matches.length > 0 ? matches : [{ id: [id], value: { ...value, [name]: null } }];
      });
      bound.push(name);
    }
    return rows;
  }

  #compile<Result>(
    json: Json,
    compile: (
      ...args: Parameters<typeof compileExpression>
    ) => (...args: Parameters<ReturnType<typeof compileExpression>>) => Result,
  ): (row: Json) => Result {
    const language = languageOf({ dialect: this.#dialect });
    const closure = compile(parseExpression(json, "naive", language), language);
    return (row) => closure(row, createContext({ nowMs: () => this.#nowMs, random: () => 0 }, language.limits));
  }

  #each<Out>(rows: readonly Row[], where: "inJoins" | "elsewhere", step: (row: Row) => Out[]): Out[] {
    return rows.flatMap((row) => {
      try {
        return step(row);
      } catch (error) {
        if (!(error instanceof EvaluationError)) throw error;
        this.rowErrors[where] += 1;
        return [];
      }
    });
  }
}

const keysOf = (path: string): string[] => path.split(".").slice(1);

function read(value: Json, path: string): Json | undefined {
  return keysOf(path).reduce<Json | undefined>((map, key) => (isJsonObject(map) ? map[key] : undefined), value);
}

function write(target: Json | undefined, [key = "", ...rest]: readonly string[], value: Json): JsonObject {
  const map = isJsonObject(target) ? target : {};
  return { ...map, [key]: rest.length === 0 ? value : write(map[key], rest, value) };
}

function merge(left: Json | undefined, right: Json): Json {
  if (Array.isArray(left) && Array.isArray(right)) return [...left, ...right];
  if (!isJsonObject(left) || !isJsonObject(right)) return right;
  const merged = Object.entries(right).map(([key, value]) => [key, merge(left[key], value ?? null)]);
  return { ...left, ...Object.fromEntries(merged) };
}

function unique(values: Json[]): Json[] {
  return [...new Map(values.map((value) => [canonicalJson(value), value])).values()];
}

function compareValues(left: Json, right: Json): number {
  const rank = (value: Json): Id =>
    typeof value === "number" ? [0, value] : typeof value === "string" ? [1, value] : [2, canonicalJson(value)];
  return compareIds(rank(left), rank(right));
}

function compareIds(left: Id, right: Id): number {
  if (typeof left !== "object" || typeof right !== "object") return left < right ? -1 : left > right ? 1 : 0;
  const orders = left.slice(0, right.length).map((part, place) => compareIds(part, right[place] ?? ""));
  return orders.find((order) => order !== 0) ?? left.length - right.length;
}
