import { specDefaults } from "./defaults.ts";
import type { RedkeySpec, RevisionSpec } from "./schema.ts";

/** `spec` as the API server would store it. As there, a null field counts as absent. */
export function withDefaults(spec: RedkeySpec): RedkeySpec {
  const given = Object.entries(spec).filter(([, value]) => value !== undefined && value !== null);
  return {
    ...specDefaults,
    accessModes: [...specDefaults.accessModes],
    ...Object.fromEntries(given),
    primaries: spec.primaries,
  };
}

export function revisionSpecOf(spec: RedkeySpec, sequence: number): RevisionSpec {
  const { config, robin, accessModes: _accessModes, backup: _backup, ...shared } = withDefaults(spec);
  return {
    sequence,
    ...shared,
    ...(config !== undefined && { redisConfig: config }),
    ...(robin?.config && { robinConfig: robin.config }),
  };
}

/** A revision's `ephemeral` has no default, so one that Redkey Operator wrote may lack it. */
export function isEphemeral({ ephemeral, storage }: RevisionSpec): boolean {
  return ephemeral ?? !storage;
}

export function podCountOf({ primaries, replicasPerPrimary = 0 }: RevisionSpec): number {
  return primaries * (1 + replicasPerPrimary);
}
