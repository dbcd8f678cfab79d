/** When an after-command may run. It is the contract half of an expand-and-contract migration. */

import { type LabelSelector, matchesSelector } from "../../../formats/selector.ts";
import type { DaemonSet, Pod, PodTemplate } from "../../../kube/objects/kinds.ts";
import { controllerOf } from "../../../kube/objects/object.ts";
import { awaitedKey, byAwaited } from "../api/annotations/wait-for.ts";
import { isHeld } from "../api/gate.ts";
import { versionOf } from "../api/identity.ts";
import { imagesFrom, isSameImage, repositoryOf } from "../api/images.ts";
import { hasOnlyNewPods, isRolledOut, rolloutOf } from "../api/rollout.ts";
import { placeholderSettings } from "../api/settings.ts";
import { contentOf } from "../api/stored.ts";
import { optsIn, refTextOf, type Workload } from "../api/workload.ts";
import { historyIn } from "../history/inheritance.ts";
import { planFor, type ValidPlan } from "../job/plan.ts";
import { isTerminal } from "../job/progress.ts";
import type { Observed } from "../observe/observe.ts";

/** The pods that wait for `workload` and are, or may soon be, running. */
export function runningWaiters({ workload, allPods = [] }: Observed): Pod[] {
  const key = awaitedKey(workload.metadata.namespace, { kind: workload.kind, name: workload.metadata.name });
  return allPods.filter((pod) => mayRun(pod) && byAwaited(pod).includes(key));
}

/** A waiting pod with another repository's image that started before the migration. The release may yet replace it. */
export function unchangedWaiter(observed: Observed, plan: ValidPlan): Pod | undefined {
  const migratedMs = Date.parse(contentOf(observed.record)?.migratedAt ?? "");
  return runningWaiters(observed).find(
    (pod) =>
      imagesFrom(repositoryOf(plan.image), pod).length === 0 && Date.parse(pod.status?.startTime ?? "") < migratedMs,
  );
}

function mayRun(pod: Pod): boolean {
  return !isTerminal(pod) && !isHeld(pod);
}

/** What the after-command is waiting for, if anything. */
export function olderVersionLeft(observed: Observed, plan: ValidPlan): string | undefined {
  const { workload, allPods, waiters = [] } = observed;
  if (allPods === undefined) return "the right to list pods";
  // A release whose pods do not come up is about to be rolled back.
  if (!isRolledOut(rolloutOf(workload))) return `the rollout of ${refTextOf(workload)}`;

  const record = contentOf(observed.record);
  const history = historyIn(observed.state);
  const earlierVersions = history.flatMap(({ outcome, version }) => (outcome === "Succeeded" ? [version] : []));
  const ownImages = (template: PodTemplate): string[] => imagesFrom(repositoryOf(plan.image), template);
  // A pod with its own migration may have its own versions, so only this workload's earlier versions count as older.
  const hasOtherImage = (template: PodTemplate): boolean =>
    ownImages(template).some(
      (image) =>
        !isSameImage(image, plan.image) &&
        (!optsIn(template.metadata?.annotations) || earlierVersions.includes(versionOf(image))),
    );
  const rolling = waiters.filter((one): one is Workload | DaemonSet => one.apiVersion === "apps/v1");
  const behind = rolling.find((one) => {
    const rollout = rolloutOf(one);
    return !hasOnlyNewPods(rollout) || (rollout.desired > 0 && hasOtherImage(one.spec.template));
  });
  if (behind !== undefined) return `the older pods of ${refTextOf(behind)} to go`;

  const selectors = [workload, ...rolling].map(({ spec }) => spec.selector as LabelSelector);
  const isTerminating = (pod: Pod): boolean =>
    mayRun(pod) &&
    pod.metadata.deletionTimestamp !== undefined &&
    selectors.some((selector) => matchesSelector(selector, pod.metadata.labels));
  const migratedAt = record?.migratedAt ?? "";
  // Another repository's tag says nothing about its version, so a Job's pod is judged by its age.
  const isOlder = (pod: Pod): boolean =>
    ownImages(pod).length > 0
      ? hasOtherImage(pod)
      : controllerOf(pod)?.kind === "Job" && pod.metadata.creationTimestamp <= migratedAt;
  // Another workload with the same pod template is on the same database.
  const isOlderTwin = (pod: Pod): boolean => {
    if (!mayRun(pod) || !optsIn(pod.metadata.annotations) || !hasOtherImage(pod)) return false;
    const theirs = planFor({ ...workload, spec: { ...workload.spec, template: pod } } as Workload, placeholderSettings);
    return theirs.is === "valid" && record?.applied.includes(theirs.identity.id) === true;
  };
  const old = allPods.find((pod) => isTerminating(pod) || isOlderTwin(pod)) ?? runningWaiters(observed).find(isOlder);
  return old && `pod ${old.metadata.name} to end`;
}
