/** What a restore writes. The preflight check tries this plan, and a dry run reports it without carrying it out. */

import type { Version } from "../../api/crd.ts";
import { isAwaitingOwners, type ObservedRestore, type RestoreCrd, type RestoreItem } from "../../observe/restore.ts";
import type { RestoreFailures } from "./failures.ts";

export interface RestoreChoices {
  /** Also gives existing objects the saved fields that they lack. */
  readonly addsFields: boolean;
  readonly allowsInvalid: boolean;
  readonly allowsRace: boolean;
}

export interface RestorePlan extends ObservedRestore {
  /** The objects that are left out. Carrying the plan out may add more. */
  readonly failures: RestoreFailures;
  /** The version that each CRD's objects are written through, where it is not the real one. */
  readonly stagings: ReadonlyMap<RestoreCrd, Version | undefined>;
}

/** The write that gives an object its content. Linking it to its owners comes after that. */
export type ContentWrite = "create" | "restore-status" | "add-fields";

export function contentWriteOf({ action, target }: RestoreItem, addsFields: boolean): ContentWrite | undefined {
  if (action === "create") return "create";
  if (action === "resume") return "restore-status";
  return action === "keep" && addsFields && target ? "add-fields" : undefined;
}

/** Any other object that exists keeps the owners that it has. */
export function isToBeLinked(item: RestoreItem): boolean {
  return item.action === "keep" ? isAwaitingOwners(item) || staleOwnersOf(item).length > 0 : item.action !== "omit";
}

/** The UIDs in a live object's references whose owners have another UID now, or will have. */
export function staleOwnersOf({ live, owners }: RestoreItem): string[] {
  return owners
    .filter(({ saved, item, live: owner }) => (owner ? owner.metadata.uid !== saved.uid : item?.action === "create"))
    .map(({ saved }) => saved.uid)
    .filter((uid) => live?.metadata.ownerReferences?.some((one) => one.uid === uid));
}

/** The objects that exist once the plan is carried out. */
export function restoredItems({ items, failures }: RestorePlan): RestoreItem[] {
  return items.filter((item) => !failures.has(item) && item.action !== "omit");
}
