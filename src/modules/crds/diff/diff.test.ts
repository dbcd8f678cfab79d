import { expect, test } from "vitest";
import { crdWith, integer, kept, object, ruled, text, version } from "../api/crd.test-support.ts";
import { crdIn } from "../api/crd.ts";
import { mergeReports, rules } from "../api/finding.ts";
import { exitCodeOf } from "../decide/stop.ts";
import { reportAsMarkdown } from "../report/render.ts";
import { diffAll } from "./diff.ts";

const field = (schema) => crdWith([version("v1", { a: schema })]);
const whole = (more, ofVersion = {}) => crdWith([version("v1", {}, ofVersion)], more);
const [v1, v2] = [version("v1", { a: text }), version("v2", { a: text })];
const spare = (one, more = {}) => ({ ...one, storage: false, ...more });
const webhook = (more = {}, service = {}) => ({
  conversion: { strategy: "Webhook", webhook: { clientConfig: { service: { name: "a", ...service }, ...more } } },
});
const list = (items, more = {}) => ({ type: "array", items, ...more });
const map = (additionalProperties) => ({ type: "object", additionalProperties });
const keyed = (...keys) => list(object({}), { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys });
const scale = (specReplicasPath, more = {}) => ({ subresources: { scale: { specReplicasPath, ...more } } });
const names = (more) => whole({ names: { kind: "Widget", plural: "widgets", ...more } });
const large = (bytes) => field({ ...text, description: "x".repeat(bytes) });
const intOrString = { "x-kubernetes-int-or-string": true };
const said = async (old, next, isPartial = false) =>
  mergeReports([await diffAll([old].flat(), [next].flat(), isPartial)]).findings.map(({ severity, rule, path }) =>
    `${severity} ${rule} ${path}`.trim(),
  );

/** Each row lists all of its findings, so it also shows that no other rule fires. */
const rows = [
  [field(text), [], ["loss crd-removed"]],
  [[], field(text), ["info crd-added"]],
  [
    field(object({ "b.c": object({ d: text }) }, { required: ["b.c"] })),
    field(object({})),
    ['loss field-removed spec.a["b.c"]'],
  ],
  [field(object({ b: text })), field(kept), ["info loosened spec.a", "warn field-removed spec.a.b"]],
  [
    field(object({ b: object({ c: text }) })),
    field(map(true)),
    ["info loosened spec.a", "warn field-removed spec.a.b", "loss type-changed spec.a.b"],
  ],
  [
    field(object({})),
    field(object({ b: object({ c: { ...text, pattern: "x" } }, { required: ["c"] }) })),
    ["info field-added spec.a.b"],
  ],
  [field(kept), field(object({})), ["loss preserve-removed spec.a"]],
  [field(map(text)), field(object({ b: text })), ["loss preserve-removed spec.a"]],
  [field(object({}, { "x-kubernetes-embedded-resource": true })), field(object({})), ["loss preserve-removed spec.a"]],
  [
    field(list(object({}), { "x-kubernetes-preserve-unknown-fields": true })),
    field(list(object({}))),
    ["loss preserve-removed spec.a[*]"],
  ],
  [
    field({ ...kept, properties: { metadata: object({}) }, "x-kubernetes-embedded-resource": true }),
    field({ ...kept, properties: { metadata: object({}) } }),
    ["loss preserve-removed spec.a"],
  ],
  [
    field(kept),
    field({ ...kept, properties: { b: { "x-kubernetes-preserve-unknown-fields": true } } }),
    ["error preserve-narrowed spec.a.b"],
  ],
  [
    {
      ...crdWith([spare(v1, { served: false }), version("v2", {})], webhook()),
      status: { storedVersions: ["v1", "v2"] },
    },
    crdWith([spare(v1, { served: false }), version("v2", {})]),
    ["warn conversion-changed", "loss storage-lossy spec.a"],
  ],
  [whole({ preserveUnknownFields: true }), whole({}), ["loss preserve-removed"]],
  [
    field(kept),
    field({ ...kept, properties: { b: object({}), c: text, d: kept } }),
    ["loss preserve-narrowed spec.a.b", "error preserve-narrowed spec.a.c", "error preserve-narrowed spec.a.d"],
  ],
  [field(kept), field(map(object({}))), ["loss preserve-narrowed spec.a[*]"]],
  [field(kept), field({ ...kept, "x-kubernetes-embedded-resource": true }), ["loss preserve-narrowed spec.a"]],
  [
    field(object({ kind: object({ b: text }) })),
    field({ ...kept, "x-kubernetes-embedded-resource": true }),
    ["info loosened spec.a", "loss preserve-narrowed spec.a", "warn field-removed spec.a.kind"],
  ],
  [
    field(object({ kind: text })),
    field(object({ kind: text }, { "x-kubernetes-embedded-resource": true })),
    ["error preserve-narrowed spec.a"],
  ],
  [
    field(object({}, { "x-kubernetes-embedded-resource": true })),
    field({ ...kept, additionalProperties: true }),
    ["info loosened spec.a", "loss preserve-removed spec.a"],
  ],
  [field({ ...text, nullable: true }), field(text), ["loss nullable-removed spec.a"]],
  [field(text), field({ ...text, nullable: true }), ["warn nullable-added spec.a"]],
  [field(text), field(integer), ["error type-changed spec.a"]],
  [field(object({ b: text })), field(text), ["loss type-changed spec.a"]],
  [field(list(integer)), field(list({ type: "number" })), ["warn type-changed spec.a[*]"]],
  [field(text), field(intOrString), ["warn type-changed spec.a"]],
  [field(intOrString), field({ ...intOrString, anyOf: [integer, text] }), []],
  [field(object({ b: text })), field(object({ b: text }, { required: ["b"] })), ["error required-added spec.a.b"]],
  [
    field(object({})),
    field(object({ b: { ...text, default: "x" } }, { required: ["b"] })),
    ["info field-added spec.a.b", "warn required-added spec.a.b"],
  ],
  [field(object({ b: text }, { required: ["b"] })), field(object({ b: text })), ["info loosened spec.a.b"]],
  [field(object({}, { required: ["b", "c"] })), field(object({}, { required: ["c", "b"] })), []],
  [field(text), field({ ...text, enum: ["x"] }), ["error enum-narrowed spec.a"]],
  [
    field({ ...text, enum: ["x", "y"] }),
    field({ ...text, enum: ["z", "x"] }),
    ["error enum-narrowed spec.a", "warn enum-widened spec.a"],
  ],
  [field({ ...text, enum: ["x", "y"] }), field({ ...text, enum: ["y", "x"] }), []],
  [field({ ...integer, maximum: 2n ** 62n }), field({ ...integer, maximum: 2 ** 62 + 100 }), []],
  [
    field({ ...integer, minimum: 1 }),
    field({ ...integer, minimum: 1, exclusiveMinimum: true }),
    ["error bound-tightened spec.a"],
  ],
  [
    field({ ...integer, minimum: 1, multipleOf: 4 }),
    field({ ...integer, minimum: 0, multipleOf: 2 }),
    ["info loosened spec.a", "info loosened spec.a"],
  ],
  [field({ ...integer, multipleOf: 2 }), field({ ...integer, multipleOf: 3 }), ["error bound-tightened spec.a"]],
  [field(text), field({ ...text, minLength: 0, nullable: false, description: "" }), []],
  [
    field({ ...text, pattern: "x" }),
    field({ ...text, pattern: "y", format: "date" }),
    ["error format-changed spec.a", "error pattern-changed spec.a"],
  ],
  [field({ ...text, pattern: "x", format: "date" }), field(text), ["info loosened spec.a", "info loosened spec.a"]],
  [
    field(ruled(text, "self == 'a b'")),
    field(ruled(text, "self == 'a  b'")),
    ["error cel-changed spec.a", "info loosened spec.a"],
  ],
  [field(ruled(text, "self=='a'", "true")), field(ruled(text, "true", "self ==\n 'a'")), []],
  [field(text), field({ ...text, not: { enum: ["x"] } }), ["error junctor-changed spec.a"]],
  [field(list(text)), field(list(text, { "x-kubernetes-list-type": "set" })), ["error merge-type-changed spec.a"]],
  [field(keyed("b")), field(keyed("b", "c")), ["error merge-type-changed spec.a"]],
  [
    field(list(map(text))),
    field(list({ ...map(text), "x-kubernetes-map-type": "granular" }, { "x-kubernetes-list-type": "atomic" })),
    [],
  ],
  [field({ ...integer, default: 0 }), field(integer), ["error default-changed spec.a"]],
  [field(integer), field({ ...integer, default: 0 }), ["warn default-added spec.a"]],
  [
    field(text),
    field({ ...text, uniqueItems: true, description: "x" }),
    ["info cosmetic spec.a", "error unknown-change spec.a"],
  ],
  [whole({}), whole({ scope: "Cluster" }), ["error identity-changed"]],
  [
    names({ shortNames: ["a"] }),
    names({ categories: ["b"], singular: "widget", listKind: "WidgetList" }),
    ["info cosmetic", "warn name-removed"],
  ],
  [whole({}), whole({}, { subresources: { status: {} } }), ["error subresource-changed"]],
  [whole({}, scale(".a")), whole({}, scale(".b")), ["error subresource-changed"]],
  [whole({}, scale(".a")), whole({}, scale(".a", { labelSelectorPath: ".c" })), ["info loosened"]],
  [whole({}, { selectableFields: [{ jsonPath: ".spec.a" }] }), whole({}), ["error selectable-field-removed spec.a"]],
  [whole({}), whole({ conversion: { strategy: "None" } }, { deprecated: true, subresources: {} }), ["info cosmetic"]],
  [whole({}), whole(webhook()), ["warn conversion-changed"]],
  [whole(webhook()), whole(webhook({ caBundle: "x" }, { port: 443 })), []],
  [large(1), large(262_144), ["warn too-large", "info cosmetic spec.a"]],
  [large(262_144), large(262_144), []],
  [crdWith([v1]), crdWith([spare(v1), v2]), ["warn storage-changed", "info version-added"]],
  [
    crdWith([v1]),
    crdWith([v2]),
    ["error stored-version-removed", "error version-removed", "warn storage-changed", "info version-added"],
  ],
  [crdWith([spare(v1), v2]), crdWith([spare(v1, { served: false }), v2]), ["error version-removed"]],
  [
    { ...crdWith([spare(v1, { served: false }), v2]), status: { storedVersions: ["v1", "v2"] } },
    crdWith([v2]),
    ["error stored-version-removed"],
  ],
  [
    crdWith([v1]),
    crdWith([spare(v1), version("v2", {})]),
    ["warn storage-changed", "info version-added", "error served-versions-diverge spec.a", "loss storage-lossy spec.a"],
  ],
  [
    crdWith([v1], webhook()),
    crdWith([spare(v1), version("v2", {})], webhook()),
    ["warn storage-changed", "info version-added"],
  ],
  [crdWith([v1, spare(version("v2", {}))]), crdWith([v1, spare(version("v2", {}))]), []],
];

test.for(rows.map(([old, next, expected], index) => [index, expected, old, next]))(
  "change %i gives %j",
  async ([, expected, old, next]) => {
    expect(await said(old, next)).toEqual(expected);
  },
);

test("every rule that needs no server has a row", () => {
  const fired = new Set(rows.flatMap(([, , expected]) => expected.map((line) => line.split(" ")[1])));
  expect(Object.keys(rules).filter((rule) => !fired.has(rule))).toEqual([
    "conversion-lossy",
    "server-refused",
    "webhook-unreachable",
    "managed-fields-stale",
    "manager-conflict",
  ]);
});

test("a partial diff reports no CRD as removed", async () => {
  expect(await said(field(text), [], true)).toEqual([]);
});

test("the loss token depends only on the losses", async () => {
  const tokenOf = async (next) =>
    (await diffAll([field(object({ b: text, c: text }))], [field(next)], false)).lossTokens["widgets.example.com"];
  expect(await tokenOf(object({ c: text }))).toBe("fb935d34e063");
  expect(await tokenOf(object({ c: integer, d: text }))).toBe("fb935d34e063");
  expect(await tokenOf(object({}))).not.toBe("fb935d34e063");
});

test.for([
  [[], "error", 1],
  [[{ rule: "field-removed" }], "loss", 0],
  [[{ rule: "field-removed", crd: "widgets.example.com", path: "spec.a.c" }], "loss", 1],
  [[{ rule: "field-removed", crd: "other.example.com" }], "loss", 1],
  [[{ rule: "field-removed" }], "warn", 1],
])("with waivers %j, failing on %s exits %i", async ([waivers, failOn, code]) => {
  const report = await diffAll([field(object({ b: text }))], [field(object({}, { nullable: true }))], false);
  expect(exitCodeOf(mergeReports([report], waivers), failOn)).toBe(code);
});

test("a name cannot become markup in a pull request", async () => {
  const markdown = reportAsMarkdown(
    await diffAll([field(object({ "|`<img>@a\n[x](y)": text }))], [field(object({}))], false),
  );
  const row = markdown.split("\n").find((line) => line.startsWith("| loss"));
  expect(row.split("|")).toHaveLength(8);
  expect(row).not.toMatch(/<img|[`@[]/);
});

test.for([
  [{ ...field(text), apiVersion: "apiextensions.k8s.io/v1beta1" }, "apiVersion must be"],
  [{ ...field(text), metadata: { name: "../x" } }, "metadata.name must be"],
  [crdWith([v1, v2]), "exactly one version"],
  [field({ required: true }), "schema of spec.a must have a list as required"],
  [field({ properties: { b: null } }), "schema of spec.a.b must be an object"],
  [field({ items: [text] }), "schema of spec.a[*] must be an object"],
  [field({ maximum: "1" }), "must have a number as maximum"],
])("a malformed CRD is refused with its file and line: %#", ([crd, problem]) => {
  expect(() => crdIn(crd, "f.yaml:1")).toThrow(problem);
});
