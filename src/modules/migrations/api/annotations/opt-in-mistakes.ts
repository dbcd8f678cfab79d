/** Finds misspelt and misplaced opt-ins, so that such a workload is not shown as healthy. */
import { nearest } from "../../../../formats/text.ts";
import { CronJob } from "../../../../kube/objects/kinds.ts";
import { enabledKey } from "../workload.ts";
import { templateOf, type Waiter, waitForKey, waits } from "./wait-for.ts";

/** For a workload that has not opted in: the mistake in the annotation that was meant to opt it in, if any. */
export function ineffectiveOptIn(waiter: Waiter): string | undefined {
  const template = templateOf(waiter);
  const onTemplate = template.metadata?.annotations ?? {};
  if (waits(template) || onTemplate[enabledKey] === "false") return undefined;
  const jobTemplate = waiter.kind === CronJob.kind ? (waiter as CronJob).spec.jobTemplate : undefined;
  const outside = { ...waiter.metadata.annotations, ...jobTemplate?.metadata?.annotations };
  const keys = waiter.kind === "Deployment" || waiter.kind === "StatefulSet" ? [enabledKey, waitForKey] : [waitForKey];
  const isSet = (value: string | undefined): boolean => Boolean(value) && value !== "false";
  const misplaced = keys.find((key) => isSet(outside[key]));
  if (misplaced !== undefined)
    return `${misplaced} has no effect where it is; move it to the pod template's annotations`;
  for (const [key, value] of Object.entries(onTemplate)) {
    const meant = key.startsWith("keelson") && isSet(value) ? nearest(key, keys) : undefined;
    if (meant === key) return `${key} counts only when it is exactly "true"`;
    if (meant !== undefined) return `${key} is unknown; did you mean ${meant}?`;
  }
  return undefined;
}

export function intendsToWait(waiter: Waiter): boolean {
  return waits(templateOf(waiter)) || ineffectiveOptIn(waiter) !== undefined;
}
