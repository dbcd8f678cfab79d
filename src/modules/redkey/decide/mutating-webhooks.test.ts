/** Decisions about objects that a third party's mutating webhook has changed. */

import { expect, test } from "vitest";
import { observedFrom } from "../observe/from-snapshot.ts";
import { observedDuring, running } from "../preview/redkey.test-support.ts";
import { closedSyncGateDelay } from "../redis-conf/managed-lines.ts";
import { decide } from "./decide.ts";
import { appliedFingerprint } from "./kubernetes/apply.ts";

const copyOf = (spec) => structuredClone(running(spec).snapshot);
const outdatedIn = (snapshot) => observedFrom(snapshot).pods.flatMap((pod) => (pod.isOutdated ? [pod.name] : []));

test("no pod is outdated because the template was stamped when the StatefulSet was last written", () => {
  const snapshot = copyOf({});
  snapshot.objects.statefulSet.status.updateRevision = "stamped";

  expect(outdatedIn(snapshot)).toEqual([]);
});

test("a pod that cannot start from an edit of the StatefulSet by hand is replaced once that is taken back", () => {
  const snapshot = copyOf({});
  const [, pod] = snapshot.labelledPods;
  pod.metadata.labels["controller-revision-hash"] = "by-hand";
  pod.status.containerStatuses[0].state = { waiting: { reason: "ImagePullBackOff" } };
  snapshot.replies.delete("db-1");

  expect(decide(observedFrom(snapshot)).actions).toMatchObject([{ do: "delete", object: pod }]);
});

test("a template stored without a hash is kept for an edit that renders the same", () => {
  const snapshot = copyOf({});
  const { podTemplate } = snapshot.active.status.pinned;
  for (const { metadata } of [podTemplate, snapshot.objects.statefulSet.spec.template])
    delete metadata.annotations["keelson.dev/pod-template"];

  expect(decide(observedDuring(snapshot, { image: "redis:8.8.0" })).statusUpdate.pinned.podTemplate).toEqual(
    podTemplate,
  );
});

test("in an upgrade, a current pod that lacks its template's hash is given it, and an outdated one is not", () => {
  const snapshot = copyOf({});
  const [, current, outdated] = snapshot.labelledPods.map(({ metadata }) => metadata);
  const { "keelson.dev/pod-template": hash, ...others } = current.annotations;
  current.annotations = others;
  Object.assign(outdated, { annotations: others, labels: { "controller-revision-hash": "earlier" } });
  const observed = observedDuring(snapshot, {});
  Object.assign(observed.active.status, { pinned: snapshot.active.status.pinned, upgrade: "RollingNPlusOne" });

  expect(decide(observed).actions.filter(({ object }) => object?.kind === "Pod")).toMatchObject([
    {
      object: { metadata: { name: "db-1" } },
      patch: { metadata: { annotations: { "keelson.dev/pod-template": hash } } },
    },
  ]);
});

test("a StatefulSet is not recreated because a webhook lowered the size in its PVC template", () => {
  const snapshot = copyOf({ ephemeral: false, storage: "10Gi" });
  snapshot.objects.statefulSet.spec.volumeClaimTemplates[0].spec.resources.requests.storage = "5Gi";

  expect(decide(observedFrom(snapshot)).actions.map((action) => action.do)).not.toContain("delete");
});

test("a loss is dated by the server's container, not by a sidecar that is listed before it", () => {
  const snapshot = copyOf({});
  const { containerStatuses } = snapshot.labelledPods[0].status;
  containerStatuses[0].state.running.startedAt = "2026-02-02T00:00:00Z";
  containerStatuses.unshift({ name: "proxy", state: { running: { startedAt: "2026-01-01T00:00:00Z" } } });
  snapshot.replies.get("db-0").state.config["repl-diskless-sync-delay"] = closedSyncGateDelay;

  expect(decide(observedFrom(snapshot)).loss).toContain("before 2026-02-02");
});

test("a PDB that a webhook has changed is not written again while the revision is blocked", () => {
  const snapshot = copyOf({ labels: { team: "shop" } });
  const { pdb } = snapshot.objects;
  pdb.spec.maxUnavailable = 1;
  const [{ manifest }] = decide(observedFrom(snapshot)).actions;
  snapshot.history.applied.set("PodDisruptionBudget db-pdb", appliedFingerprint(pdb, manifest));

  expect(decide(observedFrom(snapshot), { reason: "ObjectRejected", message: "" }).actions).toEqual([]);
});
