/** Reconciles Operator objects: finalizer, ServiceAccount and status. `Host` runs the controllers in their specs. */

import type { LabelSelector } from "../../../formats/selector.ts";
import { UnavailableError } from "../../../kube/errors.ts";
import { type ServiceAccountRef, serviceAccountUsername } from "../../../kube/rbac/access-review.ts";
import { type Controller, defineController, type ReconcileContext } from "../../../runtime/controller/controller.ts";
import { serviceAccountExists } from "../../../runtime/controller/service-accounts.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { StatusWriter } from "../../../runtime/status/status-writer.ts";
import { Operator, retractFinalizer } from "../api/kind.ts";
import type { NotReadyReason } from "../api/not-ready.ts";
import { operatorHealth } from "../status/health.ts";
import { newFailure, statusFor } from "../status/status.ts";
import type { Host } from "./batch-host/host.ts";
import type { OperatorDefinition } from "./batch-host/options.ts";

export interface ControllerSettings {
  /** For Operators that name no ServiceAccount. If this is absent too, they run as Keelson itself. */
  readonly defaultAccount?: ServiceAccountRef;
  /** Serve only the Operators that match. */
  readonly selector?: LabelSelector;
}

/** The writer of one Operator's status, and since when the Operator has been syncing. */
interface StatusReporter {
  readonly uid: string;
  readonly writer: StatusWriter;
  syncingSinceMs?: number;
}

const statusIntervalMs = 2000;
/** How long syncing may last before the status shows it: for a new generation, and for one that has a status. */
const syncingGraceMs = { fresh: 2000, reported: 30_000 };

export function operatorController(host: Host, { defaultAccount, selector }: ControllerSettings): Controller {
  const watched = { ...Operator, labelSelector: selector };
  const reporters = new Map<string, StatusReporter>();
  let hasStarted = false;
  const forget = ({ name }: { name: string }): void => {
    reporters.get(name)?.writer.cancelWake();
    reporters.delete(name);
    host.remove(name);
  };
  /** Resolves to `undefined` once an Operator that is being deleted has retracted everything. */
  const run = async (operator: Operator, context: ReconcileContext): Promise<ReconcileResult | undefined> => {
    const { name, uid, deletionTimestamp } = operator.metadata;
    const isDeleting = deletionTimestamp !== undefined;
    const { serviceAccountRef, suspend } = operator.spec;
    const account = serviceAccountRef ?? defaultAccount;
    const blockedBy = suspend
      ? stopped("spec.suspend is true")
      : account && (await checkServiceAccount(account, context));
    const state = reporters.get(name) ?? { uid, writer: new StatusWriter(statusIntervalMs) };
    reporters.set(name, state);
    host.set({
      ...definitionOf(operator, context),
      blockedBy,
      isDeleting,
      account: account && { user: serviceAccountUsername(account), isOwn: serviceAccountRef !== undefined },
      deletes: retracts(operator),
      // Any batch may change the status, so debounce the reconcile.
      onChange: () => state.writer.wakeSoon(state.syncingSinceMs === undefined ? 500 : 20, context.wake),
    });
    const controllerStates = host.controllerStates(name);
    const written = host.controllerSet(name)?.written;
    if (isDeleting && written?.length === 0) return undefined;

    const nowMs = performance.now();
    const { generation } = operator.metadata;
    const isReported = operator.status?.observedGeneration === generation;
    state.syncingSinceMs = controllerStates.some(({ notReady }) => notReady?.is === "syncing")
      ? (state.syncingSinceMs ?? nowMs)
      : undefined;
    const graceMs =
      (state.syncingSinceMs ?? Number.NEGATIVE_INFINITY) + syncingGraceMs[isReported ? "reported" : "fresh"] - nowMs;
    const again = done(graceMs > 0 ? graceMs : undefined);
    if (graceMs > 0 && !isReported) return again;
    const status = statusFor({
      before: operator.status,
      generation,
      controllerStates,
      written,
      keepsSyncingEntries: graceMs > 0,
      nowMs: Date.now(),
    });
    const waitMs = await state.writer.write(context.client, operator, status, () => {
      const ready = suspend ? undefined : newFailure(operator.status, status);
      if (ready === undefined) return;
      context.recordEvent({ type: "Warning", reason: ready.reason, message: ready.message });
      context.log.warn({ reason: ready.reason, error: ready.message }, "not ready");
    });
    return waitMs === undefined ? again : done(waitMs);
  };
  return defineController({
    name: "operator",
    for: watched,
    ownsStatus: true,
    health: operatorHealth,
    forget,
    finalizer: {
      name: retractFinalizer,
      needed: retracts,
      prepare({ metadata: { name, uid } }, { cache }): void {
        if (!hasStarted) host.expect(cache.list(watched).map(({ metadata }) => metadata.name));
        hasStarted = true;
        if (reporters.has(name) && reporters.get(name)?.uid !== uid) forget({ name });
      },
      onWriteFailed(operator, context): void {
        // Register the Operator anyway. Until the host knows it, every controller that uses a view waits.
        const blockedBy = stopped("its finalizer cannot be written");
        if (!host.controllerSet(operator.metadata.name))
          host.set({ ...definitionOf(operator, context), blockedBy, onChange: () => undefined });
      },
      cleanup: run,
    },
    reconcile: async (operator, context) => (await run(operator, context)) ?? done(),
  });
}

function definitionOf(
  { metadata: { name, uid }, spec, status }: Operator,
  { recordEvent }: ReconcileContext,
): Omit<OperatorDefinition, "onChange"> {
  return { name, digestKey: uid, controllers: spec.controllers, written: status?.written, recordEvent };
}

function retracts(operator: Operator): boolean {
  return operator.spec.deletionPolicy === "Delete";
}

async function checkServiceAccount(
  account: ServiceAccountRef,
  context: ReconcileContext,
): Promise<NotReadyReason | undefined> {
  try {
    if (await serviceAccountExists(account, context)) return undefined;
    return stopped(`there is no ServiceAccount ${account.namespace}/${account.name}`);
  } catch (error) {
    if (error instanceof UnavailableError) return stopped(error.message);
    throw error;
  }
}

function stopped(message: string): NotReadyReason {
  return { is: "stopped", message };
}
