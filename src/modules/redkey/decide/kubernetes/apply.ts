/** Decides whether an object needs a server-side apply. */
import { hashJson } from "../../../../formats/hash.ts";
import { covers, type Json, type JsonObject } from "../../../../formats/json.ts";
import { messageOf } from "../../../../formats/text.ts";
import { controllerOf, type KubeObject } from "../../../../kube/objects/object.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { hashAnnotation } from "../../api/names.ts";
import type { ObjectKey } from "../../observe/objects.ts";
import type { Observed } from "../../observe/observed.ts";
import type { Apply } from "../common/decision.ts";

/** Reports a failure to render, which means a malformed override, as `InvalidSpec`. */
export function renderOrBlock<T>(render: () => T): T {
  try {
    return render();
  } catch (error) {
    throw new BlockedError("InvalidSpec", messageOf(error));
  }
}

/** Do not use it for a Secret: it writes a hash of the manifest, from which a password could be guessed. */
export function applyIfChanged(observed: Observed, key: ObjectKey, wanted: JsonObject): Apply[] {
  return observed.foreign[key] ? [] : applyOver(observed, key, wanted, observed.objects[key]);
}

export function applyOver(
  observed: Observed,
  key: Apply["key"],
  wanted: JsonObject,
  live: KubeObject | undefined,
): Apply[] {
  const manifest = withAnnotations(wanted, { [hashAnnotation]: hashJson(wanted, 16) });
  const isAsWanted =
    live !== undefined &&
    controllerOf(live) !== undefined &&
    (covers(live as unknown as Json, manifest) || isAsLastApplied(observed, manifest, live));
  return isAsWanted ? [] : [{ do: "apply", key, manifest, live }];
}

/** Whether the object is unchanged since this manifest was last applied, even if a webhook mutated that apply. */
export function isAsLastApplied({ history }: Observed, manifest: JsonObject, live: KubeObject | undefined): boolean {
  return live !== undefined && history.applied.get(historyKeyOf(live)) === appliedFingerprint(live, manifest);
}

export function historyKeyOf({ kind, metadata }: KubeObject): string {
  return `${kind} ${metadata.name}`;
}

/** Equal for as long as neither the object nor the manifest that was applied to it has changed. */
export function appliedFingerprint({ metadata }: KubeObject, manifest: JsonObject): string {
  return hashJson([metadata.uid, metadata.generation ?? metadata.resourceVersion, metadata.labels, manifest], 16);
}

export function withAnnotations(manifest: JsonObject, more: JsonObject): JsonObject {
  const metadata = manifest.metadata as JsonObject;
  return { ...manifest, metadata: { ...metadata, annotations: { ...(metadata.annotations as JsonObject), ...more } } };
}
