import { describe, expect, test } from "vitest";
import { crdWith, integer, kept, object, ruled, text, version } from "../api/crd.test-support.ts";
import { diffAll, diffCrd } from "../diff/diff.ts";
import { reportAsData, reportAsMarkdown, reportAsText } from "../report/render.ts";
import { withProofs } from "./with-proofs.ts";

const field = (schema, more = {}) => crdWith([version("v1", { a: schema }, more)]);
const root = (schema) => crdWith([{ ...version("v1", {}), schema: { openAPIV3Schema: schema } }]);
const list = (items, more = {}) => ({ type: "array", items, ...more });
const map = (additionalProperties) => ({ type: "object", additionalProperties });
const keyed = (...keys) => ({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys });
const matching = (pattern, more = {}) => ({ ...text, pattern, ...more });
const formatted = (format, base = text) => ({ ...base, format });
const [number, flag] = [{ type: "number" }, { type: "boolean" }];
const pair = object({ x: integer, y: integer });
const grown = (z, base = pair) => ({ ...base, properties: { ...base.properties, z } });
const [loosened, undecided] = [Symbol("loosened"), Symbol("undecided")];

/** What became of each error: its witness, or one of the two symbols. */
async function outcomes(old, next) {
  const [from, to] = [old, next].map((one) => (one.kind ? one : field(one)));
  const findings = diffCrd(from, to);
  return (await withProofs(findings, from, to)).flatMap((one, index) => {
    if (findings[index].severity !== "error") return [];
    if (one.rule === "loosened") return [loosened];
    return [/neither proved nor refuted/.test(one.message) ? undecided : "witness" in one ? one.witness : one.message];
  });
}

function table(title, rows) {
  describe(title, () => {
    test.for(rows)("%s", async ([, old, next, ...expected]) => expect(await outcomes(old, next)).toEqual(expected));
  });
}

table("patterns", [
  ["a wider class", matching("^[a-z]+$"), matching("^[a-z0-9]+$"), loosened],
  ["another spelling", matching("^(ab)*a$"), matching("^a(ba)*$"), loosened],
  ["a narrower class", matching("^[a-z0-9]+$"), matching("^[a-z]+$"), "0"],
  ["a search is not anchored", matching("b"), matching("^b"), "ab"],
  ["a dot is no newline", matching("^[^a]$"), matching("^.$"), "\n"],
  ["a line is not the text", matching("(?m)^a$"), matching("^a$"), "a\n"],
  ["K has three cases", matching("(?i)^k$"), matching("^[kK]$"), "\u212a"],
  ["letters are not only ASCII", matching("^\\pL$"), matching("^[a-zA-Z]$"), "ª"],
  ["a word's edge", matching("^a-"), matching("a\\b"), loosened],
  ["readable before short", matching("^(\\x01|abc)$"), matching("^z$"), "abc"],
  ["within the old length", matching("^a*$", { maxLength: 3 }), matching("^a{0,3}$", { maxLength: 3 }), loosened],
  ["at the old length", { ...text, minLength: 3 }, matching("^b", { minLength: 3 }), "aaa"],
  ["within the old enum", { ...text, enum: ["a"] }, matching("^a$", { enum: ["a"] }), loosened],
  ["too many states", matching("^[ab]*a[ab]{30}$"), matching("^[ab]*a[ab]{29}[abc]$"), undecided],
  ["not RE2", text, matching("(?=a)"), undecided],
]);

table("formats", [
  ["one that the server ignores", text, formatted("color"), loosened],
  ["two spellings", formatted("date-time"), formatted("datetime"), loosened],
  ["a wider one", formatted("uuid4"), formatted("uuid"), loosened],
  ["either ISBN", formatted("isbn10"), formatted("isbn"), loosened],
  ["a narrower one", formatted("uuid"), formatted("uuid4"), "a".repeat(32)],
  ["another one", formatted("date"), formatted("date-time"), "1970-01-01"],
  ["a new one", text, formatted("email"), ""],
  ["int64", formatted("int32", integer), formatted("int64", integer), loosened],
  ["int32, which only some servers check", integer, formatted("int32", integer), undecided],
  ["int32 within the bounds", { ...integer, enum: [1] }, formatted("int32", { ...integer, enum: [1] }), loosened],
  [
    "a spelling that a rule sees",
    ruled(formatted("datetime"), "self == oldSelf"),
    ruled(formatted("date-time"), "self == oldSelf"),
    undecided,
  ],
]);

table("bounds, enums and types", [
  ["a lower maximum", { ...integer, maximum: 9 }, { ...integer, maximum: 5 }, 6],
  ["the old step", { ...integer, multipleOf: 4 }, { ...integer, multipleOf: 4, maximum: 5 }, 8],
  ["above 0 is from 1", { ...integer, minimum: 0, exclusiveMinimum: true }, { ...integer, minimum: 1 }, loosened],
  ["but not for a number", { ...number, minimum: 0, exclusiveMinimum: true }, { ...number, minimum: 1 }, 0.5],
  ["a step of zero", integer, { ...integer, multipleOf: 0 }, undecided],
  ["a step for a number", number, { ...number, multipleOf: 0.5 }, 0.25],
  ["a fraction that the server cuts off", { ...number, multipleOf: 1 }, { ...number, multipleOf: 0.5 }, undecided],
  ["above every choice", { ...text, enum: ["ab"] }, { ...text, enum: ["ab"], maxLength: 2 }, loosened],
  ["a length that the pattern has", matching("^a+$"), matching("^a+$", { minLength: 1 }), loosened],
  ["a long string", text, { ...text, maxLength: 100_000 }, "a".repeat(100_001)],
  ["too long a string", text, { ...text, maxLength: 2 ** 31 }, undecided],
  ["both booleans", flag, { ...flag, enum: [true, false] }, loosened],
  ["one boolean", flag, { ...flag, enum: [true] }, false],
  ["a null", { ...flag, nullable: true }, { ...flag, nullable: true, enum: [true, false] }, null],
  ["a null that was dropped", flag, { ...flag, nullable: true, enum: [true, false] }, undecided],
  ["a lost choice", { ...text, enum: ["a", "b"] }, { ...text, enum: ["a"] }, "b"],
  ["a type", { ...integer, minimum: 3 }, text, 3],
  ["a keyword of the new type", text, { ...integer, minimum: 1 }, "", ""],
  ["what was kept", kept, { ...kept, properties: { x: text } }, 0],
  ["a field that is required", pair, { ...pair, required: ["x"] }, {}],
  ["one that a rule required", ruled(pair, "has(self.x)"), { ...pair, required: ["x"] }, loosened],
  [
    "the items of a set differ",
    list(integer, { "x-kubernetes-list-type": "set" }),
    list(integer, { "x-kubernetes-list-type": "set", maxItems: 2 }),
    [0, 1, 2],
  ],
  ["twins", list(text), list(text, { "x-kubernetes-list-type": "set" }), ["", ""]],
  [
    "twins by fewer keys",
    list({ ...pair, required: ["x", "y"] }, keyed("x", "y")),
    list({ ...pair, required: ["x", "y"] }, keyed("x")),
    [
      { x: 0, y: 0 },
      { x: 0, y: 1 },
    ],
  ],
]);

table("a witness fits all of the old schema", [
  ["its rules", ruled(integer, "self % 2 == 1"), ruled({ ...integer, maximum: 5 }, "self % 2 == 1"), 7],
  [
    "its required fields",
    object({ x: formatted("ipv4"), y: integer }, { required: ["x"] }),
    object({ x: formatted("ipv4"), y: integer }, { required: ["x", "y"] }),
    { x: "0.0.0.0" },
  ],
  [
    "its parent's rules",
    ruled(pair, "self.x < 3 || self.x > 8"),
    ruled(object({ x: { ...integer, maximum: 5 }, y: integer }), "self.x < 3 || self.x > 8"),
    9,
  ],
  ["Kubernetes' functions", ruled(text, "isIP(self)"), ruled({ ...text, maxLength: 3 }, "isIP(self)"), "0.0.0.0"],
  [
    "a string that converts",
    ruled(text, "duration(self) <= duration('1h')"),
    ruled({ ...text, minLength: 3 }, "duration(self) <= duration('1h')"),
    "0",
  ],
  ["no guess at others", ruled(text, "self.find('a') == ''"), ruled(matching("b"), "self.find('a') == ''"), undecided],
  [
    "the limit on a rule's cost",
    ruled(list(integer), "self.all(x, self.exists_one(y, x == y))"),
    ruled(list(integer, { maxItems: 900 }), "self.all(x, self.exists_one(y, x == y))"),
    undecided,
  ],
  [
    "the scale subresource",
    field(integer, { subresources: { scale: { specReplicasPath: ".spec.a" } } }),
    field({ ...integer, minimum: 0 }, { subresources: { scale: { specReplicasPath: ".spec.a" } } }),
    loosened,
  ],
  [
    "the rules for names",
    root(object({})),
    root(ruled(object({}), "size(self.metadata.name) < 3")),
    { apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "aaa" } },
  ],
]);

const rules = (schema, before, after, next = schema) => [
  ruled(schema, ...[before].flat()),
  ruled(next, ...[after].flat()),
];
const unique = "self.all(a, self.exists_one(b, a == b))";

table("rules", [
  ["a guard", ...rules(pair, "self.x > 0", "!has(self.x) || self.x > 0"), loosened],
  ["a lost guard", ...rules(pair, "!has(self.x) || self.x > 0", "self.x > 0"), {}],
  ["a disjunct", ...rules(text, "self.find('a') == ''", "self == 'a' || self.find('a') == ''"), loosened],
  ["a disjunct that can fail", ...rules(pair, "has(self.x)", "self.y > 0 || has(self.x)"), loosened],
  ["a condition that can fail", ...rules(pair, "has(self.x)", "self.y > 0 ? has(self.x) : true"), { x: 0 }],
  ["a split", ...rules(pair, "self.x > 0 && self.y > 0", ["self.y > 0", "0 < self.x"]), loosened, loosened],
  ["a join", ...rules(list(text), [unique, "size(self) > 0"], `self.size() >= 1 && (${unique})`), loosened],
  ["quotes", ...rules(text, "self != 'a'", '(self != "a")'), loosened],
  ["a wider bound", ...rules(pair, "self.x + self.y < 5", "self.x + self.y <= 9"), loosened],
  ["a narrower bound", ...rules(integer, "self < 9", "self < 5"), 5],
  ["or equal", ...rules(pair, "self.x < self.y", "self.y >= self.x"), loosened],
  ["no longer equal", ...rules(pair, "self.x <= self.y", "self.x < self.y"), { x: 0, y: 0 }],
  ["a wider list", ...rules(text, "self in ['a']", "self in ['b', 'a']"), loosened],
  ["a wider pattern", ...rules(text, "self.startsWith('ab')", "self.matches('^[a-c]')"), loosened],
  ["what the keywords said", ...rules({ ...text, maxLength: 5 }, [], "size(self) < 6"), loosened],
  ["every choice", ...rules({ ...text, enum: ["a", "b"] }, [], "self == 'a' || self == 'b'"), loosened],
  ["every choice, by any function", ...rules({ ...text, enum: ["a", "b"] }, [], "self.lowerAscii() == self"), loosened],
  ["not every choice", ...rules({ ...text, enum: ["a", "B"] }, [], "self.lowerAscii() == self"), "B"],
  ["each item", ...rules(list(integer), "self.all(a, a > 1)", "self.all(b, b > 0)"), loosened],
  ["some item", ...rules(list(integer), "self.exists(a, a > 1)", "self.all(a, a > 1)"), [2, 1]],
  ["each entry", ...rules(map(integer), "self.all(k, self[k] > 1)", "self.all(k, self[k] > 0)"), loosened],
  ["other names for variables", ...rules(list(text), unique, "self.all(x, self.exists_one(y, x == y))"), loosened],
  [
    "a shorter duration",
    ...rules(text, "duration(self) >= duration('1m')", "duration(self) > duration('59s')"),
    loosened,
  ],
  ["a longer duration", ...rules(text, "duration(self) >= duration('1s')", "duration(self) >= duration('5s')"), "1s"],
  [
    "one more of which there is one",
    ...rules(
      pair,
      "[has(self.x), has(self.y)].filter(x, x == true).size() == 1",
      "[has(self.x), has(self.y), has(self.z)].exists_one(a, a)",
      grown(integer),
    ),
    loosened,
  ],
  [
    "at most one becomes exactly one",
    ...rules(pair, "(has(self.x) ? 1 : 0) + (has(self.y) ? 1 : 0) <= 1", "has(self.x) != has(self.y)"),
    {},
  ],
  ["unique items", ...rules(list(text), [], unique), ["", ""]],
  ["a new field", ...rules(pair, [], "!has(self.z) || self.z > self.x", grown(integer)), loosened],
  ["a new optional", ...rules(pair, [], "self.?z.orValue(1) > 0", grown(integer)), loosened],
  [
    "a new field's default",
    ...rules(pair, [], "self.z == 1 || has(self.x)", grown({ ...integer, default: 1 })),
    loosened,
  ],
  ["a default that fails", ...rules(pair, [], "!has(self.z) || has(self.x)", grown({ ...integer, default: 1 })), {}],
  ["a field that was kept unseen", ...rules(kept, [], "!has(self.z)", grown(integer, kept)), { z: "" }, ""],
  [
    "a null is not had",
    ...rules(object({ x: { ...text, nullable: true } }, { required: ["x"] }), [], "has(self.x)"),
    { x: null },
  ],
  ["an update", ...rules(integer, [], "self >= oldSelf"), 'new rule "self >= oldSelf" refuses an update from 1 to 0'],
  [
    "an optional oldSelf is judged on creation",
    integer,
    { ...integer, "x-kubernetes-validations": [{ rule: "oldSelf.hasValue() || self > 0", optionalOldSelf: true }] },
    0,
  ],
  ["an unchanged list, said the other way round", ...rules(list(text), "self == oldSelf", "oldSelf == self"), loosened],
  ["a freer update", ...rules(integer, "self == oldSelf", "self >= oldSelf"), loosened],
  ["an update of a new field", ...rules(pair, [], "!has(oldSelf.z) || has(self.z)", grown(integer)), loosened],
  ["a rule for updates says nothing of creation", ...rules(integer, "self > 0 && self == oldSelf", "self > 0"), 0],
]);

const either = (...names) => names.map((name) => ({ required: [name] }));

table("junctors", [
  [
    "a branch for a new field",
    { ...pair, oneOf: either("x", "y") },
    { ...grown(integer), oneOf: either("x", "y", "z") },
    loosened,
  ],
  ["a branch for an old field", { ...pair, oneOf: either("x") }, { ...pair, oneOf: either("x", "y") }, { x: 0, y: 0 }],
  ["one of becomes any of", { ...pair, oneOf: either("x", "y") }, { ...pair, anyOf: either("y", "x") }, loosened],
  ["either format", text, { ...text, anyOf: [{ format: "ipv4" }, { format: "ipv6" }] }, ""],
  ["a value ruled out", text, { ...text, not: { enum: ["x"] } }, "x"],
]);

test("a change that is proved harmless keeps its error for check, and other findings are untouched", async () => {
  const [old, next] = [field(object({ x: matching("^a$"), y: text })), field(object({ x: matching("^a+$") }))];
  const findings = diffCrd(old, next);
  const [pattern, removal] = await withProofs(findings, old, next);
  expect(pattern).toMatchObject({ rule: "loosened", severity: "info" });
  expect(pattern.probe).toEqual({ at: ["spec", "a", "x"], withoutProof: findings[0] });
  expect(removal).toBe(findings[1]);
});

test.for([
  [flag, { ...flag, enum: [true] }, false, "false"],
  [{ ...flag, nullable: true }, { ...flag, nullable: true, enum: [true, false] }, null, "null"],
  [text, { ...text, minLength: 1 }, "", '""'],
  [pair, { ...pair, required: ["x"] }, {}, "{} as its parent"],
  [{ ...text, enum: ["a", "\x9b|<b>"] }, { ...text, enum: ["a"] }, "\x9b|<b>", '"\\u009b|<b>"'],
  [
    text,
    { ...text, maxLength: 999 },
    "a".repeat(1000),
    `"${"a".repeat(79)}... (1000 characters; -o json has it whole)`,
  ],
])(
  "a witness is complete in JSON, shortened in text and escaped in Markdown: %#",
  async ([old, next, witness, shown]) => {
    const report = await diffAll([field(old)], [field(next)], false);
    expect(reportAsData(report).findings[0].witness).toEqual(witness);
    expect(reportAsText(report).split("\n")[1].trim()).toBe(`witness: ${shown}`);
    expect(reportAsMarkdown(report)).toMatch(/<br>witness[^|<]+ \|$/);
  },
);
