/** What a Job and its pods say about how far a migration has come. */
import { escapeControls, headBytes } from "../../formats/text.ts";
import type { ContainerStatus, Job, Pod } from "../../kube/kinds.ts";
import { migrationContainer } from "./job-pod.ts";
import { stepsKey } from "./plan.ts";
import { redact } from "./redact.ts";

export type Progress =
  | { readonly is: "complete"; readonly atMs: number }
  | { readonly is: "failed"; readonly atMs: number; readonly reason: string }
  | { readonly is: "started" }
  /** A pod has failed, and the Job controller will start another. */
  | { readonly is: "betweenPods"; readonly dueMs: number | undefined; readonly cause: string }
  | { readonly is: "notStarted"; readonly sinceMs: number; readonly cause: string };

export function isTerminal(pod: Pod): boolean {
  return pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed";
}

/** `pods` are the Job's own, or `undefined` without the right to read them. `defaultSteps` serve a Job not made by us. */
export function progressOf(job: Job, pods: readonly Pod[] | undefined, defaultSteps: readonly string[]): Progress {
  const {
    conditions = [],
    ready = 0,
    succeeded = 0,
    failed = 0,
    active = 0,
    uncountedTerminatedPods,
  } = job.status ?? {};
  const holding = (type: string): (typeof conditions)[number] | undefined =>
    conditions.find((condition) => condition.type === type && condition.status === "True");
  const ended = holding("Complete") ?? holding("FailureTarget") ?? holding("Failed");
  if (ended !== undefined) {
    const atMs = Date.parse(ended.lastTransitionTime ?? job.metadata.creationTimestamp);
    return ended.type === "Complete"
      ? { is: "complete", atMs }
      : { is: "failed", atMs, reason: ended.reason ?? "Failed" };
  }
  const steps = job.metadata.annotations?.[stepsKey]?.split(",") ?? defaultSteps;
  const hasSucceeded = succeeded > 0 || Boolean(uncountedTerminatedPods?.succeeded?.length);
  if (hasSucceeded || (pods === undefined ? ready > 0 : pods.some((pod) => isMigrating(pod, steps)))) {
    return { is: "started" };
  }
  const newest = newestFirst(pods?.filter((pod) => !isTerminal(pod)) ?? [])[0];
  const hasFailedPod = failed > 0 || pods?.some(isTerminal) === true;
  if (hasFailedPod && (pods === undefined ? active === 0 : newest === undefined)) {
    return { is: "betweenPods", dueMs: nextPodDueMs(job, pods), cause: causeWithoutPod(job, 0) };
  }
  const cause = newest === undefined ? causeWithoutPod(job, active) : causeOfWaiting(newest);
  return { is: "notStarted", sinceMs: Date.parse((newest ?? job).metadata.creationTimestamp), cause };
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

function migratorStatus({ spec, status }: Pod): ContainerStatus | undefined {
  const { name } =
    spec.containers.find((container) => container.name === migrationContainer) ?? spec.containers[0] ?? {};
  return status?.containerStatuses?.find((container) => container.name === name);
}

function isMigrating(pod: Pod, steps: readonly string[]): boolean {
  const state = migratorStatus(pod)?.state;
  if (state?.terminated?.exitCode === 0) return true;
  const stepRuns = pod.status?.initContainerStatuses?.some((one) => steps.includes(one.name) && one.state?.running);
  // A pod on a lost node is marked Failed with its containers' last states left as they were.
  return !isTerminal(pod) && (state?.running !== undefined || stepRuns === true);
}

function causeWithoutPod(job: Job, active: number): string {
  const hint = `see kubectl describe job ${job.metadata.name}`;
  if (active > 0) return `its pod is not ready; ${hint}`;
  const account = job.spec.template.spec.serviceAccountName ?? "default";
  return `it has no pod, which may have been refused: check ServiceAccount ${account}, quotas and Pod Security; ${hint}`;
}

function causeOfWaiting({ metadata, status = {} }: Pod): string {
  const clean = (text: string): string => headBytes(escapeControls(redact(text)), 700);
  const unscheduled = status.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unscheduled !== undefined)
    return clean(`its pod cannot be scheduled: ${unscheduled.message ?? unscheduled.reason}`);
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  for (const { name, image, state } of containers) {
    const { reason, message } = state?.waiting ?? {};
    if (reason === undefined || reason === "PodInitializing" || reason === "ContainerCreating") continue;
    // The kubelet alternates between these two; one wording keeps the state from being rewritten each time.
    if (reason === "ErrImagePull" || reason === "ImagePullBackOff")
      return `container ${name} cannot pull image ${image}`;
    if (reason === "CrashLoopBackOff") return `container ${name} keeps exiting`;
    return clean(`container ${name} cannot start: ${reason}${message ? `: ${message}` : ""}`);
  }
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
    .map((pod) => migratorStatus(pod)?.imageID)
    .find(Boolean);
}
