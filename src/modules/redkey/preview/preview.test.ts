import { describe, expect, test } from "vitest";
import { preview } from "./preview.ts";
import { edited, running } from "./redkey.test-support.ts";

const volumes = { ephemeral: false, storage: "1Gi" };
const standalone = { mode: "standalone", primaries: 1 };
const limit = (memory) => ({ resources: { limits: { memory } } });
const previewOf = (before, edit, dataBytes = 0) => preview(edited(running(before, dataBytes), edit));

test.each([
  ["scaling out", {}, { primaries: 4 }, { steps: ["add 1 pod", "move 4096 slots, with their keys"], restarts: 0 }],
  ["scaling in", {}, { primaries: 2 }, { slotsToMove: 5461, restarts: 0 }],
  ["scaling, even with Recreate", { upgradeStrategy: "Recreate" }, { primaries: 4 }, { slotsToMove: 4096 }],
  ["dropping replicas", { replicasPerPrimary: 1 }, { replicasPerPrimary: 0 }, { slotsToMove: 0 }],
  ["a new image", {}, { image: "other" }, { restarts: 3, slotsToMove: 21_845 }],
  [
    "a new image by failover",
    { replicasPerPrimary: 1, upgradeStrategy: "Failover" },
    { image: "other" },
    { restarts: 6, slotsToMove: 0 },
  ],
  ["an annotation", {}, { annotations: { a: "b" } }, { steps: ["relabel 3 pods in place"] }],
  ["a label, even with Recreate", { upgradeStrategy: "Recreate" }, { labels: { a: "b" } }, { restarts: 0 }],
  ["a directive", {}, { config: "hz 20" }, { steps: ["set hz live, on one server first"] }],
  ["a directive that is taken back", { config: "hz 20" }, { config: "" }, { restarts: 3 }],
  ["a password", {}, { auth: { secret: "s" } }, { steps: ["take the password from Secret s, live"] }],
  [
    "a standalone server's image",
    standalone,
    { image: "other" },
    { steps: expect.arrayContaining(["make 2 handovers by replication"]), restarts: 1 },
  ],
  [
    "the image of one on a volume",
    { ...standalone, ...volumes },
    { image: "other" },
    { steps: ["replace 1 pod at once"] },
  ],
  [
    "Recreate on volumes",
    { ...volumes, upgradeStrategy: "Recreate" },
    { image: "other" },
    { steps: ["replace 3 pods at once"] },
  ],
  [
    "more storage and a label",
    volumes,
    { storage: "2Gi", labels: { a: "b" } },
    { steps: ["relabel 3 pods in place", "grow 3 claims to 2Gi"] },
  ],
  [
    "snapshots and Recreate on volumes that had none",
    { ...volumes, config: 'appendonly no\nsave ""' },
    { config: "appendonly no\nsave 60 1", image: "other", upgradeStrategy: "Recreate" },
    { steps: ["save 3 snapshots, and wait for that", "replace 3 pods at once"] },
  ],
  ["more storage", volumes, { storage: "2Gi" }, { steps: ["grow 3 claims to 2Gi"] }],
  ["scaling to zero on PVCs that stay", volumes, { primaries: 0 }, { steps: ["delete 3 pods"] }],
  ["no change", {}, {}, { steps: [] }],
])("%s keeps every key", (_, before, edit, expected) => {
  expect(previewOf(before, edit)).toEqual({
    steps: expect.any(Array),
    slotsToMove: expect.any(Number),
    restarts: expect.any(Number),
    wipe: "none",
    ...expected,
  });
});

test.each([
  ["a new image with Recreate", {}, { image: "other", upgradeStrategy: "Recreate" }, "certain"],
  ["the same for a standalone server", standalone, { image: "other", upgradeStrategy: "Recreate" }, "certain"],
  [
    "dropping the image with Recreate",
    { image: "other", upgradeStrategy: "Recreate" },
    { image: undefined },
    "certain",
  ],
  ["a directive with Recreate", { upgradeStrategy: "Recreate" }, { config: "hz 20" }, "possible"],
  ["zero in memory", {}, { primaries: 0 }, "certain"],
  ["scaling to zero with deletePVC", volumes, { primaries: 0, deletePVC: true }, "certain"],
])("%s is a wipe", (_, before, edit, wipe) => {
  expect(previewOf(before, edit)).toMatchObject({ wipe });
  expect(previewOf(before, edit).unverified).toBeUndefined();
});

test.each([
  [{}, { config: "requirepass x" }, "would put a password"],
  [volumes, { config: "appendfilename other.aof" }, "appendfilename must stay appendonly.aof"],
  [volumes, { config: "appenddirname other" }, "appenddirname must stay"],
  [volumes, { config: "dir /tmp" }, "dir must stay /data"],
  [{ ...volumes, config: "dbfilename mine.rdb" }, { config: "" }, "dbfilename must stay mine.rdb"],
  [limit("96Mi"), { config: "maxmemory 90mb" }, "at most 80mb"],
  [limit("96Mi"), { config: "maxmemory 0" }, "cannot hold"],
  [limit("256Mi"), limit("64Mi"), "about 30 MiB of keys, with a maxmemory of 24 MiB"],
  [{}, limit("64Mi"), "about 30 MiB of keys"],
  [limit("96Mi"), { primaries: 2 }, "about 45 MiB of keys, with a maxmemory of 40 MiB"],
])("from %j, %j is refused before any step", (before, edit, cause) => {
  expect(previewOf(before, edit, 30 * 2 ** 20)).toMatchObject({ steps: [], refusal: expect.stringContaining(cause) });
});

test.each([
  [23, undefined],
  [25, expect.stringContaining("with a maxmemory of 40 MiB")],
])("a scale-in may fill 90%% of maxmemory, and no more: from three shards of %i MiB", (mebibytes, refusal) => {
  expect(previewOf(limit("96Mi"), { primaries: 2 }, mebibytes * 2 ** 20).refusal).toEqual(refusal);
});

test("fewer and larger servers are made larger first", () => {
  const { steps, refusal, unverified } = previewOf(limit("96Mi"), { primaries: 1, ...limit("512Mi") }, 30 * 2 ** 20);
  expect([refusal, unverified, steps[0]]).toEqual([undefined, undefined, "add 1 pod"]);
});

test("the append-only file is written before a server restarts to read it", () => {
  const { steps } = previewOf({ ...standalone, ...volumes, config: "appendonly no" }, { config: "", image: "other" });
  expect(steps).toEqual(["set appendonly yes live, and wait for the new file", "replace 1 pod at once"]);
});

describe("behind a revision that is queued", () => {
  const behind = (queued, edit) => preview(edited(edited(running({}), queued, { isQueued: true }), edit));

  test("its wipe counts", () => {
    expect(behind({ image: "other", upgradeStrategy: "Recreate" }, { upgradeStrategy: "Auto" }).wipe).toBe("certain");
  });

  test("a wipe that would follow its failure counts", () => {
    expect(behind({ image: "other" }, { upgradeStrategy: "Recreate", labels: { a: "b" } }).wipe).toBe("possible");
  });

  test("its refusal does not count", () => {
    expect(behind({ config: "port 1" }, { config: "" })).toMatchObject({ wipe: "none", restarts: 0 });
  });
});

test("a name that is too long for its pods is refused, and so is a cluster too large to preview", () => {
  const { redkey, ...rest } = edited(running({ primaries: 0 }), { primaries: 1 });
  const named = { ...redkey, metadata: { ...redkey.metadata, name: "n".repeat(53) } };
  expect(preview({ ...rest, redkey: named }).refusal).toContain("its pods allow 52");
  expect(previewOf({}, { primaries: 100_000 }).unverified).toContain("at most 200 pods");
});

describe("the features for production", () => {
  const replication = { mode: "replication", primaries: 1, replicasPerPrimary: 2 };
  const users = [{ name: "app", passwordSecret: "app", rules: "+@all" }];
  const s3 = { bucket: "b", secret: "s" };

  test.for([
    [{}, { tls: {} }, 3, [/replace 3 pods/, /turn TLS on, live/]],
    [{ tls: {} }, { tls: undefined }, 3, [/turn TLS off, live/, /replace 3 pods/]],
    [{ tls: {} }, { tls: { secretName: "ours" } }, 0, [/load the certificate/]],
    [{ tls: {} }, { tls: { clientCertificates: true } }, 0, [/load the certificate/]],
    [{}, { users }, 0, [/check the users' rules/, /set user app, live/]],
    [{ users }, { users: [] }, 0, [/remove user app, with its connections/]],
    [
      { users },
      { externalAccess: {} },
      3,
      [/close the default user/, /add 4 Services for outside/, /announce its outside address/],
    ],
    [{ users, tls: {}, externalAccess: {} }, { externalAccess: undefined }, 0, [/delete 3 Services for outside/]],
    [{}, { backups: { s3, schedule: "0 3 * * *" } }, 0, [/back up to bucket b at 0 3 \* \* \* UTC/]],
    [standalone, replication, 0, [/add Service db-read/, /make the Service again/, /add 2 pods/, /attach 2 replicas/]],
    [replication, { image: "other" }, 3, [/add 1 pod/, /replace 3 pods/, /make 1 switchover/, /remove 1 pod/]],
    [replication, { replicasPerPrimary: 1 }, 0, [/remove 1 pod/]],
  ])("from %j, the edit %j restarts %i pods and loses no key", ([before, edit, restarts, steps]) => {
    const result = previewOf(before, edit);
    expect(result).toEqual({ steps: expect.any(Array), slotsToMove: expect.any(Number), restarts, wipe: "none" });
    expect(result.steps.join("\n")).toMatch(new RegExp(steps.map(({ source }) => source).join(".*"), "s"));
  });

  test.for([
    { tls: {}, users, externalAccess: {} },
    { ...replication, tls: {}, users, externalAccess: {} },
  ])("%j as it runs needs no step", (spec) =>
    expect(previewOf(spec, {})).toEqual({ steps: [], slotsToMove: 0, restarts: 0, wipe: "none" }),
  );

  test("TLS on a version that cannot switch is refused", () => {
    const input = edited(running({}), { tls: {} });
    for (const node of Object.values(input.redkey.status.nodes)) node.version = "Redis 7.0.15";
    expect(preview(input).refusal).toContain("tls needs version 7.2");
  });

  test("a new Redkey is filled from its backup", () => {
    const restoreFrom = { s3, path: "p" };
    const input = { ...edited(running({ primaries: 0 }), { primaries: 2, restoreFrom }), restoreSource: restoreFrom };
    expect(preview(input).steps).toEqual(["create 2 pods", "restore the keys of s3://b/p, and then open the Service"]);
  });
});
