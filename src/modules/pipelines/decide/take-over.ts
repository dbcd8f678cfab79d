/** Whether an Updater may write to an object that it did not create, when its target does not say `takeOver`. */

import { type Path, valueAt } from "../../../formats/field-path.ts";
import type { JsonObject } from "../../../formats/json.ts";
import { firstMissingField } from "../../../runtime/target-writes/missing-fields.ts";
import type { Ownership } from "../api/ownership.ts";
import { type Field, isUnder, isZero, pathId } from "./fields/split.ts";

export type TakeOverDecision =
  | { readonly is: "refused" }
  /** The row sets no field, so matching it does not show that the object is ours. */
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
  const ours = new Set([...known, ...(ownership?.fields.map(({ path }) => path) ?? [])].map(pathId));
  const agreeing = new Set(
    fields.filter(({ path, value }) => !firstMissingField(value, valueAt(live, path), path, "spelling")),
  );
  // The paths of a list's fields change when its items gain or lose their merge keys, so match by prefix too.
  const isFree = ({ path }: Field): boolean =>
    valueAt(live, path) === undefined || ours.has(pathId(path)) || known.some((other) => isUnder(other, path));
  if (!fields.every((field) => agreeing.has(field) || (isTaken && isFree(field)))) return { is: "refused" };
  const more = [...agreeing].filter(({ path, value }) => !isZero(value) && !ours.has(pathId(path)));
  if (ownership === undefined && more.length === 0) return { is: "moot" };
  return { is: "allowed", agreed: [...known, ...more.map(({ path }) => path)] };
}
