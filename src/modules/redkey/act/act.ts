/** Carries a decision's actions out, in order. */

import { hasCode } from "../../../kube/errors.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { safeMessageOf } from "../../../runtime/status/write-errors.ts";
import { BlockedError, type BlockedReason } from "../api/blocked-error.ts";
import type { Action } from "../decide/common/decision.ts";
import type { Memory } from "../observe/observed.ts";
import type { Fleet } from "../redis/cluster-client.ts";
import type { Session } from "../redis/protocol/node-client.ts";
import {
  applyObject,
  deleteObject,
  expandClaim,
  patchObject,
  rejectionIn,
  setCondition,
  tryObject,
  trySuccessor,
} from "./kubernetes-writes.ts";

export interface Tools {
  readonly context: ReconcileContext;
  readonly fleet: Fleet;
  readonly session: Session;
  readonly memory: Memory;
}

/** What failed without stopping the other actions. */
export interface Skipped {
  /** Why a claim cannot grow. */
  readonly cannotExpand?: string;
  /** The API server's refusal of an optional write. */
  readonly rejection?: BlockedReason;
}

/** A move pauses this often, so that its progress shows, and a pause, a drain or a newer revision is noticed. */
const stepBudgetMs = 5000;

/** Throws `BlockedError` for what the user has to correct. */
export async function act(actions: readonly Action[], tools: Tools): Promise<Skipped> {
  let cannotExpand: string | undefined;
  let rejection: BlockedReason | undefined;
  for (const action of actions) {
    try {
      if (action.do === "expand") cannotExpand = (await expandClaim(action, tools.context)) ?? cannotExpand;
      else await take(action, tools);
    } catch (error) {
      if (!action.isOptional || tools.context.signal.aborted) throw error;
      rejection ??= rejectionIn(error);
      if (!hasCode(error, 404, 409))
        tools.context.log.warn({ action: action.do, error: safeMessageOf(error) }, "skipped an action");
    }
  }
  return { cannotExpand, rejection };
}

async function take(action: Exclude<Action, { do: "expand" }>, tools: Tools): Promise<unknown> {
  const { context, fleet, session, memory } = tools;
  switch (action.do) {
    case "apply":
      return applyObject(action, context, memory);
    case "tryStatefulSet":
      return tryObject({ key: "statefulSet", manifest: action.manifest }, context);
    case "trySuccessor":
      return trySuccessor(action, context);
    case "patch":
      return patchObject(action, context);
    case "setCondition":
      return setCondition(action, context);
    case "delete":
      return deleteObject(action, context);
    case "clusterStep":
      context.log.debug({ step: action.step.do }, "taking a step");
      return fleet.execute(action.step, session, stepBudgetMs);
    case "serverStep":
      context.log.debug({ step: action.step.do, pod: action.step.pod.name }, "changing a server");
      return fleet.run(action.step, session);
    case "reload":
      return reload(action, tools);
    case "snapshot":
      await fleet.run(action, session);
      return memory.snapshotted.add(action.pod.server.runId);
    case "recordEvent":
      return context.recordEvent(action.notice);
  }
}

async function reload({ pods, pairs, file }: Extract<Action, { do: "reload" }>, tools: Tools): Promise<void> {
  const { context, fleet, session, memory } = tools;
  // Nothing would take the change back from the first server if the file could not follow.
  for (const write of file) await tryObject(write, context);
  for (const [index, pod] of pods.entries()) {
    const answer = await fleet.configSet(pod, pairs, session);
    if (answer.is === "needs-restart" && index === 0) {
      memory.immutableDirective = answer.directive ?? "a directive";
      return;
    }
    if (answer.is !== "applied")
      throw new BlockedError("ConfigRejected", `${pod.name} rejects the change of config: ${answer.message}`);
    if (index === 0) for (const write of file) await applyObject(write, context, memory);
    memory.reloaded.add(pod.server.runId);
  }
}
