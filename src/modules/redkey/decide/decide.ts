/** The one decision about a Redkey. It does no I/O and reads no clock; the operator and `keelson redkey plan` call it. */
import { BlockedError, type BlockedReason } from "../api/blocked-error.ts";
import type { Observation } from "../observe/observed.ts";
import { type Decision, finished, optional, sameStage } from "./common/decision.ts";
import { missingBudget } from "./objects/owned-objects.ts";
import { markClaims } from "./objects/pvcs.ts";
import { dispensablePods, withEvictions } from "./pods/evictions.ts";
import { markReadiness } from "./pods/readiness.ts";
import { markTemplates } from "./pods/stateful-set.ts";
import { markStops } from "./pods/stop-hook.ts";
import { advance } from "./revision/advance.ts";
import { checkRevision } from "./revision/preconditions.ts";
import { repair } from "./revision/repair.ts";
import { scaleToZero } from "./revision/scale-to-zero.ts";
import { lossInRestart } from "./servers/data-loss.ts";

/** `rejection`: what the API server or a server has just said to an action of the last decision. */
export function decide(observation: Observation, rejection?: BlockedReason): Decision {
  const planned = observation.isHeld ? hold(observation) : work(observation, rejection);
  const dispensable = dispensablePods(observation, planned);
  const decision = withEvictions(observation, planned, dispensable);
  const marks = optional([
    ...markReadiness(observation),
    ...markClaims(observation),
    ...markTemplates(observation),
    ...markStops(observation, decision, dispensable),
  ]);
  return { ...decision, loss: decision.loss ?? lossInRestart(observation), actions: [...marks, ...decision.actions] };
}

/** Pausing stops changes to the servers, but neither observation nor the guard against evictions. */
function hold(observation: Observation): Decision {
  const { is, reason, message, loss } = repair(observation);
  const actions = optional(missingBudget(observation));
  return { is: is === "done" ? is : "waiting", ...sameStage(observation), reason, message, loss, actions };
}

function work(observation: Observation, rejection: BlockedReason | undefined): Decision {
  if (rejection !== undefined) return refused(observation, rejection);
  try {
    if (observation.spec.primaries === 0) return scaleToZero(observation);
    const decision = checkRevision(observation) ?? advance(observation);
    if (decision.is !== "waiting" || decision.isPlanned || decision.actions.length > 0) return decision;
    // However long the revision waits, a drain must finish and a lost primary must be replaced.
    const { actions, loss, receivers } = repair(observation, { keepsShape: true });
    return { ...decision, actions, loss, receivers };
  } catch (error) {
    if (error instanceof BlockedError) return refused(observation, error);
    throw error;
  }
}

function refused(observation: Observation, { reason, message }: BlockedReason): Decision {
  // What a later release has stored may mean something that this one would undo.
  const repairing = reason === "UnknownFormat" ? finished : repair(observation);
  return { ...repairing, ...sameStage(observation), record: undefined, refusal: { reason, message } };
}
