import { expect, test } from "vitest";
import { parseManifest, summaryOf } from "./manifest.ts";

/** As the first release with backups wrote it. It must stay readable. */
const version1 = `{
  "kind": "RedkeyBackup", "formatVersion": 1, "time": "2027-01-01T03:00:00.000Z",
  "engine": "Valkey", "engineVersion": "9.1.0", "rdbVersion": 80,
  "shards": [
    { "file": "shard-0.rdb", "slots": [[0, 99], [9000, 16383]], "bytes": 300, "sha256": "${"a".repeat(64)}",
      "keys": 7, "databases": [0], "largestValueBytes": 20 },
    { "file": "shard-1.rdb", "slots": [[100, 8999]], "bytes": 200, "sha256": "${"b".repeat(64)}",
      "keys": 0, "databases": [], "largestValueBytes": 0 }
  ]
}`;

test("a manifest of version 1 reads", () => {
  const summary = summaryOf(parseManifest(version1, "s3://b/p"));
  expect(summary).toEqual({ time: "2027-01-01T03:00:00.000Z", keys: 7, bytes: 500, shards: 2, engine: "Valkey 9.1.0" });
});

test.for([
  ['"formatVersion": 1', '"formatVersion": 2', "UnknownFormat"],
  ["RedkeyBackup", "private", "UnknownFormat"],
  ['"shards": [', "private", "BackupDamaged"],
  ["shard-1.rdb", "../private", "BackupDamaged"],
  ["9.1.0", "private", "BackupDamaged"],
  ["[100, 8999]", "[101, 8999]", "BackupDamaged"],
  ["[100, 8999]", "[99, 8998]", "BackupDamaged"],
  ['"slots": [[100, 8999]],', "", "BackupDamaged"],
] as const)("with %s changed to %s it is refused as %s, and not quoted", ([from, to, reason]) => {
  const refusal = expect.objectContaining({ reason, message: expect.not.stringContaining("private") });
  expect(() => parseManifest(version1.replace(from, to), "s3://b/p")).toThrow(refusal);
});
