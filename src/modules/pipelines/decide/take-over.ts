/** Whether an Updater may write to an object that it did not create, when its target does not say `takeOver`. */

import { type Path, valueAt } from "../../../formats/field-path.ts";
import type { JsonObject } from "../../../formats/json.ts";
import { firstMissingField } from "../../../runtime/targets/missing-fields.ts";
import type { Ownership } from "../api/ownership.ts";
import { type Field, idOf, isUnder, isZero } from "./fields/split.ts";

export type TakeOverDecision =
  | { readonly is: "refused" }
  /** The row asks for nothing, which says nothing about whose object it is. */
  | { readonly is: "moot" }
  /** With `agreed`, only those fields of the object may ever be overwritten. */
  | { readonly is: "allowed"; readonly agreed?: readonly Path[] };

export function mayTakeOver(
  live: JsonObject,
  fields: readonly Field[],
  ownership: Ownership | undefined,
): TakeOverDecision {
  const isTaken = ownership?.type === "Updater";
  if (isTaken && ownership.agreed === undefined) return { is: "allowed" };
  const known = (isTaken ? ownership.agreed : undefined)?.filter((path) => valueAt(live, path) !== undefined) ?? [];
  const ours = new Set([...known, ...(ownership?.fields.map(({ path }) => path) ?? [])].map(idOf));
  const agreeing = new Set(
    fields.filter(({ path, value }) => !firstMissingField(value, valueAt(live, path), path, "spelling")),
  );
  // The leaves of a list have other paths once its items carry their keys, or no longer do.
  const isFree = ({ path }: Field): boolean =>
    valueAt(live, path) === undefined || ours.has(idOf(path)) || known.some((other) => isUnder(other, path));
  if (!fields.every((field) => agreeing.has(field) || (isTaken && isFree(field)))) return { is: "refused" };
  const more = [...agreeing].filter(({ path, value }) => !isZero(value) && !ours.has(idOf(path)));
  if (ownership === undefined && more.length === 0) return { is: "moot" };
  return { is: "allowed", agreed: [...known, ...more.map(({ path }) => path)] };
}
