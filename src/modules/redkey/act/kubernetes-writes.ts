/** Writes to the API server. */

import type { JsonObject } from "../../../formats/json.ts";
import { compareQuantities } from "../../../formats/quantity.ts";
import { messageOf } from "../../../formats/text.ts";
import { hasCode } from "../../../kube/errors.ts";
import { StatefulSet } from "../../../kube/objects/kinds.ts";
import { controllerOf } from "../../../kube/objects/object.ts";
import type { Watched } from "../../../runtime/controller/cache.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { patchConditions } from "../../../runtime/status/status.ts";
import { safeMessageOf } from "../../../runtime/status/write-errors.ts";
import { BlockedError } from "../api/blocked-error.ts";
import type { Action, Apply } from "../decide/common/decision.ts";
import { appliedFingerprint, historyKeyOf } from "../decide/kubernetes/apply.ts";
import { objectKinds } from "../observe/objects.ts";
import type { ActionHistory } from "../observe/observed.ts";
import { type PersistentVolumeClaim, Services } from "../observe/watched.ts";
import { inheritFields } from "./inherit-fields.ts";

type Of<Name> = Extract<Action, { do: Name }>;

function kindOf(key: Apply["key"]): Watched {
  return key === "podService" ? Services : objectKinds[key].kind;
}

/** Fails with a conflict if the object has changed since it was read. */
export async function applyObject(
  { key, manifest, live }: Of<"apply">,
  { client }: ReconcileContext,
  history: ActionHistory,
): Promise<void> {
  const kind = kindOf(key);
  const resourceVersion =
    live && !controllerOf(live) ? await inheritFields(client, kind, live) : live?.metadata.resourceVersion;
  const guarded = { ...manifest, metadata: { ...(manifest.metadata as JsonObject), resourceVersion } };
  const result = await client.apply(kind, guarded as never, { force: true }).catch(asRejection);
  history.applied.set(historyKeyOf(result), appliedFingerprint(result, manifest));
}

export function dryRunApply(
  { key, manifest }: Pick<Apply, "key" | "manifest">,
  { client }: ReconcileContext,
): Promise<unknown> {
  return client.apply(kindOf(key), manifest as never, { force: true, dryRun: true }).catch(asRejection);
}

/** The API server runs admission before it checks the name, so a conflict means that the StatefulSet is allowed. */
export async function dryRunRecreate({ manifest }: Of<"trySuccessor">, { client }: ReconcileContext): Promise<void> {
  try {
    await client.create(StatefulSet, manifest as never, { dryRun: true });
  } catch (error) {
    // A quota that is exactly full has room again once the current StatefulSet is deleted.
    const isJustFull = /exceeded quota: .* used: (\S+), limited: \1$/.test(messageOf(error));
    if (!hasCode(error, 409) && !isJustFull) asRejection(error);
  }
}

export function patchObject({ object, patch }: Of<"patch">, { client }: ReconcileContext): Promise<unknown> {
  return client.patch(object, object.metadata, "merge", patch);
}

export function setCondition(
  { object, condition }: Of<"setCondition">,
  { client }: ReconcileContext,
): Promise<unknown> {
  return patchConditions(client, object, [condition], { uid: object.metadata.uid });
}

export function deleteObject(
  { object, propagation, graceSeconds }: Omit<Of<"delete">, "do">,
  { client }: ReconcileContext,
): Promise<unknown> {
  const preconditions = { uid: object.metadata.uid };
  return client.delete(object, object.metadata, {
    propagationPolicy: propagation ?? "Background",
    preconditions,
    gracePeriodSeconds: graceSeconds,
  });
}

/** Resolves to the reason if the PVC cannot grow. It does not throw, since `storage` cannot be lowered again. */
export async function expandPvc(
  { object, storage }: Of<"expand">,
  { client }: ReconcileContext,
): Promise<string | undefined> {
  const patch = { metadata: { uid: object.metadata.uid }, spec: { resources: { requests: { storage } } } };
  try {
    // Dry-run first. If a webhook caps the size, each real write would trigger another reconcile and another write.
    const tried = await client.patch<PersistentVolumeClaim>(object, object.metadata, "merge", patch, { dryRun: true });
    const granted = tried.spec?.resources?.requests?.storage ?? storage;
    if ((compareQuantities(granted, storage) ?? 0) < 0)
      return `an admission webhook holds claim ${object.metadata.name} to ${granted}`;
    await client.patch(object, object.metadata, "merge", patch);
    return undefined;
  } catch (error) {
    if (hasCode(error, 403, 422)) return messageOf(error);
    throw error;
  }
}

/** The error to show the user if the API server rejected a write, for example under a quota or a policy. */
export function rejectionIn(error: unknown): BlockedError | undefined {
  // An apply with a field that the kind does not have is answered with 500.
  const isRejected =
    hasCode(error, 400, 403, 422) || (hasCode(error, 500) && messageOf(error).includes("typed patch object"));
  return isRejected ? new BlockedError("ObjectRejected", safeMessageOf(error)) : undefined;
}

function asRejection(error: unknown): never {
  throw rejectionIn(error) ?? error;
}
