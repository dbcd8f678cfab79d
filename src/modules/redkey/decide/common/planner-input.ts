/** Converts `Observed` to the input of the planners in topology/. */

import { isSharded } from "../../api/features.ts";
import { clientPort, replicaLabel, switchedAnnotation } from "../../api/names.ts";
import { isEphemeral } from "../../api/revision-spec.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observed } from "../../observe/observed.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import { valueIn } from "../../redis-conf/change.ts";
import { maxLagSeconds } from "../../redis-conf/managed-lines.ts";
import { clusterStateOf, unownedSlots } from "../../topology/model/cluster-state.ts";
import type { Goal, ObservedCluster } from "../../topology/model/types.ts";
import type { ReplicationGroup } from "../../topology/replication/group.ts";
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

/** Kubernetes takes about a second to tell every node of a Service's new pod, and longer under load. */
const switchMs = 5000;

export function groupOf(observed: Observed): ReplicationGroup {
  const { spec, isApplied, active, objects, pods, nowMs } = observed;
  const switchedMs = Date.parse(objects.service?.metadata.annotations?.[switchedAnnotation] ?? "");
  return {
    size: objects.statefulSet?.spec.replicas ?? 0,
    pods: pods.map(({ server, object, ...pod }) => ({
      ...pod,
      isCordoned: pod.drainCause === "cordoned",
      label: object.metadata.labels?.[replicaLabel],
      server: server && {
        ...server,
        isFenced:
          Number(server.config["min-replicas-to-write"]) > 0 &&
          server.config["min-replicas-max-lag"] === `${maxLagSeconds}`,
      },
    })),
    servingOrdinal: servingOrdinal(observed),
    replicas: spec.replicasPerPrimary ?? 0,
    isDurable: isDurable(spec),
    // A server counts its replicas once a second, and in whole seconds.
    fenceSeconds: maxLagSeconds + 2,
    keepsFence: Number(valueIn(spec.redisConfig ?? "", "min-replicas-to-write")) > 0,
    unchangedMs: observed.unchangedMs,
    isSwitching: Math.abs(nowMs - switchedMs) < switchMs,
    upgrade: isApplied ? undefined : active.status?.upgrade,
  };
}

/** Whether every key is on a server that answers. */
export function holdsAllKeys(observed: Observed): boolean {
  const { spec, reachable } = observed;
  if (!isSharded(spec)) return reachable.some(({ ordinal }) => ordinal === servingOrdinal(observed));
  return unownedSlots(clusterStateOf(goalOf(spec), clusterOf(observed))).length === 0;
}
