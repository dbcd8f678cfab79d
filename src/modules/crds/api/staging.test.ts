import { expect, test } from "vitest";
import { crdWith, integer, object, ruled, text, version } from "./crd.test-support.ts";
import {
  refuseStaged,
  relaxedSchema,
  staged,
  stagingFor,
  stagingManager,
  stagingVersion,
  unstaged,
} from "./staging.ts";

const v1 = version("v1", { a: { ...text, maxLength: 3 } }, { subresources: { status: {} } });
const entry = (manager, ...fields) => ({
  manager,
  operation: "Apply",
  fieldsV1: { "f:spec": Object.fromEntries(fields.map((field) => [`f:${field}`, {}])) },
});
const managed = (crd, ...managedFields) => ({ ...crd, metadata: { ...crd.metadata, managedFields } });
const plain = managed(crdWith([v1]), entry("helm", "group", "versions"));
const converted = managed(crdWith([v1], { conversion: { strategy: "Webhook" } }), entry("helm", "group", "versions"));

test.for([
  ["nothing is needed", plain, {}, undefined],
  ["a version is added, though there are objects", plain, { writesStatus: true, hasObjects: true }, stagingVersion],
  ["with a webhook, the subresource goes", converted, { writesStatus: true }, { ...v1, subresources: {} }],
  ["but never from objects in use", converted, { writesStatus: true, hasObjects: true }, undefined],
])("%s", ([, crd, needs, expected]) => {
  expect(stagingFor(crd, v1, needs)).toEqual(expected);
});

test("a relaxed schema keeps fields, defaults and list keys, even fields that are named like keywords", () => {
  const keyed = (items) => ({
    type: "array",
    items,
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["k"],
  });
  const strict = object(
    {
      pattern: ruled({ ...text, default: "a", enum: ["a"], format: "date" }, "self != ''"),
      list: { ...keyed(object({ k: text, v: { ...integer, minimum: 1 } }, { required: ["k", "v"] })), maxItems: 1 },
      map: { type: "object", additionalProperties: { ...text, pattern: "a" } },
    },
    { required: ["list"], oneOf: [{ required: ["map"] }] },
  );
  expect(relaxedSchema(strict)).toEqual(
    object({
      pattern: { ...text, default: "a" },
      list: keyed(object({ k: text, v: integer }, { required: ["k"] })),
      map: { type: "object", additionalProperties: text },
    }),
  );
});

test("what others wrote to a staged CRD is not undone", () => {
  const during = staged(converted, { ...v1, subresources: {} }, false);
  const ours = entry(stagingManager, "versions");
  const injected = unstaged(managed(during, entry("helm", "group"), ours, entry("injector", "conversion")));
  expect(injected.spec.versions).toEqual([v1]);
  expect(injected.metadata.managedFields).toEqual([
    entry("helm", "group", "versions"),
    entry("injector", "conversion"),
  ]);

  const spec = { ...during.spec, versions: [version("v1", { b: text })] };
  const upgraded = unstaged(managed({ ...during, spec }, entry("argocd", "versions")));
  expect([upgraded.spec, upgraded.metadata.managedFields]).toEqual([spec, [entry("argocd", "versions")]]);
});

test("a staging record in an unknown format is an error", () => {
  const metadata = { ...plain.metadata, annotations: { "keelson.dev/before-restore": "2:" } };
  expect(() => unstaged({ ...plain, metadata })).toThrow(/widgets.example.com cannot be read/);
});

test("a staged CRD is refused by name, even once only the record is left", () => {
  for (const one of [stagingVersion, undefined]) {
    const during = staged(plain, one, false);
    expect(() => refuseStaged(during)).toThrow(/widgets.example.com has an unfinished restore.*again/);
    expect(() => refuseStaged(unstaged(during))).not.toThrow();
  }
});
