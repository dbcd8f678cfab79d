/** Runs one step of the planner. */
import type { JsonObject } from "../../formats/json.ts";
import { directionOf } from "./change.ts";
import { Halt } from "./halt.ts";
import { isEphemeral } from "./objects/revision-spec.ts";
import type { Goal, Observed, Plan, Stage } from "./topology/contract.ts";
import { plan } from "./topology/plan.ts";
import { countSlots } from "./topology/slots.ts";
import { upgradeProgressOf } from "./topology/upgrade-progress.ts";
import { finished, type Progress, type Turn } from "./turn.ts";
import { writeStatefulSet } from "./workload.ts";

type Words = Pick<Progress, "status" | "substatus" | "partition">;

/** A move pauses this often, so that its progress shows, and a pause or a newer revision is noticed. */
const stepBudgetMs = 5000;

const scaling: Readonly<Record<Stage, string>> = {
  pods: "WaitingForPods",
  meeting: "InitializingNodes",
  forming: "InitializingNodes",
  moving: "Rebalancing",
  attaching: "AttachingReplicas",
  removing: "RemovingNodes",
  shrinking: "ShrinkingStatefulSet",
  recycling: "RollingUpdate",
  failingOver: "FailingOver",
  verifying: "Verifying",
};

export function goalOf(spec: Turn["spec"]): Goal {
  const { primaries, replicasPerPrimary = 0 } = spec;
  return { primaries, replicasPerPrimary, isEphemeral: isEphemeral(spec) };
}

export function observedOf({ sight, stillMs }: Pick<Turn, "sight" | "stillMs">): Observed {
  return { size: sight.statefulSet?.spec.replicas ?? 0, pods: sight.views, stillMs };
}

export function waitingForPods(turn: Turn): Progress {
  return { is: "waiting", ...wordsFor(turn, "pods"), reason: "WaitingForPods" };
}

function wordsFor({ spec, before, isApplied, active }: Turn, stage: Stage): Words {
  if (isApplied) return { status: "Ready", substatus: "Remediating" };
  const { wipes, upgrade, substatus } = active.status ?? {};
  if (upgrade !== undefined)
    return { status: "Upgrading", substatus: substatus?.status ?? "", partition: substatus?.upgradingPartition };
  if (before === undefined) return { status: stage === "pods" ? "Initializing" : "Configuring", substatus: "" };
  const status = directionOf(before, spec) ?? "Upgrading";
  if (wipes !== undefined)
    return {
      status,
      substatus: stage !== "pods" ? "FormingCluster" : status === "Upgrading" ? "FastUpgrading" : "WaitingForPods",
    };
  return { status, substatus: status === "ScalingDown" && stage === "moving" ? "DrainingPrimaries" : scaling[stage] };
}

export async function reshape(turn: Turn, template: JsonObject): Promise<Progress> {
  const { spec, sight, active, isApplied } = turn;
  if (spec.mode === "standalone") {
    if (sight.statefulSet?.spec.replicas !== 1) await writeStatefulSet(turn, template, 1);
    if (sight.reached.length > 0 && sight.statefulSet?.status?.readyReplicas) return finished;
    return unlessHopeless(turn, { ...waitingForPods(turn), message: sight.silence });
  }
  const goal = { ...goalOf(spec), upgrade: isApplied ? undefined : active.status?.upgrade };
  const observed = observedOf(turn);
  const next = plan(goal, observed);
  // With a pod missing, who owns what cannot be told, so the last words stand.
  const isTold = goal.upgrade !== undefined && next.stage !== "pods";
  const words = { ...wordsFor(turn, next.stage), ...(isTold && upgradeProgressOf(goal, observed, next)) };
  return take(turn, template, next, words);
}

async function take(turn: Turn, template: JsonObject, { step, stage, warning }: Plan, words: Words): Promise<Progress> {
  const { sight, fleet, session, active, context, owned } = turn;
  const notice = warning ?? (stage === "forming" ? allLost(turn) : undefined);
  if (notice !== undefined) {
    context.notify({ type: "Warning", ...notice, once: notice.message });
    context.log.warn({ reason: notice.reason, error: notice.message }, "repairing a loss");
  }
  if (step.do !== "wait" && step.do !== "done") context.log.debug({ step: step.do }, "taking a step");
  switch (step.do) {
    case "done":
      return finished;
    case "refuse":
      throw new Halt(step.reason, step.message);
    case "wait": {
      const message = sight.silence ? `${step.message} (${sight.silence})` : step.message;
      return unlessHopeless(turn, { is: "waiting", ...words, reason: step.reason, message });
    }
    case "resize":
      await writeStatefulSet(turn, template, step.size);
      return { is: "acted", ...words };
    case "recycle":
      // The server itself refuses this if it is not blank, and it completes a reset that was cut short.
      await fleet.execute({ do: "reset", nodes: step.nodes }, session, stepBudgetMs);
      for (const pod of sight.pods) if (step.nodes.some(({ uid }) => uid === pod.metadata.uid)) await owned.delete(pod);
      return { is: "acted", ...words };
    default: {
      const { slotsMoved } = await fleet.execute(step, session, stepBudgetMs);
      if (step.do !== "move" || turn.isApplied || active.status?.upgrade) return { is: "acted", ...words };
      const left = step.moves.reduce((sum, { slots }) => sum + countSlots(slots), 0);
      const slotsToMove = Math.max(active.status?.slotsToMove ?? 0, left);
      const record = {
        slotsToMove,
        slotsMoved: Math.max(active.status?.slotsMoved ?? 0, slotsToMove - left + slotsMoved),
      };
      return { is: "acted", ...words, record };
    }
  }
}

/** A bad image or config shows at once, so that its correction need not wait for the timeout. */
function unlessHopeless({ sight, isApplied }: Turn, waiting: Progress): Progress {
  if (!isApplied && sight.failure !== undefined && sight.silence !== undefined)
    throw new Halt("PodNotStarting", sight.failure);
  return waiting;
}

/** A cluster that was formed before, and that has no owner left to tell of it. */
function allLost({ sight, active, before, isApplied }: Turn): Plan["warning"] {
  const wasFormed = isApplied || (before !== undefined && active.status?.wipes === undefined);
  const hasOwner = sight.reached.some(({ node }) => node?.members.some(({ slots }) => slots.length > 0));
  if (!wasFormed || hasOwner) return undefined;
  const since = sight.pods[0]?.metadata.creationTimestamp;
  return {
    reason: "ShardLost",
    message: `Every server has come back empty, so all keys from before ${since} are lost`,
  };
}
