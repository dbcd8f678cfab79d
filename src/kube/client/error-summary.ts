/** Errors of the API server can quote a whole object. These functions say what went wrong and quote none of it. */
import { isJsonObject, type Json } from "../../formats/json.ts";
import type { ApiError } from "../errors.ts";

export interface ErrorSummary {
  /** As in `the server answered 422 Invalid`. */
  readonly answer: string;
  /** The fields that it names, each with a reason. They can hold an object's keys: see `maskKeys`. */
  readonly fields: string;
  /** Absent for a 403 from an admission controller. */
  readonly deniedBy?: "rbac" | "impersonation";
}

export function summarizeError({ code, reason, causes, message }: ApiError): ErrorSummary {
  const named = causes.filter(isJsonObject).filter(({ field }) => typeof field === "string");
  const verb = code === 403 ? / cannot (\w+) resource /.exec(message)?.[1] : undefined;
  return {
    answer: `the server answered ${code} ${safeReason(reason)}`.trimEnd(),
    fields: [...new Set(named.map((cause) => `${cause.field}: ${safeReason(cause.reason)}`))]
      .sort()
      .slice(0, 5)
      .join(", "),
    deniedBy: verb === undefined ? undefined : verb === "impersonate" ? "impersonation" : "rbac",
  };
}

/** A webhook can put anything where a reason belongs. */
function safeReason(reason: Json | undefined): string {
  return typeof reason === "string" && /^[A-Z][A-Za-z]{0,39}$/.test(reason) ? reason : "";
}

/** The server quotes the whole object before these words, so only what follows them is read. */
export function unknownFieldsIn(message: string): string[] {
  const strictAt = message.lastIndexOf("strict decoding error: ");
  const matches =
    strictAt >= 0
      ? message.slice(strictAt).matchAll(/unknown field "([^"\\]{1,200})"/g)
      : message.matchAll(/ \.([^\s"]{1,200}(?:"[^"]{0,200}"[^\s"]{0,200}){0,5}): field not declared in schema/g);
  // An apply names a list item by its keys, which are data.
  return [...matches].map(([, path = ""]) => path.replace(/\[\w+=[^\]]*\]/g, "[*]"));
}

/** The keys of all the maps in `value`, at any depth. */
export function keysIn(value: Json | undefined): string[] {
  if (typeof value !== "object" || value === null) return [];
  return [...(isJsonObject(value) ? Object.keys(value) : []), ...Object.values(value).flatMap(keysIn)];
}

/** `text` with `*` for each of `keys` that is not in the user's `program`, and so must have come from data. */
export function maskKeys(text: string, keys: readonly string[], program: string): string {
  const escaped = (key: string): string => key.replace(/[^\w]/g, "\\$&");
  return [...new Set(keys)]
    .filter((key) => text.includes(key) && !program.includes(key))
    .sort((left, right) => right.length - left.length)
    .reduce((masked, key) => masked.replace(new RegExp(`(?<!\\w)${escaped(key)}(?!\\w)`, "g"), "*"), text);
}
