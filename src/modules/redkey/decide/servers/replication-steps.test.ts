import { expect, test } from "vitest";
import { podNameLabel, replicaLabel } from "../../api/names.ts";
import { observedFrom } from "../../observe/from-snapshot.ts";
import { observedDuring, running } from "../../preview/redkey.test-support.ts";
import { revisionStatusOf } from "../../status/revision-status.ts";
import { healthReportOf } from "../../status/server-conditions.ts";
import { evictableGroupPods, planReplication } from "../../topology/replication/plan.ts";
import { finished } from "../common/decision.ts";
import { groupOf } from "../common/planner-input.ts";
import { decide } from "../decide.ts";

const replication = { mode: "replication", primaries: 1, replicasPerPrimary: 1 };
const summaryOf = ({ actions }) =>
  actions.flatMap((action) =>
    action.step ? [`${action.step.do} ${action.step.pod.name}`] : action.patch?.metadata?.labels ? ["label"] : [],
  );
const without = (snapshot, pod) => ({
  ...snapshot,
  replies: new Map(snapshot.replies).set(pod, new Error("no answer")),
});

test("the status names one primary, also while the former one does not answer", () => {
  const { snapshot } = running(replication);
  const service = { ...snapshot.objects.service, spec: { selector: { [podNameLabel]: "db-1" } } };
  const observed = observedFrom({ ...without(snapshot, "db-0"), objects: { ...snapshot.objects, service } });
  const { nodes } = revisionStatusOf(observed, finished, healthReportOf(observed, finished));
  expect(Object.values(nodes).map(({ role }) => role)).toEqual(["replica", "primary"]);
});

test("a replica on a cordoned node stays in NAME-read, and may be evicted", () => {
  const observed = observedFrom(running(replication).snapshot);
  const pods = observed.pods.map((pod) =>
    pod.ordinal === 1 ? { ...pod, isBeingDrained: true, drainCause: "cordoned" } : pod,
  );
  const group = groupOf({ ...observed, pods });
  expect([planReplication(group).do, evictableGroupPods(group)]).toEqual(["done", [pods[1].uid]]);
});

test("a server's clients are disconnected before it joins NAME-read, however late that is", () => {
  const { snapshot } = running(replication);
  const labelledPods = snapshot.labelledPods.map((pod) => ({
    ...pod,
    metadata: { ...pod.metadata, labels: { ...pod.metadata.labels, [replicaLabel]: undefined } },
  }));
  expect(summaryOf(decide(observedFrom({ ...snapshot, labelledPods })))).toEqual(["dropClients db-1", "label"]);
});

test("a fenced primary with no replica is not reported as writable", () => {
  const { snapshot } = running(replication);
  const { state, ...reply } = snapshot.replies.get("db-0");
  const replies = without(snapshot, "db-1").replies.set("db-0", { ...reply, state: { ...state, replicaIps: [] } });
  const { conditions } = healthReportOf(observedFrom({ ...snapshot, replies, isPaused: true }), finished);
  expect(conditions).toContainEqual(
    expect.objectContaining({ type: "Writable", status: "False", reason: "TooFewReplicas" }),
  );
});

test("a standalone server whose change of mode is refused goes on following its source", () => {
  const { snapshot } = running({ mode: "standalone", primaries: 1, config: "replicaof far 6379" });
  const { state, ...reply } = snapshot.replies.get("db-0");
  const link = { host: "far", port: 6379, isSynced: false, copy: "followed", offset: 9, downSeconds: 60 };
  const replies = new Map([["db-0", { ...reply, state: { ...state, replication: link } }]]);
  const decision = decide(observedDuring({ ...snapshot, replies }, { mode: "replication" }));
  expect([decision.refusal.reason, summaryOf(decision)]).toEqual(["InvalidSpec", []]);
});
