/** Decides the report of a workload that has no migration and waits for another's. It is pure. */

import type { DaemonSet, Pod } from "../../../kube/objects/kinds.ts";
import { findCondition } from "../../../runtime/status/conditions.ts";
import { ineffectiveOptIn } from "../api/annotations/opt-in-mistakes.ts";
import {
  type AwaitedWorkload,
  parseWaitFor,
  templateOf,
  type Wait,
  type Waiter,
  waitForKey,
} from "../api/annotations/wait-for.ts";
import { currentCondition } from "../api/conditions.ts";
import { type GateMode, heldReason, whyNotHoldable } from "../api/gate.ts";
import { clearanceKeysOf, imagesOf } from "../api/images.ts";
import { newReport, pendingThenBlocked, type Report, type TimedReport } from "../api/report.ts";
import { hasOnlyNewPods, rolloutOf } from "../api/rollout.ts";
import { profileOf, refText, type Workload } from "../api/workload.ts";
import { podWait, wasReleased } from "../decide/awaited.ts";
import { podsOfCurrentTemplate, type StillHeld, stillHeldSince } from "../decide/held-pods.ts";
import { withUnheld } from "../status/unheld-pods.ts";

/** `awaited` are the workloads that its annotation names. */
export function waiterReport(
  waiter: Waiter,
  awaited: readonly AwaitedWorkload[],
  gate: GateMode | undefined,
  nowMs: number,
): TimedReport {
  const mistake = ineffectiveOptIn(waiter);
  if (mistake !== undefined)
    return { report: withUnheld(newReport("Blocked", "MigrationInvalid", mistake), "they have not opted in") };
  const template = templateOf(waiter);
  const refs = parseWaitFor(template.metadata?.annotations?.[waitForKey]);
  if (typeof refs === "string")
    return { report: newReport("Blocked", "MigrationInvalid", `annotation ${waitForKey}: ${refs}`) };
  const wait = podWait(
    { template, isKnown: (one) => wasWaiterReleased(waiter, one), heldSinceMs: heldSinceMs(waiter) },
    awaited,
  );
  if (wait === undefined)
    return { report: newReport("Succeeded", "Cleared", `Cleared by ${refs.map(refText).join(", ")}`) };
  const pending = withUnheld(
    newReport("Pending", wait.reason, wait.message),
    whyNotHoldable(template, gate) ?? (hasAvailablePod(waiter) ? "they are running already" : undefined),
  );
  return pendingThenBlocked(wait.blockAfterMs, pending, waitingSinceMs(waiter, { ...wait, ...pending }, nowMs), nowMs);
}

/** For a workload that `report` says is cleared, and of which some pods are held all the same. */
export function waiterStillHeld(
  waiter: Workload | DaemonSet,
  report: Report,
  heldPods: readonly Pod[],
  nowMs: number,
): StillHeld | undefined {
  if (report.phase !== "Succeeded") return undefined;
  const condition = currentCondition(waiter);
  const clearedMs = condition?.status === "True" ? Date.parse(condition.lastTransitionTime) : nowMs;
  const pods = podsOfCurrentTemplate(heldPods, waiter);
  return stillHeldSince(pods, condition?.reason === heldReason ? 0 : clearedMs, nowMs);
}

/** Whether a pod of a workload's present template is available. */
export function hasAvailablePod(waiter: Waiter): boolean {
  const rollout = waiter.apiVersion === "apps/v1" ? rolloutOf(waiter as Workload | DaemonSet) : undefined;
  return rollout !== undefined && hasOnlyNewPods(rollout) && rollout.available > 0;
}

function wasWaiterReleased(waiter: Waiter, awaited: AwaitedWorkload): boolean {
  const template = templateOf(waiter);
  if (waiter.apiVersion !== "apps/v1") return wasReleased(clearanceKeysOf(template), awaited);
  // A template does not name its revision, but an available pod shows that the revision was released.
  const isIdle = rolloutOf(waiter as Workload | DaemonSet).desired === 0;
  const hasNoMigration = awaited.workload !== undefined && profileOf(awaited.workload) === undefined;
  return (isIdle || hasAvailablePod(waiter)) && (hasNoMigration || wasReleased(imagesOf(template), awaited));
}

/** A workload's condition shows that its pods are held but not since when, so that counts as "always". */
function heldSinceMs(waiter: Waiter): number | undefined {
  if (waiter.kind === "Pod") return Date.parse(waiter.metadata.creationTimestamp);
  const condition = currentCondition(waiter);
  return condition !== undefined && condition.status !== "True" && condition.reason !== heldReason ? 0 : undefined;
}

/** A waiting workload has no state ConfigMap, so the time comes from its condition. */
function waitingSinceMs(waiter: Waiter, { reason, message }: Wait, nowMs: number): number {
  const condition = findCondition(waiter, "Migrated");
  if (condition?.reason === reason && condition.message === message)
    return condition.status === "False" ? 0 : Date.parse(condition.lastTransitionTime);
  const hasNoClock = waiter.kind === "Pod" || (waiter.apiVersion !== "apps/v1" && reason === "AwaitedWorkloadMissing");
  return hasNoClock ? Date.parse(waiter.metadata.creationTimestamp) : nowMs;
}
