/** Random changes to the schema of one field, and random values for it. Few constants, so that they often meet. */
import fc, { type Arbitrary } from "fast-check";
import type { Json } from "../../../src/formats/json.ts";
import { integer, kept, object, ruled, text } from "../../../src/modules/crds/api/crd.test-support.ts";
import type { Schema } from "../../../src/modules/crds/api/schema.ts";

export interface SchemaChange {
  readonly old: Schema;
  readonly next: Schema;
  /** They hold no field that the old schema would prune. */
  readonly values: Arbitrary<Json>;
}

const { constantFrom: among, oneof, tuple } = fc;
const small = fc.integer({ min: 0, max: 3 });
const operator = among("<", "<=", ">", ">=", "==", "!=");
const word = among("", "a", "b", "ab", "A", "0");
const pattern = fc.letrec<{ part: string; whole: string }>((tie) => ({
  part: oneof(
    { maxDepth: 3 },
    among("a", "b", "k", "[ab]", "[^a]", ".", "\\d", "\\w", "\\pL", "[[:upper:]]", "\\s", "\\b", "\\B", "é", "$"),
    tuple(tie("part"), among("*", "+", "?", "{2}", "{1,2}")).map(([part, times]) => `(${part})${times}`),
    tuple(tie("part"), among("", "|"), tie("part")).map((parts) => parts.join("")),
  ),
  whole: tuple(among("", "", "(?i)", "(?m)", "(?s)"), among("^", "^", ""), tie("part"), among("$", "$", "")).map(
    (parts) => parts.join(""),
  ),
})).whole;
const formatted = {
  bsonobjectid: "507f1f77bcf86cd799439011",
  byte: "YQ==",
  cidr: "::1/64",
  creditcard: "4111 1111 1111 1111",
  date: "1999-12-31",
  "date-time": "1999-12-31t23:59:59.5+01:00",
  datetime: "2020-02-29T00:00:00Z",
  duration: "3 days",
  email: "A <a@b>",
  hexcolor: "#fff",
  hostname: "é.example",
  ipv4: "::ffff:01.2.3.4",
  ipv6: "::",
  isbn: "978-0321751041",
  isbn10: "0321751043",
  isbn13: "9780321751041",
  "k8s-short-name": "a-b",
  mac: "0000.5e00.5301",
  password: "*",
  rgbcolor: "rgb( 1, 2, 3 )",
  ssn: "123 45 6789",
  unheard: "10.0.0.1",
  uri: "a:b",
  uuid: "00000000000000000000000000000000",
  uuid3: "00000000-0000-3000-0000-000000000000",
  uuid4: "00000000-0000-4000-8000-00000000000A",
  uuid5: "00000000-0000-5000-b000-000000000000",
};
const strings = oneof(word, fc.string({ unit: among(..."aaabbkA0 \n-é\u212a😀"), maxLength: 4 }));
const integers = fc.integer({ min: -2, max: 6 });
const numbers = oneof(integers, among(-0.5, 0.25, 0.5, 1.5, 1.75, 2.5, 3.5));
const anything = oneof(strings, numbers, among<Json>(null, true, [], ["a"], {}, { a: 1 }));

function some<T>(item: Arbitrary<T>, maxLength = 3): Arbitrary<T[]> {
  return fc.uniqueArray(item, { minLength: 1, maxLength });
}

function keyword(name: string, value: Arbitrary<unknown>): Arbitrary<Schema> {
  return value.map((one) => ({ [name]: one }));
}

/** Fills each gap of the template. */
function cel(parts: TemplateStringsArray, ...gaps: Arbitrary<unknown>[]): Arbitrary<string> {
  return tuple(...gaps).map((values) => String.raw({ raw: parts }, ...values));
}

function logic(atom: Arbitrary<string>): Arbitrary<string> {
  return fc.letrec<{ rule: string }>((tie) => ({
    rule: oneof(
      { maxDepth: 2 },
      { arbitrary: atom, weight: 4 },
      cel`!(${tie("rule")})`,
      { arbitrary: cel`(${tie("rule")}) ${among("&&", "||", "||", "==")} (${tie("rule")})`, weight: 3 },
      cel`(${tie("rule")}) ? (${tie("rule")}) : (${tie("rule")})`,
    ),
  })).rule;
}

function aboutText(path: string): Arbitrary<string> {
  const self = fc.constant(path);
  return oneof(
    cel`${self} ${among("==", "!=", "<")} '${word}'`,
    cel`size(${self}) ${operator} ${small}`,
    cel`${self} in ${some(word).map((words) => JSON.stringify(words))}`,
    cel`${self}.${among("startsWith", "endsWith", "contains")}('${word}')`,
    cel`${self}.matches(r'${pattern}')`,
    cel`${among("int", "double")}(${self}) ${among("<", ">=")} ${small}`,
  );
}

function aboutInteger(path: string): Arbitrary<string> {
  const self = fc.constant(path);
  return oneof(
    cel`${self} ${operator} ${small}`,
    cel`${small} ${operator} ${self}`,
    cel`${self} in [${some(small)}]`,
    cel`${among(6, 2)} / ${self} ${operator} ${small}`,
  );
}

function aboutFields(self: string, ...more: Arbitrary<string>[]): Arbitrary<string> {
  const it = fc.constant(self);
  return oneof(
    { arbitrary: cel`has(${it}.${among("s", "i", "j", "b")})`, weight: 3 },
    aboutText(`${self}.s`),
    aboutInteger(`${self}.i`),
    cel`${it}.${among("i", "j")} ${operator} ${it}.${among("i", "j")}`,
    cel`${it}.?i.orValue(${small}) ${operator} ${small}`,
    cel`${it}.${among("b", "?b.orValue(true)", "?s.hasValue()")}`,
    cel`[has(${it}.s), ${it}.i > 1, has(${it}.b)].${oneof(fc.constant("exists_one(v, v)"), cel`filter(v, v).size() ${operator} ${small}`)}`,
    cel`(has(${it}.i) ? 1 : 0) + (has(${it}.j) ? 1 : 0) ${operator} ${small}`,
    ...more,
  );
}

function junctors(branch: Arbitrary<Schema>): Arbitrary<Schema> {
  return oneof(keyword("not", branch), ...["anyOf", "oneOf", "allOf"].map((name) => keyword(name, some(branch))));
}

interface Family {
  readonly base: Arbitrary<Schema>;
  readonly keywords: Arbitrary<Schema>;
  readonly atoms?: Arbitrary<string>;
  readonly values: Arbitrary<Json>;
  /** What only the new schema can have. */
  readonly growth?: { readonly edit: Arbitrary<Schema>; readonly atoms: Arbitrary<string> };
}

const textKeywords = oneof(
  { arbitrary: keyword("pattern", pattern), weight: 3 },
  keyword("minLength", small),
  keyword("maxLength", small),
  keyword("enum", some(word)),
);
const numberKeywords = (bound: Arbitrary<number>): Arbitrary<Schema> =>
  oneof(
    fc.record({ minimum: bound, exclusiveMinimum: fc.boolean() }),
    fc.record({ maximum: bound, exclusiveMaximum: fc.boolean() }),
    keyword("multipleOf", among(1, 2, 3, 4, 0.5)),
    keyword("enum", some(bound)),
  );
const nullable = among({}, {}, { nullable: true });
const short = { ...text, maxLength: 8 };
const fields = fc.record({
  s: among<Schema>(short, { ...text, enum: ["a", "b"] }, { ...short, default: "a" }, { ...short, nullable: true }),
  i: among<Schema>(integer, { ...integer, minimum: 1 }, { ...integer, default: 2 }),
  j: fc.constant(integer),
  b: fc.constant({ type: "boolean" }),
});
const records = fc.record(
  { s: oneof(word, strings, fc.constant(null)), i: integers, j: integers, b: fc.boolean() },
  { requiredKeys: [], noNullPrototype: true },
);
const required = keyword("required", some(among("s", "i", "j", "b"), 2));
const branches = oneof(required, keyword("properties", fc.record({ s: textKeywords })));
const counts = (noun: string): Arbitrary<Schema> => oneof(keyword(`min${noun}`, small), keyword(`max${noun}`, small));
const quantifier = among("all", "all", "exists", "exists_one");
const sizes = cel`self.size() ${operator} ${small}`;
const aboutNew = oneof(
  cel`${among("", "!")}has(self.n)`,
  aboutInteger("self.n"),
  cel`self.?n.orValue(1) ${operator} 1`,
);
const growth = {
  edit: oneof(
    keyword("properties", fc.record({ n: among<Schema>(integer, integer, { ...integer, default: 1 }) })),
    fields.map(({ s, i }) => ({ properties: { s, i, n: integer } })),
    keyword("anyOf", some(oneof(required, fc.constant({ required: ["n"] })))).map((one) => ({
      ...one,
      properties: { n: integer },
    })),
  ),
  atoms: aboutFields("self", aboutNew, aboutNew, aboutNew),
};

const families: readonly Family[] = [
  {
    base: nullable.map((more) => ({ ...text, ...more })),
    keywords: oneof({ arbitrary: textKeywords, weight: 5 }, junctors(textKeywords)),
    atoms: aboutText("self"),
    values: oneof({ arbitrary: strings, weight: 9 }, fc.constant(null)),
  },
  {
    base: among<Schema>(text, { ...text, format: "duration" }),
    keywords: junctors(keyword("format", among("ipv4", "ipv6", "duration"))),
    atoms: cel`duration(self) ${operator} duration('${small}${among("s", "m")}')`,
    values: among("0s", "1s", "1500ms", "2s", "60s", "2m", "1h", "1d", "::1", "1.1.1.1"),
  },
  {
    base: fc.constant({ "x-kubernetes-int-or-string": true }),
    keywords: textKeywords,
    atoms: oneof(aboutText("self"), aboutInteger("self"), fc.constant("type(self) == string")),
    values: oneof(strings, integers),
  },
  { base: keyword("pattern", pattern).map((one) => ({ ...text, ...one })), keywords: textKeywords, values: strings },
  {
    base: fc.constant(text),
    keywords: keyword("format", among(...Object.keys(formatted))),
    atoms: among("isURL(self)", "isIP(self)", "isCIDR(self)", "isQuantity(self)", "self != ''"),
    values: oneof(word, among("1Gi", "-.5e3", "/a", "1.2.3.4/8"), {
      arbitrary: among(...Object.values(formatted)),
      weight: 9,
    }),
  },
  {
    base: fc.constant(integer),
    keywords: oneof(
      { arbitrary: numberKeywords(small), weight: 4 },
      junctors(numberKeywords(small)),
      keyword("format", among("int32", "int64")),
    ),
    atoms: oneof(aboutInteger("self"), cel`self ${operator} oldSelf`),
    values: integers,
  },
  {
    base: among<Schema>({ type: "number" }, { type: "number" }, integer),
    keywords: numberKeywords(oneof(small, numbers)),
    atoms: cel`self ${among("<", "<=", ">", ">=")} ${numbers}`,
    values: numbers,
  },
  {
    base: among<Schema>({ ...integer, minimum: 0, maximum: 4 }, { ...integer, enum: [1, 2, 6] }),
    keywords: numberKeywords(small),
    atoms: oneof(aboutInteger("self"), cel`self % 2 ${operator} ${small}`),
    values: integers,
  },
  {
    base: nullable.map((more) => ({ type: "boolean", ...more })),
    keywords: keyword("enum", some(fc.boolean())),
    atoms: among("self", "self == false", "self == oldSelf"),
    values: among(true, false, null),
  },
  {
    base: among<Schema>({ "x-kubernetes-int-or-string": true }, { "x-kubernetes-preserve-unknown-fields": true }),
    keywords: oneof(
      textKeywords,
      numberKeywords(small),
      among("string", "integer", "number").map((type) => ({ type, "x-kubernetes-int-or-string": undefined })),
    ),
    values: anything,
  },
  {
    base: fields.map((all) => object(all)),
    keywords: oneof(
      required,
      counts("Properties"),
      junctors(branches),
      keyword("properties", fc.record({ j: numberKeywords(small).map((one) => ({ ...integer, ...one })) })),
    ),
    atoms: aboutFields("self"),
    values: records,
  },
  {
    base: tuple(fields, oneof(required, fc.constant({}))).map(([all, more]) => object(all, more)),
    keywords: required,
    atoms: aboutFields("self", among("self == oldSelf", "has(oldSelf.i)", "self.i >= oldSelf.i")),
    values: records,
    growth,
  },
  {
    base: fc.constant({ ...kept, properties: { j: integer } }),
    keywords: keyword("required", some(among("j", "n"))),
    atoms: oneof(aboutInteger("self.j"), fc.constant("has(self.j)")),
    values: fc.record({ j: integers, n: oneof(integers, anything) }, { requiredKeys: [], noNullPrototype: true }),
    growth: { edit: fc.constant({ properties: { n: integer } }), atoms: aboutNew },
  },
  {
    base: fc.constant({ type: "array", items: short, maxItems: 4 }),
    keywords: oneof(
      counts("Items"),
      keyword("x-kubernetes-list-type", among("set", "atomic")),
      textKeywords.map((one) => ({ items: { ...short, ...one } })),
    ),
    atoms: oneof(sizes, cel`self.${quantifier}(x, ${logic(aboutText("x"))})`, cel`'${word}' in self`),
    values: fc.array(strings, { maxLength: 3 }),
  },
  {
    base: fields.map((all) => ({ type: "array", items: object(all, { required: ["j", "b"] }), maxItems: 4 })),
    keywords: oneof(
      counts("Items"),
      some(among("j", "b")).map((keys) => ({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys })),
    ),
    atoms: oneof(
      cel`self.${quantifier}(x, ${logic(aboutFields("x"))})`,
      cel`self.${quantifier}(x, self.${quantifier}(y, x.j ${operator} y.j))`,
    ),
    values: fc.array(
      tuple(records, small, fc.boolean()).map(([one, j, b]) => ({ ...one, j, b })),
      { maxLength: 3 },
    ),
  },
  {
    base: fc.constant({ type: "object", additionalProperties: integer, maxProperties: 4 }),
    keywords: oneof(
      counts("Properties"),
      numberKeywords(small).map((one) => ({ additionalProperties: { ...integer, ...one } })),
    ),
    atoms: oneof(
      sizes,
      cel`self.${quantifier}(k, ${logic(oneof(aboutInteger("self[k]"), cel`k ${among("==", "!=")} '${word}'`))})`,
      among("has(self.a)", "'b' in self", "self['a'] > 1"),
    ),
    values: fc.dictionary(word, integers, { maxKeys: 3, noNullPrototype: true }),
  },
];

function merged(...all: Schema[]): Schema {
  const properties = Object.assign({}, ...all.map((one) => one.properties));
  return Object.assign({}, ...all, Object.keys(properties).length > 0 ? { properties } : {});
}

/** With each bound one further on, so that a single value tells the two schemas apart. */
function shifted(schema: Schema, step: number): Schema {
  return JSON.parse(JSON.stringify(schema), (key, value) =>
    /^(min|max)/.test(key) ? Math.max(0, value + step) : value,
  );
}

function changesIn({ base, keywords, atoms, values, growth }: Family): Arbitrary<SchemaChange> {
  const start = tuple(base, fc.array(keywords, { maxLength: 2 })).map(([one, more]) => merged(one, ...more));
  const ofKeywords = tuple(start, keywords, among(0, 0, 1, -1)).map(([old, more, step]) => {
    const next = merged(old, more);
    return { old: step === 0 ? old : merged(old, shifted(more, step)), next, values };
  });
  if (!atoms) return ofKeywords;
  const rule = logic(atoms);
  const besideARule = tuple(ofKeywords, rule).map(([{ old, next }, one]) => ({
    old: ruled(old, one),
    next: ruled(next, one),
    values,
  }));
  const edits = among<(a: string, b: string, c: string) => [string[], string[]]>(
    (_a, _b, c) => [[], [c]],
    (a, _b, c) => [[a], [c]],
    (a, _b, c) => [[a], [`(${c}) || (${a})`]],
    (a, _b, c) => [[a], [`(${c}) ? (${a}) : true`]],
    (a, b) => [[`(${a}) || (${b})`], [b]],
    (a, b) => [[`(${a}) && (${b})`], [b, a]],
    (a, b) => [[a, b], [`!(!(${b}) || !(${a}))`]],
    (a) => [[a], [a.replace(/\d/, (digit) => String(Number(digit) + 1))]],
    (a) => [[a], [a.replace(/ ([<>]) /, " $1= ").replace(".all(", ".exists(")]],
  );
  const ofRules = tuple(start, growth?.edit ?? fc.constant({}), edits, rule, rule, logic(growth?.atoms ?? atoms)).map(
    ([old, more, edit, a, b, c]) => {
      const [before, after] = edit(a, b, c);
      return { old: ruled(old, ...new Set(before)), next: ruled(merged(old, more), ...new Set(after)), values };
    },
  );
  return oneof({ arbitrary: ofKeywords, weight: 2 }, besideARule, { arbitrary: ofRules, weight: growth ? 9 : 3 });
}

export const schemaChanges: Arbitrary<SchemaChange> = oneof(...families.map(changesIn));
