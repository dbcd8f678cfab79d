/** When a controller is renamed, the new one takes on the old one's claims, and the old one keeps only the rest. */
import type { OwnedField, Ownership } from "../api/ownership.ts";
import { type Field, idOf, isItem, prefixIds } from "./fields/split.ts";

export interface NewOwner {
  readonly type: Ownership["type"];
  readonly produced: () => readonly Field[];
  /** Whether the live object has the leaf's value. */
  readonly holds: (field: OwnedField) => boolean;
}

/**
 * `own` with what a removed controller had written and the heir's row wants too. An Updater takes on all of an Updater's.
 * A name may come back, so `own` can be the older of the two.
 */
export function transferOwnership(
  own: Ownership | undefined,
  former: Ownership,
  { type, produced, holds }: NewOwner,
): Ownership | undefined {
  const takesAll = type === "Updater" && former.type === "Updater";
  if (takesAll && own?.type !== "Updater") return former;
  const wanted = takesAll ? undefined : new Set(produced().map(({ path }) => idOf(path)));
  const fields = new Map(own?.fields.map((field) => [idOf(field.path), field]));
  const transferred = former.fields.filter((field) => {
    const known = fields.get(idOf(field.path));
    return wanted?.has(idOf(field.path)) !== false && (known === undefined || (holds(field) && !holds(known)));
  });
  const created = own?.created === true || (takesAll && former.created);
  if (transferred.length === 0) return own && { ...own, created };
  for (const field of transferred) fields.set(idOf(field.path), field);
  const inUse = prefixIds(transferred);
  const defaults = former.defaults?.filter(({ path }) => inUse.has(idOf(path.slice(0, -1)))) ?? [];
  return {
    ...(own ?? { type: "Patcher", row: "" }),
    created,
    fields: [...fields.values()],
    empties: [...(own?.empties ?? []), ...(former.empties ?? [])],
    defaults: [...new Map([...(own?.defaults ?? []), ...defaults].map((field) => [idOf(field.path), field])).values()],
  };
}

/** What is left for a removed controller to retract. A value that only its own claim accounts for is not inherited. */
export function withoutTransferred(
  ownership: Ownership,
  newOwners: readonly Ownership[],
  holds: NewOwner["holds"],
): Ownership {
  const theirs = newOwners.flatMap(({ fields, defaults = [] }) => [...fields, ...defaults]);
  const taken = new Set(theirs.filter((field) => isItem(field) || holds(field)).map(({ path }) => idOf(path)));
  const isLeft = ({ path }: OwnedField): boolean => !taken.has(idOf(path));
  const named = new Set(theirs.map(({ path }) => idOf(path)));
  return {
    ...ownership,
    created: ownership.created && !newOwners.some(({ type }) => type === "Updater"),
    fields: ownership.fields.filter((field) => isLeft(field) && (!named.has(idOf(field.path)) || holds(field))),
    defaults: ownership.defaults?.filter(isLeft),
  };
}
