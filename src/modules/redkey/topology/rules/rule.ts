import type { ClusterState, Server } from "../model/cluster-state.ts";
import type { Plan, Stage } from "../model/types.ts";

/** Returns the next step, or `undefined` if it has none. It may assume that no earlier rule had one. */
export type Rule = (cluster: ClusterState) => Plan | undefined;

/** Every failover and move passes through states that look broken, so a repair waits until one has lasted this long. */
export const settleMs = 2000;

export function firstMatch(rules: readonly Rule[], cluster: ClusterState): Plan | undefined {
  for (const rule of rules) {
    const match = rule(cluster);
    if (match) return match;
  }
  return undefined;
}

export function wait(stage: Stage, reason: string, message: string): Plan {
  return { stage, step: { do: "wait", reason, message } };
}

/** A planned failover. It waits for an AOF rewrite, since a restart from the old file would empty the whole shard. */
export function failover(stage: Stage, replica: Server, { goal }: ClusterState): Plan {
  if (goal.isEphemeral || !replica.node.isRewriting) return { stage, step: { do: "failover", node: replica.ref } };
  return wait(stage, "ReplicasSyncing", `Waiting for ${replica.ref.name} to write its append-only file`);
}

export function refuse(stage: Stage, reason: string, message: string): Plan {
  return { stage, step: { do: "refuse", reason, message } };
}
