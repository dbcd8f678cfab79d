import { hashJson } from "../../../formats/hash.ts";
import { lastDeployTime } from "../../../runtime/targets/field-managers.ts";
import type { WriteCause } from "../../../runtime/targets/write-backoff.ts";
import { isSameObject, type Unstructured } from "../api/object.ts";
import type { RenderedPatch } from "../api/patch-types.ts";

/** What the write back-off compares, to tell a write that someone has undone from one that has new inputs. */
export function writeCause(target: Unstructured, patch: RenderedPatch, read: readonly Unstructured[]): WriteCause {
  // Each Helm upgrade counts as a new input, so that a series of upgrades does not make the target contested.
  const deployed = lastDeployTime(target);
  const sources = read.filter((source) => !isSameObject(source, target));
  // Some kinds, such as those of the metrics API, have no resource versions.
  const versions = sources.map((source) => source.metadata.resourceVersion || source);
  return { sourcesHash: hashJson([deployed, versions], 16), bodyHash: hashJson([deployed, patch.body], 16) };
}
