import type { ConfigMap, Job, Pod } from "../../kube/kinds.ts";
import { controllerOf } from "../../kube/objects.ts";
import { adviceFor } from "./advice.ts";
import { ownershipOf } from "./ownership.ts";
import { type Plan, planFor, type Settings } from "./plan.ts";
import { managedBy } from "./profile.ts";
import { isTerminal, type Progress, progressOf } from "./progress.ts";
import { type MigrationRecord, type MigrationState, readRecord, readState, type Slot } from "./stored.ts";
import type { Workload } from "./workload.ts";

/** A workload and the objects that bear its children's names, from the cache or live. */
export interface Found {
  readonly workload: Workload;
  readonly record: ConfigMap | undefined;
  readonly state: ConfigMap | undefined;
  readonly job: Job | undefined;
  /** Of every Job that has had this name; `undefined` without the right to read pods. */
  readonly pods: readonly Pod[] | undefined;
}

export interface SeenJob {
  readonly object: Job;
  /** `hook` is the Helm hook that ran OpenFGA's migrations before there was an operator. */
  readonly ownership: "ours" | "earlier" | "hook" | "foreign";
  readonly progress: Progress;
  readonly pods: readonly Pod[] | undefined;
}

export interface Observed {
  readonly workload: Workload;
  readonly plan: Plan;
  readonly advice: readonly string[];
  readonly record: Slot<MigrationRecord>;
  readonly state: Slot<MigrationState>;
  readonly job: SeenJob | undefined;
  /** A pod that has outlived its Job and may still be migrating. */
  readonly strayPod: Pod | undefined;
}

export function observe({ workload, record, state, job, pods }: Found, settings: Settings): Observed {
  const plan = planFor(workload, settings);
  return {
    workload,
    plan,
    advice: adviceFor(workload, plan, settings.gate),
    record: readRecord(record, workload),
    state: readState(state, workload),
    job: job && seeJob(job, pods, workload, plan),
    strayPod: job === undefined ? pods?.find((pod) => !isTerminal(pod)) : undefined,
  };
}

function seeJob(object: Job, all: readonly Pod[] | undefined, workload: Workload, plan: Plan): SeenJob {
  const { uid, labels = {}, annotations = {} } = object.metadata;
  // By label too, because deleting a Job with orphaning strips its pods' owner before the Job itself goes.
  const pods = all?.filter(
    (pod) => (controllerOf(pod)?.uid ?? pod.metadata.labels?.["batch.kubernetes.io/controller-uid"]) === uid,
  );
  const steps = plan.is === "wanted" ? plan.wishes.initContainers.map(({ name }) => name) : [];
  const ownership = ownershipOf(object, workload);
  const isHook =
    plan.is !== "off" &&
    plan.profile.name === "openfga" &&
    labels[managedBy] === "Helm" &&
    "helm.sh/hook" in annotations;
  return {
    object,
    ownership: ownership === "foreign" && isHook ? "hook" : ownership,
    progress: progressOf(object, pods, steps),
    pods,
  };
}
