/** Reconciles the Patch object: its finalizers, whether it may run, and its status. Its `PatchRunner` handles targets. */

import { type Controller, defineController, type ReconcileContext } from "../../../runtime/controller/controller.ts";
import { serviceAccountExists } from "../../../runtime/controller/service-accounts.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { asFailure, Failure } from "../api/failure.ts";
import { hasRevertPolicy, Patch, revertFinalizer, serviceAccountOf, upstreamFinalizer } from "../api/kind.ts";
import { isNamespaceTerminating } from "../observe/namespaces.ts";
import type { AggregateStatus } from "../status/aggregate.ts";
import { patchHealth } from "../status/health.ts";
import { newProblem, patchStatus, problemsOf } from "../status/status.ts";
import type { PatchRunner } from "./patch-runner.ts";
import type { RunnerPool } from "./runner-pool.ts";

const blockedRetryMs = 5000;

export function patchController(pool: RunnerPool): Controller {
  return defineController({
    name: "patch",
    for: Patch,
    ownsStatus: true,
    health: patchHealth,
    forget: (ref) => pool.remove(ref),
    finalizer: {
      name: revertFinalizer,
      inherited: [upstreamFinalizer],
      needed: hasRevertPolicy,
      async prepare(patch, context): Promise<void> {
        const runner = pool.runnerFor(patch, context);
        // Retain is the way out of a blocked revert, so it must not depend on the records. A sweep finds what is left.
        if (patch.metadata.finalizers?.includes(revertFinalizer) && !hasRevertPolicy(patch))
          await runner.discardRecords().catch(asFailure);
      },
      cleanup: (patch, context) => revert(patch, pool.runnerFor(patch, context), context),
    },
    async reconcile(patch, context): Promise<ReconcileResult> {
      const runner = pool.runnerFor(patch, context);
      const { blocker, recordsFailure } = await startOrStop(patch, runner, context);
      const aggregate = runner.aggregateStatus();
      const isEmpty = Object.keys(patch.spec?.patches ?? {}).length === 0;
      const failure = blocker ?? (isEmpty ? new Failure("InvalidSpec", "spec.patches has no entry") : undefined);
      const isComplete = aggregate.isComplete || blocker !== undefined;
      const waitMs = await writeStatus(patch, { ...aggregate, failure, isComplete }, runner, context);
      return done(waitMs ?? (recordsFailure && blockedRetryMs));
    },
  });
}

/** Resolves to `undefined` once the finalizer may be removed. */
async function revert(
  patch: Patch,
  runner: PatchRunner,
  context: ReconcileContext,
): Promise<ReconcileResult | undefined> {
  const { blocker, recordsFailure } = await startOrStop(patch, runner, context);
  if (recordsFailure === undefined && !runner.hasPendingRevert) return undefined;
  const aggregate = runner.aggregateStatus();
  const failure = blocker?.within("cannot revert", "RevertBlocked");
  if (failure === undefined && (aggregate.unreverted.length === 0 || !aggregate.isComplete)) return done();
  if (await isNamespaceTerminating(context.client, serviceAccountOf(patch).namespace)) {
    context.log.warn("giving up a revert, because the Patch's namespace is being deleted");
    await runner.discardRecords().catch(asFailure);
    return undefined;
  }
  return done(
    (await writeStatus(patch, { ...aggregate, failure, isComplete: true }, runner, context)) ?? blockedRetryMs,
  );
}

/** `blocker` is why the runner is stopped. `recordsFailure` is why the revert records cannot be listed, which stops it. */
async function startOrStop(
  patch: Patch,
  runner: PatchRunner,
  context: ReconcileContext,
): Promise<{ blocker?: Failure; recordsFailure?: Failure }> {
  const recordsFailure = hasRevertPolicy(patch)
    ? ((await runner.listRecords(patch).catch(asFailure)) ?? undefined)
    : undefined;
  const blocker = (await reasonNotToRun(patch, context)) ?? recordsFailure;
  if (blocker === undefined) runner.start(patch, context);
  else runner.stop();
  return { blocker, recordsFailure };
}

async function reasonNotToRun(patch: Patch, context: ReconcileContext): Promise<Failure | undefined> {
  if (patch.spec?.suspend) return new Failure("Suspended", "spec.suspend is true");
  const account = serviceAccountOf(patch);
  if (await serviceAccountExists(account, context)) return undefined;
  return new Failure("ServiceAccountNotFound", `there is no ServiceAccount ${account.namespace}/${account.name}`);
}

/** Resolves to how long to wait, if the status has changed but it is too soon to write it. */
async function writeStatus(
  patch: Patch,
  aggregate: AggregateStatus,
  { statusWriter }: PatchRunner,
  { client, recordEvent, log }: ReconcileContext,
): Promise<number | undefined> {
  const { generation } = patch.metadata;
  // Until every target is reconciled, write only to report a failure, and not over the full report of an earlier process.
  const replacesNothing = statusWriter.hasWritten || patch.status?.observedGeneration !== generation;
  if (!aggregate.isComplete && !(replacesNothing && problemsOf(aggregate).length > 0)) return undefined;
  const status = patchStatus(patch, aggregate, Date.now());
  return statusWriter.write(client, patch, status, () => {
    const problem = newProblem(patch, status);
    if (problem === undefined) return;
    recordEvent({ type: "Warning", reason: problem.eventReason, message: problem.message });
    log.warn({ reason: problem.reason, error: problem.message }, "not in sync");
  });
}
