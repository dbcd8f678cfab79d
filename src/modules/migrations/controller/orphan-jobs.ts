/** A Job has no owner reference, so that nothing stops it midway. This does the garbage collector's work for it. */

import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { ConfigMap, type Job, Pod } from "../../../kube/objects/kinds.ts";
import { keyOf, type ObjectRef, refOf } from "../../../kube/objects/object.ts";
import {
  type Controller,
  defineController,
  type ReconcileContext,
  related,
} from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { deleteJob } from "../act/act.ts";
import { backoff } from "../act/refused-write-tracker.ts";
import { parseWaitFor } from "../api/annotations/wait-for.ts";
import { ownerKey } from "../api/ownership.ts";
import { readState } from "../api/stored.ts";
import { childNames, profileOf, type Workload } from "../api/workload.ts";
import { isUnrecordedRun } from "../decide/job-outcome.ts";
import { entryOfJob } from "../history/entries.ts";
import { historyIn } from "../history/inheritance.ts";
import { hasEnded, hasStarted, progressOf } from "../job/progress.ts";
import { byJob } from "../observe/read.ts";
import { Deployments, kindOf, MigrationJobs, MigrationPods, StatefulSets } from "../observe/watched.ts";

/** Time to read its log, and for a workload that is being replaced to come back and take over a failure. */
const lingerMs = 30_000;

export function orphanController(): Controller {
  /** When each Job was first seen to have ended with its workload gone. A restart only makes it linger longer. */
  const endedMs = new Map<string, number>();
  const jobOf = (workload: Workload): ObjectRef[] => [
    { namespace: workload.metadata.namespace, name: childNames(workload).job },
  ];
  return defineController({
    name: "migration-orphans",
    for: MigrationJobs,
    watches: [
      ...[Deployments, StatefulSets].map((kind) => related(kind, (one) => (profileOf(one) ? jobOf(one) : []))),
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
  const isWanted = (one: Workload | undefined): boolean =>
    one !== undefined && profileOf(one) !== undefined && one.metadata.deletionTimestamp === undefined;
  const cached = cache.get(kind, ref);
  const workload = isWanted(cached) ? cached : await client.get(kind, ref);
  if (workload !== undefined) endedMs.delete(key);
  if (isWanted(workload)) return done();

  const labelSelector = { matchLabels: { "batch.kubernetes.io/controller-uid": uid } };
  const pods = await client.list(Pod, { namespace, labelSelector }).catch(ignoring(403));
  const progress = progressOf({ job, pods });
  // Without its pods, a Job that is migrating beside an unready sidecar looks like one that has not started.
  if (progress.is === "started" || (pods === undefined && job.status?.active)) return done();
  // Only the Job can tell a later workload of this name not to repeat a migration that failed after its own had gone.
  const isUnmarked =
    progress.is !== "complete" && isUnrecordedRun({ object: job, hasStarted: hasStarted({ job, pods }) });
  if (isUnmarked && !(await isStandingFailure(client, job, owner))) return done();
  if (hasEnded(progress)) {
    // A workload that has only opted out may opt in again, and then needs the outcome.
    if (workload !== undefined) return done(600_000);
    const sinceMs = endedMs.get(key) ?? Date.now();
    endedMs.set(key, sinceMs);
    if (Date.now() < sinceMs + lingerMs) return done(sinceMs + lingerMs - Date.now());
  }
  await deleteJob(client, job);
  log.info("deleted a Job that no workload needs");
  return done();
}

/** A workload can go after its state has a failure, and before the Job is marked. */
async function isStandingFailure(
  client: Client,
  { metadata }: Job,
  { kind, name }: { kind: string; name: string },
): Promise<boolean> {
  const successor = { kind, metadata: { namespace: metadata.namespace, name, uid: "" } } as Workload;
  const state = await client.get(ConfigMap, { namespace: metadata.namespace, name: childNames(successor).state });
  return entryOfJob(historyIn(readState(state, successor)), metadata.uid) !== undefined;
}
