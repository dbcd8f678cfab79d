/** Rules for scaling down: reset the leaving nodes, forget them, and then shrink the StatefulSet. */
import { type ClusterState, knowsNoPeers, refsOf } from "../model/cluster-state.ts";
import type { Plan } from "../model/types.ts";
import { wait } from "./rule.ts";

/**
 * The reset comes before FORGET, whose ban lasts only a minute: a node that still knew the others would rejoin.
 * Replicas are reset first, so that none is left following an empty primary.
 */
export function resetLeavingNodes({ leaving }: ClusterState): Plan | undefined {
  const replicas = leaving.filter(({ isReplica }) => isReplica);
  const nodes = refsOf(replicas.length > 0 ? replicas : leaving.filter((server) => !knowsNoPeers(server)));
  return nodes.length > 0 ? { stage: "removing", step: { do: "reset", nodes } } : undefined;
}

export function forgetLeavingNodes({ staying, leaving }: ClusterState): Plan | undefined {
  const ids = leaving.map(({ ref }) => ref.id).filter((id) => staying.some(({ peers }) => peers.has(id)));
  const nodes = refsOf(staying.filter(({ peers }) => ids.some((id) => peers.has(id))));
  return ids.length > 0 ? { stage: "removing", step: { do: "forget", nodes, ids } } : undefined;
}

export function shrinkStatefulSet({ observed, wantedSize, staying, leaving }: ClusterState): Plan | undefined {
  if (observed.size <= wantedSize) return undefined;
  // A handshake that ended after the resize would leave cluster members recorded on a volume that must be blank.
  const inHandshake = leaving.find(({ ref }) => staying.some(({ handshakeIps }) => handshakeIps.includes(ref.ip)));
  if (inHandshake)
    return wait("removing", "NodesMeeting", `Waiting for a handshake with ${inHandshake.ref.name} to end`);
  return { stage: "shrinking", step: { do: "resize", size: wantedSize } };
}

export function awaitPodTermination({ observed }: ClusterState): Plan | undefined {
  const names = observed.pods.filter(({ ordinal }) => ordinal >= observed.size).map(({ name }) => name);
  return names.length > 0 ? wait("shrinking", "PodsTerminating", `Waiting for ${names.join(", ")} to go`) : undefined;
}
