/** Deletes the Jobs that no workload needs. A Job has no owner reference, so the garbage collector does not do that. */

import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { ConfigMap, type Job, Pod } from "../../../kube/objects/kinds.ts";
import { keyOf, refOf } from "../../../kube/objects/object.ts";
import {
  type Controller,
  defineController,
  type ReconcileContext,
  related,
} from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { deleteJob } from "../act/delete-job.ts";
import { parseWaitFor } from "../api/annotations/wait-for.ts";
import { jobUidLabel } from "../api/job-metadata.ts";
import { ownerKey } from "../api/ownership.ts";
import { backoff } from "../api/settings.ts";
import { readState } from "../api/stored.ts";
import { childRefs, isManaged, profileOf, type Workload, type WorkloadRef } from "../api/workload.ts";
import { decideOnOrphan, mayHaveFailed } from "../decide/orphan-job.ts";
import { entryOfJob } from "../history/entries.ts";
import { historyIn } from "../history/inheritance.ts";
import { byJob } from "../observe/read.ts";
import { Deployments, kindOf, MigrationJobs, MigrationPods, StatefulSets } from "../observe/watched.ts";

export function orphanController(): Controller {
  /** When each Job was first seen to have ended with its workload gone. A restart only makes it linger longer. */
  const endedMs = new Map<string, number>();

  return defineController({
    name: "migration-orphans",
    for: MigrationJobs,
    watches: [
      ...[Deployments, StatefulSets].map((kind) =>
        related(kind, (one) => (profileOf(one) ? [childRefs(one).job] : [])),
      ),
      related(MigrationPods, (pod: Pod) => byJob(pod).map(refOf)),
    ],
    backoff,
    reconcile: (job, context) => collect(job, context, endedMs),
    forget: (ref) => endedMs.delete(keyOf(ref)),
  });
}

async function collect(
  job: Job,
  { cache, client, log }: ReconcileContext,
  endedMs: Map<string, number>,
): Promise<ReconcileResult> {
  const { namespace, uid, annotations, deletionTimestamp } = job.metadata;
  const key = keyOf(job.metadata);
  const [owner] = parseWaitFor(annotations?.[ownerKey]);
  if (typeof owner !== "object" || deletionTimestamp !== undefined) return done();
  const [kind, ref] = [kindOf(owner), { namespace, name: owner.name }];
  const cached = cache.get(kind, ref);
  const workload = cached && isManaged(cached) ? cached : await client.get(kind, ref);
  if (workload !== undefined) endedMs.delete(key);
  if (workload !== undefined && isManaged(workload)) return done();

  const labelSelector = { matchLabels: { [jobUidLabel]: uid } };
  const pods = await client.list(Pod, { namespace, labelSelector }).catch(ignoring(403));
  const isFailureStored = mayHaveFailed({ job, pods }) && (await hasStoredFailure(client, job, owner));
  const orphan = { job, pods, isFailureStored, hasWorkload: workload !== undefined, endedMs: endedMs.get(key) };
  const step = decideOnOrphan(orphan, Date.now());
  if (step.do === "keep") {
    if (step.endedMs !== undefined) endedMs.set(key, step.endedMs);
    return done(step.requeueAfterMs);
  }
  await deleteJob(client, job);
  log.info("deleted a Job that no workload needs");
  return done();
}

/** A workload can be deleted after its state has the failure, and before the Job is marked. */
async function hasStoredFailure(client: Client, { metadata }: Job, { kind, name }: WorkloadRef): Promise<boolean> {
  const successor = { kind, metadata: { namespace: metadata.namespace, name, uid: "" } } as Workload;
  const state = await client.get(ConfigMap, childRefs(successor).state);
  return entryOfJob(historyIn(readState(state, successor)), metadata.uid) !== undefined;
}
