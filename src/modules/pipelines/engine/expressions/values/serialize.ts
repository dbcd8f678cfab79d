import { isList, type Json } from "../../../../../formats/json.ts";
import { keysOf } from "./access.ts";
import { charge, chargeText, checkDepth, type EvalContext } from "./context.ts";
import { sortKeys } from "./text-order.ts";

/** Compact JSON with keys in the order of their bytes, written within the row's budget. */
export function serialize(
  root: Json,
  context: EvalContext,
  location: string,
  printNumber: (value: number) => string = String,
): string {
  function quote(text: string): string {
    chargeText(context, text.length, location);
    const quoted = JSON.stringify(text);
    if (quoted.length > text.length + 2) chargeText(context, quoted.length - text.length, location);
    return quoted;
  }

  function write(value: Json, depth: number): string {
    if (typeof value === "string") return quote(value);
    if (typeof value === "number") return printNumber(value);
    if (typeof value !== "object" || value === null) return String(value);
    checkDepth(depth, location);
    let text = "";
    if (isList(value)) {
      charge(context, value.length, location);
      for (const item of value) text += `${text === "" ? "" : ","}${write(item ?? null, depth + 1)}`;
      return `[${text}]`;
    }
    for (const key of sortKeys(keysOf(value, context, location), context, location)) {
      text += `${text === "" ? "" : ","}${quote(key)}:${write(value[key] ?? null, depth + 1)}`;
    }
    return `{${text}}`;
  }

  return write(root, 0);
}
