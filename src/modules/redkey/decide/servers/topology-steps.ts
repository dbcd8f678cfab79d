/** Runs the planner of the Redkey's mode, and turns its next step into a decision. */

import type { Observed } from "../../observe/observed.ts";
import { serverStartOf } from "../../observe/pods.ts";
import { countSlots } from "../../topology/model/slots.ts";
import type { Plan, Step } from "../../topology/model/types.ts";
import { plan, planRepairOnly } from "../../topology/plan.ts";
import { planStandalone, type Standalone } from "../../topology/standalone.ts";
import { upgradeProgressOf } from "../../topology/upgrade-progress.ts";
import {
  type Action,
  type Decision,
  deleteAction,
  finished,
  optional,
  resizeAction,
  type Stage,
  serverAction,
} from "../common/decision.ts";
import { clusterOf, goalOf, groupOf, standaloneOf } from "../common/planner-input.ts";
import { decisionToWait, stageOf, substatuses, waitingForPods } from "../common/progress.ts";
import { podsToRecreate } from "../common/spec-change.ts";
import { selectPod } from "../kubernetes/owned-objects.ts";
import { upgradesBeforeScaling } from "./capacity.ts";
import { raiseTargetMaxmemory } from "./migration-maxmemory.ts";
import { decideReplication } from "./replication-steps.ts";

export function decideTopology(observed: Observed): Decision {
  const { spec, previousSpec, active, isApplied, pods } = observed;
  if (spec.mode === "standalone") return decideStandalone(observed, standaloneOf(observed));
  if (spec.mode === "replication") return decideReplication(observed, groupOf(observed));
  const upgrade = isApplied ? undefined : active.status?.upgrade;
  const keepsPrimaries = upgrade && pods.some(({ isOutdated }) => isOutdated) && upgradesBeforeScaling(observed);
  const primaries = (keepsPrimaries && previousSpec?.primaries) || spec.primaries;
  const goal = { ...goalOf(spec), primaries, upgrade, isNew: !isApplied };
  const cluster = clusterOf(observed);
  const next = plan(goal, cluster);
  // With a pod missing, slot ownership is unknown, so the previous substatus is kept.
  const progress = upgrade !== undefined && next.stage !== "pods" && upgradeProgressOf(goal, cluster, next);
  return decisionForPlan(observed, next, { ...stageOf(observed, next.stage), ...progress });
}

/** Repairs only: it neither continues an operation nor undoes it. */
export function decideRepairOnly(observed: Observed): Decision {
  const { spec, active, abandoned } = observed;
  if (spec.mode === "standalone") return decideStandalone(observed, { ...standaloneOf(observed), isRepairOnly: true });
  if (spec.mode === "replication") return decideReplication(observed, { ...groupOf(observed), isRepairOnly: true });
  const upgrade = [active, ...abandoned].find(({ status }) => status?.upgrade)?.status?.upgrade;
  const next = planRepairOnly({ ...goalOf(spec), upgrade }, clusterOf(observed));
  return next ? decisionForPlan(observed, next, stageOf(observed, next.stage)) : finished;
}

function decisionForPlan(observed: Observed, { step, stage, warning }: Plan, stageFields: Stage): Decision {
  const loss =
    warning?.reason === "ShardLost" ? warning.message : stage === "forming" ? totalLossMessage(observed) : undefined;
  const events: Action[] =
    warning && !loss ? [{ do: "recordEvent", notice: { type: "Warning", ...warning, once: warning.message } }] : [];
  const acted = (...actions: Action[]): Decision => ({
    is: "acted",
    ...stageFields,
    actions: [...events, ...actions],
    loss,
    isPlanned: true,
    receivers: receiversOf(step),
  });
  switch (step.do) {
    case "done":
      return finished;
    case "refuse":
      return { is: "waiting", ...stageFields, actions: [], refusal: step, isPlanned: true };
    case "wait":
      return decisionToWait(observed, step, stageFields);
    case "resize":
      return acted(...resizeAction(observed, step.size));
    case "recycle": {
      const pods = observed.pods.filter((pod) => step.nodes.some(({ uid }) => uid === pod.uid));
      // The reset fails if the server holds data, and it completes an earlier reset that was interrupted.
      const reset = { do: "clusterStep", step: { do: "reset", nodes: step.nodes } } as const;
      return acted(reset, ...pods.flatMap(({ object }) => deleteAction(object)));
    }
    default:
      return {
        ...acted(...raiseTargetMaxmemory(observed, step), { do: "clusterStep", step }),
        statusUpdate: moveProgress(observed, step),
      };
  }
}

function decideStandalone(observed: Observed, state: Standalone): Decision {
  const { pods, isApplied } = observed;
  const step = planStandalone(state);
  const stage =
    step.do === "wait" || step.do === "resize" ? "pods" : step.do === "follow" ? "attaching" : "failingOver";
  const stageFields = { ...stageOf(observed, stage), ...(state.isUpgrading && { substatus: substatuses[stage] }) };
  const acted = (...actions: Action[]): Decision => ({ is: "acted", ...stageFields, actions, isPlanned: true });
  switch (step.do) {
    case "done":
      return isApplied || pods[0]?.isReady ? finished : { ...waitingForPods(observed), isPlanned: true };
    case "wait":
      return decisionToWait(observed, step, stageFields);
    case "resize":
      return acted(...resizeAction(observed, step.size));
    case "replace":
      return acted(...deleteAction(pods.find(({ uid }) => uid === step.pod.uid)?.object));
    case "serve": {
      const earlier = observed.reachable.filter(({ ordinal }) => ordinal === state.servingOrdinal);
      const drops = optional(earlier.map((pod) => serverAction({ do: "dropClients", pod })));
      return { ...acted(...selectPod(observed, step.pod.name), ...drops), receivers: [step.pod.uid] };
    }
    default:
      return acted(serverAction(step));
  }
}

function moveProgress({ isApplied, active: { status } }: Observed, step: Step): Decision["statusUpdate"] {
  if (step.do !== "move" || isApplied || status?.upgrade) return undefined;
  const left = step.moves.reduce((sum, { slots }) => sum + countSlots(slots), 0);
  const slotsToMove = Math.max(status?.slotsToMove ?? 0, left);
  return { slotsToMove, slotsMoved: Math.max(status?.slotsMoved ?? 0, slotsToMove - left) };
}

function receiversOf(step: Step): string[] {
  if (step.do === "addSlots") return step.assignments.map(({ node }) => node.uid);
  if (step.do === "claim" || step.do === "takeOver") return [step.node.uid];
  return step.do === "finishSlots" ? [step.to.uid] : [];
}

/** Reports the loss if a cluster that had been formed has no slot owner left. */
function totalLossMessage(observed: Observed): string | undefined {
  const { reachable, pods, previousSpec, isApplied } = observed;
  const wasFormed = isApplied || (previousSpec !== undefined && podsToRecreate(observed) === undefined);
  const hasOwner = reachable.some(({ node }) => node?.members.some(({ slots }) => slots.length > 0));
  if (!wasFormed || hasOwner) return undefined;
  const started = pods[0] && serverStartOf(pods[0].object);
  return `Every server has come back empty, so all keys from before ${started} are lost`;
}
