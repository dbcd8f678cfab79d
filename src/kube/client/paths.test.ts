import { expect, test } from "vitest";
import { CustomResourceDefinition, Job, Pod } from "../objects/kinds.ts";
import { collectionRequest, resourcePath } from "./paths.ts";

test.each([
  ["/api/v1/pods", Pod, undefined, []],
  ["/api/v1/namespaces/shop/pods/a%3Fb%23c", Pod, "shop", ["a?b#c"]],
  ["/apis/batch/v1/namespaces/shop/jobs/a/status", Job, "shop", ["a", "status"]],
  ["/apis/apiextensions.k8s.io/v1/customresourcedefinitions", CustomResourceDefinition, "shop", []],
])("group, scope and name make the path %s", (path, resource, namespace, rest) => {
  expect(resourcePath(resource, namespace, ...rest)).toBe(path);
});

test.each(["", ".", "..", "a/b", "%2e%2e"])("%j never turns into another path", (text) => {
  expect(() => resourcePath(Pod, "shop", text)).toThrow("cannot name anything");
  expect(() => resourcePath({ ...Job, apiVersion: `batch/${text}` }, "shop")).toThrow("cannot name anything");
});

test.each([
  ["list", "PartialObjectMetadataList"],
  ["watch", "PartialObjectMetadata"],
] as const)("a %s carries its escaped selectors and asks for %s", (verb, form) => {
  const query = { name: "a,b=c", labelSelector: { matchLabels: { app: "web" } }, metadataOnly: true };
  expect(collectionRequest(verb, Pod, query)).toMatchObject({
    accept: expect.stringContaining(`as=${form};`),
    query: { labelSelector: "app=web", fieldSelector: "metadata.name=a\\,b\\=c" },
  });
});
