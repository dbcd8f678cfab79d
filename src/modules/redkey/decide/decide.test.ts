import { describe, expect, test } from "vitest";
import { observedFrom } from "../observe/from-snapshot.ts";
import { observedDuring, running } from "../preview/redkey.test-support.ts";
import { closedSyncGateDelay } from "../redis-conf/managed-lines.ts";
import { plan, planRepairOnly } from "../topology/plan.ts";
import { clusterOf } from "./common/planner-input.ts";
import { decide } from "./decide.ts";

const mebibyte = 2 ** 20;
const limited = { resources: { limits: { memory: "96Mi" } } };
const replicated = { primaries: 2, replicasPerPrimary: 1 };
const snapshotOf = (spec) => running(spec).snapshot;
const actionsOf = (snapshot) => decide(observedFrom(snapshot)).actions;

function withServer(snapshot, name, fields) {
  const { state, node } = snapshot.replies.get(name);
  const replication = fields.replication && { replication: { ...state.replication, ...fields.replication } };
  const answer = {
    state: { ...state, ...fields, ...replication, config: { ...state.config, ...fields.config } },
    node: node && { ...node, keys: fields.keys ?? node.keys, ...replication },
  };
  return { ...snapshot, replies: new Map([...snapshot.replies, [name, answer]]) };
}

function withPods(snapshot, names, { labels, annotations }) {
  const labelledPods = snapshot.labelledPods.map((pod) => {
    const { metadata } = pod;
    const marked = {
      labels: { ...metadata.labels, ...labels },
      annotations: { ...metadata.annotations, ...annotations },
    };
    return names.includes(metadata.name) ? { ...pod, metadata: { ...metadata, ...marked } } : pod;
  });
  return { ...snapshot, labelledPods };
}

function cordoned(snapshot, name) {
  const labelledPods = snapshot.labelledPods.map((pod) => ({
    ...pod,
    spec: { ...pod.spec, nodeName: pod.metadata.name },
  }));
  return { ...snapshot, labelledPods, cordonedNodes: new Set([name]) };
}

const settingsOf = (snapshot, name) =>
  Object.fromEntries(
    actionsOf(snapshot).flatMap(({ step }) => (step?.do === "configure" && step.pod.name === name ? step.pairs : [])),
  );

test.each([
  [{}],
  [replicated],
  [limited],
  [{ mode: "standalone", primaries: 1 }],
  [{ ephemeral: false, storage: "1Gi", deletePVC: true }],
])("a Redkey with %j needs nothing once it is applied", (spec) =>
  expect(decide(observedFrom(snapshotOf(spec)))).toMatchObject({ is: "done", actions: [] }),
);

describe("maxmemory", () => {
  test.each([
    ["is derived for a server that has none", limited, { maxmemoryBytes: 0 }, 40],
    ["is the config's own if that fits", { ...limited, config: "maxmemory 60mb" }, { maxmemoryBytes: 0 }, 60],
    ["goes back to the config's own after a move", { config: "maxmemory 60mb" }, { maxmemoryBytes: 75 * mebibyte }, 60],
    [
      "is never lowered so that keys are evicted",
      limited,
      { maxmemoryBytes: 0, evicts: true, usedBytes: 50 * mebibyte },
      50,
    ],
  ])("%s", (_, spec, server, mebibytes) => {
    expect(settingsOf(withServer(snapshotOf(spec), "db-0", server), "db-0")).toEqual({
      maxmemory: `${mebibytes * mebibyte}`,
    });
  });

  test("leaves room for keys beside the replication backlog", () => {
    const snapshot = withServer(snapshotOf(limited), "db-0", { config: { "repl-backlog-size": `${10 * mebibyte}` } });
    expect(settingsOf(snapshot, "db-0")).toEqual({ "repl-backlog-size": `${5 * mebibyte}` });
  });

  test("is in the file too, for a server that starts while Keelson is down", () => {
    expect(snapshotOf(limited).objects.configMap.data["redis.conf"]).toContain(`\nmaxmemory ${40 * mebibyte}\n`);
  });

  test("is set though the revision is refused", () => {
    const { actions, refusal } = decide(
      observedDuring(withServer(snapshotOf(limited), "db-0", { maxmemoryBytes: 0 }), { config: "port 1" }),
    );
    expect([refusal.reason, actions]).toMatchObject([
      "InvalidSpec",
      [{ step: { pairs: [["maxmemory", `${40 * mebibyte}`]] } }],
    ]);
  });
});

describe("a primary that has restarted empty", () => {
  const restarted = { keys: 0, config: { "repl-diskless-sync-delay": closedSyncGateDelay } };

  test("keeps its sync gate closed, and its replica takes over", () => {
    const snapshot = withServer(withServer(snapshotOf(replicated), "db-0", restarted), "db-2", {
      replication: { isSynced: false },
    });
    const { actions, loss } = decide(observedFrom(snapshot));
    expect([actions.flatMap(({ step }) => step ?? []), loss]).toMatchObject([
      [{ do: "takeOver", node: { name: "db-2" } }],
      undefined,
    ]);
  });

  test("keeps its sync gate closed, and reports no loss, until it hears that its replica took over", () => {
    const snapshot = withServer(snapshotOf(replicated), "db-0", restarted);
    const [{ node: old }, failoverTarget] = [snapshot.replies.get("db-0"), snapshot.replies.get("db-2")];
    const { slots } = old.members.find(({ id }) => id === old.id);
    const members = failoverTarget.node.members.map((line) =>
      line.id === failoverTarget.node.id ? { ...line, flags: ["master"], primaryId: undefined, slots, epoch: 9 } : line,
    );
    snapshot.replies.set("db-2", {
      state: { ...failoverTarget.state, replication: undefined },
      node: { ...failoverTarget.node, members },
    });
    expect([settingsOf(snapshot, "db-0"), decide(observedFrom(snapshot)).loss]).toEqual([{}, undefined]);
  });

  test("with no replica has its sync gate opened, and the loss is reported", () => {
    const snapshot = withServer(snapshotOf({}), "db-0", restarted);
    expect(settingsOf(snapshot, "db-0")).toMatchObject({
      "repl-diskless-sync-delay": "0",
      "min-replicas-to-write": "0",
    });
    expect(decide(observedFrom(snapshot)).loss).toContain("db-0 has restarted");
  });
});

describe("an eviction", () => {
  const requested = { annotations: { "keelson.dev/eviction-requested": new Date(0).toISOString() } };
  const labelled = { labels: { "keelson.dev/evictable": "0" } };
  const labelsOf = (snapshot) =>
    actionsOf(snapshot).flatMap(({ object, patch }) =>
      patch?.metadata?.labels ? [[object.metadata.name, ...Object.values(patch.metadata.labels)]] : [],
    );

  test.each([
    [undefined, 2],
    [{ enabled: true }, 1],
    [{ enabled: true, pdbSizeUnavailable: "2" }, 2],
    [{ enabled: true, pdbSizeUnavailable: "20%" }, 1],
    [{ enabled: true, pdbSizeAvailable: "100%", pdbSizeUnavailable: 2 }, 0],
    [{ enabled: false }, 0],
  ])("of two replicas under the pdb %j is let through for %i of them", (pdb, count) => {
    expect(labelsOf(withPods(snapshotOf({ ...replicated, pdb }), ["db-2", "db-3"], requested))).toHaveLength(count);
  });

  test("of a primary waits for a failover", () => {
    expect(actionsOf(withPods(snapshotOf(replicated), ["db-0"], requested))).toMatchObject([
      { step: { do: "failover" } },
    ]);
  });

  test("is no longer let through for a pod that has become a primary, or whose request has lapsed", () => {
    expect(labelsOf(withPods(snapshotOf(replicated), ["db-0"], { ...requested, ...labelled }))).toEqual([
      ["db-0", null],
    ]);
    const lapsed = { ...withPods(snapshotOf(replicated), ["db-2"], { ...requested, ...labelled }), nowMs: 300_000 };
    expect(labelsOf(lapsed)).toEqual([["db-2", null]]);
  });

  test("that nobody repeats is carried out by Keelson, but not before a drain would have asked again", () => {
    const snapshot = withPods(snapshotOf(replicated), ["db-2"], { ...requested, ...labelled });
    expect(actionsOf({ ...snapshot, nowMs: 10_000 })).toEqual([]);
    expect(actionsOf({ ...snapshot, nowMs: 20_000 })).toMatchObject([
      { do: "delete", object: { metadata: { name: "db-2" } } },
    ]);
  });

  test("that was requested goes before a pod that is only cordoned, under spec.pdb", () => {
    const snapshot = withPods(snapshotOf({ ...replicated, pdb: { enabled: true } }), ["db-2"], labelled);
    expect(labelsOf(cordoned(withPods(snapshot, ["db-3"], requested), "db-2"))).toEqual([["db-2", null]]);
  });

  test("of a cordoned pod is not carried out for an edit that replaces no pod", () => {
    const snapshot = cordoned(withPods(snapshotOf(replicated), ["db-2"], labelled), "db-2");
    expect(decide(observedDuring({ ...snapshot, nowMs: 60_000 }, { annotations: { a: "b" } })).actions).toEqual([]);
  });

  test("of a standalone server first makes sure that no pod which starts meanwhile takes a write", () => {
    const [{ manifest }] = actionsOf(withPods(snapshotOf({ mode: "standalone", primaries: 1 }), ["db-0"], requested));
    expect(manifest.data["redis.conf"]).toContain("\nmin-replicas-to-write 1\n");
  });

  test("waits while the Redkey is paused", () => {
    const snapshot = { ...withPods(snapshotOf(replicated), ["db-2"], requested), isPaused: true };
    expect(decide(observedFrom(snapshot))).toMatchObject({ actions: [], evacuation: { reason: "Paused" } });
  });
});

describe("the mark for the preStop hook", () => {
  const title = (mark) => `{title}${mark ? ` keelson:${mark}` : ""}`;
  const marked = (snapshot, marks) =>
    Object.entries(marks).reduce(
      (sum, [name, mark]) => withServer(sum, name, { config: { "proc-title-template": title(mark) } }),
      snapshot,
    );
  const withMetadata = (snapshot, names, fields) => ({
    ...snapshot,
    labelledPods: snapshot.labelledPods.map((pod) =>
      names.includes(pod.metadata.name) ? { ...pod, metadata: { ...pod.metadata, ...fields } } : pod,
    ),
  });
  const deletionTimestamp = "2026-01-01T00:05:00Z";
  const marksOf = ({ actions }) =>
    actions.flatMap(({ step }) =>
      step?.pairs?.[0]?.[0] === "proc-title-template" ? [[step.pod.name, step.pairs[0][1]]] : [],
    );
  const [holds, moving] = ["holds-keys", "moving-keys"];

  test.each([
    [
      "goes on every server, before it has keys",
      replicated,
      { "db-0": "", "db-2": "" },
      [],
      { "db-0": holds, "db-2": holds },
    ],
    ["goes on a standalone server", { mode: "standalone", primaries: 1 }, { "db-0": "" }, [], { "db-0": holds }],
    ["is not for volumes", { ephemeral: false, storage: "1Gi" }, { "db-0": "" }, [], {}],
    ["is removed without a PDB", { pdb: { enabled: false } }, { "db-0": holds }, ["db-0"], { "db-0": "" }],
    ["asks for more time once a pod can take the keys", replicated, { "db-0": holds }, ["db-0"], { "db-0": moving }],
    [
      "asks for no time while no pod can take the keys",
      { primaries: 2 },
      { "db-0": moving },
      ["db-0"],
      { "db-0": holds },
    ],
    ["is removed from a deleted pod that has failed over", replicated, { "db-2": moving }, ["db-2"], { "db-2": "" }],
    ["does not go on a server that is already stopping", replicated, { "db-0": "" }, ["db-0"], {}],
  ])("%s", (_, spec, marks, deleted, wanted) => {
    const snapshot = withMetadata(marked(snapshotOf(spec), marks), deleted, { deletionTimestamp });
    expect(marksOf(decide(observedFrom(snapshot)))).toEqual(
      Object.entries(wanted).map(([name, mark]) => [name, title(mark)]),
    );
  });

  test.each([
    [{}, holds],
    [{ pdb: { enabled: false } }, ""],
  ])("of a paused Redkey with %j becomes %j", (spec, mark) => {
    const snapshot = marked(snapshotOf({ ...replicated, ...spec }), { "db-0": moving });
    const paused = { ...withMetadata(snapshot, ["db-0"], { deletionTimestamp }), isPaused: true };
    expect(marksOf(decide(observedFrom(paused)))).toEqual([["db-0", title(mark)]]);
  });

  test("is removed before Keelson itself deletes a pod", () => {
    const labels = { "keelson.dev/evictable": "0" };
    const annotations = { "keelson.dev/eviction-requested": new Date(0).toISOString() };
    const snapshot = withPods(marked(snapshotOf(replicated), { "db-2": holds }), ["db-2"], { labels, annotations });
    expect(actionsOf({ ...snapshot, nowMs: 20_000 })).toMatchObject([
      { step: { pod: { name: "db-2" }, pairs: [["proc-title-template", title("")]] } },
      { do: "delete" },
    ]);
  });

  test("does not delay the deletion of the namespace", () => {
    const snapshot = withMetadata(marked(snapshotOf({}), { "db-0": holds }), ["db-0"], { deletionTimestamp });
    expect(marksOf(decide(observedFrom({ ...snapshot, isNamespaceTerminating: true })))).toEqual([["db-0", title("")]]);
  });

  test("keeps the replica of a deleted primary from being evicted, and makes it take over first", () => {
    const snapshot = withMetadata(marked(snapshotOf(replicated), { "db-0": moving }), ["db-0"], { deletionTimestamp });
    const drained = cordoned(withPods(snapshot, ["db-2"], { labels: { "keelson.dev/evictable": "0" } }), "db-2");
    expect(actionsOf(drained)).toMatchObject([
      { object: { metadata: { name: "db-2" } }, patch: { metadata: { labels: { "keelson.dev/evictable": null } } } },
      { step: { do: "failover", node: { name: "db-2" } } },
    ]);
  });

  test("brings back a shard that was scaled away by hand ahead of the Redkey", () => {
    const snapshot = withMetadata(marked(snapshotOf({ primaries: 3 }), { "db-2": holds }), ["db-2"], {
      deletionTimestamp,
    });
    const cluster = { ...clusterOf(observedFrom(snapshot)), size: 2 };
    const goal = { primaries: 2, replicasPerPrimary: 0, isEphemeral: true };
    for (const planner of [plan, planRepairOnly])
      expect(planner(goal, cluster).step).toEqual({ do: "resize", size: 3 });
  });

  test("does not delay a wipe that was asked for", () => {
    const snapshot = marked(snapshotOf({}), { "db-0": holds });
    expect(marksOf(decide(observedDuring(snapshot, { primaries: 0 })))).toEqual([["db-0", title("")]]);
  });

  test("makes a deleted primary fail over, whatever spec.pdb says", () => {
    const snapshot = marked(snapshotOf({ ...replicated, pdb: { enabled: true, pdbSizeAvailable: 4 } }), {
      "db-0": moving,
    });
    expect(decide(observedFrom(withMetadata(snapshot, ["db-0"], { deletionTimestamp })))).toMatchObject({
      actions: [{ step: { do: "failover" } }],
      evacuation: { reason: "MovingKeys", message: expect.stringContaining("The deletion of db-0 waits") },
    });
  });

  test.each([
    ["2026-01-01T00:01:00Z", 1],
    ["2025-12-31T00:00:00Z", 0],
  ])("of a deleted StatefulSet's pod made at %s leads to %i adoptions", (creationTimestamp, count) => {
    const { redkey, ...rest } = snapshotOf({});
    const metadata = { ...redkey.metadata, creationTimestamp: "2026-01-01T00:00:00Z" };
    const ownerReferences = [{ kind: "StatefulSet", name: "db", uid: "gone", controller: true }];
    const fields = { creationTimestamp, deletionTimestamp, ownerReferences };
    const snapshot = withMetadata({ ...rest, redkey: { ...redkey, metadata } }, ["db-0"], fields);
    expect(actionsOf(snapshot).filter(({ patch }) => patch?.metadata?.ownerReferences)).toHaveLength(count);
  });
});

test("a wipe that an earlier release recorded because of purgeKeysOnRebalance is not carried out", () => {
  const snapshot = snapshotOf({});
  const storing = observedDuring(snapshot, { image: "other" });
  const wipes = storing.pods.map(({ uid }) => uid);
  const active = { ...storing.active, status: { ...storing.active.status, ...decide(storing).statusUpdate, wipes } };
  const { actions, statusUpdate } = decide(observedFrom({ ...storing, active, revisions: [snapshot.active, active] }));
  expect([actions.map((action) => action.do), statusUpdate.upgrade]).toEqual([["tryStatefulSet"], "RollingNPlusOne"]);
});

test.each([
  ["8.6.1", "redis:8.8.0"],
  ["8.10.0", "redis:8"],
])("servers on an earlier default image that run %s are upgraded to %s", (version, image) => {
  const snapshot = withServer(snapshotOf({}), "db-0", { version });
  const active = structuredClone(snapshot.active);
  active.status.pinned.podTemplate.spec.containers[0].image = "redis:8";
  const { statusUpdate } = decide(observedDuring({ ...snapshot, active }, { version: "2" }));
  expect(statusUpdate.pinned.podTemplate.spec.containers[0].image).toBe(image);
});

test("a running Redkey whose maxmemory would now be refused gets a lower one, and is not blocked", () => {
  const snapshot = withServer(snapshotOf(limited), "db-0", { maxmemoryBytes: 90 * mebibyte });
  const active = { ...snapshot.active, spec: { ...snapshot.active.spec, redisConfig: "maxmemory 90mb" } };
  const earlier = { ...snapshot, active, revisions: [active] };
  expect([decide(observedFrom(earlier)).refusal, settingsOf(earlier, "db-0")]).toEqual([
    undefined,
    { maxmemory: `${40 * mebibyte}` },
  ]);
});

test("a server that has stopped writing the append-only file which it would start from writes it again", () => {
  const snapshot = withServer(snapshotOf({ ephemeral: false, storage: "1Gi" }), "db-0", { isAppendOnly: false });
  expect(settingsOf(snapshot, "db-0")).toEqual({ appendonly: "yes" });
});

test.each([
  [{ podSelector: {}, policyTypes: ["Ingress"] }, undefined],
  [{ podSelector: {}, policyTypes: ["Egress"] }, "ForeignObject"],
  [{ podSelector: { matchLabels: { app: "shop" } }, policyTypes: ["Ingress"] }, "ForeignObject"],
])("another's NetworkPolicy of the same name, with %j, gives the refusal %s", (spec, reason) => {
  const snapshot = snapshotOf({});
  const redkey = { ...snapshot.redkey, status: { closedByDefault: true } };
  const foreign = { networkPolicy: { kind: "NetworkPolicy", metadata: { name: "db" }, spec } };
  expect(decide(observedFrom({ ...snapshot, redkey, foreign })).refusal?.reason).toBe(reason);
});

test("a Redkey that is blocked before it has a StatefulSet does not take ownership of existing PVCs", () => {
  const snapshot = snapshotOf({ ephemeral: false, storage: "1Gi", deletePVC: true });
  const pvcs = [{ kind: "PersistentVolumeClaim", metadata: { name: "data-db-0" } }];
  const foreign = { service: { kind: "Service", metadata: { name: "db" } } };
  expect(actionsOf({ ...snapshot, objects: {}, foreign, pvcs })).toEqual([]);
});
