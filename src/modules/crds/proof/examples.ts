/** Generates candidate values from schemas: from a model of a formula, and by small changes to a value. */
import { canonicalJson, isJsonObject, isList, type Json, type JsonObject } from "../../../formats/json.ts";
import { each, ownField } from "../api/path.ts";
import { type CelRule, childOf, rulesOf, type Schema, typeOf, undeclared } from "../api/schema.ts";
import { ruleTokens } from "../schema/cel/tokens.ts";
import { isSurelyAccepted } from "./accepts.ts";
import { constraintsOn, type Formula, isTrueIn, type Model, modelsOf } from "./logic/formula.ts";
import { isNull, type Location, mapKey, schemaUnder, topLocation } from "./logic/locations.ts";
import { solve } from "./logic/solver.ts";
import { factsUnder } from "./translate/facts.ts";

/** The names, strings and numbers in some rules, which are the ones worth trying. */
export interface Hints {
  readonly words: readonly string[];
  readonly numbers: readonly number[];
}

const limits = { work: 100_000, models: 6, tries: 40, charactersPerTry: 1000, size: 2048, hintedSize: 300 };
const examples = new WeakMap<Schema, Json | undefined>();

export function hintsIn(rules: readonly CelRule[]): Hints {
  const tokens = [...new Set(rules.flatMap(({ rule }) => ruleTokens(rule)))];
  return {
    words: tokens.flatMap((token) => /^(?:['"]+|_*(?=[a-zA-Z]))([^'"]*?)['"_]*$/.exec(token)?.[1] ?? []),
    numbers: tokens.map(Number).filter(Number.isSafeInteger),
  };
}

/** A few values of the location that may make the formula true. */
export function* valuesFor(top: Location, formula: Formula): Generator<Json> {
  let count = 0;
  for (const model of modelsOf(formula, { work: limits.work })) {
    const value = built(top, model);
    if (value !== undefined) yield value;
    if (++count === limits.models) return;
  }
}

/** The seeds, then what one change makes of them, then two, and so on, each once. Large ones count for more. */
export function* breadthFirst(
  seeds: Iterable<Json>,
  changesOf: (value: Json) => Iterable<Json>,
  tries: number,
): Generator<Json> {
  const [seen, sources] = [new Set<string>(), [seeds]];
  let left = tries;
  for (const source of sources) {
    for (const value of source) {
      const key = canonicalJson(value);
      if (seen.has(key)) continue;
      seen.add(key);
      yield value;
      left -= 1 + key.length / limits.charactersPerTry;
      if (left <= 0) return;
      sources.push(changesOf(value));
    }
  }
}

export function first<T>(all: Iterable<T>, isWanted: (one: T) => boolean): T | undefined {
  for (const one of all) if (isWanted(one)) return one;
  return undefined;
}

/** A small value that the schema surely accepts. */
function exampleOf(schema: Schema): Json | undefined {
  if (!examples.has(schema)) {
    const [top, hints] = [topLocation(schema), hintsIn(rulesOf(schema))];
    const all = breadthFirst(valuesFor(top, factsUnder(top)), (one) => variantsOf(one, schema, hints), limits.tries);
    examples.set(
      schema,
      first(all, (one) => isSurelyAccepted(one, schema)),
    );
  }
  return examples.get(schema);
}

function built(location: Location, model: Model): Json | undefined {
  if (isTrueIn(model, isNull(location))) return null;
  const { schema, children } = location;
  const { value, size = 0 } = solve(typeOf(schema), constraintsOn(location.key, model)) ?? {};
  if (typeof value !== "object") return value;
  if (schema.enum?.length) return schema.enum[0];
  const made = new Map(
    [...children].flatMap(([step, child]) => (isTrueIn(model, child.exists) ? [[step, built(child, model)]] : [])),
  );
  if ([...made.values()].includes(undefined)) return undefined;
  const [item, key] = [made.get(each), made.get(mapKey)];
  if (isList(value)) return paddedList(item === undefined ? [] : [item], schema, size);
  const entry = item === undefined && key === undefined ? [] : [[String(key ?? "a"), item ?? exampleUnder(schema)]];
  const fields = [...made].filter(([step]) => typeof step === "string");
  const required = (schema.required ?? []).flatMap((name) =>
    made.has(name) ? [] : [[name, exampleUnder(schema, name)]],
  );
  const entries = [...entry, ...required, ...fields];
  if (entries.some(([, one]) => one === undefined)) return undefined;
  return paddedObject(Object.fromEntries(entries), schema, size);
}

function exampleUnder(schema: Schema, name?: string): Json | undefined {
  const child = schemaUnder(schema, name ?? each);
  return child && exampleOf(child);
}

/** Pads the list to `size`, with distinct items where that is easy. */
function paddedList(items: readonly Json[], schema: Schema, size: number): Json | undefined {
  if (items.length >= size) return items;
  const [of, sample = exampleUnder(schema)] = [schema.items ?? undeclared, items[0]];
  if (sample === undefined || size > limits.size) return undefined;
  const keys = schema["x-kubernetes-list-map-keys"];
  const others = Array.from({ length: size - items.length }, (_, index) => {
    const other = sibling(sample, of, items.length + index, keys);
    return other !== undefined && isSurelyAccepted(other, of) ? other : sample;
  });
  return [...items, ...others];
}

/** The nth of a row of distinct values that begins with `sample`. */
function sibling(sample: Json, schema: Schema, nth: number, keys?: readonly string[]): Json | undefined {
  if (nth === 0) return sample;
  if (schema.enum?.length) return schema.enum.filter((choice) => choice !== sample)[nth - 1];
  if (typeof sample === "string" && /\d$/.test(sample)) return `${sample.slice(0, -1)}${Number(sample.at(-1)) + nth}`;
  if (typeof sample === "string") return `${sample}${nth.toString(26).replace(/./g, asLetter)}`;
  if (typeof sample === "number") return sample + nth;
  if (!isJsonObject(sample)) return typeof sample === "boolean" ? !sample : undefined;
  const names = keys ?? Object.keys(sample);
  const changes = names.map((name) => {
    const [field, of] = [ownField(sample, name), childOf(schema, name) ?? undeclared];
    const other = field === undefined ? undefined : sibling(field, of, nth);
    return [name, other !== undefined && isSurelyAccepted(other, of) ? other : field];
  });
  return { ...sample, ...Object.fromEntries(changes) };
}

function asLetter(digit: string): string {
  return (Number.parseInt(digit, 26) + 10).toString(36);
}

function paddedObject(object: JsonObject, schema: Schema, size: number): Json | undefined {
  if (size > limits.size) return undefined;
  const entries = new Map(Object.entries(object));
  for (const name of [...Object.keys(schema.properties ?? {}), ...Array.from({ length: size }, (_, at) => `a${at}`)]) {
    if (entries.size >= size) break;
    const value = entries.has(name) ? undefined : exampleUnder(schema, name);
    if (value !== undefined) entries.set(name, value);
  }
  return Object.fromEntries(entries);
}

/** What one small change makes of a value. The schema need not accept it. */
export function* variantsOf(value: Json, schema: Schema, hints: Hints): Generator<Json> {
  if (schema.enum?.length) yield* schema.enum;
  else if (isList(value)) yield* listVariants(value, schema, hints);
  else if (isJsonObject(value)) yield* objectVariants(value, schema, hints);
  else yield* scalarVariants(value, schema, hints);
}

function sizesIn({ numbers }: Hints): number[] {
  return numbers.flatMap((one) => [one, one + 1]).filter((one) => one <= limits.hintedSize);
}

function* scalarVariants(value: Json, schema: Schema, hints: Hints): Generator<Json> {
  if (typeof value === "boolean") yield !value;
  if (typeof value === "number") yield* [value, ...hints.numbers].flatMap((one) => [one + 1, one - 1, one]);
  if (typeof value === "string") {
    yield* [`${value}a`, `${value}0`, `${value}A`, value.replace(/\d/g, "1"), `${value}/`];
    yield* sizesIn(hints).map((size) => value.padEnd(size, "a"));
    yield* hints.words;
  }
  if (["any", "int-or-string"].includes(typeOf(schema))) yield* [0, "a"];
}

function* listVariants(items: readonly Json[], schema: Schema, hints: Hints): Generator<Json> {
  const [head = exampleUnder(schema), ...tail] = items;
  if (head === undefined) return;
  yield [...items, head];
  for (const other of variantsOf(head, schema.items ?? undeclared, hints))
    yield* [
      [other, ...tail],
      [...items, other],
    ];
  for (const size of sizesIn(hints))
    if (size <= (schema.maxItems ?? size)) yield paddedList(items, schema, size) ?? items;
  yield items.slice(0, -1);
}

function* objectVariants(object: JsonObject, schema: Schema, hints: Hints): Generator<Json> {
  const names = [...Object.keys({ ...object, ...schema.properties }), ...(schemaUnder(schema, each) ? ["a"] : [])];
  const named = names.filter((name) => hints.words.includes(name));
  // With no field to go by, as when two objects are compared, any will do.
  for (const name of new Set([...named, ...Object.keys(object), ...(named.length > 0 ? [] : names.slice(0, 4))])) {
    const [field, of] = [ownField(object, name), schemaUnder(schema, name)];
    const example = field === undefined ? exampleUnder(schema, name) : undefined;
    if (example !== undefined) yield { ...object, [name]: example };
    if (field === undefined || !of) continue;
    for (const other of variantsOf(field, of, hints)) yield { ...object, [name]: other };
    if (!schema.required?.includes(name))
      yield Object.fromEntries(Object.entries(object).filter(([key]) => key !== name));
  }
  const entry = exampleUnder(schema);
  if (entry !== undefined)
    for (const key of scalarVariants("a", { type: "string" }, hints)) yield { ...object, [String(key)]: entry };
}
