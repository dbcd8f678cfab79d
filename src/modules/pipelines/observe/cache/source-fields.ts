/** Decides which fields of a source's objects are cached: those that its pipeline reads, and those that Keelson does. */
import { recordLabel } from "../../../../runtime/targets/revert-records.ts";
import { digestKeyLabel } from "../../cluster/digest-key.ts";
import type { FieldPath, SourceReads } from "../../engine/engine.ts";
import { type FieldMask, maskIncludes, maskUnder, unionMasks } from "../../engine/engine.ts";
import type { Predicate } from "../../spec/predicate.ts";

/** Each includes the one before. */
export interface SourceFields {
  /** Of an object that is in no row. */
  readonly stub: FieldMask;
  /** Of any other. */
  readonly used: FieldMask;
  /** While there is room, since that saves requests. */
  readonly spare: FieldMask;
}

export type Level = keyof SourceFields;

export interface SourceUse {
  readonly reads: SourceReads;
  readonly predicate: Predicate | undefined;
  readonly isSecret: boolean;
  /** Its rows may reach a Secret, whose values are matched against all those of their source Secrets. */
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
  // Behind a predicate, a row is made from an earlier version, which could not be read later. And by way of a view, a
  // row may copy from an object that this source does not use.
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
