/** Whether an object that a controller did not create already is as its row wants it. */
import { isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { compareQuantities } from "../../../formats/quantity.ts";
import { valueAt } from "../../../runtime/targets/paths.ts";
import { isZero, type Leaf } from "./leaves.ts";

const quantityMaps = ["limits", "requests", "hard", "capacity"];

export function agreesWith(live: JsonObject, { path, value }: Leaf): boolean {
  return agrees(valueAt(live, path), value, quantityMaps.includes(path.at(-2) as string));
}

/** The server adds defaults, leaves zero values out, and spells quantities in its own way. */
function agrees(found: Json | undefined, wanted: Json, isQuantity: boolean): boolean {
  if (found === undefined) return isZero(wanted);
  if (Array.isArray(wanted))
    return (
      Array.isArray(found) &&
      found.length === wanted.length &&
      wanted.every((item, index) => agrees(found[index], item, false))
    );
  if (!isJsonObject(wanted))
    return sameJson(found, wanted) || (isQuantity && compareQuantities(String(found), String(wanted)) === 0);
  return (
    isJsonObject(found) &&
    Object.entries(wanted).every(([name, child = null]) =>
      agrees(valueAt(found, [name]), child, isJsonObject(child) ? quantityMaps.includes(name) : isQuantity),
    )
  );
}
