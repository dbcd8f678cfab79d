/** Converts `Observed` to the input of the planners in topology/. */

import { clientPort } from "../../api/names.ts";
import { isEphemeral } from "../../api/revision-spec.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observed } from "../../observe/observed.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import { valueIn } from "../../redis-conf/change.ts";
import { clusterStateOf, unownedSlots } from "../../topology/model/cluster-state.ts";
import type { Goal, ObservedCluster } from "../../topology/model/types.ts";
import type { Standalone } from "../../topology/standalone.ts";
import { isDurable } from "./spec-change.ts";

export function goalOf(spec: RevisionSpec): Goal {
  const { primaries, replicasPerPrimary = 0 } = spec;
  return { primaries, replicasPerPrimary, isEphemeral: isEphemeral(spec) };
}

export function clusterOf({ objects, pods, unchangedMs }: Observed): ObservedCluster {
  return { size: objects.statefulSet?.spec.replicas ?? 0, pods, unchangedMs };
}

export function standaloneOf(observed: Observed): Standalone {
  const { spec, isApplied, active, objects, pods } = observed;
  return {
    size: objects.statefulSet?.spec.replicas ?? 0,
    pods,
    servingOrdinal: servingOrdinal(observed),
    port: clientPort,
    isDurable: isDurable(spec),
    replicatesExternal: valueIn(spec.redisConfig ?? "", "replicaof") !== undefined,
    isUpgrading: !isApplied && active.status?.upgrade !== undefined,
  };
}

/** Whether every key is on a server that answers. */
export function holdsAllKeys(observed: Observed): boolean {
  const { spec, reachable } = observed;
  if (spec.mode === "standalone") return reachable.some(({ ordinal }) => ordinal === servingOrdinal(observed));
  return unownedSlots(clusterStateOf(goalOf(spec), clusterOf(observed))).length === 0;
}
