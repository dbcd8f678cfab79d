/** An observation in the planners' terms. */

import { clientPort } from "../../api/names.ts";
import { isEphemeral } from "../../api/revision-spec.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observation } from "../../observe/observed.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import { valueIn } from "../../redis-conf/change.ts";
import { survey, unownedSlots } from "../../topology/model/cluster-state.ts";
import type { Goal, Observed } from "../../topology/model/types.ts";
import type { Standalone } from "../../topology/standalone.ts";
import { isDurable } from "./spec-change.ts";

export function goalOf(spec: RevisionSpec): Goal {
  const { primaries, replicasPerPrimary = 0 } = spec;
  return { primaries, replicasPerPrimary, isEphemeral: isEphemeral(spec) };
}

export function clusterOf({ objects, pods, stillMs }: Observation): Observed {
  return { size: objects.statefulSet?.spec.replicas ?? 0, pods, stillMs };
}

export function standaloneOf(observation: Observation): Standalone {
  const { spec, isApplied, active, objects, pods } = observation;
  return {
    size: objects.statefulSet?.spec.replicas ?? 0,
    pods,
    servingOrdinal: servingOrdinal(observation),
    port: clientPort,
    isDurable: isDurable(spec),
    followsOutside: valueIn(spec.redisConfig ?? "", "replicaof") !== undefined,
    isUpgrading: !isApplied && active.status?.upgrade !== undefined,
  };
}

/** Whether every key is on a server that answers. */
export function holdsAllKeys(observation: Observation): boolean {
  const { spec, reachable } = observation;
  if (spec.mode === "standalone") return reachable.some(({ ordinal }) => ordinal === servingOrdinal(observation));
  return unownedSlots(survey(goalOf(spec), clusterOf(observation))).length === 0;
}
