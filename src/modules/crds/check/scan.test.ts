import { expect, test } from "vitest";
import { crdWith, integer, kept, object, ruled, text, version } from "../api/crd.test-support.ts";
import { diffCrd } from "../diff/diff.ts";
import { gradeFindings } from "../impact/grade.ts";
import { unservedStoredVersions, versionChecksOf } from "../impact/version-checks.ts";
import { evaluateRule } from "../schema/cel/evaluate.ts";
import { scan } from "./scan.ts";

async function outcome(live, next, a, options = {}) {
  const findings = diffCrd(live, next);
  const list = async function* () {
    yield { first: true, items: [{ metadata: { name: "from-a-list-that-expired" }, spec: { a } }] };
    yield { first: true, items: [{ metadata: { name: "w" }, spec: { a } }] };
  };
  const report = gradeFindings(
    "",
    findings,
    await scan(versionChecksOf(live, next, findings), { list, evaluate: evaluateRule, ...options }),
  );
  return [
    ...report.findings.flatMap(({ severity, rule, objects = [] }) =>
      objects.map(({ effect, path }) => `${severity} ${rule} ${effect} ${path}`),
    ),
    ...report.unverified.map(({ rule }) => `unverified ${rule}`),
  ];
}

const field = (schema) => crdWith([version("v1", { a: schema })]);
const list = (items, more = {}) => ({ type: "array", items, ...more });
const maybe = { ...text, nullable: true };
const pair = object({ b: integer, c: integer });
const embedded = { "x-kubernetes-embedded-resource": true };
const filling = object({ b: { ...integer, default: 1 } });
const [set, atomic] = [{ "x-kubernetes-list-type": "set" }, { "x-kubernetes-map-type": "atomic" }];

test.for([
  [list(pair), list(object({ b: integer })), [{ b: 1 }, { c: 1 }], ["loss field-removed pruned spec.a[1].c"]],
  [object({ b: { ...integer, default: 1 } }), object({}), { b: 1 }, ["warn field-removed pruned spec.a.b"]],
  [object({ b: { ...integer, default: 1 } }), object({}), { b: 2 }, ["loss field-removed pruned spec.a.b"]],
  [
    kept,
    object({ b: text }),
    { b: 1, "c.d": 1 },
    ["error preserve-narrowed blocked spec.a.b", 'loss preserve-removed pruned spec.a["c.d"]'],
  ],
  [kept, { ...kept, properties: { b: ruled(integer, "self > 1") } }, { b: 1 }, ["error cel-changed invalid spec.a.b"]],
  [pair, text, { b: 1 }, ["loss type-changed pruned spec.a.b", "loss type-changed blocked spec.a"]],
  [{ type: "number" }, integer, 2, []],
  [{ type: "number" }, integer, 2.5, ["error type-changed invalid spec.a"]],
  [{ ...text, nullable: true }, text, null, ["loss nullable-removed pruned spec.a"]],
  [list({ ...text, nullable: true }), list(text), [null], ["error nullable-removed blocked spec.a[0]"]],
  [maybe, { ...maybe, enum: ["x"] }, null, ["error enum-narrowed invalid spec.a"]],
  [maybe, { ...maybe, enum: ["x", null] }, null, ["error enum-narrowed invalid spec.a"]],
  [{ ...maybe, enum: ["x", "y"] }, { ...maybe, enum: ["x"] }, null, []],
  [maybe, { ...maybe, minLength: 1 }, null, []],
  [
    kept,
    { ...kept, properties: { b: list({ ...maybe, enum: ["x"] }) } },
    { b: [null] },
    ["error preserve-narrowed blocked spec.a.b[0]"],
  ],
  [pair, { ...pair, required: ["c"] }, { b: 1 }, ["error required-added blocked spec.a.c"]],
  [
    object({}),
    object({ b: { ...integer, default: 1 } }, { required: ["b"] }),
    {},
    ["warn field-added defaulted spec.a.b"],
  ],
  [{ ...integer, default: 1 }, { ...integer, default: 2 }, 1, ["warn default-changed defaulted spec.a"]],
  [{ ...integer, maximum: 9 }, { ...integer, maximum: 5 }, 6, ["error bound-tightened invalid spec.a"]],
  [{ ...integer, maximum: 9 }, { ...integer, maximum: 5 }, 10, []],
  [text, { ...text, maxLength: 1 }, "😀", []],
  [text, { ...text, pattern: "^\\pL+$" }, "é1", ["error pattern-changed invalid spec.a"]],
  [text, { ...text, format: "date" }, "2020-01-02", []],
  [text, { ...text, format: "email" }, "a", ["unverified format-changed"]],
  [
    list(text),
    list(text, { "x-kubernetes-list-type": "set" }),
    ["x", "x"],
    ["error merge-type-changed blocked spec.a"],
  ],
  [
    pair,
    { ...pair, oneOf: [{ required: ["b"] }, { required: ["c"] }] },
    { b: 1, c: 1 },
    ["error junctor-changed blocked spec.a"],
  ],
  [integer, ruled(integer, "self % 2 == 0"), 3, ["error cel-changed invalid spec.a"]],
  [integer, ruled(integer, "self > oldSelf"), 3, ["error cel-changed blocked spec.a"]],
  [{ type: "number" }, ruled({ type: "number" }, "self / 2.0 == 1.5"), 3, []],
  [
    object({ "b-c": { ...text, format: "duration" } }),
    ruled(object({ "b-c": { ...text, format: "duration" } }), "self.b__dash__c < duration('1m')"),
    { "b-c": "90s" },
    ["error cel-changed blocked spec.a"],
  ],
  [text, ruled(text, "isQuantity(self)"), "1Gi", ["unverified cel-changed"]],
  [
    ruled(pair, "!has(self.b) || !has(self.c)"),
    ruled(object({ b: integer, c: { ...integer, default: 1 } }), "!has(self.b) || !has(self.c)"),
    { b: 1 },
    ["warn default-added defaulted spec.a.c", "error cel-changed blocked spec.a"],
  ],
  [ruled(pair, "isSorted([self.b])"), ruled(object({ b: integer }), "isSorted([self.b])"), { b: 1 }, []],
  [
    list({ ...pair, ...atomic }, set),
    list(object({ b: integer }, atomic), set),
    [{ c: 1 }, {}],
    ["loss field-removed pruned spec.a[0].c", "loss field-removed blocked spec.a"],
  ],
  [
    { ...pair, minProperties: 2 },
    object({ b: integer }, { minProperties: 2 }),
    { c: 1 },
    ["loss field-removed pruned spec.a.c"],
  ],
  [
    ruled(pair, "has(self.b)"),
    ruled(object({ b: integer }), "has(self.b)"),
    { c: 1 },
    ["loss field-removed pruned spec.a.c"],
  ],
  [{ ...integer, default: 1 }, integer, 1, ["error default-changed defaulted spec.a"]],
  [{ ...integer, default: 1 }, integer, 2, []],
  [
    { ...pair, default: { b: 1, c: 1 } },
    { ...pair, default: { b: 1 } },
    { b: 1, c: 1 },
    ["error default-changed defaulted spec.a"],
  ],
  [{ ...filling, default: {} }, filling, { b: 1 }, ["error default-changed defaulted spec.a"]],
  [filling, kept, { b: 1 }, ["error field-removed defaulted spec.a.b"]],
  [
    pair,
    ruled(object({ b: text, c: integer }), "self.b != 'x'"),
    { b: 1 },
    ["error type-changed blocked spec.a.b", "unverified cel-changed"],
  ],
  [
    pair,
    ruled(object({ b: text, c: integer }), "self.c == 1"),
    { b: 1, c: 1 },
    ["error type-changed blocked spec.a.b"],
  ],
  [text, ruled(text, "self == 'oldSelf'"), "x", ["error cel-changed invalid spec.a"]],
  [
    { ...pair, ...embedded },
    object({ b: integer }, embedded),
    { apiVersion: "v1", kind: "A", metadata: { finalizers: ["a/b"] }, c: 1 },
    ["loss field-removed pruned spec.a.c"],
  ],
])("change %# has its effect", async ([old, next, value, expected]) => {
  expect((await outcome(field(old), field(next), value)).sort()).toEqual(expected.toSorted());
});

test("with no ratcheting, an invalid value blocks every write", async () => {
  expect(await outcome(field(integer), field({ ...integer, minimum: 2 }), 1, { ratchets: false })).toEqual([
    "error bound-tightened blocked spec.a",
  ]);
});

const onlyV1 = async function* (name) {
  yield { first: true, items: [{ metadata: { name: "w" }, spec: name === "v1" ? { a: "x" } : {} }] };
};
const [full, bare] = [version("v1", { a: text }), version("v2", {})];
const spare = (one, more = {}) => ({ ...one, storage: false, ...more });

test("what a new storage version lacks is lost, but what it has lacked all along is no new problem", async () => {
  expect(await outcome(crdWith([full]), crdWith([spare(full), bare]), "x")).toEqual([
    "loss storage-lossy pruned spec.a",
  ]);
  const [before, after] = [bare, version("v2", { b: text })].map((storage) => crdWith([spare(full), storage]));
  expect(await outcome(before, after, "x", { list: onlyV1 })).toEqual([]);
});

test("a stored version that is not served is unverified", () => {
  const spots = (live, next) => unservedStoredVersions(live, next, diffCrd(live, next)).map(({ version }) => version);
  const stored = (crd) => ({ ...crd, status: { storedVersions: ["v1", "v2"] } });
  const hidden = (one) => crdWith([spare(one, { served: false }), bare]);
  expect(spots(stored(hidden(full)), hidden(version("v1", {})))).toEqual(["v1"]);
  expect(spots(hidden(full), hidden(version("v1", {})))).toEqual([]);
});

test("a version that goes together with its webhook loses nothing if nothing is stored in it", async () => {
  const live = crdWith([spare(full), bare], { conversion: { strategy: "Webhook", webhook: {} } });
  expect(await outcome(live, crdWith([bare]), "x", { list: onlyV1 })).toEqual([]);
  const stored = { ...live, status: { storedVersions: ["v1", "v2"] } };
  expect(await outcome(stored, crdWith([bare]), "x", { list: onlyV1 })).toEqual(["loss storage-lossy pruned spec.a"]);
});
