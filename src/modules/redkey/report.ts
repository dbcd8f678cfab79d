/** What a turn leaves on its revision, and in Events. */
import type { RevisionStatus } from "./api.ts";
import { Halt } from "./halt.ts";
import { pacingOf } from "./pacing.ts";
import { goalOf, observedOf } from "./reshape.ts";
import { blankStatus } from "./revisions.ts";
import { dated, type Finding, healthFindings, nodesOf, spreadFinding } from "./status.ts";
import { crowdedReplicas } from "./topology/health.ts";
import type { Result, Turn } from "./turn.ts";

/** `refusal`: why a claim cannot grow. */
export function statusAfter(turn: Turn, outcome: Result, refusal: string | undefined): RevisionStatus {
  const { active, spec, sight, isApplied, stillMs } = turn;
  const { is, reason, message, record } = outcome;
  const before = active.status ?? blankStatus;
  const { stallMs, unreachableMs } = pacingOf(spec);
  const timeoutMs = reason === "NodesUnreachable" ? Math.min(stallMs, unreachableMs) : stallMs;
  const stall =
    !isApplied && is !== "done" && stillMs > timeoutMs
      ? new Halt(reason ?? "Stalled", `no progress for ${timeoutMs / 1000} s${message ? `: ${message}` : ""}`)
      : undefined;
  const halt = outcome.halt ?? stall;
  const health = spec.mode === "standalone" ? sight.reached.length > 0 : (turn.health ?? false);
  const findings: Finding[] = [
    ...healthFindings(health, reason && `${reason}${message ? `: ${message}` : ""}`),
    ...(spec.primaries > 0 && spec.replicasPerPrimary
      ? [spreadFinding(crowdedReplicas(goalOf(spec), observedOf(turn)))]
      : []),
    ...(halt ? [{ type: "Error", status: "True", reason: halt.reason, message: halt.message } as const] : []),
    ...(reason && !halt && !isApplied && stillMs > 2000
      ? [{ type: "Waiting", status: "True", reason, message } as const]
      : []),
    ...(refusal
      ? [{ type: "StorageExpanded", status: "False", reason: "CannotExpand", message: refusal } as const]
      : []),
    ...(is === "done" ? [] : (before.conditions ?? []).filter(({ type }) => type === "StorageExpanded")),
  ];
  const next = {
    ...before,
    ...record,
    ...(is === "done" && {
      configPhase: "Applied",
      wipes: undefined,
      slotsMoved: record?.slotsToMove ?? before.slotsToMove,
    }),
    status: halt ? "Error" : isApplied ? "Ready" : outcome.status,
    substatus: { status: outcome.substatus, upgradingPartition: outcome.partition ?? 0 },
    nodes:
      sight.statefulSet === undefined && spec.primaries > 0 && before.wipes === undefined
        ? before.nodes
        : nodesOf(sight, before.nodes),
    observedGeneration: active.metadata.generation,
  };
  return dated(active.status, next, findings, Date.now());
}

/** An Event for each step of an operation, and for each new problem. */
export function announce({ active, spec, context }: Turn, status: RevisionStatus): void {
  const problemIn = (one: RevisionStatus | undefined): Finding | undefined =>
    one?.conditions?.find(({ type }) => type === "Error" || type === "StorageExpanded");
  const [problem, earlier] = [problemIn(status), problemIn(active.status)];
  if (problem !== undefined && problem.reason !== earlier?.reason) {
    context.notify({ type: "Warning", reason: problem.reason, message: problem.message ?? "" });
    context.log.warn({ reason: problem.reason, error: problem.message }, "cannot go on");
  }
  const partition = status.substatus.upgradingPartition;
  const stepOf = (one: RevisionStatus | undefined): string =>
    one?.configPhase === "Applied" && !one.substatus.status ? "Applied" : one?.substatus.status || one?.status || "";
  const step = stepOf(status);
  const isSame = step === stepOf(active.status) && partition === active.status?.substatus.upgradingPartition;
  if (step === "" || status.status === "Error" || isSame) return;
  context.notify({
    type: "Normal",
    reason: step,
    message: `Revision ${spec.sequence}: ${status.status}${status.upgrade && step !== "Applied" ? `, partition ${partition}` : ""}`,
    // A cluster may need mending any number of times.
    once: step === "Remediating" ? undefined : `${active.metadata.uid} ${partition}`,
  });
  context.log.info({ revision: spec.sequence, step }, "revision moved on");
}
