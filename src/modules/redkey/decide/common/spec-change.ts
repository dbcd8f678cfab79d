/** Questions about a revision's spec, and about how it differs from the previous one. */

import { isEphemeral } from "../../api/revision-spec.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observed } from "../../observe/observed.ts";
import { redisConf } from "../../redis-conf/conf.ts";
import { isAppendOnly, takesSnapshots } from "../../redis-conf/data-files.ts";

export function scalingDirection(
  previousSpec: RevisionSpec,
  after: RevisionSpec,
): "ScalingUp" | "ScalingDown" | undefined {
  const growth =
    after.primaries - previousSpec.primaries ||
    (after.replicasPerPrimary ?? 0) - (previousSpec.replicasPerPrimary ?? 0);
  return growth === 0 ? undefined : growth > 0 ? "ScalingUp" : "ScalingDown";
}

/** For an upgrade that keeps the keys. */
export function strategyOf({ upgradeStrategy }: RevisionSpec): "RollingNPlusOne" | "Failover" {
  return upgradeStrategy === "Failover" ? "Failover" : "RollingNPlusOne";
}

/** Whether the servers persist their keys to a volume. */
export function isDurable(spec: RevisionSpec): boolean {
  return !isEphemeral(spec) && (isAppendOnly(redisConf(spec)) || takesSnapshots(redisConf(spec)));
}

/** The UIDs in `status.wipes`. They are ignored if deleting those pods would lose keys without `Recreate`. */
export function podsToRecreate({ active, spec, previousSpec, isApplied }: Observed): readonly string[] | undefined {
  const wipes = isApplied ? undefined : active.status?.wipes;
  return wipes && (previousSpec === undefined || spec.upgradeStrategy === "Recreate" || isDurable(spec))
    ? wipes
    : undefined;
}

/** Until a restore is complete, no Service leads to the servers. */
export function isAwaitingRestore(observed: Observed): boolean {
  const { redkey, spec } = observed;
  const { restore } = redkey.status ?? {};
  return !hasServed(observed) && (restore ? restore.phase !== "Complete" : spec.restoreFrom !== undefined);
}

/** Whether a revision with servers has been applied. One that scaled to zero lingers if the next comes soon. */
export function hasServed({ applied }: Observed): boolean {
  return Boolean(applied?.spec.primaries);
}

/** A standalone server stays one until a revision that changes its mode has begun. */
export function modeInForce({ spec, previousSpec, active, abandoned }: Observed): NonNullable<RevisionSpec["mode"]> {
  const hasBegun = [active, ...abandoned].some((one) => one.status?.pinned && one.spec.mode === spec.mode);
  return (hasBegun ? spec : (previousSpec ?? spec)).mode ?? "cluster";
}
