/** Chooses a primary in replication mode, when the pod that the Service selects has none. */

import { waitStep } from "../model/wait-step.ts";
import {
  detachedPort,
  type GroupServer,
  type GroupStep,
  groupServers,
  isActivePrimary,
  type ReplicationGroup,
} from "./group.ts";

/** A primary pings its replicas every second. After this long without one, they have lost it. */
const silenceSeconds = 5;

export function electPrimary(group: ReplicationGroup): GroupStep {
  const { pods, servingOrdinal } = group;
  const servers = groupServers(group);
  const serving = servers.find(({ ordinal }) => ordinal === servingOrdinal);
  // The Service has not followed a switchover yet, or has been put back by a restore of etcd. A former primary is never
  // taken for a successor: it has no label, and is fenced with no replica.
  const hasTakenOver = ({ label, server }: GroupServer): boolean =>
    server.keys > 0 && (label !== undefined || !server.isFenced || server.replicaIps.length > 0);
  const successor = servers.find(
    (pod) => isActivePrimary(pod) && (pod.ip === serving?.server.replication?.host || hasTakenOver(pod)),
  );
  if (successor) return { do: "promote", pod: successor };
  // One that does not answer may have writes that the others lack, and may keep the lost primary writable.
  const silent = pods.find(
    (pod) => pod.ordinal !== servingOrdinal && pod.label && pod.isRunning && pod.server === undefined,
  );
  if (silent)
    return waitStep(
      "NodesUnreachable",
      `${silent.name} to answer, since it may have the newest keys; if its node is dead, force-delete it`,
    );
  const replica = freshestReplica(servers);
  if (replica && servers.some((pod) => pod.label && hasFollowed(pod))) return failOverTo(replica, group);
  return serving ? afterRestart(serving, replica, group) : withoutStandby(replica, group);
}

/** No replica is known to have been in sync, so the primary may not be fenced, and may have much more than any. */
function withoutStandby(replica: GroupServer | undefined, group: ReplicationGroup): GroupStep {
  const pod = group.pods.find(({ ordinal }) => ordinal === group.servingOrdinal);
  if (pod?.isRunning)
    return waitStep(
      "NodesUnreachable",
      `${pod.name} to answer, since no replica was in sync; if its node is dead, force-delete it`,
    );
  if (replica && !group.isDurable) return failOverTo(replica, group);
  return waitStep("WaitingForPods", `pod ${group.servingOrdinal} to start`);
}

/** The selected pod answers, but is no primary. It has restarted, or the Redkey is new. */
function afterRestart(serving: GroupServer, replica: GroupServer | undefined, group: ReplicationGroup): GroupStep {
  const { keys, isLoading, isAppendOnly, replication } = serving.server;
  if (isLoading) return waitStep("WaitingForPods", `${serving.name} to load its keys`);
  if (replication?.isSynced)
    return waitStep(
      "NoPrimary",
      `${serving.name} to stop following ${replication.host}, which Keelson did not ask for`,
    );
  if (keys > 0 && (isAppendOnly || !replica)) return { do: "promote", pod: serving };
  if (replica) return failOverTo(replica, group);
  // An empty primary would empty the rest, so every pod that could hold keys is asked first.
  const servers = groupServers(group).filter(({ server }) => !server.isLoading);
  const awaited = group.isDurable ? group.size : group.pods.filter((pod) => pod.isRunning && !pod.isTerminating).length;
  if (servers.length < awaited) return waitStep("WaitingForPods", "the other pods, which may have keys");
  const [fullest = serving] = servers
    .filter(({ server }) => server.keys > 0)
    .sort((a, b) => b.server.keys - a.server.keys);
  return { do: "promote", pod: fullest };
}

/** Promotes a replica once the primary that it followed can take no more writes. */
function failOverTo(replica: GroupServer, group: ReplicationGroup): GroupStep {
  const followers = groupServers(group).filter(({ server }) => server.replication && !server.isLoading);
  const links = followers.flatMap(({ server }) => server.replication ?? []);
  if (links.some(({ isSynced, silentSeconds = 0 }) => isSynced && silentSeconds < silenceSeconds))
    return waitStep("NodesUnreachable", "the primary to answer Keelson; its replicas still hear it");
  const followed = group.pods.find(({ ip }) => ip === replica.server.replication?.host);
  // A pod that is gone proves nothing: it may have been deleted by force while its node is cut off.
  const hasStopped = followed && (!followed.isRunning || (followed.server !== undefined && !isActivePrimary(followed)));
  if (hasStopped) return { do: "promote", pod: replica };
  const attached = followers.filter(({ server }) => server.replication?.port !== detachedPort);
  if (attached.length > 0) return { do: "detach", pods: attached };
  if (links.some(({ downSeconds = -1 }) => downSeconds >= 0 && downSeconds < group.fenceSeconds))
    return waitStep("FencingPrimary", "the lost primary to stop taking writes");
  return { do: "promote", pod: replica };
}

/** A replica with no label may have followed an earlier primary further, so it counts only under the same history. */
function freshestReplica(servers: readonly GroupServer[]): GroupServer | undefined {
  const offsetOf = ({ server }: GroupServer): number => server.replication?.offset ?? 0;
  const copies = servers
    .filter(hasFollowed)
    .sort((a, b) => offsetOf(b) - offsetOf(a) || Number(a.isBeingDrained ?? 0) - Number(b.isBeingDrained ?? 0));
  const reference = copies.find(({ label }) => label) ?? copies[0];
  return copies.find(({ server }) => server.replication?.historyId === reference?.server.replication?.historyId);
}

/** It has synced since it started, and is not in the middle of another sync. A copy of an empty primary counts too. */
function hasFollowed({ server: { replication, keys, isLoading } }: GroupServer): boolean {
  const { copy, downSeconds = -1, offset = 0 } = replication ?? {};
  // A replica forgets its offset before it drops its keys for a full sync.
  return copy === "followed" || (!isLoading && keys === 0 && downSeconds >= 0 && offset > 1);
}
