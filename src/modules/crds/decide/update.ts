/** Plans the create or update of one CRD. */

import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { fieldSetOf, managedFieldsOf, mergeEntries } from "../../../kube/objects/managed-fields.ts";
import { lossAnnotation } from "../api/annotations.ts";
import type { Crd, LiveCrd } from "../api/crd.ts";
import type { Finding } from "../api/finding.ts";
import type { Release } from "../api/helm-ownership.ts";
import { refuseStaged } from "../api/staging.ts";
import { conversionChangesIn } from "../diff/conversion-changes.ts";
import { diffCrd } from "../diff/diff.ts";
import { lossTokenOf } from "../diff/loss-token.ts";
import { type MergedCrd, mergeWithLive, planCreation } from "./installer.ts";

/** A file compared with the live CRD. It is made before any object is read. */
export interface UpdatePlan extends MergedCrd {
  /** Absent if the CRD is to be created. */
  readonly live: LiveCrd | undefined;
  readonly file: Crd;
  readonly differences: readonly Finding[];
  /** Lets the update past the guard. Absent if nothing changes. */
  readonly token: string | undefined;
}

/** A new CRD is created as one of `release`. With `bringsWebhook`, the file comes with its conversion webhook. */
export function planUpdate(
  live: LiveCrd | undefined,
  file: Crd,
  { release, bringsWebhook }: { readonly release: Release | undefined; readonly bringsWebhook: boolean },
): UpdatePlan {
  if (live) refuseStaged(live);
  const merged = live ? mergeWithLive(live, file, bringsWebhook) : planCreation(file, release);
  const differences = diffCrd(live, merged.next);
  const token = live && differences.length > 0 ? lossTokenOf(live, merged.next, differences) : undefined;
  return { ...merged, live, file, differences, token };
}

/** The body of the create or update, both in its dry run and when it is written. */
export function requestBodyOf({ live, next, token }: UpdatePlan): Crd {
  return live ? updateBodyOf(live, next, token) : next;
}

/** The whole object that an update of `live` sends. It fails if the CRD has changed since. */
export function updateBodyOf(live: LiveCrd, next: Crd, token: string | undefined): Crd {
  const { labels, annotations } = next.metadata;
  const all = token === undefined ? annotations : { ...annotations, [lossAnnotation]: token };
  return { ...next, metadata: { ...live.metadata, labels, annotations: all, managedFields: undefined } };
}

export function canAffectObjects(live: LiveCrd, { next, differences }: UpdatePlan): boolean {
  return (
    differences.some(({ severity }) => severity !== "info") || conversionChangesIn(live, next, differences).length > 0
  );
}

export function refuseConflicts(plans: readonly UpdatePlan[]): void {
  const conflicts = plans.flatMap(({ next, conflictingManagers }) =>
    conflictingManagers.length > 0 ? [`${next.metadata.name} has fields of ${conflictingManagers.join(", ")}`] : [],
  );
  if (conflicts.length > 0)
    throw new Error(`nothing was written: ${conflicts.join("; ")}; --force-conflicts takes them over`);
}

/** `managedFields` as the installer's server-side apply would leave them, so its next apply meets no conflict. */
export function managedFieldsAsApplied(crd: LiveCrd, { installer, file }: UpdatePlan): JsonObject[] | undefined {
  const { manager, aliases, isClientSide } = installer;
  const entries = managedFieldsOf(crd);
  const isUpdate = (entry: JsonObject): boolean => entry.operation === "Update" && !entry.subresource;
  if (isClientSide || !entries.some((entry) => isUpdate(entry) && entry.manager === manager)) return undefined;
  const own = entries.filter((entry) =>
    isUpdate(entry) ? aliases.includes(String(entry.manager)) : entry.manager === manager && !entry.subresource,
  );
  const applied = mergeEntries(own);
  const { "f:spec": spec, ...rest } = fieldSetOf(applied);
  // No manager may own the default strategy, or an operator that injects its webhook would meet a conflict.
  const fields = isJsonObject(spec) && !file.spec.conversion ? { ...spec, "f:conversion": undefined } : spec;
  return [
    { ...applied, manager, operation: "Apply", fieldsV1: { ...rest, "f:spec": fields } },
    ...entries.filter((entry) => !own.includes(entry)),
  ];
}
