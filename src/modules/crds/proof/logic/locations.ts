/** The places in an object that the old schema accepts, and what each is to the new schema. */

import { valueAt } from "../../../../formats/field-path.ts";
import { canonicalJson, isJsonObject, type Json, sameJson } from "../../../../formats/json.ts";
import { each, own, type ValuePath } from "../../api/path.ts";
import {
  childOf,
  childrenOf,
  hasDefault,
  preserves,
  type Schema,
  typeOf,
  undeclared,
  valuesOf,
} from "../../api/schema.ts";
import { fits, type Test } from "./fits.ts";
import { celFormatOf } from "./formats.ts";
import { type Atom, and, type Formula, not, stated } from "./formula.ts";

/** The key of the one entry of a map that `each` stands for. */
export const itsKey = Symbol("its key");
export type Step = string | typeof each | typeof itsKey;

export interface Place {
  readonly key: string;
  /** All that is known of its value. */
  readonly schema: Schema;
  readonly exists: Formula;
  /** From the top of the object. Absent for a place that is not in the object as it is written. */
  readonly steps?: readonly Step[];
  /** If it can have only one: the default of a new field. */
  readonly value?: Json;
  readonly children: Map<Step, Place>;
  /** It is in an object at hand, where `each` is the first item and cannot be picked. */
  readonly isGiven?: boolean;
  /** The statement that has picked which item or entry `each` stands for. Only one may. */
  pickedBy?: string;
  /** What an update replaces, once a rule has asked for it. */
  stored?: Place;
}

/** A place, with the schema of the side that looks at it. */
export interface View {
  readonly place: Place;
  readonly schema: Schema;
}

export function topPlace(schema: Schema): Place {
  return { key: "self", schema, exists: true, steps: [], children: new Map() };
}

export function typeIn({ type, "x-kubernetes-int-or-string": isMixed }: Schema): Schema {
  return { type, "x-kubernetes-int-or-string": isMixed };
}

/** A value of which only the type is known. */
export function loosePlace(key: string, schema: Schema, exists = stated({ key: `${key} exists` })): Place {
  return { key, schema: { ...typeIn(schema), nullable: schema.nullable }, exists, children: new Map() };
}

export function storedPlace(place: Place): Place {
  place.stored ??= { ...topPlace({ ...place.schema, nullable: false }), key: `stored ${place.key}` };
  return place.stored;
}

export function viewOf(place: Place): View {
  return { place, schema: place.schema };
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

function readerOf({ steps }: Place, judge: (value: Json | undefined) => boolean | undefined): Atom["on"] {
  if (!steps || steps.includes(itsKey)) return undefined;
  return (root: Json) => judge(valueAt(root, pathIn(root, steps)));
}

export function passes(place: Place, test: Test): Formula {
  const verdict = place.value === undefined ? undefined : fits(place.value, test);
  return (
    verdict ??
    stated({
      key: `${place.key} ${canonicalJson(test)}`,
      about: { place: place.key, type: typeOf(place.schema), test },
      on: readerOf(place, (value) => (value === undefined ? undefined : fits(value, test))),
    })
  );
}

export function isNull(place: Place): Formula {
  const mayBe = place.schema.nullable === true || typeOf(place.schema) === "any";
  return mayBe && stated({ key: `${place.key} is null`, on: readerOf(place, (value) => value === null) });
}

export function isSet(place: Place): Formula {
  return and(place.exists, not(isNull(place)));
}

export function isA(place: Place, type: "object" | "array"): Formula {
  return typeOf(place.schema) === "any" ? passes(place, { type }) : typeOf(place.schema) === type;
}

export function hasAtLeast(place: Place, count: number): Formula {
  return passes(place, place.schema.type === "array" ? { minItems: count } : { minProperties: count });
}

/** The schema of what is at that step; `undefined` if it is pruned. */
export function schemaUnder(schema: Schema, step: Step): Schema | undefined {
  if (step === itsKey) return { type: "string" };
  const declared = step === each ? (schema.items ?? valuesOf(schema)) : childOf(schema, step);
  return declared ?? (preserves(schema) ? undeclared : undefined);
}

export function placeUnder(parent: Place, step: Step): Place {
  const known = parent.children.get(step);
  if (known) return known;
  const schema = schemaUnder(parent.schema, step);
  const key = `${parent.key}[${typeof step === "string" ? JSON.stringify(step) : step.description}]`;
  const steps: Place["steps"] = parent.steps && [...parent.steps, step];
  const bare = { ...topPlace(schema ?? undeclared), key, steps, isGiven: parent.isGiven };
  const isOptional = (name: string): boolean =>
    !parent.schema.required?.includes(name) && !hasDefault(own(parent.schema.properties, name));
  const isThere =
    typeof step === "string"
      ? and(
          isA(parent, "object"),
          !isOptional(step) || stated({ key: `${key} exists`, on: readerOf(bare, (value) => value !== undefined) }),
        )
      : hasAtLeast(parent, 1);
  const place = { ...bare, exists: and(schema !== undefined, isSet(parent), isThere) };
  parent.children.set(step, place);
  return place;
}

/** Where the two schemas may read different values, the view is of a loose place, about which nothing is assumed. */
export function viewUnder({ place: parent, schema: above }: View, step: Step): View {
  const [from, to] = [schemaUnder(parent.schema, step), schemaUnder(above, step)];
  const place = placeUnder(parent, step);
  const schema = to ?? undeclared;
  if (parent.steps && (from && to ? readAlike(from, to) : from === to)) return { place, schema };
  const isNew = parent.steps !== undefined && from === undefined && typeof step === "string";
  if (isNew && !hasDefault(to)) return { place, schema };
  const key = `new ${place.key}`;
  if (isNew && hasDefault(to) && typeof to.default !== "object") {
    const filled = loosePlace(key, to, and(isSet(parent), isA(parent, "object")));
    return { place: { ...filled, schema: { ...filled.schema, nullable: false }, value: to.default }, schema };
  }
  const exists = and(isSet(parent), stated({ key: `${key} exists` }));
  return { place: loosePlace(key, schema, exists), schema };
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
export function whollyAlike(old: Schema, next: Schema): boolean {
  if (old === next) return true;
  if (!typedAlike(old, next) || !mergeAlike(old, next) || preserves(old) !== preserves(next)) return false;
  return [...new Set([...childrenOf(old), ...childrenOf(next)].map(([step]) => step))].every((step) => {
    const [from, to] = [schemaUnder(old, step), schemaUnder(next, step)];
    if (!from) return step !== each && !hasDefault(to);
    return to !== undefined && readAlike(from, to) && whollyAlike(from, to);
  });
}

/** Two views with one name are of the same value. */
export function nameOf({ place, schema }: View): string {
  return place.steps && whollyAlike(place.schema, schema) ? place.key : `new ${place.key}`;
}
