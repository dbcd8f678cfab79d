/** When a controller is renamed, the new name takes over the fields that the old name owned. */
import type { OwnedField, Ownership } from "../api/ownership.ts";
import { type Field, isItem, pathId, prefixIds, uniqueByPath } from "./fields/split.ts";

export interface NewOwner {
  readonly type: Ownership["type"];
  readonly produced: () => readonly Field[];
  /** Whether the live object has the field's value. */
  readonly hasOwnValue: (field: OwnedField) => boolean;
}

/**
 * Adds to `own` the fields of a removed controller that the new owner's row also sets. An Updater takes all fields of
 * an Updater. A name can be reused, so `own` may be older than `former`.
 */
export function transferOwnership(
  own: Ownership | undefined,
  former: Ownership,
  { type, produced, hasOwnValue }: NewOwner,
): Ownership | undefined {
  const takesAll = type === "Updater" && former.type === "Updater";
  if (takesAll && own?.type !== "Updater") return former;
  const wanted = takesAll ? undefined : new Set(produced().map(({ path }) => pathId(path)));
  const fields = new Map(own?.fields.map((field) => [pathId(field.path), field]));
  const transferred = former.fields.filter((field) => {
    const known = fields.get(pathId(field.path));
    return (
      wanted?.has(pathId(field.path)) !== false && (known === undefined || (hasOwnValue(field) && !hasOwnValue(known)))
    );
  });
  const created = own?.created === true || (takesAll && former.created);
  if (transferred.length === 0) return own && { ...own, created };
  for (const field of transferred) fields.set(pathId(field.path), field);
  const inUse = prefixIds(transferred);
  const defaults = former.defaults?.filter(({ path }) => inUse.has(pathId(path.slice(0, -1)))) ?? [];
  return {
    ...(own ?? { type: "Patcher", row: "" }),
    created,
    fields: [...fields.values()],
    empties: [...(own?.empties ?? []), ...(former.empties ?? [])],
    defaults: uniqueByPath([...(own?.defaults ?? []), ...defaults]),
  };
}

/** What a removed controller still has to retract: its fields, less those that a new owner holds. */
export function withoutTransferred(
  ownership: Ownership,
  newOwners: readonly Ownership[],
  hasOwnValue: NewOwner["hasOwnValue"],
): Ownership {
  const theirs = newOwners.flatMap(({ fields, defaults = [] }) => [...fields, ...defaults]);
  const taken = new Set(theirs.filter((field) => isItem(field) || hasOwnValue(field)).map(({ path }) => pathId(path)));
  const isLeft = ({ path }: OwnedField): boolean => !taken.has(pathId(path));
  const named = new Set(theirs.map(({ path }) => pathId(path)));
  return {
    ...ownership,
    created: ownership.created && !newOwners.some(({ type }) => type === "Updater"),
    fields: ownership.fields.filter((field) => isLeft(field) && (!named.has(pathId(field.path)) || hasOwnValue(field))),
    defaults: ownership.defaults?.filter(isLeft),
  };
}
