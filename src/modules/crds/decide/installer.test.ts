import { expect, test } from "vitest";
import { lastAppliedAnnotation } from "../../../kube/objects/managed-fields.ts";
import { crdWith, version } from "../api/crd.test-support.ts";
import { mergeWithLive } from "./installer.ts";

const certificate = btoa("-----BEGIN CERTIFICATE-----");
const service = { namespace: "a", name: "b" };
const hook = (clientConfig) => ({ strategy: "Webhook", webhook: { clientConfig } });
const file = (conversion?, metadata = {}) => {
  const crd = crdWith([version("v1", {})], { conversion });
  return { ...crd, metadata: { ...crd.metadata, ...metadata } };
};
const fieldsOf = (value) =>
  value.constructor === Object
    ? Object.fromEntries(Object.entries(value).map(([key, one]) => [`f:${key}`, fieldsOf(one)]))
    : {};
const owning = (manager, fields, operation = "Update") => ({ manager, operation, fieldsV1: fieldsOf(fields) });
const schema = { spec: { group: 1, versions: 1 } };
const live = (conversion, managedFields, metadata = {}) => file(conversion, { managedFields, ...metadata });

test.for([
  [[owning("kubectl-create", schema)], "kubectl", []],
  [[owning("keelson", schema, "Apply"), owning("flux", schema, "Apply")], "flux", []],
  [
    [owning("flux", { spec: { group: 1 } }, "Apply"), owning("kubectl-edit", { spec: { versions: 1 } })],
    "flux",
    ["kubectl-edit"],
  ],
  [[], "keelson", []],
])("installer %# is found", ([entries, manager, conflictingManagers]) => {
  expect(mergeWithLive(live(undefined, entries), crdWith([version("v2", {})]))).toMatchObject({
    installer: { manager },
    conflictingManagers,
  });
});

const injected = hook({ service, caBundle: certificate });
const byOperator = [owning("keelson", schema, "Apply"), owning("operator", { spec: { conversion: injected } })];
const byInjector = [
  owning("keelson", { spec: { ...schema.spec, conversion: hook({ service }) } }, "Apply"),
  owning("injector", { spec: { conversion: { webhook: { clientConfig: { caBundle: 1 } } } } }),
];

test.for([
  ["an injected stanza stays", byOperator, undefined, injected, []],
  ["so does one of unknown origin", [], undefined, injected, []],
  ["a file that turns it off conflicts", byOperator, { strategy: "None" }, { strategy: "None" }, ["operator"]],
  [
    "so does one with another address",
    byOperator,
    hook({ url: "u" }),
    hook({ url: "u", caBundle: certificate }),
    ["operator"],
  ],
  ["an injected CA stays", byInjector, hook({ service }), injected, []],
  ["also against a placeholder", byInjector, hook({ service, caBundle: "Cg==" }), injected, []],
  ["and goes with the installer's webhook", byInjector, undefined, undefined, []],
])("%s", ([, entries, wanted, expected, conflictingManagers]) => {
  const merged = mergeWithLive(live(injected, entries), file(wanted));
  expect([merged.next.spec.conversion, merged.conflictingManagers]).toEqual([expected, conflictingManagers]);
});

test("only Keelson's own labels go when the file drops them", () => {
  const labels = { a: "b" };
  const after = (manager) =>
    mergeWithLive(live(undefined, [owning(manager, { ...schema, metadata: { labels } }, "Apply")], { labels }), file());
  expect([after("keelson").next.metadata.labels, after("argocd-controller").next.metadata.labels]).toEqual([
    undefined,
    labels,
  ]);
});

test("other managers' values stay out of the last-applied annotation, or kubectl would remove them", () => {
  const annotations = { [lastAppliedAnnotation]: "{}" };
  const crd = live(injected, [owning("kubectl-client-side-apply", schema), byOperator[1]], { annotations });
  const { next, installer } = mergeWithLive(crd, crd);
  expect([installer.isClientSide, next.spec]).toEqual([true, crd.spec]);
  expect(JSON.parse(next.metadata.annotations[lastAppliedAnnotation]).spec).toEqual(file().spec);
});
