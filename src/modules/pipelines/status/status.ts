import { setConditions } from "../../../runtime/status/conditions.ts";
import type { NotReadyReason } from "../api/not-ready.ts";
import type { OperatorStatus, WrittenKind } from "../api/schema.ts";

type Condition = NonNullable<OperatorStatus["conditions"]>[number];
type Ready = Pick<Condition, "status" | "reason" | "message">;
type Entry = NonNullable<OperatorStatus["controllers"]>[number];

export interface ControllerState {
  readonly name: string;
  /** The most severe reason, if there is any. */
  readonly notReady: NotReadyReason | undefined;
  /** The latest errors that still apply. */
  readonly errors: readonly string[];
  /** Objects that are not created until `createWhen` holds. */
  readonly waiting?: number;
}

export interface StatusInput {
  readonly before: OperatorStatus | undefined;
  readonly generation: number | undefined;
  readonly controllerStates: readonly ControllerState[];
  readonly written: readonly WrittenKind[] | undefined;
  /** A controller that is syncing keeps its entry, so that a restart changes no status. */
  readonly keepsSyncingEntries: boolean;
  readonly nowMs: number;
}

const endLength = 120;

/** An Operator's status: one entry for each controller, and the worst of them as its own Ready condition. */
export function statusFor(input: StatusInput): OperatorStatus {
  const { before = {}, generation, controllerStates, written, keepsSyncingEntries, nowMs } = input;
  const dated = (earlier: readonly Condition[] | undefined, ready: Ready): Condition[] =>
    setConditions(earlier, [{ type: "Ready", ...ready, observedGeneration: generation }], nowMs);
  const controllers = controllerStates.map(({ name, notReady, errors, waiting }): Entry => {
    const earlier = before.controllers?.find((entry) => entry.name === name);
    if (earlier !== undefined && keepsSyncingEntries && notReady?.is === "syncing") return earlier;
    // The same errors in another order, as after a restart, are no change.
    const messages = errors.map(shortened);
    const isSame =
      earlier?.lastErrors?.length === messages.length && messages.every((one) => earlier.lastErrors?.includes(one));
    const kept = isSame && earlier.conditions?.[0]?.reason === readyFor(notReady).reason && notReady?.is === "failing";
    const ready = { ...readyFor(notReady, waiting), ...(kept && { message: earlier.conditions?.[0]?.message }) };
    return {
      name,
      conditions: dated(earlier?.conditions, ready),
      lastErrors: isSame ? earlier.lastErrors : orAbsent(messages),
    };
  });

  const withReason = (reason: string): Entry | undefined =>
    controllers.find(({ conditions }) => conditions?.[0]?.reason === reason);
  const worst = withReason("NotReady") ?? withReason("ReconciliationFailed");
  const orphaned = (written ?? []).reduce((sum, one) => sum + (one.orphaned ?? 0), 0);
  const note = orphaned > 0 ? `; objects kept with no row: ${orphaned}, see keelson pipeline prune` : "";
  const { reason = "Ready", message = `All controllers are up and running${note}` } = worst?.conditions?.[0] ?? {};

  return {
    observedGeneration: generation,
    conditions: dated(before.conditions, {
      status: worst ? "False" : "True",
      reason,
      message: worst ? namingController(worst.name, message) : message,
    }),
    lastErrors: orAbsent(
      controllers
        .flatMap(({ name, lastErrors = [] }) => lastErrors.map((text) => namingController(name, text)))
        .slice(-10),
    ),
    controllers,
    orphaned: orphaned || undefined,
    written: orAbsent(
      (written ?? [])
        .map((one) => ({ ...one }))
        .sort((a, b) => (a.controller < b.controller ? -1 : Number(a.controller > b.controller))),
    ),
  };
}

/** The Ready condition, if it reports a failure that has had no Event yet. A slow sync is not a failure. */
export function newFailure(before: OperatorStatus | undefined, after: OperatorStatus): Condition | undefined {
  const failureIn = (status: OperatorStatus | undefined): Condition | undefined =>
    status?.lastErrors && status.conditions?.find((one) => one.type === "Ready" && one.status === "False");
  const failure = failureIn(after);
  const isKnown =
    before?.observedGeneration === after.observedGeneration && failureIn(before)?.reason === failure?.reason;
  return isKnown ? undefined : failure;
}

export function readyFor(notReady: NotReadyReason | undefined, waiting = 0): Ready {
  const note = waiting > 0 ? `; objects waiting for createWhen: ${waiting}` : "";
  if (notReady === undefined)
    return { status: "True", reason: "Ready", message: `Controller is up and running${note}` };
  const { is, message } = notReady;
  return is === "failing"
    ? { status: "Unknown", reason: "ReconciliationFailed", message }
    : { status: "False", reason: "NotReady", message };
}

export function namingController(name: string, message: string): string {
  return message.startsWith("controller ") ? message : `controller ${name}: ${message}`;
}

function shortened(message: string): string {
  const characters = [...message];
  if (characters.length <= 2 * endLength + 5) return message;
  return `${characters.slice(0, endLength).join("")}[...]${characters.slice(-endLength).join("")}`;
}

function orAbsent<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}
