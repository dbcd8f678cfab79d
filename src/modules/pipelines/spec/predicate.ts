import { isJsonObject, type Json, type JsonObject, mapAt, sameJson } from "../../../formats/json.ts";
import { nearest } from "../../../formats/text.ts";

/** Whether an update should reach the pipeline. */
type Test = (before: JsonObject, after: JsonObject) => boolean;
/** `fields` are those that it reads in a native object's metadata. */
export type Predicate = Test & { readonly fields: readonly string[] };

const reading = (fields: readonly string[], test: Test): Predicate => Object.assign(test, { fields });

const metadataOf = (object: JsonObject): JsonObject => mapAt(object, "metadata");
const changed = (field: string): Predicate =>
  reading([field], (before, after) => !sameJson(metadataOf(before)[field] ?? {}, metadataOf(after)[field] ?? {}));

/** A view's objects have no resourceVersion or generation, so their content is compared instead. */
const isView = (object: JsonObject): boolean => metadataOf(object).resourceVersion === undefined;
const specOf = (object: JsonObject): JsonObject => ({ ...object, metadata: null, status: null });

const named = new Map<string, Predicate>([
  [
    "GenerationChanged",
    reading(["generation"], (before, after) =>
      isView(after) ? !sameJson(specOf(before), specOf(after)) : changed("generation")(before, after),
    ),
  ],
  [
    "ResourceVersionChanged",
    reading(["resourceVersion"], (before, after) => isView(after) || changed("resourceVersion")(before, after)),
  ],
  ["LabelChanged", changed("labels")],
  ["LabelsChanged", changed("labels")],
  ["AnnotationChanged", changed("annotations")],
]);

export function parsePredicate(written: Json, field: string, depth = 0): Predicate {
  if (depth > 64) throw new Error("a predicate is nested more than 64 deep");
  if (typeof written === "string") {
    const meant = nearest(written, named.keys());
    const known = named.get(written);
    if (known !== undefined) return known;
    throw new Error(
      `${field} must be one of ${[...named.keys()].join(", ")}${meant ? `; did you mean ${meant}?` : ""}`,
    );
  }
  const [[key = "", argument = null] = [], ...more] = isJsonObject(written) ? Object.entries(written) : [];
  if (more.length > 0 || !["And", "Or", "Not", "and", "or", "not"].includes(key))
    throw new Error(`${field} must be a name, or a map with one of And, Or and Not`);
  const parts = (Array.isArray(argument) ? argument : [argument]).map((part: Json, index) =>
    parsePredicate(part, `${field}.${key}[${index}]`, depth + 1),
  );
  const fields = [...new Set(parts.flatMap((part) => part.fields))];
  if (/^and$/i.test(key)) return reading(fields, (before, after) => parts.every((part) => part(before, after)));
  if (/^or$/i.test(key)) return reading(fields, (before, after) => parts.some((part) => part(before, after)));
  if (parts.length !== 1) throw new Error(`${field}.${key} takes one predicate`);
  return reading(fields, (before, after) => !parts.some((part) => part(before, after)));
}
