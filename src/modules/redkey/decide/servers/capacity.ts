/** Whether the keys fit in what a revision asks for. */
import type { PodSpec } from "../../../../kube/objects/kinds.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { isEphemeral } from "../../api/revision-spec.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import { podTemplateOf } from "../../manifests/pod-template.ts";
import type { Observation } from "../../observe/observed.ts";
import { inMebibytes, maxmemoryFor, maxmemoryIn, memoryLimitOf, sharesOf } from "../../redis-conf/memory.ts";
import { rendered } from "../objects/apply.ts";

/** The rest of maxmemory is for the server's own structures and its clients. */
const usableShare = 0.9;

/** Throws `BlockedError`. What the keys need is checked only before the revision begins; after that, each move is. */
export function checkMemory(observation: Observation): void {
  const { spec, before, active } = observation;
  const limitBytes = limitFor(spec, observation);
  const asked = maxmemoryIn(spec.redisConfig ?? "");
  if (limitBytes !== undefined && asked !== undefined && asked > sharesOf(limitBytes).ceilingBytes) {
    const most = `${Math.floor(sharesOf(limitBytes).ceilingBytes / 2 ** 20)}mb`;
    const problem = `a memory limit of ${inMebibytes(limitBytes)} cannot hold this maxmemory`;
    throw new BlockedError(
      "InvalidSpec",
      `config: ${problem}; remove the line, set it to at most ${most}, or raise the limit`,
    );
  }
  if (before === undefined || active.status?.pinned !== undefined) return;

  const isLowered =
    (limitBytes ?? Number.POSITIVE_INFINITY) < (limitFor(before, observation) ?? Number.POSITIVE_INFINITY);
  const isWiped = spec.upgradeStrategy === "Recreate" && isEphemeral(spec);
  if (spec.primaries >= before.primaries && (!isLowered || isWiped)) return;
  const shards = dataBytesByShard(observation);
  const totalBytes = shards.reduce((sum, bytes) => sum + bytes, 0);
  const neededBytes = spec.primaries === before.primaries ? Math.max(0, ...shards) : totalBytes / spec.primaries;
  const maxBytes = capacityOf(spec, observation);
  if (neededBytes <= maxBytes * usableShare) return;
  const problem = `a shard would hold about ${inMebibytes(neededBytes)} of keys, with a maxmemory of ${inMebibytes(maxBytes)}`;
  throw new BlockedError(
    "InsufficientMemory",
    `${problem}; give it more memory or more primaries, or delete keys first`,
  );
}

/** When one edit asks for fewer and larger servers, the keys may fit only once the servers are larger. */
export function upgradesBeforeScaling(observation: Observation): boolean {
  const { spec, before } = observation;
  return (
    before !== undefined &&
    spec.primaries < before.primaries &&
    capacityOf(spec, observation) > capacityOf(before, observation)
  );
}

function capacityOf(spec: RevisionSpec, observation: Observation): number {
  return maxmemoryFor(spec.redisConfig ?? "", limitFor(spec, observation));
}

/** A namespace's LimitRange gives pods a limit that no spec names. */
function limitFor(spec: RevisionSpec, { redkey, site, pods, objects }: Observation): number | undefined {
  const template = rendered(() => podTemplateOf(redkey.metadata.name, spec, site));
  const isDefaulted = objects.statefulSet !== undefined && !memoryLimitOf(objects.statefulSet.spec.template.spec);
  const pod = isDefaulted ? pods.findLast(({ isOutdated }) => !isOutdated) : undefined;
  return memoryLimitOf(template.spec as unknown as PodSpec) ?? (pod && memoryLimitOf(pod.object.spec));
}

/** For a server that does not answer, what the status last had. */
function dataBytesByShard({ pods, active }: Observation): number[] {
  return pods.flatMap(({ name, server }) => {
    const { role, dataBytes = 0 } = active.status?.nodes[name] ?? {};
    if (server === undefined) return role === "primary" ? [dataBytes] : [];
    return server.replication && pods.length > 1 ? [] : [server.dataBytes];
  });
}
