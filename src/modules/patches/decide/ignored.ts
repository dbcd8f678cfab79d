/** Finds what the server takes without an error, and yet does not store. */
import { isJsonObject, isList, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { compareQuantities } from "../../../formats/quantity.ts";
import { describePath, type Path } from "../../../runtime/targets/paths.ts";
import { Failure } from "../failure.ts";
import type { Subject } from "../observe/object-reader.ts";
import { contentOf, type Draft } from "./predict.ts";

/**
 * For a patch that left `stored` as it was. `predicted` is absent for an apply, which the server predicts. A value that
 * the server or a webhook has rewritten is in sync, except in `status`; one that is gone is not.
 */
export function ignoredPart(stored: Subject, draft: Draft, predicted: Subject | undefined): Failure | undefined {
  const { status } = predicted ?? (isJsonObject(draft.body) ? draft.body : ({} as JsonObject));
  const inStatus =
    unmet(status, stored.status, ["status"]) ?? (predicted && unmet(stored.status, predicted.status, ["status"]));
  if (inStatus !== undefined) return rejected(inStatus, draft, "a patch cannot write this kind's status; take it out");
  const dropped = predicted && absent(contentOf(predicted), contentOf(stored), []);
  return dropped && rejected(dropped, draft, "the server or a webhook drops it; take it out");
}

function rejected(path: Path, { template }: Draft, why: string): Failure {
  const sentence = (shown: string): string => `${shown} is not stored: ${why}`;
  const masked = describePath(path, (key) => key === path[0] || template.includes(key));
  return new Failure("PatchRejected", sentence(masked), sentence(describePath(path)));
}

/** The first part of `wanted` that `stored` does not hold. */
function unmet(wanted: Json | undefined, stored: Json | undefined, path: Path): Path | undefined {
  if (wanted === undefined || wanted === null || wanted === stored) return undefined;
  if (isJsonObject(wanted))
    return first(Object.keys(wanted), (key) => unmet(wanted[key], childOf(stored, key), [...path, key]));
  if (isList(wanted)) {
    const items = isList(stored) ? stored : [];
    const isHeld = (item: Json, index: number): boolean =>
      !unmet(item, items[index], []) || items.some((other) => !unmet(item, other, []));
    return wanted.every(isHeld) ? undefined : path;
  }
  if (stored === undefined || stored === null) return isZero(wanted) ? undefined : path;
  return sameJson(wanted, stored) || compareQuantities(String(wanted), String(stored)) === 0 ? undefined : path;
}

/** The first field of `wanted` that `stored` lacks altogether. */
function absent(wanted: Json | undefined, stored: Json | undefined, path: Path): Path | undefined {
  if (wanted === stored) return undefined;
  if (stored === undefined) return isZero(wanted) ? undefined : path;
  if (isJsonObject(wanted) && isJsonObject(stored))
    return first(Object.keys(wanted), (key) => absent(wanted[key], childOf(stored, key), [...path, key]));
  if (!isList(wanted) || !isList(stored) || wanted.length !== stored.length) return undefined;
  // A webhook may have sorted the items.
  const isSameItem = (index: number): boolean => childOf(wanted[index], "name") === childOf(stored[index], "name");
  return first([...wanted.keys()].filter(isSameItem), (index) =>
    absent(wanted[index], stored[index], [...path, index]),
  );
}

/** Go leaves these out. */
function isZero(value: Json | undefined): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).every(isZero) : !value;
}

function childOf(parent: Json | undefined, key: string): Json | undefined {
  return isJsonObject(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined;
}

function first<T>(steps: readonly T[], search: (step: T) => Path | undefined): Path | undefined {
  for (const step of steps) {
    const found = search(step);
    if (found !== undefined) return found;
  }
  return undefined;
}
