/** Checks that the keys fit in the memory that a revision asks for. */
import type { PodSpec } from "../../../../kube/objects/kinds.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { isEphemeral } from "../../api/revision-spec.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import { podTemplateOf } from "../../manifests/pod-template.ts";
import type { Observed } from "../../observe/observed.ts";
import { inMebibytes, maxmemoryFor, maxmemoryIn, memoryLimitOf, sharesOf } from "../../redis-conf/memory.ts";
import { renderOrBlock } from "../kubernetes/apply.ts";

/**
 * A scale-in or a lower memory limit is refused if a shard's keys would then take more than this share of maxmemory. The
 * rest is for the server's own structures and its clients.
 */
const usableShare = 0.9;

/**
 * Throws `BlockedError`. The keys' size is checked here only before the revision starts. After that, `moveIfItFits` in
 * topology/rules/resharding.ts checks each slot move against the target's whole maxmemory.
 */
export function checkMemory(observed: Observed): void {
  const { spec, previousSpec, active } = observed;
  const limitBytes = limitFor(spec, observed);
  const asked = maxmemoryIn(spec.redisConfig ?? "");
  if (limitBytes !== undefined && asked !== undefined && asked > sharesOf(limitBytes).ceilingBytes) {
    const most = `${Math.floor(sharesOf(limitBytes).ceilingBytes / 2 ** 20)}mb`;
    const problem = `a memory limit of ${inMebibytes(limitBytes)} cannot hold this maxmemory`;
    throw new BlockedError(
      "InvalidSpec",
      `config: ${problem}; remove the line, set it to at most ${most}, or raise the limit`,
    );
  }
  const hasStarted = active.status?.pinned !== undefined;
  if (previousSpec === undefined || hasStarted) return;

  const isLowered =
    (limitBytes ?? Number.POSITIVE_INFINITY) < (limitFor(previousSpec, observed) ?? Number.POSITIVE_INFINITY);
  const isWiped = spec.upgradeStrategy === "Recreate" && isEphemeral(spec);
  if (spec.primaries >= previousSpec.primaries && (!isLowered || isWiped)) return;
  const shards = dataBytesByShard(observed);
  const totalBytes = shards.reduce((sum, bytes) => sum + bytes, 0);
  const neededBytes = spec.primaries === previousSpec.primaries ? Math.max(0, ...shards) : totalBytes / spec.primaries;
  const maxmemoryBytes = capacityOf(spec, observed);
  if (neededBytes <= maxmemoryBytes * usableShare) return;
  const problem = `a shard would hold about ${inMebibytes(neededBytes)} of keys, with a maxmemory of ${inMebibytes(maxmemoryBytes)}`;
  throw new BlockedError(
    "InsufficientMemory",
    `${problem}; give it more memory or more primaries, or delete keys first`,
  );
}

/** When one edit asks for fewer and larger servers, the keys may fit only once the servers are larger. */
export function upgradesBeforeScaling(observed: Observed): boolean {
  const { spec, previousSpec } = observed;
  return (
    previousSpec !== undefined &&
    spec.primaries < previousSpec.primaries &&
    capacityOf(spec, observed) > capacityOf(previousSpec, observed)
  );
}

function capacityOf(spec: RevisionSpec, observed: Observed): number {
  return maxmemoryFor(spec.redisConfig ?? "", limitFor(spec, observed));
}

/** A namespace's LimitRange gives pods a limit that no spec names. */
function limitFor(spec: RevisionSpec, { redkey, environment, pods, objects }: Observed): number | undefined {
  const template = renderOrBlock(() => podTemplateOf(redkey.metadata.name, spec, environment));
  const isDefaulted = objects.statefulSet !== undefined && !memoryLimitOf(objects.statefulSet.spec.template.spec);
  const pod = isDefaulted ? pods.findLast(({ isOutdated }) => !isOutdated) : undefined;
  return memoryLimitOf(template.spec as unknown as PodSpec) ?? (pod && memoryLimitOf(pod.object.spec));
}

/** For a server that does not answer, the size in the status is used. */
function dataBytesByShard({ pods, active }: Observed): number[] {
  return pods.flatMap(({ name, server }) => {
    const { role, dataBytes = 0 } = active.status?.nodes[name] ?? {};
    if (server === undefined) return role === "primary" ? [dataBytes] : [];
    return server.replication && pods.length > 1 ? [] : [server.dataBytes];
  });
}
