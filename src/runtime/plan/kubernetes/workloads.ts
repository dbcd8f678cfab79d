/** What Kubernetes' own controllers do with a changed workload or Service. */
import { valueAt } from "../../../formats/field-path.ts";
import { sameJson } from "../../../formats/json.ts";
import type { Labels } from "../../../formats/selector.ts";
import { CronJob, DaemonSet, Deployment, Job, ReplicaSet, StatefulSet } from "../../../kube/objects/kinds.ts";
import type { Kind } from "../../../kube/objects/object.ts";
import type { StoredObject } from "../../overlay/objects.ts";
import { type Finding, type Ledger, type ObjectChange, plannedObjectOf, titleOf, type Write } from "../ledger.ts";
import type { Planner } from "../planner.ts";

const Service: Kind = { apiVersion: "v1", kind: "Service" };
const endpoints = ["Endpoints", "EndpointSlice"];
const made = new Map<Kind, readonly string[]>([
  [Deployment, ["ReplicaSet", "Pod", ...endpoints]],
  [StatefulSet, ["Pod", "PersistentVolumeClaim", ...endpoints]],
  [DaemonSet, ["Pod", ...endpoints]],
  [ReplicaSet, ["Pod", ...endpoints]],
  [Job, ["Pod"]],
  [CronJob, ["Job", "Pod"]],
  [Service, endpoints],
]);

export const workloadPlanner: Planner = {
  async assess(ledger): Promise<void> {
    for (const [kind, children] of made)
      for (const change of ledger.changesOf(kind as Kind<StoredObject>)) noteChildren(ledger, change, children);
    for (const change of ledger.changesOf(
      ...([Deployment, StatefulSet, DaemonSet] as Kind[] as Kind<StoredObject>[]),
    )) {
      const finding = restartOf(change);
      if (finding !== undefined) ledger.findings.add(finding);
    }
  },
};

function noteChildren(ledger: Ledger, { before, after, writes }: ObjectChange, kinds: readonly string[]): void {
  const cause = writes.find((write) => changes(write, ["spec"]));
  if (cause === undefined) return;
  const { namespace, name } = cause.entry.ref;
  for (const object of [before, after].filter((one) => one !== undefined)) {
    const podLabels = valueAt(object, ["spec", "template", "metadata", "labels"]) as Labels | undefined;
    for (const kind of kinds) {
      if (kind === "PersistentVolumeClaim" && !valueAt(object, ["spec", "volumeClaimTemplates"])) continue;
      const isOfPods = kind === "Pod" || kind === "ReplicaSet";
      const namePrefix = isOfPods || object.kind === Service.kind ? name : "";
      ledger.unforeseen.push({ kind, namespace, namePrefix, labels: isOfPods ? podLabels : undefined, cause });
    }
  }
}

function restartOf({ before, after, writes }: ObjectChange): Finding | undefined {
  const cause = writes.findLast((write) => changes(write, ["spec", "template"]));
  const count = Number(
    valueAt(before, ["status", before?.kind === DaemonSet.kind ? "currentNumberScheduled" : "replicas"]),
  );
  const isManual =
    valueAt(after, ["spec", "paused"]) || valueAt(after, ["spec", "updateStrategy", "type"]) === "OnDelete";
  if (cause === undefined || after === undefined || !(count > 0) || isManual) return undefined;
  const object = plannedObjectOf(after);
  const pods = count === 1 ? "its pod" : `its ${count} pods`;
  const summary = sameJson(valueAt(before, ["spec", "template"]), valueAt(after, ["spec", "template"]))
    ? `${titleOf(object)} may begin to restart ${pods}, before its template is put back`
    : `${titleOf(object)} restarts ${pods}`;
  return { severity: "Attention", reason: "Restarts", object, summary, cause };
}

function changes({ before, entry }: Write, path: readonly string[]): boolean {
  return !sameJson(valueAt(before, path), valueAt(entry.object, path));
}
