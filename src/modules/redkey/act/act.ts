/** Carries a decision's actions out, in order. */
import { messageOf } from "../../../formats/text.ts";
import { hasCode } from "../../../kube/errors.ts";
import type { Context } from "../../../runtime/controller.ts";
import { BlockedError } from "../blocked-error.ts";
import type { Action } from "../decide/decision.ts";
import type { Fleet, Session } from "../nodes/fleet.ts";
import type { Memory } from "../observe/observation.ts";
import { applyObject, deleteObject, expandClaim, patchObject, setCondition, tryStatefulSet } from "./objects.ts";

export interface Tools {
  readonly context: Context;
  readonly fleet: Fleet;
  readonly session: Session;
  readonly memory: Memory;
}

/** A move pauses this often, so that its progress shows, and a pause, a drain or a newer revision is noticed. */
const stepBudgetMs = 5000;

/** Throws `BlockedError` for what the user has to correct. Resolves to why a claim cannot grow, if one cannot. */
export async function act(actions: readonly Action[], tools: Tools): Promise<string | undefined> {
  let cannotExpand: string | undefined;
  for (const action of actions) {
    try {
      if (action.do === "expand") cannotExpand = (await expandClaim(action, tools.context)) ?? cannotExpand;
      else await take(action, tools);
    } catch (error) {
      if (!action.isOptional || tools.context.signal.aborted) throw error;
      if (!hasCode(error, 404, 409))
        tools.context.log.warn({ action: action.do, error: messageOf(error) }, "skipped an action");
    }
  }
  return cannotExpand;
}

async function take(action: Exclude<Action, { do: "expand" }>, tools: Tools): Promise<unknown> {
  const { context, fleet, session, memory } = tools;
  switch (action.do) {
    case "apply":
      return applyObject(action, context, memory);
    case "tryStatefulSet":
      return tryStatefulSet(action, context);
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
    case "notify":
      return context.notify(action.notice);
  }
}

async function reload({ pods, pairs, file }: Extract<Action, { do: "reload" }>, tools: Tools): Promise<void> {
  const { context, fleet, session, memory } = tools;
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
