import { expect, test } from "vitest";
import { parseJson } from "../../../../formats/json.ts";
import { recordName } from "../../../../runtime/target-writes/revert-records.ts";
import { SecretPatchRecords } from "./record-store.ts";

test("a record's name is fixed", () => {
  expect(recordName("patch-uid", { uid: "target-uid", target: { apiVersion: "v1" } })).toBe(
    "keelson-revert-5e4a323d4ecef42200a6829ae8f3b27b",
  );
});

test("a value that is too deep to be read back is not recorded", async () => {
  const value = parseJson(`${"[".repeat(501)}${"]".repeat(501)}`);
  const field = { path: ["a"], original: { value }, written: {} };
  const header = { target: { apiVersion: "v1", kind: "A", name: "a" } };

  await expect(new SecretPatchRecords({}, "n", { metadata: {} }).save(header, [field])).rejects.toThrow(
    "500 levels deep",
  );
});
