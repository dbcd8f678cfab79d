import { type Json, sameJson } from "../../../formats/json.ts";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import { ignoring } from "../../../kube/errors.ts";
import { Job } from "../../../kube/objects/kinds.ts";
import { changeKey, type JobChanges } from "../decide/job-changes.ts";
import type { ActContext } from "./context.ts";

/** Fails with 409 if the Job has changed since it was read. */
export async function changeJob(job: Job, changes: JobChanges, { client, onReverted }: ActContext): Promise<void> {
  const patch = { ...changes, metadata: { ...changes.metadata, resourceVersion: job.metadata.resourceVersion } };
  const result = (await client.patch(Job, job.metadata, "merge", patch).catch(ignoring(404))) as Json | undefined;
  if (result && !sameJson(applyMergePatch(result, changes as Json), result)) onReverted(changeKey(job, changes));
}
