import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { policyAnnotation } from "../api/helm-ownership.ts";
import { deletesOnUninstall, recordIn } from "./records.ts";

const name = "widgets.example.com";

function recordOf(policy, pack = gzipSync) {
  const crd = { kind: "CustomResourceDefinition", metadata: { name, annotations: { [policyAnnotation]: policy } } };
  const release = pack(JSON.stringify({ manifest: JSON.stringify(crd) })).toString("base64");
  return recordIn({ kind: "Secret", metadata: { name: "shop.v1" }, data: { release: btoa(release) } });
}

test("an uninstall deletes the CRDs of its own manifest, and no others", () => {
  expect(deletesOnUninstall(recordOf(undefined), name)).toBe(true);
  expect(deletesOnUninstall(recordOf(undefined), "gadgets.example.com")).toBe(false);
});

test.for(["keep", "Keep", " keep\n"])("the policy %j keeps a CRD", (policy) => {
  expect(deletesOnUninstall(recordOf(policy), name)).toBe(false);
});

test("a record that is not compressed is read too", () => {
  expect(deletesOnUninstall(recordOf(undefined, Buffer.from), name)).toBe(true);
});
