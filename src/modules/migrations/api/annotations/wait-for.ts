/** The annotation by which pods, or a migration, wait for another workload. */
import { isDnsSubdomain } from "../../../../formats/names.ts";
import { headBytes } from "../../../../formats/text.ts";
import {
  type ConfigMap,
  CronJob,
  type DaemonSet,
  type Job,
  type Pod,
  type PodTemplate,
} from "../../../../kube/objects/kinds.ts";
import { refText, type Workload, type WorkloadRef } from "../workload.ts";

export const waitForKey = "keelson.dev/migration-wait-for";
/** What stands between two names. It includes JSON's punctuation, since the other lists are written that way. */
export const separators = String.raw`\s,\[\]"`;
const maxNames = 16;

/** An object that can carry the annotation: a pod, or a workload with a pod template. */
export type Waiter = Workload | DaemonSet | Job | CronJob | Pod;

/** The workloads that the annotation's value names, or what is wrong with it. */
export function parseWaitFor(text = ""): WorkloadRef[] | string {
  const words = [...new Set(text.toLowerCase().match(new RegExp(`[^${separators}]+`, "g")))];
  if (words.length > maxNames) return `names more than ${maxNames} workloads`;
  const refs: WorkloadRef[] = [];
  for (const word of words) {
    const [, deployment, name = ""] = /^(?:(deployment|deploy)|statefulset|sts)\/(.*)$/.exec(word) ?? [];
    if (!isDnsSubdomain(name))
      return `${JSON.stringify(headBytes(word, 80))} is neither deployment/NAME nor statefulset/NAME`;
    refs.push({ kind: deployment === undefined ? "StatefulSet" : "Deployment", name });
  }
  return refs;
}

export function templateOf(waiter: Waiter): PodTemplate {
  if (waiter.kind === CronJob.kind) return (waiter as CronJob).spec.jobTemplate.spec.template;
  return waiter.kind === "Pod" ? (waiter as Pod) : (waiter as Workload).spec.template;
}

export function waits({ metadata }: PodTemplate): boolean {
  return Boolean(metadata?.annotations?.[waitForKey]);
}

/** The workloads that the annotation names. It is empty if the annotation is invalid. */
export function awaitedBy({ metadata }: PodTemplate): WorkloadRef[] {
  const refs = parseWaitFor(metadata?.annotations?.[waitForKey]);
  return typeof refs === "string" ? [] : refs;
}

export function awaitedKey(namespace: string | undefined, ref: { kind: string; name: string }): string {
  return `${namespace} ${refText(ref)}`;
}

/** An index of waiters, by `awaitedKey`. */
export function byAwaited(waiter: Waiter): string[] {
  return awaitedBy(templateOf(waiter)).map((ref) => awaitedKey(waiter.metadata.namespace, ref));
}

/** A workload that the annotation names, with its record and state. */
export interface AwaitedWorkload {
  readonly ref: WorkloadRef;
  readonly workload: Workload | undefined;
  readonly record: ConfigMap | undefined;
  readonly state: ConfigMap | undefined;
  /** The chain of workloads by which this one waits, in turn, for the waiter. */
  readonly cycle?: readonly string[];
}

export interface Wait {
  readonly reason: string;
  readonly message: string;
  /** After this long, the waiter is reported as Blocked. */
  readonly blockAfterMs: number;
}

/** Objects that are applied together arrive in any order. */
const missingTimeoutMs = 15_000;

/** A wait that cannot end as it is: the named workload does not exist, or the wait forms a cycle. */
export function referenceProblem({ ref, workload, cycle }: AwaitedWorkload): Wait | undefined {
  if (workload === undefined || workload.metadata.deletionTimestamp !== undefined) {
    const message = `Waiting for ${refText(ref)}, which does not exist in this namespace`;
    return { reason: "AwaitedWorkloadMissing", message, blockAfterMs: missingTimeoutMs };
  }
  if (cycle === undefined) return undefined;
  return { reason: "WaitCycle", message: `These wait for each other in a cycle: ${cycle.join(", ")}`, blockAfterMs: 0 };
}
