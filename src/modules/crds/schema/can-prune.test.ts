import fc from "fast-check";
import { expect, test } from "vitest";
import { integer, kept, object, text } from "../api/crd.test-support.ts";
import { canPrune } from "./can-prune.ts";
import { pruneAndDefault } from "./prune.ts";

const under = (schema) => object({ a: schema });
const list = (items, more = {}) => ({ type: "array", items, ...more });

test.for([
  ["a new field", object({}), object({ b: text }), false],
  ["a tighter bound", integer, { ...integer, maximum: 1 }, false],
  ["another scalar type", integer, text, false],
  ["a field that is kept in place of being declared", object({ b: text }), kept, false],
  ["a removed field", list(object({ b: text })), list(object({})), true],
  ["a scalar type for a field that was kept", kept, { ...kept, properties: { b: text } }, true],
  ["a null that is no longer kept", { ...text, nullable: true }, text, true],
  ["a new embedded resource", kept, { ...kept, "x-kubernetes-embedded-resource": true }, true],
])("%s", ([, old, next, expected]) => {
  expect(canPrune(under(old), under(next))).toBe(expected);
});

const key = fc.constantFrom("a", "b", "metadata", "kind");
const rarely = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, { arbitrary, weight: 1 });
const schemaOf = (depth) =>
  fc.record({
    nullable: rarely(fc.constant(true)),
    default: rarely(rarely(fc.constant("d"))),
    "x-kubernetes-preserve-unknown-fields": rarely(fc.constant(true)),
    "x-kubernetes-embedded-resource": rarely(rarely(fc.constant(true))),
    ...(depth > 0 && {
      properties: fc.dictionary(key, schemaOf(depth - 1), { maxKeys: 2 }),
      additionalProperties: rarely(fc.oneof(fc.boolean(), schemaOf(depth - 1))),
      items: rarely(schemaOf(depth - 1)),
    }),
  });
const valueAtMost = (depth) =>
  depth === 0
    ? fc.constantFrom(null, "x", 1)
    : fc.oneof(
        valueAtMost(0),
        fc.array(valueAtMost(depth - 1), { maxLength: 2 }),
        fc.dictionary(key, valueAtMost(depth - 1)),
      );

/** `one`, with a few keywords at any depth taken from `other`. */
function mixed(one, other, takes) {
  if (takes.next().value === 0) return other;
  if (typeof one !== "object" || typeof other !== "object") return one;
  const entries = Object.keys({ ...one, ...other }).map((name) => [name, mixed(one[name], other[name], takes)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** A default for a field that ObjectMeta lacks is never stored, so it would only seem to be pruned. */
const hasOddMetadata = (schema) => /"metadata":.*"default"/.test(JSON.stringify(schema));

test("no value is ever pruned by a change that is said to prune none", () => {
  const seed = Number(process.env.KEELSON_SEED ?? 1);
  const values = fc.sample(valueAtMost(4), { seed, numRuns: 200 });
  const takes = fc.noBias(fc.infiniteStream(fc.nat(5)));
  fc.assert(
    fc.property(schemaOf(2), schemaOf(2), takes, (one, other, stream) => {
      const [old, next] = [one, mixed(one, other, stream)].map(under);
      fc.pre(!canPrune(old, next) && !hasOddMetadata(old));
      expect(values.flatMap((a) => pruneAndDefault(pruneAndDefault({ a }, old).value, next).pruned)).toEqual([]);
    }),
    { seed, numRuns: 500 * Number(process.env.KEELSON_ROUNDS ?? 1) },
  );
});
