/** What a Job and its pods say about how far a migration has come. */
import { escapeControls, headBytes } from "../../../formats/text.ts";
import type { ContainerStatus, Job, Pod } from "../../../kube/objects/kinds.ts";
import { migrationContainer, stepsKey } from "../api/job-metadata.ts";
import { redact } from "./redact.ts";

export type Progress =
  | { readonly is: "complete"; readonly atMs: number }
  | { readonly is: "failed"; readonly atMs: number; readonly reason: string }
  | { readonly is: "started" }
  /** A pod has failed or is being stopped, and the Job controller has yet to react. */
  | { readonly is: "betweenPods"; readonly dueMs: number | undefined; readonly cause: string }
  /** `isInProgress`: its image is being pulled, a node is being added for it, or an init container is running. */
  | { readonly is: "notStarted"; readonly sinceMs: number; readonly cause: string; readonly isInProgress: boolean };

/** A Job, and what else is known of it. */
export interface JobFacts {
  readonly job: Job;
  /** The Job's own, or `undefined` without permission to read them. */
  readonly pods: readonly Pod[] | undefined;
  /** The init containers that are part of the migration, for a Job that does not name them itself. */
  readonly defaultSteps?: readonly string[];
  /** Its success is in the record or the history, so its pod is no longer needed as proof. */
  readonly isRecorded?: boolean;
  readonly event?: StartEvent;
}

/** An Event of a Job with no pod, or of its pending pod. */
export interface StartEvent {
  readonly reason: string;
  readonly message: string;
}

/** From the kubelet, the cluster autoscaler and Karpenter. */
const inProgress = ["Pulling", "TriggeredScaleUp", "Nominated"];
const setUpFailures = ["FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"];
export const startReasons = [...inProgress, ...setUpFailures, "FailedCreate", "Failed", "BackOff", "NotTriggerScaleUp"];

export function hasEnded({ is }: Progress): boolean {
  return is === "complete" || is === "failed";
}

export function isTerminal(pod: Pod): boolean {
  return pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed";
}

/** Deleted, evicted or preempted. */
export function isDisrupted({ metadata, status }: Pod): boolean {
  const isTarget = status?.conditions?.some((one) => one.type === "DisruptionTarget" && one.status === "True");
  return metadata.deletionTimestamp !== undefined || isTarget === true;
}

/** The time and reason of a condition of the Job that holds. */
export function jobCondition(job: Job, type: string): { atMs: number; reason: string } | undefined {
  const found = job.status?.conditions?.find((condition) => condition.type === type && condition.status === "True");
  return (
    found && {
      atMs: Date.parse(found.lastTransitionTime ?? job.metadata.creationTimestamp),
      reason: found.reason ?? type,
    }
  );
}

export function progressOf(facts: JobFacts): Progress {
  const { job, pods, isRecorded, event } = facts;
  const refusal = event?.reason === "FailedCreate" ? event.message : undefined;
  const { ready = 0, succeeded = 0, failed = 0, active = 0, uncountedTerminatedPods } = job.status ?? {};
  const complete = jobCondition(job, "Complete");
  if (complete !== undefined) {
    // Some tools exit 0 when told to stop, and the Job controller counts that as a success.
    const ranToItsEnd = pods?.some((pod) => pod.status?.phase === "Succeeded" && !isDisrupted(pod)) ?? true;
    const { atMs } = complete;
    return ranToItsEnd || isRecorded ? { is: "complete", atMs } : { is: "failed", atMs, reason: "PodDisrupted" };
  }
  const failure = jobCondition(job, "FailureTarget") ?? jobCondition(job, "Failed");
  if (failure !== undefined) {
    // Only a pod that has ended shows whether its container ever ran.
    const isOpen = !hasStarted(facts) && pods?.some((pod) => !isTerminal(pod));
    return isOpen ? { is: "betweenPods", dueMs: undefined, cause: "" } : { is: "failed", ...failure };
  }
  const steps = stepsOf(facts);
  const hasSucceeded = succeeded > 0 || Boolean(uncountedTerminatedPods?.succeeded?.length);
  if (hasSucceeded || (pods === undefined ? ready > 0 : pods.some((pod) => isMigrating(pod, steps)))) {
    return { is: "started" };
  }
  const newest = newestFirst(pods?.filter((pod) => !isTerminal(pod)) ?? [])[0];
  const hasFailedPod = failed > 0 || pods?.some(isTerminal) === true;
  if (hasFailedPod && (pods === undefined ? active === 0 : newest === undefined)) {
    return { is: "betweenPods", dueMs: nextPodDueMs(job, pods), cause: causeWithoutPod(job, 0, refusal) };
  }
  const cause = newest === undefined ? causeWithoutPod(job, active, refusal) : causeOfWaiting(newest, event);
  const isInitializing =
    newest?.status?.initContainerStatuses?.some(({ state }) => state?.running !== undefined) === true;
  const isInProgress =
    newest !== undefined &&
    !containerStatusesOf(newest.status).some(isBlocked) &&
    (inProgress.includes(event?.reason ?? "") || isInitializing);
  return { is: "notStarted", sinceMs: Date.parse((newest ?? job).metadata.creationTimestamp), cause, isInProgress };
}

function stepsOf({ job, defaultSteps = [] }: JobFacts): readonly string[] {
  return job.metadata.annotations?.[stepsKey]?.split(",") ?? defaultSteps;
}

/** Whether the migration may have touched the database. A pod that has ended and cannot be read may have. */
export function hasStarted(facts: JobFacts): boolean {
  const { ready = 0, succeeded = 0, failed = 0 } = facts.job.status ?? {};
  const { pods } = facts;
  if (succeeded > 0 || jobCondition(facts.job, "Complete") || failed > (pods?.length ?? 0)) return true;
  if (pods === undefined) return ready > 0;
  const steps = stepsOf(facts);
  return pods.some((pod) => {
    const stepStatuses = pod.status?.initContainerStatuses?.filter(({ name }) => steps.includes(name)) ?? [];
    return [migrationContainerStatus(pod), ...stepStatuses].some(hasRun);
  });
}

/** The kubelet also reports a container that it never started as terminated, with one of these reasons. */
const neverRan = ["StartError", "ContainerCannotRun", "ContainerStatusUnknown"];

function hasRun(status: ContainerStatus | undefined): boolean {
  const { running, terminated } = status?.state ?? {};
  if (running !== undefined || status?.lastState?.terminated !== undefined) return true;
  return terminated !== undefined && !neverRan.includes(terminated.reason ?? "");
}

/** The Job controller waits 10 s after the first failed pod, and twice as long after each further one, up to 10 minutes. */
function nextPodDueMs(job: Job, pods: readonly Pod[] | undefined): number | undefined {
  const [last] = newestFirst(pods ?? []);
  if (last === undefined) return undefined;
  const changes = (last.status?.conditions ?? []).map(
    ({ lastTransitionTime }) => Date.parse(lastTransitionTime ?? "") || 0,
  );
  const endedMs = Math.max(Date.parse(last.metadata.creationTimestamp), ...changes);
  return endedMs + Math.min(10_000 * 2 ** Math.max(0, (job.status?.failed ?? 1) - 1), 600_000);
}

function migrationContainerStatus({ spec, status }: Pod): ContainerStatus | undefined {
  const { name } =
    spec.containers.find((container) => container.name === migrationContainer) ?? spec.containers[0] ?? {};
  return status?.containerStatuses?.find((container) => container.name === name);
}

function isMigrating(pod: Pod, steps: readonly string[]): boolean {
  const state = migrationContainerStatus(pod)?.state;
  if (state?.terminated?.exitCode === 0) return true;
  const hasStep = pod.status?.initContainerStatuses?.some((one) => steps.includes(one.name) && hasRun(one));
  // A pod on a lost node is marked Failed while its containers still show as running.
  return !isTerminal(pod) && (state?.running !== undefined || hasStep === true);
}

/** A validation error quotes the refused value, which can be a whole container with its secrets. */
const quotedValue = /((?:Invalid|Unsupported|Duplicate) value): .*/s;
const clean = (text: string): string => headBytes(escapeControls(redact(text)), 600);

function causeWithoutPod(job: Job, active: number, refusal: string | undefined): string {
  const hint = `see kubectl describe job ${job.metadata.name}`;
  if (active > 0) return `its pod is not ready; ${hint}`;
  // Each refusal names another pod. The name is dropped so that the state is not rewritten each time.
  if (refusal !== undefined)
    return clean(
      `its pod is refused: ${refusal.replace(/^Error creating: (pods "[^"]*" is forbidden: )?/, "").replace(quotedValue, "$1")}`,
    );
  const account = job.spec.template.spec.serviceAccountName ?? "default";
  return `it has no pod, which may have been refused: check ServiceAccount ${account}, quotas and Pod Security; ${hint}`;
}

export function containerStatusesOf(status: Pod["status"]): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

function isBlocked({ state }: ContainerStatus): boolean {
  return ![undefined, "PodInitializing", "ContainerCreating"].includes(state?.waiting?.reason);
}

function causeOfWaiting({ metadata, status = {} }: Pod, event: StartEvent | undefined): string {
  const unscheduled = status.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unscheduled !== undefined)
    return clean(`its pod cannot be scheduled: ${unscheduled.message ?? unscheduled.reason}`);

  for (const { name, image, state } of containerStatusesOf(status).filter(isBlocked)) {
    const { reason, message } = state?.waiting ?? {};
    // The kubelet alternates between these two; one wording keeps the state from being rewritten each time.
    if (reason === "ErrImagePull" || reason === "ImagePullBackOff")
      return `container ${name} cannot pull image ${image}`;
    if (reason === "CrashLoopBackOff") return `container ${name} keeps exiting`;
    return clean(`container ${name} cannot start: ${reason}${message ? `: ${message}` : ""}`);
  }
  if (event && setUpFailures.includes(event.reason)) return clean(`its pod cannot be set up: ${event.message}`);
  const starting = status.initContainerStatuses?.findLast(({ state }) => state?.running !== undefined);
  const what = starting === undefined ? "its pod is still being set up" : `it waits for container ${starting.name}`;
  return `${what}; see kubectl describe pod ${metadata.name}`;
}

export function newestFirst(pods: readonly Pod[]): Pod[] {
  return pods.toSorted((left, right) =>
    right.metadata.creationTimestamp.localeCompare(left.metadata.creationTimestamp),
  );
}

/** The image that really ran, as the container runtime names it. */
export function imageIdOf(pods: readonly Pod[] = []): string | undefined {
  return newestFirst(pods)
    .map((pod) => migrationContainerStatus(pod)?.imageID)
    .find(Boolean);
}
