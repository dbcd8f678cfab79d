/** Whether an Updater may write to an object that it did not create, when its target does not say `takeOver`. */

import { type Path, valueAt } from "../../../formats/field-path.ts";
import type { JsonObject } from "../../../formats/json.ts";
import { firstMissingField } from "../../../runtime/targets/missing-fields.ts";
import type { Claim } from "../api/ownership.ts";
import { idOf, isUnder, isZero, type Leaf } from "./fields/split.ts";

export type Verdict =
  | { readonly is: "refused" }
  /** The row asks for nothing, which says nothing about whose object it is. */
  | { readonly is: "moot" }
  /** With `agreed`, only those fields of the object may ever be overwritten. */
  | { readonly is: "allowed"; readonly agreed?: readonly Path[] };

export function mayTakeOver(live: JsonObject, leaves: readonly Leaf[], claim: Claim | undefined): Verdict {
  const isTaken = claim?.type === "Updater";
  if (isTaken && claim.agreed === undefined) return { is: "allowed" };
  const known = (isTaken ? claim.agreed : undefined)?.filter((path) => valueAt(live, path) !== undefined) ?? [];
  const ours = new Set([...known, ...(claim?.leaves.map(({ path }) => path) ?? [])].map(idOf));
  const agreeing = new Set(
    leaves.filter(({ path, value }) => !firstMissingField(value, valueAt(live, path), path, "spelling")),
  );
  // The leaves of a list have other paths once its items carry their keys, or no longer do.
  const isFree = ({ path }: Leaf): boolean =>
    valueAt(live, path) === undefined || ours.has(idOf(path)) || known.some((other) => isUnder(other, path));
  if (!leaves.every((leaf) => agreeing.has(leaf) || (isTaken && isFree(leaf)))) return { is: "refused" };
  const more = [...agreeing].filter(({ path, value }) => !isZero(value) && !ours.has(idOf(path)));
  if (claim === undefined && more.length === 0) return { is: "moot" };
  return { is: "allowed", agreed: [...known, ...more.map(({ path }) => path)] };
}
