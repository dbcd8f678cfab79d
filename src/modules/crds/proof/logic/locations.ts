/**
 * The variables of a formula: locations in an object that the old schema accepts, and how the new schema reads each.
 */

import { valueAt } from "../../../../formats/field-path.ts";
import { canonicalJson, isJsonObject, type Json, sameJson } from "../../../../formats/json.ts";
import { each, ownField, type ValuePath } from "../../api/path.ts";
import {
  childOf,
  childrenOf,
  hasDefault,
  mapValuesOf,
  preservesUnknownFields,
  type Schema,
  typeOf,
  undeclared,
} from "../../api/schema.ts";
import { fits, type Test } from "./fits.ts";
import { celFormatOf } from "./formats.ts";
import { type Atom, and, atomic, type Formula, not } from "./formula.ts";

/** In a path such as `labels[*]`, `each` is the value of any one entry of the map, and this is that entry's key. */
export const mapKey = Symbol("its key");
export type Step = string | typeof each | typeof mapKey;

export interface Location {
  readonly key: string;
  /** All that is known of its value. */
  readonly schema: Schema;
  readonly exists: Formula;
  /** The path from the top node. Absent for a location that is not in the object as it is written. */
  readonly steps?: readonly Step[];
  /** If it can have only one: the default of a new field. */
  readonly value?: Json;
  readonly children: Map<Step, Location>;
  /** The location is in a concrete object, so `each` is the first item and cannot be picked. */
  readonly isGiven?: boolean;
  /** The statement that has picked which item or entry `each` stands for. Only one may. */
  pickedBy?: string;
  /** What an update replaces, once a rule has asked for it. */
  stored?: Location;
}

/** A location, with the schema (old or new) that reads it. */
export interface View {
  readonly location: Location;
  readonly schema: Schema;
}

export function topLocation(schema: Schema): Location {
  return { key: "self", schema, exists: true, steps: [], children: new Map() };
}

export function typeIn({ type, "x-kubernetes-int-or-string": isMixed }: Schema): Schema {
  return { type, "x-kubernetes-int-or-string": isMixed };
}

/** A value of which only the type is known. */
export function unconstrainedLocation(
  key: string,
  schema: Schema,
  exists = atomic({ key: `${key} exists` }),
): Location {
  return { key, schema: { ...typeIn(schema), nullable: schema.nullable }, exists, children: new Map() };
}

export function oldSelfLocation(location: Location): Location {
  location.stored ??= { ...topLocation({ ...location.schema, nullable: false }), key: `stored ${location.key}` };
  return location.stored;
}

export function viewOf(location: Location): View {
  return { location, schema: location.schema };
}

/** `each` is the first item or entry. */
export function pathIn(root: Json, steps: readonly Step[]): ValuePath {
  const path: (string | number)[] = [];
  for (const step of steps) {
    const value = valueAt(root, path);
    path.push(typeof step === "string" ? step : isJsonObject(value) ? (Object.keys(value)[0] ?? 0) : 0);
  }
  return path;
}

function readerOf({ steps }: Location, test: (value: Json | undefined) => boolean | undefined): Atom["on"] {
  if (!steps || steps.includes(mapKey)) return undefined;
  return (root: Json) => test(valueAt(root, pathIn(root, steps)));
}

export function passes(location: Location, test: Test): Formula {
  const verdict = location.value === undefined ? undefined : fits(location.value, test);
  return (
    verdict ??
    atomic({
      key: `${location.key} ${canonicalJson(test)}`,
      about: { location: location.key, type: typeOf(location.schema), test },
      on: readerOf(location, (value) => (value === undefined ? undefined : fits(value, test))),
    })
  );
}

export function isNull(location: Location): Formula {
  const mayBe = location.schema.nullable === true || typeOf(location.schema) === "any";
  return mayBe && atomic({ key: `${location.key} is null`, on: readerOf(location, (value) => value === null) });
}

export function isSet(location: Location): Formula {
  return and(location.exists, not(isNull(location)));
}

export function isA(location: Location, type: "object" | "array"): Formula {
  return typeOf(location.schema) === "any" ? passes(location, { type }) : typeOf(location.schema) === type;
}

export function hasAtLeast(location: Location, count: number): Formula {
  return passes(location, location.schema.type === "array" ? { minItems: count } : { minProperties: count });
}

/** The schema of what is at that step; `undefined` if it is pruned. */
export function schemaUnder(schema: Schema, step: Step): Schema | undefined {
  if (step === mapKey) return { type: "string" };
  const declared = step === each ? (schema.items ?? mapValuesOf(schema)) : childOf(schema, step);
  return declared ?? (preservesUnknownFields(schema) ? undeclared : undefined);
}

export function locationUnder(parent: Location, step: Step): Location {
  const known = parent.children.get(step);
  if (known) return known;
  const schema = schemaUnder(parent.schema, step);
  const key = `${parent.key}[${typeof step === "string" ? JSON.stringify(step) : step.description}]`;
  const steps: Location["steps"] = parent.steps && [...parent.steps, step];
  const bare = { ...topLocation(schema ?? undeclared), key, steps, isGiven: parent.isGiven };
  const isOptional = (name: string): boolean =>
    !parent.schema.required?.includes(name) && !hasDefault(ownField(parent.schema.properties, name));
  const isThere =
    typeof step === "string"
      ? and(
          isA(parent, "object"),
          !isOptional(step) || atomic({ key: `${key} exists`, on: readerOf(bare, (value) => value !== undefined) }),
        )
      : hasAtLeast(parent, 1);
  const location = { ...bare, exists: and(schema !== undefined, isSet(parent), isThere) };
  parent.children.set(step, location);
  return location;
}

/** Where the two schemas may read different values, the view is of an unconstrained location. */
export function viewUnder({ location: parent, schema: above }: View, step: Step): View {
  const [from, to] = [schemaUnder(parent.schema, step), schemaUnder(above, step)];
  const location = locationUnder(parent, step);
  const schema = to ?? undeclared;
  if (parent.steps && (from && to ? readAlike(from, to) : from === to)) return { location, schema };
  const isNew = parent.steps !== undefined && from === undefined && typeof step === "string";
  if (isNew && !hasDefault(to)) return { location, schema };
  const key = `new ${location.key}`;
  if (isNew && hasDefault(to) && typeof to.default !== "object") {
    const filled = unconstrainedLocation(key, to, and(isSet(parent), isA(parent, "object")));
    return { location: { ...filled, schema: { ...filled.schema, nullable: false }, value: to.default }, schema };
  }
  const exists = and(isSet(parent), atomic({ key: `${key} exists` }));
  return { location: unconstrainedLocation(key, schema, exists), schema };
}

/** Whether a rule takes a value for the same kind of thing under both. */
export function typedAlike(old: Schema, next: Schema): boolean {
  return typeOf(old) === typeOf(next) && celFormatOf(old) === celFormatOf(next);
}

function readAlike(old: Schema, next: Schema): boolean {
  return typedAlike(old, next) && !old.nullable === !next.nullable && sameJson(old.default, next.default);
}

export function mergeAlike(old: Schema, next: Schema): boolean {
  const merging = (schema: Schema): unknown => [
    schema["x-kubernetes-list-type"] ?? "atomic",
    schema["x-kubernetes-list-map-keys"] ?? [],
  ];
  return sameJson(merging(old), merging(next));
}

/** Whether the whole of a value is the same to both. */
function whollyAlike(old: Schema, next: Schema): boolean {
  if (old === next) return true;
  if (!typedAlike(old, next) || !mergeAlike(old, next) || preservesUnknownFields(old) !== preservesUnknownFields(next))
    return false;
  return [...new Set([...childrenOf(old), ...childrenOf(next)].map(([step]) => step))].every((step) => {
    const [from, to] = [schemaUnder(old, step), schemaUnder(next, step)];
    if (!from) return step !== each && !hasDefault(to);
    return to !== undefined && readAlike(from, to) && whollyAlike(from, to);
  });
}

/** Two views with the same identity are of the same value. */
export function identityOf({ location, schema }: View): string {
  return location.steps && whollyAlike(location.schema, schema) ? location.key : `new ${location.key}`;
}
