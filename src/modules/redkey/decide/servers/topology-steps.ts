/** Turns the next step of a planner, a cluster's or a standalone server's, into a decision. */

import type { Observation } from "../../observe/observed.ts";
import { serverStartOf } from "../../observe/pods.ts";
import { countSlots } from "../../topology/model/slots.ts";
import type { Plan, Step } from "../../topology/model/types.ts";
import { plan, planRescue } from "../../topology/plan.ts";
import { planStandalone, type Standalone } from "../../topology/standalone.ts";
import { upgradeProgressOf } from "../../topology/upgrade-progress.ts";
import {
  type Action,
  type Decision,
  deleting,
  finished,
  onServer,
  optional,
  patching,
  type Stage,
} from "../common/decision.ts";
import { clusterOf, goalOf, standaloneOf } from "../common/planner-input.ts";
import { stageOf, substatusOf, waiting, waitingForPods } from "../common/progress.ts";
import { wipesOf } from "../common/spec-change.ts";
import { serve } from "../objects/service.ts";
import { upgradesBeforeScaling } from "./capacity.ts";
import { grantHeadroom } from "./migration-maxmemory.ts";

export function reshape(observation: Observation): Decision {
  const { spec, before, active, isApplied, pods } = observation;
  if (spec.mode === "standalone") return relocate(observation, standaloneOf(observation));
  const upgrade = isApplied ? undefined : active.status?.upgrade;
  const keepsPrimaries = upgrade && pods.some(({ isOutdated }) => isOutdated) && upgradesBeforeScaling(observation);
  const primaries = (keepsPrimaries && before?.primaries) || spec.primaries;
  const goal = { ...goalOf(spec), primaries, upgrade, isNew: !isApplied };
  const cluster = clusterOf(observation);
  const next = plan(goal, cluster);
  // With a pod missing, slot ownership is unknown, so the previous substatus is kept.
  const progress = upgrade !== undefined && next.stage !== "pods" && upgradeProgressOf(goal, cluster, next);
  return follow(observation, next, { ...stageOf(observation, next.stage), ...progress });
}

/** Keeps the keys safe and in reach, but neither goes on with an operation nor takes it back. */
export function rescue(observation: Observation): Decision {
  const { spec, active, abandoned } = observation;
  if (spec.mode === "standalone") return relocate(observation, { ...standaloneOf(observation), staysPut: true });
  const upgrade = [active, ...abandoned].find(({ status }) => status?.upgrade)?.status?.upgrade;
  const next = planRescue({ ...goalOf(spec), upgrade }, clusterOf(observation));
  return next ? follow(observation, next, stageOf(observation, next.stage)) : finished;
}

function follow(observation: Observation, { step, stage, warning }: Plan, words: Stage): Decision {
  const loss =
    warning?.reason === "ShardLost" ? warning.message : stage === "forming" ? allLost(observation) : undefined;
  const notices: Action[] =
    warning && !loss ? [{ do: "recordEvent", notice: { type: "Warning", ...warning, once: warning.message } }] : [];
  const acted = (...actions: Action[]): Decision => ({
    is: "acted",
    ...words,
    actions: [...notices, ...actions],
    loss,
    isPlanned: true,
    receivers: receiversOf(step),
  });
  switch (step.do) {
    case "done":
      return finished;
    case "refuse":
      return { is: "waiting", ...words, actions: [], refusal: step, isPlanned: true };
    case "wait":
      return waiting(observation, step, words);
    case "resize":
      return acted(...resize(observation, step.size));
    case "recycle": {
      const pods = observation.pods.filter((pod) => step.nodes.some(({ uid }) => uid === pod.uid));
      // The server itself refuses the reset if it is not blank, and it completes one that was cut short.
      const reset = { do: "clusterStep", step: { do: "reset", nodes: step.nodes } } as const;
      return acted(reset, ...pods.flatMap(({ object }) => deleting(object)));
    }
    default:
      return {
        ...acted(...grantHeadroom(observation, step), { do: "clusterStep", step }),
        record: moveProgress(observation, step),
      };
  }
}

function relocate(observation: Observation, state: Standalone): Decision {
  const { pods, isApplied } = observation;
  const step = planStandalone(state);
  const stage =
    step.do === "wait" || step.do === "resize" ? "pods" : step.do === "follow" ? "attaching" : "failingOver";
  const words = { ...stageOf(observation, stage), ...(state.isUpgrading && { substatus: substatusOf(stage) }) };
  const acted = (...actions: Action[]): Decision => ({ is: "acted", ...words, actions, isPlanned: true });
  switch (step.do) {
    case "done":
      return isApplied || pods[0]?.isReady ? finished : { ...waitingForPods(observation), isPlanned: true };
    case "wait":
      return waiting(observation, step, words);
    case "resize":
      return acted(...resize(observation, step.size));
    case "replace":
      return acted(...deleting(pods.find(({ uid }) => uid === step.pod.uid)?.object));
    case "serve": {
      const earlier = observation.reachable.filter(({ ordinal }) => ordinal === state.servingOrdinal);
      const drops = optional(earlier.map((pod) => onServer({ do: "dropClients", pod })));
      return { ...acted(...serve(observation, step.pod.name), ...drops), receivers: [step.pod.uid] };
    }
    default:
      return acted(onServer(step));
  }
}

function resize({ objects: { statefulSet } }: Observation, replicas: number): Action[] {
  return statefulSet ? [patching(statefulSet, { spec: { replicas } })] : [];
}

function moveProgress({ isApplied, active: { status } }: Observation, step: Step): Decision["record"] {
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

/** A cluster that was formed before, and that has no owner left to tell of it. */
function allLost(observation: Observation): string | undefined {
  const { reachable, pods, before, isApplied } = observation;
  const wasFormed = isApplied || (before !== undefined && wipesOf(observation) === undefined);
  const hasOwner = reachable.some(({ node }) => node?.members.some(({ slots }) => slots.length > 0));
  if (!wasFormed || hasOwner) return undefined;
  const started = pods[0] && serverStartOf(pods[0].object);
  return `Every server has come back empty, so all keys from before ${started} are lost`;
}
