import { sameJson } from "../../formats/json.ts";
import type { Client } from "../../kube/client/client.ts";
import { ignoring } from "../../kube/errors.ts";
import { type KubeObject, keyOf } from "../../kube/objects/object.ts";
import { done, type ReconcileResult } from "../queue/result.ts";
import { NotStoredError } from "../status/write-errors.ts";
import type { Controller, Finalizer, ReconcileContext } from "./controller.ts";

/** Resolves to the object as it now is, or to `undefined` if it is gone. Others' finalizers are never lost. */
async function setFinalizers<T extends KubeObject>(
  client: Client,
  object: T,
  { add = [], remove = [] }: { readonly add?: readonly string[]; readonly remove?: readonly string[] },
): Promise<T | undefined> {
  const { apiVersion, kind, metadata } = object;
  const { finalizers: before = [], resourceVersion } = metadata;
  const finalizers = [...new Set([...before, ...add])].filter((name) => !remove.includes(name));
  if (sameJson(before, finalizers)) return object;
  return client
    .patch<T>({ apiVersion, kind }, metadata, "merge", { metadata: { resourceVersion, finalizers } })
    .catch(ignoring(404));
}

/**
 * Runs `controller` inside its finalizer: it is on the object before the first reconcile, and comes off only after a
 * cleanup has succeeded. Both writes carry the version that was read, so others' finalizers are never lost.
 */
export async function reconcileWithFinalizer(
  controller: Controller,
  finalizer: Finalizer<KubeObject>,
  object: KubeObject,
  context: ReconcileContext,
): Promise<ReconcileResult> {
  const { finalizers = [], deletionTimestamp } = object.metadata;
  const needed = finalizer.needed?.(object) ?? true;
  const names = [finalizer.name];
  await finalizer.prepare?.(object, context);
  if (deletionTimestamp !== undefined) {
    const isDue = needed && finalizers.includes(finalizer.name);
    const unfinished = isDue ? await finalizer.cleanup(object, context) : undefined;
    if (unfinished !== undefined) return unfinished;
    controller.forget?.(object.metadata);
    const left = await setFinalizers(context.client, object, { remove: [...names, ...(finalizer.inherited ?? [])] });
    if (left?.metadata.finalizers?.includes(finalizer.name))
      throw notStoredError(object, `puts back ${finalizer.name}`);
    return done();
  }
  const updateFinalizers = async (): Promise<KubeObject | undefined> => {
    const written = await setFinalizers(context.client, object, needed ? { add: names } : { remove: names });
    // Without its finalizer the object could go with no cleanup, so nothing is started that would need one.
    if (needed && written !== undefined && !written.metadata.finalizers?.includes(finalizer.name))
      throw notStoredError(object, `removes ${finalizer.name}`);
    return written;
  };
  const current = await updateFinalizers().catch((error: unknown) => {
    finalizer.onWriteFailed?.(object, context);
    throw error;
  });
  return current === undefined ? done() : controller.reconcile(current, context);
}

function notStoredError({ kind, metadata }: KubeObject, how: string): NotStoredError {
  const what = `the finalizers of ${kind} ${keyOf(metadata)} are not stored as written`;
  return new NotStoredError(`${what}: a mutating webhook or policy ${how}; have it leave that finalizer alone`);
}
