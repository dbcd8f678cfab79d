/** What Keelson tells the kubelet of each server: whether its pod is ready, and what its next container starts with. */
import { datedCondition } from "../../../../runtime/status/conditions.ts";
import { nextStartAnnotation, nextStartVariable, servingCondition } from "../../api/names.ts";
import type { Observation, ObservedPod } from "../../observe/observed.ts";
import { servesClients } from "../../observe/pods.ts";
import { type Action, patchingMetadata } from "../common/decision.ts";

export function markReadiness(observation: Observation): Action[] {
  const pods = observation.pods.filter(({ isTerminating }) => !isTerminating);
  return pods.flatMap((pod) => [...markNextStart(pod), ...setCondition(pod, observation)]);
}

function setCondition(pod: ObservedPod, observation: Observation): Action[] {
  const { object } = pod;
  if (!object.spec.readinessGates?.some(({ conditionType }) => conditionType === servingCondition)) return [];
  const wasTrue = object.status?.conditions?.some(({ type, status }) => type === servingCondition && status === "True");
  const isTrue = hasKeys(pod, observation);
  if (isTrue === undefined || isTrue === Boolean(wasTrue)) return [];
  const update = { type: servingCondition, status: isTrue ? "True" : "False", message: "" };
  const { message: _message, ...condition } = datedCondition(undefined, update, observation.nowMs);
  return [{ do: "setCondition", object, condition }];
}

/** `undefined` if the server runs but does not answer: that Keelson cannot reach it says nothing of its clients. */
function hasKeys(pod: ObservedPod, observation: Observation): boolean | undefined {
  const { server, isRunning, isLoading } = pod;
  if (!isRunning || isLoading) return false;
  if (server === undefined) return undefined;
  // The next pod is made only once this one is ready, and this one may get its keys only from that.
  if (observation.objects.statefulSet?.spec.podManagementPolicy === "OrderedReady") return true;
  if (server.replication !== undefined) return server.replication.copy === "followed";
  return servesClients(pod, observation) && !server.isUnadmitted;
}

function markNextStart({ object, server }: ObservedPod): Action[] {
  const reads = object.spec.containers.some(({ env }) => env?.some(({ name }) => name === nextStartVariable));
  const suffix = `-${server?.runId.slice(0, 12)}`;
  if (!reads || !server || object.metadata.annotations?.[nextStartAnnotation] === suffix) return [];
  return [patchingMetadata(object, { annotations: { [nextStartAnnotation]: suffix } })];
}
