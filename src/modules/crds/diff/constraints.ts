/** Compares the validation keywords of one schema node. */
import { canonicalJson, sameJson } from "../../../formats/json.ts";
import { headBytes } from "../../../formats/text.ts";
import { briefJson, type Change, changeAt, unlessEmpty } from "../api/change.ts";
import type { Rule } from "../api/finding.ts";
import type { SchemaPath } from "../api/path.ts";
import { type CelRule, hasDefault, rulesOf, type Schema } from "../api/schema.ts";
import { ruleKey } from "../schema/cel/tokens.ts";

const lowerBounds = ["minimum", "minLength", "minItems", "minProperties"] as const;
const upperBounds = ["maximum", "maxLength", "maxItems", "maxProperties"] as const;
const exclusives = { minimum: "exclusiveMinimum", maximum: "exclusiveMaximum" } as const;
const opaque = { pattern: "pattern-changed", format: "format-changed" } as const;
const junctors = ["allOf", "anyOf", "oneOf", "not"] as const;
const mergeDefaults = { "x-kubernetes-list-type": "atomic", "x-kubernetes-map-type": "granular" } as const;
const cosmetic = ["description", "title", "example", "externalDocs"];
const understood = new Set([
  ...[
    ...lowerBounds,
    ...upperBounds,
    ...junctors,
    ...Object.values(exclusives),
    ...Object.keys({ ...opaque, ...mergeDefaults }),
  ],
  ...["type", "properties", "additionalProperties", "items", "required", "default", "nullable", "enum", "multipleOf"],
  ...["preserve-unknown-fields", "embedded-resource", "int-or-string", "list-map-keys", "validations"].map(
    (name) => `x-kubernetes-${name}`,
  ),
]);
const intOrString = [{ type: "integer" }, { type: "string" }];

export function diffConstraints(old: Schema, next: Schema, at: SchemaPath): Change[] {
  const steps = [diffBounds, diffOpaque, diffEnum, diffValues, diffRules, diffMerging, diffOtherKeywords];
  return steps.flatMap((step) => step(old, next, at));
}

/** The change of one keyword. A value is affected if it fails these keywords now and did not before. */
function ofKeyword(rule: Rule, old: Schema, next: Schema, at: SchemaPath, ...keywords: (keyof Schema)[]): Change {
  const [keyword = "type"] = keywords;
  const only = (schema: Schema): Schema =>
    Object.fromEntries(keywords.map((name) => [name, schema[name] ?? undefined]));
  const [from, to] = [old[keyword] ?? undefined, next[keyword] ?? undefined];
  const probe = rule === "loosened" ? {} : { constraints: only(next), before: only(old) };
  return changeAt(at, rule, `${keyword} goes from ${briefJson(from)} to ${briefJson(to)}`, {
    old: from,
    new: to,
    ...probe,
  });
}

function diffBounds(old: Schema, next: Schema, at: SchemaPath): Change[] {
  const changes: Change[] = [];
  const note = (isTighter: boolean, ...keywords: (keyof Schema)[]): number =>
    changes.push(ofKeyword(isTighter ? "bound-tightened" : "loosened", old, next, at, ...keywords));
  for (const keyword of [...lowerBounds, ...upperBounds]) {
    const isLower = keyword.startsWith("min");
    const none = keyword === "minimum" ? -Infinity : isLower ? 0 : Infinity;
    // The server keeps bounds as doubles.
    const [from, to] = [Number(old[keyword] ?? none), Number(next[keyword] ?? none)];
    const flag = keyword === "minimum" || keyword === "maximum" ? exclusives[keyword] : undefined;
    // Against an integer the server cuts the fraction off a bound, which can make a wider one refuse more.
    const isCut = flag && to !== none && !Number.isInteger(to) && (next.type === "integer" || next[flag]);
    if (from !== to) note(isCut || (isLower ? to > from : to < from), keyword, ...(flag ? [flag] : []));
    else if (flag && to !== none && !old[flag] !== !next[flag]) note(next[flag] === true, flag, keyword);
  }
  const [from, to] = [unlessEmpty(old.multipleOf), unlessEmpty(next.multipleOf)];
  // No integer is a multiple of a factor that is cut to zero.
  const divides =
    Number(to) > 0 && Number(from) % Number(to) === 0 && (Number.isInteger(Number(to)) || Number(from) < 1);
  if (from !== to) note(to !== undefined && !divides, "multipleOf");
  return changes;
}

function diffOpaque(old: Schema, next: Schema, at: SchemaPath): Change[] {
  // Generators spell int-or-string out in a junctor too, which adds nothing to it.
  const read = (schema: Schema, keyword: keyof Schema): unknown =>
    schema["x-kubernetes-int-or-string"] && sameJson(schema[keyword], intOrString)
      ? undefined
      : unlessEmpty(schema[keyword]);
  return [...(["pattern", "format"] as const), ...junctors].flatMap((keyword) => {
    const to = read(next, keyword);
    if (sameJson(read(old, keyword), to)) return [];
    const rule = keyword === "pattern" || keyword === "format" ? opaque[keyword] : "junctor-changed";
    return [ofKeyword(to === undefined ? "loosened" : rule, old, next, at, keyword)];
  });
}

function diffEnum(old: Schema, next: Schema, at: SchemaPath): Change[] {
  const [from, to] = [unlessEmpty(old.enum)?.map(canonicalJson), unlessEmpty(next.enum)?.map(canonicalJson)];
  if (to === undefined) return from === undefined ? [] : [ofKeyword("loosened", old, next, at, "enum")];
  const whole = ofKeyword("enum-narrowed", old, next, at, "enum");
  if (from === undefined) return [whole];
  const [removed, added] = [from.filter((one) => !to.includes(one)), to.filter((one) => !from.includes(one))];
  const { old: before, new: after } = whole;
  return [
    ...(removed.length > 0 ? [{ ...whole, message: `enum loses ${headBytes(removed.join(", "), 120)}` }] : []),
    ...(added.length > 0
      ? [changeAt(at, "enum-widened", `enum gains ${headBytes(added.join(", "), 120)}`, { old: before, new: after })]
      : []),
  ];
}

function diffValues(old: Schema, next: Schema, at: SchemaPath): Change[] {
  const changes: Change[] = [];
  if (old.nullable && !next.nullable) changes.push(changeAt(at, "nullable-removed", "a null is no longer kept"));
  if (!old.nullable && next.nullable) changes.push(changeAt(at, "nullable-added", "a null is now kept"));
  if (!sameJson(old.default ?? null, next.default ?? null)) {
    const message = `default goes from ${briefJson(old.default ?? undefined)} to ${briefJson(next.default ?? undefined)}`;
    changes.push(
      changeAt(at, hasDefault(old) ? "default-changed" : "default-added", message, {
        old: old.default,
        new: next.default,
      }),
    );
  }
  return changes;
}

function diffRules(old: Schema, next: Schema, at: SchemaPath): Change[] {
  if (rulesOf(old).length + rulesOf(next).length === 0) return [];
  const [from, to] = [old, next].map((schema) => new Map(rulesOf(schema).map((rule) => [ruleKey(rule), rule])));
  const added = [...(to ?? [])].flatMap(([key, rule]) => {
    const earlier = from?.get(key);
    if (earlier === undefined)
      return [
        changeAt(at, "cel-changed", `new rule ${briefJson(rule.rule)}`, {
          new: rule.rule,
          cel: { rule, schema: next },
        }),
      ];
    const wording = (one: CelRule): object => ({ ...one, rule: "", optionalOldSelf: false });
    return sameJson(wording(earlier), wording(rule)) ? [] : [changeAt(at, "cosmetic", "a rule's message changes")];
  });
  const removed = [...(from ?? [])].filter(([key]) => !to?.has(key));
  return [
    ...added,
    ...removed.map(([, { rule }]) => changeAt(at, "loosened", `rule ${briefJson(rule)} goes`, { old: rule })),
  ];
}

function diffMerging(old: Schema, next: Schema, at: SchemaPath): Change[] {
  const [listType, mapType, keys] = [
    "x-kubernetes-list-type",
    "x-kubernetes-map-type",
    "x-kubernetes-list-map-keys",
  ] as const;
  const differs = (keyword: keyof typeof mergeDefaults): boolean =>
    (old[keyword] || mergeDefaults[keyword]) !== (next[keyword] || mergeDefaults[keyword]);
  const keysDiffer = !sameJson(unlessEmpty(old[keys])?.toSorted(), unlessEmpty(next[keys])?.toSorted());
  return [
    ...(differs(listType) ? [ofKeyword("merge-type-changed", old, next, at, listType, keys)] : []),
    ...(!differs(listType) && keysDiffer ? [ofKeyword("merge-type-changed", old, next, at, keys, listType)] : []),
    ...(differs(mapType) ? [ofKeyword("merge-type-changed", old, next, at, mapType)] : []),
  ];
}

function diffOtherKeywords(old: Schema, next: Schema, at: SchemaPath): Change[] {
  return (Object.keys({ ...old, ...next }) as (keyof Schema)[]).flatMap((keyword) => {
    if (understood.has(keyword) || sameJson(unlessEmpty(old[keyword]), unlessEmpty(next[keyword]))) return [];
    if (cosmetic.includes(keyword)) return [changeAt(at, "cosmetic", `${keyword} changes`)];
    // No object can show what an unknown keyword means.
    return [{ ...ofKeyword("unknown-change", old, next, at, keyword), probe: undefined }];
  });
}
