/** Work that goes on beside the revision, also while that is blocked: certificates, addresses and backups. */

import type { BlockedReason } from "../../api/blocked-error.ts";
import type { Observed } from "../../observe/observed.ts";
import { type Action, currentStage, type Decision, type Finding, optional } from "./decision.ts";

export interface Upkeep {
  /** A failure of one stops nothing else. */
  readonly actions: readonly Action[];
  /** A revision is not finished while this lasts. */
  readonly pending?: BlockedReason;
  /** When to look again. */
  readonly dueMs?: number;
  readonly findings?: readonly Finding[];
}

export const noUpkeep: Upkeep = { actions: [] };

export function earliest(times: readonly (number | undefined)[]): number | undefined {
  const known = times.filter((time) => time !== undefined);
  return known.length > 0 ? Math.min(...known) : undefined;
}

export function withUpkeep(observed: Observed, decision: Decision, all: readonly Upkeep[]): Decision {
  const pending = all.find((upkeep) => upkeep.pending)?.pending;
  const isHeld = pending !== undefined && decision.is === "done" && !observed.isApplied && !decision.refusal;
  return {
    ...decision,
    ...(isHeld && { is: "waiting", ...currentStage(observed), ...pending }),
    actions: [...optional(all.flatMap(({ actions }) => actions)), ...decision.actions],
    dueMs: earliest([decision, ...all].map(({ dueMs }) => dueMs)),
    findings: all.flatMap(({ findings = [] }) => findings),
  };
}
