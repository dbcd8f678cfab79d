/** Why the server refuses a manifest. Its own words can quote the whole object, so they are not passed on as they are. */
import { isJsonObject, type Json } from "../../../formats/json.ts";
import { summarizeError, unknownFieldsIn } from "../../../kube/client/error-summary.ts";
import type { ApiError } from "../../../kube/errors.ts";
import { lastAppliedAnnotation } from "../../../kube/objects/managed-fields.ts";
import { denialReason, withoutDataWords } from "../../status/write-errors.ts";

const maxLines = 10;
const minQuotedLength = 4;
/** These hold no secret of their own, and have words that the server's explanations need. */
const skippedKeys = ["apiVersion", "kind", "name", "managedFields", lastAppliedAnnotation];
/** Each has the field, and then the type that it needs. */
const wrongTypes = [/into Go struct field \w*\.?(\S+) of type ([\w.[\]]+)/g, /\s\.([^\s:]+): expected (\w+)/g];

/** `objects` are all that the server may have quoted. */
export function describeRefusal(error: ApiError, objects: readonly (Json | undefined)[]): string[] {
  const values = objects.flatMap(valuesIn);
  const denial = denialReason(error, values);
  if (denial !== "") return [denial];
  if (/: illegal base64 data at input byte \d+$/.test(error.message))
    return ["a value is not base64; plain text belongs in a Secret's stringData"];
  const lines = [
    ...unknownFieldsIn(error.message).map((path) => `${path}: there is no such field`),
    ...wrongTypes.flatMap((pattern) =>
      [...error.message.matchAll(pattern)].map(([, path, type]) => `${path}: it must be of type ${type}`),
    ),
  ];
  const quoted = values
    .flatMap((value) => (typeof value === "string" ? [value, Buffer.from(value, "base64").toString()] : []))
    .filter((value) => value.length >= minQuotedLength)
    .sort((left, right) => right.length - left.length);
  const causes = error.causes.filter(isJsonObject).map(({ field, reason, message }) => {
    const text = String(message);
    if (reason === "FieldManagerConflict") return `${String(field).slice(1)}: ${/^conflict with "[^"]*"/.exec(text)}`;
    // The value comes between the kind of error and its explanation.
    const words = text.replace(/^(\w+ value): (?:"(?:[^"\\]|\\.)*"|.*[}\])]|\S+?)(:|$)/s, "$1$2");
    return `${field ?? "it"}: ${quoted.reduce((rest, value) => rest.replaceAll(value, "*"), words.replace(`${field} in body `, ""))}`;
  });
  const missing = /namespaces? "?([a-z0-9-]+)"? (not found|is deleted)/.exec(error.message)?.[0];
  const rest = withoutDataWords(error.message.split(": ").slice(1).join(": "), values);
  const found = lines.length > 0 ? lines : causes;
  return found.length > 0 ? found.slice(0, maxLines) : [missing ?? `${summarizeError(error).answer}: ${rest}`];
}

function valuesIn(value: Json | undefined): Json[] {
  if (typeof value !== "object" || value === null) return value === undefined ? [] : [value];
  return Object.entries(value).flatMap(([key, child]) => {
    if (key === "data" || key === "stringData") return Object.values(child ?? {}).flatMap(valuesIn);
    return skippedKeys.includes(key) ? [] : valuesIn(child);
  });
}
