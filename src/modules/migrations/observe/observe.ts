/** Turns a workload's objects into `Observed`, the plain data that decisions are made from. */
import type { ConfigMap, Job, Pod } from "../../../kube/objects/kinds.ts";
import { controllerOf } from "../../../kube/objects/object.ts";
import type { AwaitedWorkload, Waiter } from "../api/annotations/wait-for.ts";
import { idKey, jobOrigin } from "../api/identity.ts";
import { jobUidOf, recordedOutcome, stepsKey } from "../api/job-metadata.ts";
import { ownerKey, ownershipOf } from "../api/ownership.ts";
import { managedBy } from "../api/profile.ts";
import type { Settings } from "../api/settings.ts";
import {
  contentOf,
  type MigrationRecord,
  type MigrationState,
  readRecord,
  readState,
  type StoredConfigMap,
} from "../api/stored.ts";
import type { Workload } from "../api/workload.ts";
import { entryOfJob } from "../history/entries.ts";
import { withOlderRetired } from "../history/record.ts";
import { type Plan, planFor } from "../job/plan.ts";
import { hasStarted, isTerminal, type Progress, progressOf, type StartEvent } from "../job/progress.ts";
import { adviceFor } from "./advice.ts";

/** A workload, and the objects that have the names of its Job and ConfigMaps. They may be someone else's. */
export interface WorkloadObjects {
  readonly workload: Workload;
  readonly record: ConfigMap | undefined;
  readonly state: ConfigMap | undefined;
  readonly job: Job | undefined;
  /** Of every Job that has had this name; `undefined` without permission to read pods. */
  readonly pods: readonly Pod[] | undefined;
  readonly event?: StartEvent;
}

/** Other objects that a decision can depend on. Each is read only when it does, and is absent if it may not be read. */
export interface RelatedObjects {
  /** What `migration-wait-for` names. */
  readonly awaited?: readonly AwaitedWorkload[];
  /** A twin is another workload's Job with an identity that this workload has, or has had. It shares the database. */
  readonly twins?: readonly Job[];
  /** The workload's own pods, while it is not migrated. */
  readonly appPods?: readonly Pod[];
  /** The workloads that wait for this one. */
  readonly waiters?: readonly Waiter[];
  /** The pods of the namespace that may be of an older version, while an after-command waits for those to go. */
  readonly allPods?: readonly Pod[];
  /** The workload's own pods that the gate holds. */
  readonly heldPods?: readonly Pod[];
  /** Changes to the Job that a mutating webhook has reverted, by `changeKey`. */
  readonly revertedChanges?: readonly string[];
}

export interface ObservedJob {
  readonly object: Job;
  /** `hook` is the Helm hook that ran OpenFGA's migrations before there was an operator. */
  readonly ownership: "ours" | "earlier" | "hook" | "foreign";
  /** Keelson made it, but it has lost the annotations that say what for. It then counts as foreign. */
  readonly isAltered?: boolean;
  readonly progress: Progress;
  /** It may have touched the database. */
  readonly hasStarted: boolean;
  readonly pods: readonly Pod[] | undefined;
}

export interface Observed extends RelatedObjects {
  readonly workload: Workload;
  readonly plan: Plan;
  readonly advice: readonly string[];
  readonly record: StoredConfigMap<MigrationRecord>;
  readonly state: StoredConfigMap<MigrationState>;
  readonly job: ObservedJob | undefined;
  /** A pod that has outlived its Job and may still be migrating. */
  readonly strayPod: Pod | undefined;
}

export function observe(found: WorkloadObjects, settings: Settings): Observed {
  const { workload, job, pods } = found;
  const plan = planFor(workload, settings);
  const [record, state] = [readRecord(found.record, workload), readState(found.state, workload)];
  const seen = job && observeJob(job, found, plan, record, contentOf(state));
  return {
    workload,
    plan,
    advice: adviceFor(workload, plan, settings.gate),
    record: withAfterCommandStart(record, seen),
    state,
    job: seen,
    strayPod: job === undefined ? pods?.find((pod) => !isTerminal(pod)) : undefined,
  };
}

function observeJob(
  object: Job,
  { workload, pods: all, event }: WorkloadObjects,
  plan: Plan,
  storedRecord: StoredConfigMap<MigrationRecord>,
  state: MigrationState | undefined,
): ObservedJob {
  const record = contentOf(storedRecord);
  const { uid, labels = {}, annotations = {} } = object.metadata;
  const pods = all?.filter((pod) => jobUidOf(pod) === uid);
  const { identity, after } = jobOrigin(object);
  const isRecorded =
    recordedOutcome(object) === "Succeeded" ||
    entryOfJob(state?.history ?? [], uid)?.outcome === "Succeeded" ||
    (after === undefined
      ? record?.id === identity.id && (record.jobUid ?? uid) === uid
      : record?.id === identity.id && record.after === "Succeeded");
  const defaultSteps = plan.is === "valid" ? plan.options.initContainers.map(({ name }) => name) : [];
  const facts = { job: object, pods, defaultSteps, isRecorded, event };
  const progress = progressOf(facts);
  const seen = { object, progress, pods, hasStarted: state?.started?.jobUid === uid || hasStarted(facts) };

  if (hasLostAnnotations(object, state)) return { ...seen, ownership: "foreign", isAltered: true };
  const ownership = ownershipOf(object, workload);
  const isHook =
    plan.is !== "off" &&
    plan.profile.name === "openfga" &&
    labels[managedBy] === "Helm" &&
    "helm.sh/hook" in annotations;
  if (ownership === "foreign" && isHook) return { ...seen, ownership: "hook" };
  // Times are in whole seconds, so only the record can show that a Job had ended just before its workload was replaced.
  const isEarlierSuccess =
    progress.is === "complete" && storedRecord.is === "usable" && storedRecord.earlier?.jobUid === uid;
  const mayInherit = ownership === "earlier" && !isEarlierSuccess;
  return { ...seen, ownership: mayInherit && isInherited(seen, workload, plan) ? "ours" : ownership };
}

/** A Job that a webhook has stripped would look foreign or outdated, and be replaced by another such Job for ever. */
function hasLostAnnotations(job: Job, state: MigrationState | undefined): boolean {
  const { uid, labels = {}, annotations = {} } = job.metadata;
  const { identity, templateHash } = jobOrigin(job);
  if (labels[idKey] === undefined) return state?.jobUid === uid && identity.version === "";
  const hasOwner = ownerKey in annotations || controllerOf(job) !== undefined;
  return identity.id !== labels[idKey] || !hasOwner || (stepsKey in annotations && templateHash === undefined);
}

/**
 * Whether a recreated workload takes over the earlier one's Job, so that the migration is not repeated. It takes over
 * a Job of its own identity that has failed, or one with its own template that was still running when it was created.
 */
function isInherited(job: Omit<ObservedJob, "ownership">, workload: Workload, plan: Plan): boolean {
  const { identity, after, templateHash } = jobOrigin(job.object);
  if (plan.is !== "valid" || identity.id !== plan.identity.id || !job.hasStarted) return false;
  if (job.progress.is === "failed") return !plan.options.isRepeatable;
  if (after !== undefined || templateHash !== plan.templateHash) return false;
  if (job.progress.is !== "complete") return true;
  return (
    recordedOutcome(job.object) === undefined && job.progress.atMs >= Date.parse(workload.metadata.creationTimestamp)
  );
}

/** Retires older releases in the record of an earlier workload that was deleted as its after-command started. */
function withAfterCommandStart(
  storedMap: StoredConfigMap<MigrationRecord>,
  job: ObservedJob | undefined,
): StoredConfigMap<MigrationRecord> {
  if (storedMap.is !== "usable" || !job?.hasStarted) return storedMap;
  const { earlier } = storedMap;
  if (earlier === undefined || earlier.after !== undefined) return storedMap;
  const { identity, after } = jobOrigin(job.object);
  const isItsAfterCommand = after !== undefined && identity.id === earlier.id;
  return isItsAfterCommand ? { ...storedMap, earlier: withOlderRetired(earlier, []) } : storedMap;
}
