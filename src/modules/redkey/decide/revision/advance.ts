/** Advances the active revision by one step. The checks run in order, and the first one with work to do decides. */
import type { JsonObject } from "../../../../formats/json.ts";
import { podCountOf } from "../../api/revision-spec.ts";
import type { Observed } from "../../observe/observed.ts";
import { isRunning } from "../../observe/pods.ts";
import { redisConf } from "../../redis-conf/conf.ts";
import { decideAuth } from "../access/auth.ts";
import { awaitAddresses } from "../access/external-services.ts";
import { prepareTls, startTls } from "../access/tls.ts";
import { decideRestore } from "../backups/restore.ts";
import { type Decision, decisionToAct, finished } from "../common/decision.ts";
import { podsToRecreate, scalingDirection } from "../common/spec-change.ts";
import { earliest } from "../common/upkeep.ts";
import { liveConf } from "../kubernetes/config-map.ts";
import { writeNetworkPolicy, writeObjects } from "../kubernetes/owned-objects.ts";
import { deleteUnusedPvcs, expandPvcs } from "../kubernetes/pvcs.ts";
import { decideStatefulSet } from "../pods/stateful-set.ts";
import { pendingChange, reload } from "../servers/config-reload.ts";
import { switchPersistence } from "../servers/persistence.ts";
import { serverSettings } from "../servers/server-settings.ts";
import { decideTopology } from "../servers/topology-steps.ts";
import { storedTemplateOf, storeTemplate } from "./stored-template.ts";
import { beginPodReplacement } from "./upgrade.ts";

export function advance(observed: Observed): Decision {
  const template = storedTemplateOf(observed.active);
  if (template === undefined) return storeTemplate(observed);
  const { actions, dueMs } = decideAuth(observed);
  // The NetworkPolicy is written before a password is removed and before the first pod is created.
  const decision =
    decisionToAct(observed, [...writeNetworkPolicy(observed, template), ...actions]) ??
    decisionToAct(observed, serverSettings(observed)) ??
    prepareTls(observed) ??
    switchPersistence(observed, template) ??
    advanceServers(observed, template);
  const final = (decision.is === "done" && (startTls(observed) ?? decideRestore(observed))) || decision;
  return { ...final, dueMs: earliest([dueMs, final.dueMs]) };
}

function advanceServers(observed: Observed, template: JsonObject): Decision {
  const { spec, previousSpec, isApplied, active, abandoned, objects, pods, orphans } = observed;
  const hasServers = pods.some((pod) => pod.isRunning) || orphans.some(isRunning);
  // The objects can follow the spec directly if no server runs or pod replacement is already decided.
  const mayWriteFreely =
    isApplied || podsToRecreate(observed) !== undefined || active.status?.upgrade !== undefined || !hasServers;
  const change = mayWriteFreely ? ({ is: "none" } as const) : pendingChange(observed);
  const conf = (change.is !== "none" && liveConf(observed)) || redisConf(spec);
  const objectsDecision =
    (mayWriteFreely ? undefined : beginPodReplacement(observed, template, change)) ??
    decisionToAct(observed, writeObjects(observed, template, conf)) ??
    decideStatefulSet(observed, template) ??
    // Reload before any slot moves, since the move may need a higher maxmemory.
    (change.is === "live" ? decisionToAct(observed, reload(observed, template, change.pairs)) : undefined);
  if (objectsDecision !== undefined) return objectsDecision;

  const keepsSize =
    previousSpec !== undefined &&
    scalingDirection(previousSpec, spec) === undefined &&
    (objects.statefulSet?.spec.replicas === podCountOf(spec) || abandoned.length === 0);
  // An edit that needs nothing of the servers is applied even while they are being repaired.
  if (!mayWriteFreely && keepsSize && change.is === "none") return { ...finished, actions: expandPvcs(observed) };
  const decision = awaitAddresses(observed) ?? decideTopology(observed);
  if (decision.is !== "done") return decision;
  return { ...decision, actions: [...expandPvcs(observed), ...deleteUnusedPvcs(observed)] };
}
