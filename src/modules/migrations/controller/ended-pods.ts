import type { Pod } from "../../../kube/objects/kinds.ts";
import { jobUidOf } from "../api/job-metadata.ts";
import { isTerminal } from "../job/progress.ts";
import { byJob } from "../observe/read.ts";

/**
 * How the pods of each Job were when they ended. A deleted pod is gone a moment later, and only it shows whether it had
 * started, and whether it had finished before it was deleted. Without this, both are answered on the safe side.
 */
export class EndedPods {
  readonly #byJob = new Map<string, Pod[]>();

  note(pod: Pod): void {
    const wasNeverScheduled = pod.metadata.deletionTimestamp !== undefined && !pod.spec.nodeName;
    if (!isTerminal(pod) && !wasNeverScheduled) return;
    for (const key of byJob(pod)) {
      const known = (this.#byJob.get(key) ?? []).filter((one) => jobUidOf(one) === jobUidOf(pod));
      if (known.some(({ metadata }) => metadata.uid === pod.metadata.uid)) continue;
      const ended: Pod = isTerminal(pod) ? pod : { ...pod, status: { ...pod.status, phase: "Failed" } };
      this.#byJob.set(key, [...known, ended]);
    }
  }

  /** `pods` with those that have ended as they were then, gone or not. */
  restore(jobKey: string, pods: readonly Pod[] | undefined): readonly Pod[] | undefined {
    const ended = this.#byJob.get(jobKey) ?? [];
    const isOpen = ({ metadata }: Pod): boolean => !ended.some((one) => one.metadata.uid === metadata.uid);
    return pods && [...ended, ...pods.filter(isOpen)];
  }

  forget(jobKey: string): void {
    this.#byJob.delete(jobKey);
  }
}
