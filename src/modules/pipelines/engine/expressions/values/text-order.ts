/** Strings sort by code point, which is the order of their bytes in UTF-8. JavaScript's own order is that of UTF-16. */
import { charge, chargeText, type EvalContext } from "./context.ts";

const outOfOrder = /[\ud800-\uffff]/;
const allOutOfOrder = /[\ud800-\uffff]/g;

/** A key for `text` that `<` orders by code point: surrogates are moved above all other code units. */
export function sortKey(text: string, context: EvalContext, location: string): string {
  chargeText(context, text.length, location);
  if (!outOfOrder.test(text)) return text;
  return text.replace(allOutOfOrder, (unit) => {
    charge(context, 1, location);
    const code = unit.charCodeAt(0);
    return String.fromCharCode(code < 0xe000 ? code + 0x2000 : code - 0x800);
  });
}

export function compareScalars<T extends string | number | bigint>(left: T, right: T): number {
  return left < right ? -1 : left > right ? 1 : 0;
}

export function compareText(left: string, right: string, context: EvalContext, location: string): number {
  return compareScalars(sortKey(left, context, location), sortKey(right, context, location));
}

/** Sorts in place. */
export function sortKeys(keys: string[], context: EvalContext, location: string): string[] {
  let isPlain = true;
  for (const key of keys) {
    chargeText(context, key.length, location);
    isPlain &&= !outOfOrder.test(key);
  }
  return isPlain ? keys.sort() : keys.sort((left, right) => compareText(left, right, context, location));
}
