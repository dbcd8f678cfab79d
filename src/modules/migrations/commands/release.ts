import type { Client } from "../../../kube/client/client.ts";
import { contentOf, recordData } from "../api/stored.ts";
import { titleOf } from "../api/workload.ts";
import { currentRevision, revisionSource, revisionsOf } from "../gate/revisions.ts";
import { withManualEntry } from "../history/entries.ts";
import { ownOrEarlier } from "../history/inheritance.ts";
import { isRetired, reportIfUpToDate, withoutRetired } from "../history/record.ts";
import type { Observed } from "../observe/observe.ts";
import { applied, type Caller, changeState, type InterventionResult, updateData } from "./intervention.ts";

/** Allows a rollback past an after-command. Otherwise it clears the current revision without a migration. */
export async function release(
  client: Client,
  observed: Observed,
  { user, nowMs }: Caller,
): Promise<InterventionResult> {
  const { workload, plan, record, state } = observed;
  if (state.is === "unusable") throw new Error(state.why);
  const identity = plan.is === "valid" ? plan.identity : { id: "", version: "", trigger: "" };
  const stored = ownOrEarlier(record);
  const wasRetired = isRetired(identity, stored);
  const { history = [], clearedRevisions, clearedImages = [] } = state.value ?? {};
  const freed = wasRetired && stored !== undefined ? withoutRetired(stored, identity) : undefined;
  const free = async (): Promise<void> => {
    if (freed !== undefined && record.found !== undefined) await updateData(client, record.found, recordData(freed));
  };
  // A rollback can need a migration, and its pods must still wait for that.
  if (freed !== undefined && plan.is === "valid" && !(contentOf(record) && reportIfUpToDate(plan, freed))) {
    const message = `The rollback to ${identity.version} was released by ${user}`;
    await changeState(client, observed, { history: withManualEntry(history, identity, "Approved", message, nowMs) });
    await free();
    return applied(`Released the rollback to ${identity.version}: its pods will start once it has migrated.`);
  }
  if (clearedRevisions === undefined && !wasRetired) {
    throw new Error(
      `Keelson keeps no list of cleared revisions for ${titleOf(workload)}: it does not use the gate, or the gate is off`,
    );
  }
  const source = revisionSource(workload);
  const revision = currentRevision(workload, revisionsOf(workload, await client.list(source, source)))?.name;
  if (revision === undefined)
    throw new Error(`${titleOf(workload)} has no revision for its current template yet; is it paused?`);
  const isCleared = clearedRevisions?.includes(revision) === true;
  if (isCleared && !wasRetired) return applied("The current revision is cleared already.");

  // The state first, so that no release goes unrecorded.
  if (!isCleared) {
    const images = plan.is === "valid" && !clearedImages.includes(plan.image) ? [plan.image] : [];
    await changeState(client, observed, {
      history: withManualEntry(history, identity, "Released", `Revision ${revision} was released by ${user}`, nowMs),
      clearedRevisions: clearedRevisions && [...clearedRevisions, revision].sort(),
      clearedImages: wasRetired ? [...images, ...clearedImages] : [...clearedImages, ...images],
    });
  }
  await free();
  return applied(`Released revision ${revision}: its pods will start on the schema as it is.`);
}
