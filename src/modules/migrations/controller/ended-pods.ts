import type { Pod } from "../../../kube/objects/kinds.ts";
import { jobUidOf } from "../api/job-metadata.ts";
import { isTerminal } from "../job/progress.ts";
import { byJob } from "../observe/read.ts";

/**
 * Remembers each Job's pods as they were when they ended. A deleted pod is gone a moment later, and only it shows
 * whether the migration had started or finished. Without it, Keelson assumes that it started and did not finish.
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

  /** `pods`, with the remembered pods added or in place of their later versions. */
  restore(jobKey: string, pods: readonly Pod[] | undefined): readonly Pod[] | undefined {
    const ended = this.#byJob.get(jobKey) ?? [];
    const isOpen = ({ metadata }: Pod): boolean => !ended.some((one) => one.metadata.uid === metadata.uid);
    return pods && [...ended, ...pods.filter(isOpen)];
  }

  forget(jobKey: string): void {
    this.#byJob.delete(jobKey);
  }
}
