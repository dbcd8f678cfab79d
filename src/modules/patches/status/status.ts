/** Builds a Patch's `status` from its aggregate status. */

import { headBytes } from "../../../formats/text.ts";
import { datedCondition, findCondition, maxMessageBytes, setConditions } from "../../../runtime/status/conditions.ts";
import { type Failure, reasons } from "../api/failure.ts";
import type { Patch } from "../api/kind.ts";
import type { PatchStatus } from "../api/schema.ts";
import { describeTarget } from "../api/target.ts";
import type { AggregateStatus, FailingTarget } from "./aggregate.ts";

type Condition = NonNullable<PatchStatus["conditions"]>[number];
type Problem = { readonly failure: Failure; readonly place?: string };

const ownTypes = ["Ready", "ReconcileSuccess", "ReconcileError"];
const maxKeysPerEntry = 20;

/** The same aggregate gives the same status, times included, so that a restart changes nothing. */
export function patchStatus(patch: Patch, aggregate: AggregateStatus, nowMs: number): PatchStatus {
  const { status: before = {}, metadata } = patch;
  const failed = (message: string, observedGeneration: number | undefined): Omit<Condition, "lastTransitionTime"> => ({
    type: "ReconcileError",
    status: "True",
    reason: "LastReconcileCycleFailed",
    message,
    observedGeneration,
  });

  const patchStatuses = [...aggregate.entries].flatMap(([name, { failure, failing }]) => {
    const whole = failure && { key: "reconciler", generation: metadata.generation, failure };
    const rows = [...(whole ? [whole] : []), ...inKeyOrder(failing)].slice(0, maxKeysPerEntry);
    const conditions = rows.map(({ key, generation, failure: { message } }) => [
      key,
      [datedCondition(before.patchStatuses?.[name]?.[key], failed(message, generation), nowMs)],
    ]);
    return rows.length === 0 ? [] : [[name, Object.fromEntries(conditions)] as const];
  });
  const summary = [...aggregate.entries].map(([name, { inSync, failing }]) => {
    const found = failing.filter(({ failure }) => failure.reason !== "TargetNotFound");
    return [name, { matched: inSync + found.length, inSync, failed: failing.length }] as const;
  });

  const problems = problemsOf(aggregate);
  const [worst] = problems;
  const message = worst ? describeProblem(worst, problems.length - 1) : "Every selected target is in sync";
  const { generation: observedGeneration } = metadata;
  const isUnusable = worst?.failure.reason === "InvalidSpec" || worst?.failure.reason === "ServiceAccountNotFound";
  const accepted = {
    type: "ReconcileSuccess",
    status: "True",
    reason: "LastReconcileCycleSucceded",
    message: "",
  } as const;
  const own = [
    { type: "Ready", status: worst ? "False" : "True", reason: worst?.failure.reason ?? "InSync", message } as const,
    isUnusable ? failed(message, observedGeneration) : accepted,
  ].map((condition) => ({ ...condition, observedGeneration }));
  return {
    observedGeneration,
    conditions: setConditions(before.conditions, own, nowMs, ownTypes),
    summary: summary.length > 0 ? Object.fromEntries(summary) : undefined,
    patchStatuses: patchStatuses.length > 0 ? Object.fromEntries(patchStatuses) : undefined,
  };
}

/** The problem to report in an Event and in the log, if `status` has one that the stored status does not. */
export function newProblem(
  patch: Patch,
  status: PatchStatus,
): { reason: string; eventReason: string; message: string } | undefined {
  const [ready, accepted] = status.conditions ?? [];
  const before = findCondition(patch, "Ready");
  if (ready === undefined || ready.status === "True" || ready.reason === "Suspended") return undefined;
  if (before?.reason === ready.reason && before.observedGeneration === patch.metadata.generation) return undefined;
  const { reason, message } = ready;
  return { reason, message, eventReason: accepted?.type === "ReconcileError" ? "ProcessingError" : reason };
}

function inKeyOrder(targets: readonly FailingTarget[]): (FailingTarget & { key: string })[] {
  return targets
    .map((target) => ({ ...target, key: `${target.ref.namespace ?? ""}/${target.ref.name}` }))
    .sort((left, right) => (left.key < right.key ? -1 : 1));
}

/** The worst first. */
export function problemsOf({ failure, entries, unreverted }: AggregateStatus): Problem[] {
  const all: Problem[] = [
    ...(failure ? [{ failure }] : []),
    ...inKeyOrder(unreverted).map(({ ref, failure }) => ({ failure, place: describeTarget(ref) })),
    ...[...entries].flatMap(([name, entry]) => [
      ...(entry.failure ? [{ failure: entry.failure, place: `entry ${name}` }] : []),
      ...inKeyOrder(entry.failing).map(({ ref, failure }) => ({
        failure,
        place: `entry ${name}, ${describeTarget(ref)}`,
      })),
    ]),
  ];
  return all.sort((left, right) => reasons.indexOf(left.failure.reason) - reasons.indexOf(right.failure.reason));
}

function describeProblem({ failure, place }: Problem, others: number): string {
  const { message } = place === undefined ? failure : failure.within(place);
  return others === 0 ? message : `${headBytes(message, maxMessageBytes - 30)} (and ${others} more)`;
}
