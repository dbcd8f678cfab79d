/** Decides the next step for a Redkey. It does no I/O and reads no clock. The operator and the preview both call it. */

import { BlockedError, type BlockedReason } from "../api/blocked-error.ts";
import type { Observed } from "../observe/observed.ts";
import { accessUpkeep } from "./access/upkeep.ts";
import { awaitBackups, backupUpkeep, holdForBackup, lastScheduleTimeOf } from "./backups/backups.ts";
import type { BackupUpkeep } from "./backups/take.ts";
import { currentStage, type Decision, finished, optional } from "./common/decision.ts";
import { withUpkeep } from "./common/upkeep.ts";
import { ensurePdb } from "./kubernetes/owned-objects.ts";
import { updatePvcMetadata } from "./kubernetes/pvcs.ts";
import { refreshMounts } from "./kubernetes/secrets.ts";
import { podsSafeToRemove, withEvictions } from "./pods/evictions.ts";
import { updateReadiness } from "./pods/readiness.ts";
import { annotateTemplateHashes } from "./pods/stateful-set.ts";
import { updateStopMarks } from "./pods/stop-hook.ts";
import { advance } from "./revision/advance.ts";
import { checkRevision } from "./revision/preconditions.ts";
import { repair } from "./revision/repair.ts";
import { scaleToZero } from "./revision/scale-to-zero.ts";
import { lossInRestart } from "./servers/data-loss.ts";

/** `rejection`: why the API server or a Redis server just rejected an action of the previous decision. */
export function decide(observed: Observed, rejection?: BlockedReason): Decision {
  const backups = backupUpkeep(observed);
  const own = observed.isPaused ? decideWhilePaused(observed) : decideRevision(observed, rejection, backups);
  const planned = withUpkeep(observed, holdForBackup(observed, own, backups.running), [
    ...accessUpkeep(observed, own.refusal !== undefined),
    backups,
  ]);
  const safeToRemove = podsSafeToRemove(observed, planned);
  const decision = withEvictions(observed, planned, safeToRemove);
  const metadataUpdates = optional([
    ...updateReadiness(observed),
    ...updatePvcMetadata(observed),
    ...annotateTemplateHashes(observed),
    ...refreshMounts(observed),
    ...updateStopMarks(observed, decision, safeToRemove),
  ]);
  return {
    ...decision,
    lastScheduleTime: lastScheduleTimeOf(observed),
    loss: decision.loss ?? lossInRestart(observed),
    actions: [...metadataUpdates, ...decision.actions],
  };
}

/** A pause stops changes to the servers. The status and the PodDisruptionBudget are still kept up to date. */
function decideWhilePaused(observed: Observed): Decision {
  const { is, reason, message, loss } = repair(observed);
  const actions = optional(ensurePdb(observed));
  return { is: is === "done" ? is : "waiting", ...currentStage(observed), reason, message, loss, actions };
}

function decideRevision(observed: Observed, rejection: BlockedReason | undefined, backups: BackupUpkeep): Decision {
  if (rejection !== undefined) return decideWhileBlocked(observed, rejection);
  try {
    const held = awaitBackups(observed, backups);
    if (observed.spec.primaries === 0 && !held) return scaleToZero(observed);
    const decision = held ?? checkRevision(observed) ?? advance(observed);
    if (decision.is !== "waiting" || decision.isPlanned || decision.actions.length > 0) return decision;
    // While the revision waits, repairs go on: a drain must finish and a lost primary must be replaced.
    const { actions, loss, receivers } = repair(observed, { keepsSize: true });
    return { ...decision, actions, loss, receivers };
  } catch (error) {
    if (error instanceof BlockedError) return decideWhileBlocked(observed, error);
    throw error;
  }
}

function decideWhileBlocked(observed: Observed, { reason, message }: BlockedReason): Decision {
  // An unknown format comes from a later Keelson, whose work a repair by this one could undo.
  const repairing = reason === "UnknownFormat" ? finished : repair(observed);
  return { ...repairing, ...currentStage(observed), statusUpdate: undefined, refusal: { reason, message } };
}
