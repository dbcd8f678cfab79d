import { expect, test } from "vitest";
import { builtInSchema } from "./built-in.ts";
import { schemaFromCrd, schemaFromOpenApi } from "./schema.ts";

const at = (schema, path) => path.split(".").reduce((node, name) => node?.field(name), schema.root);
const tag = { group: "example.com", version: "v1", kind: "Tree" };
const tree = { apiVersion: "example.com/v1", kind: "Tree" };
const reference = (name) => ({ allOf: [{ $ref: `#/components/schemas/${name}` }] });
const listMap = { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a", "b"], items: {} };

function documentAccepting(...types) {
  const content = Object.fromEntries(types.map((type) => [`application/${type}-patch+json`, {}]));
  const children = {
    items: reference("Node"),
    "x-kubernetes-patch-strategy": "merge,retainKeys",
    "x-kubernetes-patch-merge-key": "id",
  };
  return {
    paths: { "/trees/{name}": { patch: { "x-kubernetes-group-version-kind": tag, requestBody: { content } } } },
    components: {
      schemas: {
        Tree: { "x-kubernetes-group-version-kind": [tag], properties: { spec: reference("Spec"), pairs: listMap } },
        Spec: { properties: { byName: { additionalProperties: { $ref: "#/components/schemas/Node" } } } },
        Node: { properties: { children } },
      },
    },
  };
}

test("a built-in kind's rules are found through references, maps and recursion", () => {
  const schema = schemaFromOpenApi(documentAccepting("merge", "strategic-merge"), tree);
  expect(schema.custom).toBe(false);
  expect(at(schema, "spec.byName.any.children.children")).toMatchObject({
    mergeKeys: ["id"],
    strategies: ["merge", "retainKeys"],
  });
  expect(at(schema, "pairs")).toBeUndefined();
  expect(at(schema, "constructor")).toBeUndefined();
});

test("a kind whose PATCH takes no strategic merge is custom, and merges by list type", () => {
  const schema = schemaFromOpenApi(documentAccepting("merge", "json"), tree);
  expect(schema.custom).toBe(true);
  expect(at(schema, "pairs")).toMatchObject({ mergeKeys: ["a", "b"], strategies: ["merge"] });
  expect(at(schema, "metadata.ownerReferences").mergeKeys).toEqual(["uid"]);
});

test("the schema does not read its document again", () => {
  const document = documentAccepting("merge", "strategic-merge");
  const schema = schemaFromOpenApi(document, tree);
  delete document.components.schemas.Node.properties.children;
  expect(at(schema, "spec.byName.any.children").mergeKeys).toEqual(["id"]);
});

test.each([[documentAccepting("merge")], [null], [{ components: { schemas: { a: 1 } } }]])(
  "a kind that is not in the document has no schema: case %#",
  (document) => {
    expect(schemaFromOpenApi(document, { ...tree, apiVersion: "example.com/v2" })).toBeUndefined();
  },
);

test("each version of a CRD has its own schema, and an embedded resource has metadata", () => {
  const properties = { pairs: listMap, template: { "x-kubernetes-embedded-resource": true } };
  const crd = { spec: { versions: [{ name: "v1" }, { name: "v2", schema: { openAPIV3Schema: { properties } } }] } };
  expect(at(schemaFromCrd(crd, "v1"), "pairs")).toBeUndefined();
  expect(at(schemaFromCrd(crd, "v2"), "pairs").mergeKeys).toEqual(["a", "b"]);
  expect(at(schemaFromCrd(crd, "v2"), "template.metadata.finalizers").strategies).toEqual(["merge"]);
  expect(schemaFromCrd(crd, "v3")).toBeUndefined();
});

test.each([
  ["batch/v1", "CronJob", "spec.jobTemplate.spec.template.spec.containers.env", ["name"]],
  ["apiextensions.k8s.io/v1", "CustomResourceDefinition", "metadata.ownerReferences", ["uid"]],
  ["v1", "Node", "status.conditions", ["type"]],
])("the generated table knows %s %s", (apiVersion, kind, path, keys) => {
  expect(at(builtInSchema({ apiVersion, kind }), path).mergeKeys).toEqual(keys);
});

test.each([tree, { apiVersion: "v1", kind: "constructor" }])("%j is not built in", (kind) => {
  expect(builtInSchema(kind)).toBeUndefined();
});
