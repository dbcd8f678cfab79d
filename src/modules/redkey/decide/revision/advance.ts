/** Takes the active revision one step on. The first thing that is amiss is dealt with. */
import type { JsonObject } from "../../../../formats/json.ts";
import type { Observation } from "../../observe/observed.ts";
import { isRunning } from "../../observe/pods.ts";
import { redisConf } from "../../redis-conf/conf.ts";
import { acting, type Decision, finished } from "../common/decision.ts";
import { directionOf, sizeOf, wipesOf } from "../common/spec-change.ts";
import { liveConf } from "../objects/config-map.ts";
import { writeNetworkPolicy, writeObjects } from "../objects/owned-objects.ts";
import { deleteSpareClaims, expandClaims } from "../objects/pvcs.ts";
import { settleStatefulSet } from "../pods/stateful-set.ts";
import { decideAuth } from "../servers/auth.ts";
import { pendingChange, reload } from "../servers/config-reload.ts";
import { switchPersistence } from "../servers/persistence.ts";
import { serverSettings } from "../servers/server-settings.ts";
import { reshape } from "../servers/topology-steps.ts";
import { pin, pinnedTemplateOf } from "./stored-template.ts";
import { beginReplacing } from "./upgrade.ts";

export function advance(observation: Observation): Decision {
  const template = pinnedTemplateOf(observation.active);
  if (template === undefined) return pin(observation);
  const { actions, overlapEndsMs } = decideAuth(observation);
  // The policy comes before a password is turned off, and before there is any pod.
  const decision =
    acting(observation, [...writeNetworkPolicy(observation, template), ...actions]) ??
    acting(observation, serverSettings(observation)) ??
    switchPersistence(observation, template) ??
    advanceServers(observation, template);
  return { ...decision, overlapEndsMs };
}

function advanceServers(observation: Observation, template: JsonObject): Decision {
  const { spec, before, isApplied, active, abandoned, objects, pods, orphans } = observation;
  const hasServers = pods.some((pod) => pod.isRunning) || orphans.some(isRunning);
  // With no server to disturb, or leave to replace them all, the objects simply follow the spec.
  const isFree = isApplied || wipesOf(observation) !== undefined || active.status?.upgrade !== undefined || !hasServers;
  const change = isFree ? ({ is: "none" } as const) : pendingChange(observation);
  const conf = (change.is !== "none" && liveConf(observation)) || redisConf(spec);
  const unsettled =
    (isFree ? undefined : beginReplacing(observation, template, change)) ??
    acting(observation, writeObjects(observation, template, conf)) ??
    settleStatefulSet(observation, template) ??
    // At once, as a higher maxmemory may be what the next step needs.
    (change.is === "live" ? acting(observation, reload(observation, template, change.pairs)) : undefined);
  if (unsettled !== undefined) return unsettled;

  const keepsShape =
    before !== undefined &&
    directionOf(before, spec) === undefined &&
    (objects.statefulSet?.spec.replicas === sizeOf(spec) || abandoned.length === 0);
  // An edit that needs nothing of the servers is applied even while they are being repaired.
  if (!isFree && keepsShape && change.is === "none") return { ...finished, actions: expandClaims(observation) };
  const decision = reshape(observation);
  if (decision.is !== "done") return decision;
  return { ...decision, actions: [...expandClaims(observation), ...deleteSpareClaims(observation)] };
}
