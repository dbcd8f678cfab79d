/** Sets each pod's readiness gate, and the annotation that its next container starts with. */
import { datedCondition } from "../../../../runtime/status/conditions.ts";
import { nextStartAnnotation, nextStartVariable, servingCondition } from "../../api/names.ts";
import type { Observed, ObservedPod } from "../../observe/observed.ts";
import { servesClients } from "../../observe/pods.ts";
import { type Action, patchMetadataAction } from "../common/decision.ts";

export function updateReadiness(observed: Observed): Action[] {
  const pods = observed.pods.filter(({ isTerminating }) => !isTerminating);
  return pods.flatMap((pod) => [...annotateNextStart(pod), ...setCondition(pod, observed)]);
}

function setCondition(pod: ObservedPod, observed: Observed): Action[] {
  const { object } = pod;
  if (!object.spec.readinessGates?.some(({ conditionType }) => conditionType === servingCondition)) return [];
  const wasTrue = object.status?.conditions?.some(({ type, status }) => type === servingCondition && status === "True");
  const isTrue = hasKeys(pod, observed);
  if (isTrue === undefined || isTrue === Boolean(wasTrue)) return [];
  const update = { type: servingCondition, status: isTrue ? "True" : "False", message: "" };
  const { message: _message, ...condition } = datedCondition(undefined, update, observed.nowMs);
  return [{ do: "setCondition", object, condition }];
}

/** `undefined` if the server runs but does not answer: clients may reach it even though Keelson cannot. */
function hasKeys(pod: ObservedPod, observed: Observed): boolean | undefined {
  const { server, isRunning, isLoading } = pod;
  if (!isRunning || isLoading) return false;
  if (server === undefined) return undefined;
  // With OrderedReady the next pod waits for this one, which may need that next pod to get its keys.
  if (observed.objects.statefulSet?.spec.podManagementPolicy === "OrderedReady") return true;
  if (server.replication !== undefined) return server.replication.copy === "followed";
  return servesClients(pod, observed) && !server.isSyncGated;
}

function annotateNextStart({ object, server }: ObservedPod): Action[] {
  const reads = object.spec.containers.some(({ env }) => env?.some(({ name }) => name === nextStartVariable));
  const suffix = `-${server?.runId.slice(0, 12)}`;
  if (!reads || !server || object.metadata.annotations?.[nextStartAnnotation] === suffix) return [];
  return [patchMetadataAction(object, { annotations: { [nextStartAnnotation]: suffix } })];
}
