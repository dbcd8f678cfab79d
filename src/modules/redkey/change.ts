/** What it means to go from one revision's spec to another's. */
import type { RevisionSpec } from "./api.ts";

export function sizeOf({ primaries, replicasPerPrimary = 0 }: RevisionSpec): number {
  return primaries * (1 + replicasPerPrimary);
}

export function directionOf(before: RevisionSpec, after: RevisionSpec): "ScalingUp" | "ScalingDown" | undefined {
  const growth =
    after.primaries - before.primaries || (after.replicasPerPrimary ?? 0) - (before.replicasPerPrimary ?? 0);
  return growth === 0 ? undefined : growth > 0 ? "ScalingUp" : "ScalingDown";
}

/** For an upgrade that keeps the keys. */
export function strategyOf({ upgradeStrategy }: RevisionSpec): "RollingNPlusOne" | "Failover" {
  return upgradeStrategy === "Failover" ? "Failover" : "RollingNPlusOne";
}

/**
 * Whether the spec lets the cluster be made anew, which loses every key. One that had replicas never does, and one that
 * names a strategy does only for another number of primaries.
 */
export function allowsWipe(before: RevisionSpec, after: RevisionSpec): boolean {
  return (
    after.mode !== "standalone" &&
    after.ephemeral === true &&
    after.purgeKeysOnRebalance === true &&
    ((after.upgradeStrategy ?? "Auto") === "Auto" || after.primaries !== before.primaries) &&
    !after.replicasPerPrimary &&
    !before.replicasPerPrimary
  );
}
