/** Parses one stage. */
import { isJsonObject, isList, type Json, type JsonObject } from "../../../../formats/json.ts";
import { PipelineError } from "../api/errors.ts";
import type { Language } from "../api/types.ts";
import { parseExpression } from "../expressions/expression.ts";
import type { Expression, MapEntry, MapExpression, Path } from "../expressions/syntax/tree.ts";
import { suggest } from "./suggest.ts";

export const stageNames: readonly string[] = [
  "@join",
  "@select",
  "@project",
  "@unwind",
  "@demux",
  "@gather",
  "@mux",
  "@groupBy",
  "@distinct",
  "@inputs",
  "@output",
];

/** A stage as written. */
export interface RawStage {
  readonly name: string;
  /** Such as `pipeline[1]`. */
  readonly location: string;
  readonly argument: Json;
}

export type Stage = Pick<RawStage, "name" | "location"> & StageBody;

type StageBody =
  | JoinStage
  | { readonly kind: "select"; readonly predicate: Expression }
  /** The map form of `@project` is a single fragment. */
  | { readonly kind: "merge"; readonly fragments: readonly Expression[] }
  /** Its entries are applied strictly in order, each replacing what is there. */
  | { readonly kind: "assign"; readonly map: MapExpression }
  | { readonly kind: "unwind"; readonly path: Path }
  | { readonly kind: "gather"; readonly key: Expression; readonly path: Path }
  | { readonly kind: "groupBy"; readonly key: Expression; readonly value: Expression; readonly distinct: boolean }
  | { readonly kind: "distinct" };

export interface JoinStage {
  readonly kind: "join";
  readonly predicate: Expression;
  /** The inputs that take part in the join, or `undefined` for all of the branch's inputs. */
  readonly inputs: readonly string[] | undefined;
  readonly soft: readonly string[];
  readonly index: ReadonlyMap<string, Expression>;
}

export function locationOf({ name, location }: Pick<RawStage, "name" | "location">): string {
  return `${location}.${name}`;
}

export function parseRawStage(json: Json, location: string): RawStage {
  const entries: [string, Json | undefined][] =
    typeof json === "string" ? [[json, null]] : isJsonObject(json) ? Object.entries(json) : [];
  const [first] = entries;
  if (first === undefined || entries.length > 1) {
    const fix = entries.length > 1 ? "; make each key an item of a list" : ', such as {"@select": ...}';
    throw new PipelineError(location, `a stage is a map with one key${fix}`);
  }
  const [name, argument = null] = first;
  if (name === "@merge" || name === "@set")
    throw new PipelineError(location, `${name} is not a stage; use a @project list that starts with {"$.": "$."}`);
  if (!stageNames.includes(name))
    throw new PipelineError(location, `there is no stage "${name}"; ${suggest(name, stageNames)}`);
  return { name, location, argument };
}

export function parseStage(text: RawStage, language: Language): Stage {
  return { name: text.name, location: text.location, ...parseStageBody(text, locationOf(text), language) };
}

function parseStageBody({ name, argument }: RawStage, at: string, language: Language): StageBody {
  switch (name) {
    case "@join":
      return parseJoin(argument, at, language);
    case "@select":
      return { kind: "select", predicate: parseExpression(argument, at, language) };
    case "@project":
      return parseProject(argument, at, language);
    case "@unwind":
    case "@demux":
      return { kind: "unwind", path: parseField(argument, at, language) };
    case "@gather":
    case "@mux": {
      if (!isList(argument) || argument.length !== 2) throw new PipelineError(at, "takes [key, path]");
      const [key = null, path = null] = argument;
      return {
        kind: "gather",
        key: parseExpression(key, `${at}[0]`, language),
        path: parseField(path, `${at}[1]`, language),
      };
    }
    case "@groupBy":
      return parseGroupBy(argument, at, language);
    default:
      if (argument !== null && !(isJsonObject(argument) && Object.keys(argument).length === 0))
        throw new PipelineError(at, "takes no argument; to compare some fields only, @project them first");
      return { kind: "distinct" };
  }
}

function parseJoin(argument: Json, at: string, language: Language): JoinStage {
  const listed = isList(argument);
  if (listed && argument.length !== 1 && argument.length !== 2)
    throw new PipelineError(at, "takes a predicate, or [predicate, {soft, index}]");
  const [predicate = null, options = null] = listed ? argument : [argument];
  if (predicate === null) throw new PipelineError(at, "needs a predicate; use true to keep every combination");
  const { inputs, soft, index } = optionsOf(options, ["soft", "index", "inputs"], `${at}[1]`);
  if (index != null && !(isJsonObject(index) && Object.keys(index).length >= 2))
    throw new PipelineError(`${at}[1].index`, "takes a map from two or more inputs to the key of each");
  const keys = Object.entries(index ?? {}).map(
    ([name, key]) => [name, parseExpression(key ?? null, `${at}[1].index.${name}`, language)] as const,
  );
  return {
    kind: "join",
    predicate: parseExpression(predicate, listed ? `${at}[0]` : at, language),
    inputs: inputs == null ? undefined : parseNames(inputs, `${at}[1].inputs`),
    soft: parseNames(soft ?? [], `${at}[1].soft`),
    index: new Map(keys),
  };
}

function parseGroupBy(argument: Json, at: string, language: Language): StageBody {
  if (!isList(argument) || argument.length < 2 || argument.length > 3)
    throw new PipelineError(at, "takes [key, value] or [key, value, {distinct: true}]");
  const [key = null, value = null, options = null] = argument;
  if (key === null) throw new PipelineError(`${at}[0]`, "the key cannot be null; for one group, use a constant");
  const { distinct = false } = optionsOf(options, ["distinct"], `${at}[2]`);
  if (typeof distinct !== "boolean") throw new PipelineError(`${at}[2].distinct`, "must be true or false");
  return {
    kind: "groupBy",
    key: parseExpression(key, `${at}[0]`, language),
    value: parseExpression(value ?? "$", `${at}[1]`, language),
    distinct,
  };
}

function parseProject(argument: Json, at: string, language: Language): StageBody {
  const parseFragment = (json: Json, location: string): Expression => {
    const tree = parseExpression(json, location, language);
    if (tree.kind === "list" || (tree.kind === "literal" && !isJsonObject(tree.value)))
      throw new PipelineError(location, "must yield a map");
    return tree;
  };
  if (!isList(argument)) return { kind: "merge", fragments: [parseFragment(argument, at)] };
  const fragments = argument.map((json, index) => parseFragment(json, `${at}[${index}]`));
  if (language.dialect.fragments === "merge") return { kind: "merge", fragments };
  return { kind: "assign", map: { kind: "map", location: at, entries: fragments.flatMap(assignmentsOf) } };
}

/** Only keys written in the pipeline are dotted paths. Those of a computed map are data. */
function assignmentsOf(fragment: Expression): MapEntry[] {
  const pathTo = (keys: readonly string[], { location }: Expression): Path => ({
    kind: "path",
    location,
    root: "$",
    steps: keys.map((key) => ({ kind: "key", key })),
  });
  if (fragment.kind !== "map") return [{ key: pathTo([], fragment), value: fragment }];
  const dotted = fragment.entries
    .flatMap(({ key, value }) => (typeof key === "string" ? [{ key, value }] : []))
    .sort((left, right) => (left.key < right.key ? -1 : 1))
    .map(({ key, value }) => ({ key: pathTo(key.split("."), value), value }));
  return [...fragment.entries.filter(({ key }) => typeof key !== "string"), ...dotted];
}

function parseField(json: Json, at: string, language: Language): Path {
  const tree = typeof json === "string" ? parseExpression(json, at, language) : undefined;
  if (tree?.kind !== "path" || tree.steps.length === 0)
    throw new PipelineError(at, 'must be the path of a field, such as "$.spec.ports"');
  return tree;
}

export function parseNames(json: Json, at: string): readonly string[] {
  if (!isList(json) || !json.every((name): name is string => typeof name === "string" && name !== ""))
    throw new PipelineError(at, "takes a list of names");
  const twice = json.find((name, index) => json.indexOf(name) !== index);
  if (twice !== undefined) throw new PipelineError(at, `names "${twice}" twice`);
  return json;
}

function optionsOf(json: Json, known: readonly string[], at: string): JsonObject {
  if (json === null) return {};
  if (!isJsonObject(json)) throw new PipelineError(at, `must be a map of options: ${known.join(", ")}`);
  const unknown = Object.keys(json).find((key) => !known.includes(key));
  if (unknown !== undefined) throw new PipelineError(at, `there is no option "${unknown}"; ${suggest(unknown, known)}`);
  return json;
}
