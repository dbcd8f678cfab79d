import { ignoring } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Context, Controller, Finalizer } from "./controller.ts";
import { done, type Outcome } from "./outcome.ts";

/**
 * Runs `controller` inside its finalizer: it is on the object before the first reconcile, and comes off only after a
 * cleanup has succeeded. Both writes carry the version that was read, so others' finalizers are never lost.
 */
export async function reconcileWithFinalizer(
  controller: Controller,
  finalizer: Finalizer<KubeObject>,
  object: KubeObject,
  context: Context,
): Promise<Outcome> {
  const { finalizers = [], deletionTimestamp, resourceVersion } = object.metadata;
  const present = finalizers.includes(finalizer.name);
  const needed = finalizer.needed?.(object) ?? true;
  const others = finalizers.filter((name) => name !== finalizer.name);
  const write = (names: readonly string[]): Promise<KubeObject | undefined> =>
    context.client
      .patch(controller.for, object.metadata, "merge", { metadata: { resourceVersion, finalizers: names } })
      .catch(ignoring(404));

  if (deletionTimestamp !== undefined) {
    if (!present) return done();
    const unfinished = needed ? await finalizer.cleanup(object, context) : undefined;
    if (unfinished === undefined) await write(others);
    return unfinished ?? done();
  }
  const current = present === needed ? object : await write(needed ? [...others, finalizer.name] : others);
  return current === undefined ? done() : controller.reconcile(current, context);
}
