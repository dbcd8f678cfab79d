/** The Patch itself: its finalizers, whether it may act at all, and its status. `Enforcer` sees to the targets. */

import { sameJson } from "../../formats/json.ts";
import { ignoring } from "../../kube/errors.ts";
import { accountExists } from "../../runtime/accounts.ts";
import { type Context, type Controller, defineController } from "../../runtime/controller.ts";
import { setFinalizers } from "../../runtime/finalizer.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import { replaceStatus } from "../../runtime/status.ts";
import { accountOf, Patch, revertFinalizer, upstreamFinalizer } from "./api/kind.ts";
import type { Enforcement } from "./enforcement.ts";
import type { Enforcer } from "./enforcer.ts";
import { asResult, Failure } from "./failure.ts";
import { isNamespaceEnding } from "./observe/namespaces.ts";
import { patchOutlook } from "./status/health.ts";
import { hasProblems, type Standing, statusFor } from "./status/status.ts";

const blockedRetryMs = 5000;

export function patchController(enforcer: Enforcer): Controller {
  return defineController({
    name: "patch",
    for: Patch,
    conditions: ["Ready", "ReconcileSuccess", "ReconcileError"],
    outlook: patchOutlook,
    forget: (ref) => enforcer.drop(ref),
    async reconcile(cached, context): Promise<Outcome> {
      const enforcement = enforcer.of(cached, context);
      const { deletionTimestamp, finalizers = [] } = cached.metadata;
      const isHeld = finalizers.includes(revertFinalizer);
      const reverts = cached.spec?.deletionPolicy === "Revert" && (isHeld || deletionTimestamp === undefined);
      const release = async (): Promise<Outcome> => {
        enforcer.drop(cached.metadata);
        await setFinalizers(context.client, cached, { remove: [revertFinalizer, upstreamFinalizer] });
        return done();
      };
      // Retain is the way out of a blocked revert, so it must not depend on the records. A sweep finds what is left.
      if (isHeld && !reverts) await enforcement.discardRecords().catch(asResult);
      if (deletionTimestamp !== undefined && !reverts) return release();
      const patch = await setFinalizers(context.client, cached, { [reverts ? "add" : "remove"]: [revertFinalizer] });
      if (patch === undefined) return done();

      const unreadable = reverts ? ((await enforcement.findRecords().catch(asResult)) ?? undefined) : undefined;
      const obstacle = (await obstacleTo(patch, context)) ?? unreadable;
      if (obstacle === undefined) enforcement.enforce(patch, context);
      else enforcement.halt();
      const standing = enforcement.standing();
      if (deletionTimestamp === undefined) {
        const isEmpty = Object.keys(patch.spec?.patches ?? {}).length === 0;
        const failure = obstacle ?? (isEmpty ? new Failure("InvalidSpec", "spec.patches has no entry") : undefined);
        const isWhole = standing.isWhole || obstacle !== undefined;
        const waitMs = await report(patch, { ...standing, failure }, isWhole, enforcement, context);
        return done(waitMs ?? (unreadable && blockedRetryMs));
      }

      if (unreadable === undefined && !enforcement.owesRevert) return release();
      const failure = obstacle?.within("cannot revert", "RevertBlocked");
      if (failure === undefined && (standing.unreverted.length === 0 || !standing.isWhole)) return done();
      if (await isNamespaceEnding(context.client, accountOf(patch).namespace)) {
        context.log.warn("giving up a revert, because the Patch's namespace is being deleted");
        await enforcement.discardRecords().catch(asResult);
        return release();
      }
      return done((await report(patch, { ...standing, failure }, true, enforcement, context)) ?? blockedRetryMs);
    },
  });
}

async function obstacleTo(patch: Patch, context: Context): Promise<Failure | undefined> {
  if (patch.spec?.suspend) return new Failure("Suspended", "spec.suspend is true");
  const account = accountOf(patch);
  if (await accountExists(account, context)) return undefined;
  return new Failure("ServiceAccountNotFound", `there is no ServiceAccount ${account.namespace}/${account.name}`);
}

/** Resolves to how long to wait, if the status has changed but it is too soon to write it. */
async function report(
  patch: Patch,
  standing: Standing,
  isWhole: boolean,
  enforcement: Enforcement,
  { client, notify, log }: Context,
): Promise<number | undefined> {
  const { generation } = patch.metadata;
  // Part of the truth is worth telling only if it is bad news, and replaces nothing better.
  const replacesNothing = enforcement.hasReported || patch.status?.observedGeneration !== generation;
  if (!isWhole && !(replacesNothing && hasProblems(standing))) return undefined;
  const status = statusFor(patch, standing, Date.now());
  if (sameJson(status, patch.status)) return undefined;
  if (enforcement.statusWaitMs > 0) return enforcement.statusWaitMs;

  await replaceStatus(client, patch, status).catch(ignoring(404));
  enforcement.noteStatusWrite();

  const [ready, accepted] = status.conditions ?? [];
  const before = patch.status?.conditions?.find(({ type }) => type === "Ready");
  if (ready === undefined || ready.status === "True" || ready.reason === "Suspended") return undefined;
  if (before?.reason === ready.reason && before.observedGeneration === generation) return undefined;
  const reason = accepted?.type === "ReconcileError" ? "ProcessingError" : ready.reason;
  notify({ type: "Warning", reason, message: ready.message });
  log.warn({ reason: ready.reason, error: ready.message }, "not in sync");
  return undefined;
}
