import { expect, test } from "vitest";
import { misrenderedCrds } from "./misrendered.ts";

const crd = (metadata = {}, more = {}) => ({
  ...{ kind: "CustomResourceDefinition", metadata: { name: "a.x.io", ...metadata } },
  ...{ source: "app/templates/a.yaml", ...more },
});
const ca = (from, more?) => crd({ annotations: { "cert-manager.io/inject-ca-from": from } }, more);
const label = (key, value) => crd({ labels: { [key]: value } });
const hook = (namespace, name) =>
  crd({}, { conversion: { webhook: { clientConfig: { service: { namespace, name } } } } });
const map = (namespace, name) => ({ kind: "ConfigMap", metadata: { namespace, name }, source: "app/templates/m.yaml" });
const [instance, own] = ["app.kubernetes.io/instance", map("shop", "app-map")];
const wrongIn = (objects, known) => misrenderedCrds(objects, known, { name: "app", namespace: "shop" });

test.for([
  ["no name and no namespace", [ca("default/release-name-cert")], [ca("shop/app-cert")]],
  ["no name, where the chart shortens its own", [hook("shop", "release-name-app")], [hook("shop", "app")]],
  ["the context's namespace", [hook("dev", "app")], [hook("shop", "app")]],
  ["no namespace, where the chart also names its usual one", [ca("default/a"), own], [ca("shop/a"), own]],
  ["another name, by its label", [label(instance, "web")], [label(instance, "app")]],
  ["another name, by its objects", [ca("shop/web-cert"), map("shop", "web-map")], [ca("shop/app-cert"), own]],
  ["another namespace, by its objects", [label("in", "dev"), map("dev", "app-map")], [label("in", "shop"), own]],
  ["no name, in a new CRD", [label(instance, "release-name")], []],
  ["no namespace, in a new webhook", [hook("default", "app")], [crd()]],
])("a CRD is misrendered with %s", ([, objects, known]) => {
  expect(wrongIn(objects, known)).toMatchObject([{ crd: "a.x.io" }]);
});

test.for([
  ["only other objects show the name", [ca("certs/a"), map("default", "release-name-map")], [ca("certs/a"), own]],
  ["the chart's version changes", [label("chart", "app-2"), map("dev", "web-map")], [label("chart", "app-1"), own]],
  ["the chart renames its certificate", [ca("shop/app-serving-cert"), own], [ca("shop/app-cert"), own]],
  ["the webhook moves, and the release stays", [hook("hooks", "app"), own], [hook("shop", "app"), own]],
  ["it is a file of crds/", [ca("default/release-name-cert", { source: "app/crds/a.yaml" })], [own]],
])("a CRD is not misrendered when %s", ([, objects, known]) => {
  expect(wrongIn(objects, known)).toEqual([]);
});
