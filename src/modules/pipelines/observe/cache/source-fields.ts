/** Decides which fields of a source's objects are cached: those that its pipeline reads, and those that Keelson does. */
import { recordLabel } from "../../../../runtime/target-writes/revert-records.ts";
import { digestKeyLabel } from "../../cluster/digest-key.ts";
import type { FieldPath, SourceReads } from "../../engine/engine.ts";
import { type FieldMask, maskIncludes, maskUnder, unionMasks } from "../../engine/engine.ts";
import type { Predicate } from "../../spec/predicate.ts";

/** Three levels of detail. Each includes the one before. */
export interface SourceFields {
  /** For an object that is in no row: only what is needed to select or join it. */
  readonly stub: FieldMask;
  /** For an object that is in a row. */
  readonly used: FieldMask;
  /** For any object while the cache is small, since keeping more saves requests. */
  readonly spare: FieldMask;
}

export type Level = keyof SourceFields;

export interface SourceUse {
  readonly reads: SourceReads;
  readonly predicate: Predicate | undefined;
  readonly isSecret: boolean;
  /** The rows may reach a Secret. Its values are then compared with all of the source Secret's `data`. */
  readonly mayFeedSecret: boolean;
  /** If the controller writes to this very kind, the fields that its rows may copy from their own targets. */
  readonly copied: readonly FieldPath[] | undefined;
  readonly readsViews: boolean;
}

export const wholeObjects: SourceFields = { stub: "all", used: "all", spare: "all" };

const fieldsAt = (...paths: readonly (readonly string[])[]): FieldMask =>
  unionMasks(paths.map((path) => maskUnder(path, "all")));
const inMetadata = (...fields: readonly string[]): FieldMask => fieldsAt(...fields.map((field) => ["metadata", field]));
const types = fieldsAt(["apiVersion"], ["kind"]);
export const identity = unionMasks([types, inMetadata("name", "namespace", "uid", "resourceVersion")]);
const ownSecrets = fieldsAt(...[recordLabel, digestKeyLabel].map((label) => ["metadata", "labels", label]));
const allMetadata = unionMasks([types, fieldsAt(["metadata"])]);

export function sourceFields(use: SourceUse): SourceFields {
  const { reads, predicate, isSecret, mayFeedSecret, copied, readsViews } = use;
  const always = unionMasks([identity, inMetadata(...(predicate?.fields ?? [])), ...(isSecret ? [ownSecrets] : [])]);
  const used = unionMasks([
    always,
    reads.all,
    // Owners are followed to find controllers that feed each other.
    inMetadata("ownerReferences"),
    fieldsAt(...(isSecret && mayFeedSecret ? [["data"]] : []), ...(copied ?? []).map(plainStart)),
  ]);
  // Keep no stubs in two cases. With a predicate, a row may need an earlier version, which cannot be fetched later.
  // With views, a row may copy from an object that this source does not use.
  const needsAll = predicate !== undefined || (copied !== undefined && readsViews);
  const stub = needsAll || reads.toFilter === undefined ? used : unionMasks([always, reads.toFilter]);
  return { stub, used, spare: copied === undefined ? used : "all" };
}

export function isMetadataOnly({ spare }: SourceFields): boolean {
  return maskIncludes(allMetadata, spare);
}

function plainStart(path: FieldPath): string[] {
  return path.slice(0, path.includes(null) ? path.indexOf(null) : undefined).map(String);
}
