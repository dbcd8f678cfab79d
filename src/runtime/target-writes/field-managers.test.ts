import { expect, test } from "vitest";
import { competingManagers, isDeclared, isNewOriginal, managedFieldsAfterHandBack } from "./field-managers.ts";

test("the competing managers are the owners of the fields, or else the last to write", () => {
  const managedFields = [
    {
      manager: "helm",
      time: "2026-01-01T00:00:00Z",
      fieldsV1: { "f:spec": { "f:ports": { 'k:{"port":80}': { "f:name": {} } } } },
    },
    { manager: "cleaner", time: "2026-01-02T00:00:00Z", fieldsV1: { "f:metadata": {} } },
    { manager: "kubelet", time: "2026-01-03T00:00:00Z", subresource: "status", fieldsV1: {} },
    { manager: "us", time: "2026-01-04T00:00:00Z", fieldsV1: { "f:data": { "f:k": {} } } },
  ];
  const competing = (path) => competingManagers({ metadata: { managedFields } }, [path], "us");

  expect(competing(["spec", "ports", { keys: { port: 80 } }, "name"])).toEqual(["helm"]);
  expect(competing(["spec", "removed"])).toEqual(["cleaner"]);
  expect(competing(["data", "k"])).toEqual([]);
});

const entry = (manager, operation, ...keys) => ({
  manager,
  operation,
  fieldsV1: { "f:data": Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) },
});
const managed = (...managedFields) => ({ metadata: { managedFields } });

test("a value is declared if it came from a manifest, and not by an edit or from Keelson", () => {
  const object = managed(
    entry("helm", "Update", "a"),
    entry("kustomize-controller", "Apply", "b"),
    entry("kubectl-edit", "Update", "c"),
    entry("keelson-patch/shop/p/a", "Apply", "d"),
  );

  expect(["a", "b", "c", "d", "e"].filter((key) => isDeclared(object, ["data", key]))).toEqual(["a", "b"]);
});

test("Helm gets back the fields that a write took, while under Argo CD they stay ours", () => {
  const [helm, ours] = [entry("helm", "Apply", "a", "b"), entry("us", "Update", "b")];
  const after = managed(entry("helm", "Apply", "a"), ours);

  expect(managedFieldsAfterHandBack(after, "us", managed(helm))).toMatchObject([helm]);
  expect(managedFieldsAfterHandBack(after, "us")).toMatchObject([entry("helm", "Apply", "a")]);
  expect(managedFieldsAfterHandBack(managed(helm), "us")).toBeUndefined();
  expect(
    managedFieldsAfterHandBack(managed(helm, entry("argocd-controller", "Apply", "a"), ours), "us"),
  ).toBeUndefined();
});

test("a field that was handed back is not declared until Helm applies it, or dropped until Helm applies without it", () => {
  const helm = entry("helm", "Apply", "a", "b");
  const written = managed(entry("helm", "Apply", "a"), entry("us", "Update", "b"));
  const returned = managed(...managedFieldsAfterHandBack(written, "us", managed(helm)));
  const verdicts = (object) => [isDeclared(object, ["data", "b"]), isNewOriginal(object, ["data", "b"], false)];

  expect(isDeclared(returned, ["data", "a"])).toBe(true);
  expect(verdicts(returned)).toEqual([false, false]);
  expect(verdicts(managed(helm))).toEqual([true, false]);
  expect(verdicts(managed(entry("helm", "Apply", "a")))).toEqual([false, true]);
});

test("an empty map in a chart declares nothing inside it", () => {
  expect(isDeclared(managed(entry("helm", "Apply")), ["data", "a"])).toBe(false);
});
