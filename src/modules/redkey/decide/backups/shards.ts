/** The servers that a backup reads or a restore fills. */

import { isSharded } from "../../api/features.ts";
import type { Shard } from "../../backup/transfer/types.ts";
import type { Observed, ReachablePod } from "../../observe/observed.ts";
import { servesClients } from "../../observe/pods.ts";
import { clusterStateOf, ownEntryOf, unownedSlots } from "../../topology/model/cluster-state.ts";
import type { PodRef } from "../../topology/model/types.ts";
import { hasNoSlotsInMotion } from "../../topology/rules/evacuation.ts";
import { clusterOf, goalOf } from "../common/planner-input.ts";

export interface ShardMap {
  readonly shards: readonly Shard[];
  /** Of the primaries. */
  readonly runIds: readonly string[];
}

/** `undefined` unless every key is on exactly one primary that answers. */
export function shardMapOf(observed: Observed): ShardMap | undefined {
  const { spec, reachable } = observed;
  const servers = reachable.filter(({ isTerminating, isLoading }) => !isTerminating && !isLoading);
  const primaries = servers.filter((pod) => servesClients(pod, observed));
  const isChecked = ({ server }: ReachablePod): boolean => !server.isSyncGated && server.replication === undefined;
  if (primaries.length === 0 || !primaries.every(isChecked)) return undefined;
  const cluster = clusterStateOf(goalOf(spec), clusterOf(observed));
  if (isSharded(spec) && (unownedSlots(cluster).length > 0 || !hasNoSlotsInMotion(cluster))) return undefined;
  const refOf = ({ name, uid, ordinal, ip }: ReachablePod): PodRef => ({ name, uid, ordinal, ip });
  const shards = primaries.map((primary) => ({
    primary: refOf(primary),
    replicas: servers
      .filter(
        ({ server: { replication, isSyncGated }, isBeingDrained }) =>
          replication?.isSynced && !isSyncGated && replication.host === primary.ip && !isBeingDrained,
      )
      .map(refOf),
    slots: ownEntryOf(primary.node)?.slots,
  }));
  return { shards, runIds: primaries.map(({ server }) => server.runId) };
}

/** Whether a deleted pod has a shard's only copy. Its server cannot give that away while it sends a backup. */
export function isRescuing(observed: Observed): boolean {
  const { reachable } = observed;
  const isFollowed = ({ ip }: ReachablePod): boolean =>
    reachable.some(({ server: { replication } }) => replication?.isSynced && replication.host === ip);
  return reachable.some(
    (pod) => pod.isDeleted && !pod.isTerminating && servesClients(pod, observed) && !isFollowed(pod),
  );
}
