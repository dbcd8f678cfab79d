/** The Patch itself: its finalizers, whether it may act at all, and its status. `Enforcer` sees to the targets. */

import { type Controller, defineController, type ReconcileContext } from "../../../runtime/controller/controller.ts";
import { serviceAccountExists } from "../../../runtime/controller/service-accounts.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { asResult, Failure } from "../api/failure.ts";
import { accountOf, Patch, revertFinalizer, upstreamFinalizer } from "../api/kind.ts";
import { isNamespaceEnding } from "../observe/namespaces.ts";
import { patchHealth } from "../status/health.ts";
import { hasProblems, type Standing, statusFor } from "../status/status.ts";
import type { Enforcement } from "./patch-runner.ts";
import type { Enforcer } from "./runner-pool.ts";

const blockedRetryMs = 5000;

export function patchController(enforcer: Enforcer): Controller {
  return defineController({
    name: "patch",
    for: Patch,
    ownsStatus: true,
    health: patchHealth,
    forget: (ref) => enforcer.drop(ref),
    finalizer: {
      name: revertFinalizer,
      inherited: [upstreamFinalizer],
      needed: reverts,
      async prepare(patch, context): Promise<void> {
        const enforcement = enforcer.of(patch, context);
        // Retain is the way out of a blocked revert, so it must not depend on the records. A sweep finds what is left.
        if (patch.metadata.finalizers?.includes(revertFinalizer) && !reverts(patch))
          await enforcement.discardRecords().catch(asResult);
      },
      cleanup: (patch, context) => revert(patch, enforcer.of(patch, context), context),
    },
    async reconcile(patch, context): Promise<ReconcileResult> {
      const enforcement = enforcer.of(patch, context);
      const { obstacle, unreadable } = await enforceIfAble(patch, enforcement, context);
      const standing = enforcement.standing();
      const isEmpty = Object.keys(patch.spec?.patches ?? {}).length === 0;
      const failure = obstacle ?? (isEmpty ? new Failure("InvalidSpec", "spec.patches has no entry") : undefined);
      const isWhole = standing.isWhole || obstacle !== undefined;
      const waitMs = await report(patch, { ...standing, failure }, isWhole, enforcement, context);
      return done(waitMs ?? (unreadable && blockedRetryMs));
    },
  });
}

function reverts(patch: Patch): boolean {
  return patch.spec?.deletionPolicy === "Revert";
}

/** Resolves to `undefined` once the Patch may go. */
async function revert(
  patch: Patch,
  enforcement: Enforcement,
  context: ReconcileContext,
): Promise<ReconcileResult | undefined> {
  const { obstacle, unreadable } = await enforceIfAble(patch, enforcement, context);
  if (unreadable === undefined && !enforcement.owesRevert) return undefined;
  const standing = enforcement.standing();
  const failure = obstacle?.within("cannot revert", "RevertBlocked");
  if (failure === undefined && (standing.unreverted.length === 0 || !standing.isWhole)) return done();
  if (await isNamespaceEnding(context.client, accountOf(patch).namespace)) {
    context.log.warn("giving up a revert, because the Patch's namespace is being deleted");
    await enforcement.discardRecords().catch(asResult);
    return undefined;
  }
  return done((await report(patch, { ...standing, failure }, true, enforcement, context)) ?? blockedRetryMs);
}

/** `unreadable` is why the revert records cannot be read, which is an obstacle too. */
async function enforceIfAble(
  patch: Patch,
  enforcement: Enforcement,
  context: ReconcileContext,
): Promise<{ obstacle?: Failure; unreadable?: Failure }> {
  const unreadable = reverts(patch) ? ((await enforcement.findRecords(patch).catch(asResult)) ?? undefined) : undefined;
  const obstacle = (await obstacleTo(patch, context)) ?? unreadable;
  if (obstacle === undefined) enforcement.enforce(patch, context);
  else enforcement.halt();
  return { obstacle, unreadable };
}

async function obstacleTo(patch: Patch, context: ReconcileContext): Promise<Failure | undefined> {
  if (patch.spec?.suspend) return new Failure("Suspended", "spec.suspend is true");
  const account = accountOf(patch);
  if (await serviceAccountExists(account, context)) return undefined;
  return new Failure("ServiceAccountNotFound", `there is no ServiceAccount ${account.namespace}/${account.name}`);
}

/** Resolves to how long to wait, if the status has changed but it is too soon to write it. */
async function report(
  patch: Patch,
  standing: Standing,
  isWhole: boolean,
  { statusWriter }: Enforcement,
  { client, recordEvent, log }: ReconcileContext,
): Promise<number | undefined> {
  const { generation } = patch.metadata;
  // Until every target is reconciled, write only to report a failure, and not over the full report of an earlier process.
  const replacesNothing = statusWriter.hasWritten || patch.status?.observedGeneration !== generation;
  if (!isWhole && !(replacesNothing && hasProblems(standing))) return undefined;
  const status = statusFor(patch, standing, Date.now());
  return statusWriter.write(client, patch, status, () => {
    const [ready, accepted] = status.conditions ?? [];
    const before = patch.status?.conditions?.find(({ type }) => type === "Ready");
    if (ready === undefined || ready.status === "True" || ready.reason === "Suspended") return;
    if (before?.reason === ready.reason && before.observedGeneration === generation) return;
    const reason = accepted?.type === "ReconcileError" ? "ProcessingError" : ready.reason;
    recordEvent({ type: "Warning", reason, message: ready.message });
    log.warn({ reason: ready.reason, error: ready.message }, "not in sync");
  });
}
