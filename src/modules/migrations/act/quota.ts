/**
 * A dry run takes up no quota, so each of several first migrations could pass against the room for one record. Where a
 * quota limits ConfigMaps, they start one at a time and leave room for the records that are still to come.
 */
import { quantityValue } from "../../../formats/quantity.ts";
import type { Labels } from "../../../formats/selector.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import type { ConfigMap, Job } from "../../../kube/objects/kinds.ts";
import { type Kind, type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { QuotaFullError } from "../api/errors.ts";
import { recordedOutcome } from "../api/job-metadata.ts";
import { jobCondition } from "../job/progress.ts";
import type { Observed } from "../observe/observe.ts";
import { MigrationConfigMaps, MigrationJobs } from "../observe/watched.ts";
import type { KeyedMutex } from "./keyed-mutex.ts";

type ResourceQuota = KubeObject & { readonly status?: { readonly hard?: Labels; readonly used?: Labels } };
const ResourceQuota: Kind<ResourceQuota> = { apiVersion: "v1", kind: "ResourceQuota" };

/** Runs `start`, which creates the ConfigMaps and the Job, unless that leaves no room for another's record. */
export async function withQuotaRoom<T>(
  { workload, record, state }: Observed,
  { cache, client, locks }: Pick<ReconcileContext, "cache" | "client"> & { readonly locks: KeyedMutex },
  start: () => Promise<T>,
): Promise<T> {
  const { namespace } = workload.metadata;
  const missing = [record, state].filter(({ found }) => found === undefined).length;
  if (missing === 0 || (await tightestQuota(client, namespace)) === undefined) return start();
  return locks.runExclusive(keyOf({ namespace, name: "configmaps" }), async () => {
    // The quota is read last, so a record that is written meanwhile is counted twice and never missed.
    const unrecorded = (await client.list(MigrationJobs, { ...MigrationJobs, namespace }))
      .filter(mayNeedRecord)
      .filter(({ metadata }) => cache.byIndex(MigrationConfigMaps, byRecordedJob, keyOf(metadata)).length === 0);
    const [first] = unrecorded;
    const quota = first && (await tightestQuota(client, namespace));
    if (first === undefined || quota === undefined || quota.room >= missing + unrecorded.length) return start();
    throw new QuotaFullError(
      `start the migration: quota ${quota.name} has no room for its ConfigMaps beside the record of Job ${first.metadata.name}`,
    );
  });
}

/** The one with the least room for ConfigMaps. Absent if there is none, or without permission to list them. */
async function tightestQuota(
  client: Client,
  namespace: string | undefined,
): Promise<{ name: string; room: number } | undefined> {
  const quotas = (await client.list(ResourceQuota, { namespace }).catch(ignoring(403))) ?? [];
  const limits = quotas.flatMap(({ metadata: { name }, status }) =>
    ["configmaps", "count/configmaps"].flatMap((key) => {
      const [hard, used = 0] = [status?.hard?.[key], status?.used?.[key]].map((text) =>
        text ? quantityValue(text) : undefined,
      );
      return hard === undefined ? [] : [{ name, room: hard - used }];
    }),
  );
  return limits.sort((left, right) => left.room - right.room)[0];
}

function mayNeedRecord(job: Job): boolean {
  return !job.metadata.deletionTimestamp && !recordedOutcome(job) && !jobCondition(job, "Failed");
}

/** An index of records. All Jobs of a workload have one name. */
function byRecordedJob({ metadata, data }: ConfigMap): string[] {
  return data?.jobName ? [keyOf({ namespace: metadata.namespace, name: data.jobName })] : [];
}
