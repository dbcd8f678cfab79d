/** Runs one step of the planner. */
import type { JsonObject } from "../../formats/json.ts";
import { directionOf } from "./change.ts";
import { Halt } from "./halt.ts";
import type { Goal, Observed, Stage } from "./topology/contract.ts";
import { plan } from "./topology/plan.ts";
import { countSlots } from "./topology/slots.ts";
import type { Progress, Sight, Turn } from "./turn.ts";
import { writeStatefulSet } from "./workload.ts";

/** A move pauses this often, so that its progress shows, and a pause or a newer revision is noticed. */
const moveBudgetMs = 5000;

const scaling: Readonly<Record<Stage, string>> = {
  pods: "WaitingForPods",
  meeting: "InitializingNodes",
  forming: "InitializingNodes",
  moving: "Rebalancing",
  attaching: "AttachingReplicas",
  removing: "RemovingNodes",
  shrinking: "ShrinkingStatefulSet",
  verifying: "Verifying",
};

export function goalOf({ primaries, replicasPerPrimary = 0, ephemeral = false }: Turn["spec"]): Goal {
  return { primaries, replicasPerPrimary, isEphemeral: ephemeral };
}

export function observedOf({ statefulSet, views }: Sight): Observed {
  return { size: statefulSet?.spec.replicas ?? 0, pods: views };
}

export function wordsFor(
  { spec, before, isApplied, active }: Turn,
  stage: Stage,
): Pick<Progress, "status" | "substatus"> {
  if (isApplied) return { status: "Ready", substatus: "Remediating" };
  if (before === undefined) return { status: stage === "pods" ? "Initializing" : "Configuring", substatus: "" };
  const status = directionOf(before, spec) ?? "Upgrading";
  if (active.status?.wipes !== undefined)
    return {
      status,
      substatus: stage !== "pods" ? "FormingCluster" : status === "Upgrading" ? "FastUpgrading" : "WaitingForPods",
    };
  return { status, substatus: status === "ScalingDown" && stage === "moving" ? "DrainingPrimaries" : scaling[stage] };
}

export async function reshape(turn: Turn, template: JsonObject): Promise<Progress> {
  const { spec, sight, fleet, session, active, context } = turn;
  if (spec.mode === "standalone") {
    if (sight.statefulSet?.spec.replicas !== 1) await writeStatefulSet(turn, template, 1);
    if (sight.reached.length > 0 && sight.statefulSet?.status?.readyReplicas)
      return { is: "done", status: "Ready", substatus: "" };
    return { is: "waiting", ...wordsFor(turn, "pods"), reason: "WaitingForPods", message: sight.silence };
  }
  const { step, stage } = plan(goalOf(spec), observedOf(sight));
  const words = wordsFor(turn, stage);
  switch (step.do) {
    case "done":
      return { is: "done", status: "Ready", substatus: "" };
    case "refuse":
      throw new Halt(step.reason, step.message);
    case "wait":
      return {
        is: "waiting",
        ...words,
        reason: step.reason,
        message: sight.silence ? `${step.message} (${sight.silence})` : step.message,
      };
    case "resize":
      await writeStatefulSet(turn, template, step.size);
      return { is: "acted", ...words };
    default: {
      context.log.debug({ step: step.do }, "taking a step");
      const { slotsMoved } = await fleet.execute(step, session, moveBudgetMs);
      if (step.do !== "move") return { is: "acted", ...words };
      const earlier = active.status?.slotsMoved ?? 0;
      const left = step.moves.reduce((sum, { slots }) => sum + countSlots(slots), 0);
      const slotsToMove = Math.max(active.status?.slotsToMove ?? 0, left);
      const record = turn.isApplied
        ? undefined
        : { slotsToMove, slotsMoved: Math.max(earlier, slotsToMove - left + slotsMoved) };
      return { is: "acted", ...words, record };
    }
  }
}
