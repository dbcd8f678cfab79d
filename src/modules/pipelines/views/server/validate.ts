import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../../../formats/json.ts";
import { StatusError } from "../status-error.ts";
import { type View, type ViewObject, viewVersion } from "../store.ts";
import { checkBounds, maxBytes, tooLarge } from "./body.ts";

export interface Destination {
  readonly view: Pick<View, "group" | "kind">;
  readonly namespace: string;
  /** Empty if the object may choose. */
  readonly name: string;
}

type Shape = readonly [description: string, fits: (value: Json) => boolean];

const isText = (value: unknown): boolean => typeof value === "string";
const text: Shape = ["a string", isText];
const textMap: Shape = ["a map of strings", (value) => isJsonObject(value) && Object.values(value).every(isText)];
const integer: Shape = ["an integer", (value) => typeof value === "bigint" || Number.isInteger(value)];

/** Only shapes are checked: pipelines write names and labels that Kubernetes would refuse, and those stay editable. */
const metadataShapes: Readonly<Record<string, Shape>> = {
  name: text,
  generateName: text,
  namespace: text,
  uid: text,
  resourceVersion: text,
  generation: integer,
  deletionGracePeriodSeconds: integer,
  deletionTimestamp: ["an RFC 3339 time", isTime],
  labels: textMap,
  annotations: textMap,
  finalizers: ["a list of strings", (value) => Array.isArray(value) && value.every(isText)],
  ownerReferences: ["a list of maps", (value) => Array.isArray(value) && value.every(isJsonObject)],
};

const maxNameLength = 253;

/** Validates a request's object. Its namespace and name must match the path, which is what was authorized. */
export function validObject(value: Json, to: Destination, generate?: (prefix: string) => string): ViewObject {
  const { view, namespace } = to;
  if (!isJsonObject(value)) throw new StatusError("BadRequest", "the object must be a map");
  const type = { apiVersion: `${view.group}/${viewVersion}`, kind: view.kind };
  for (const [field, wanted] of Object.entries(type)) {
    if ((value[field] ?? wanted) !== wanted) throw new StatusError("BadRequest", `${field} must be ${wanted}`);
  }
  const given = metadataOf(value, to);
  const name = given.name || to.name || (given.generateName && generate?.(String(given.generateName)));
  if (typeof name !== "string" || name === "") throw invalid(to, "metadata.name", "is required");
  if (to.name === "" && name.length > maxNameLength) {
    throw invalid(to, "metadata.name", `may have at most ${maxNameLength} characters`);
  }
  if (to.name !== "" && name !== to.name)
    throw new StatusError("BadRequest", "metadata.name is not the name in the path");
  if ((given.namespace || namespace) !== namespace) {
    throw new StatusError("BadRequest", "metadata.namespace is not the namespace in the path");
  }
  const object = { ...value, ...type, metadata: { ...given, name, ...(namespace !== "" && { namespace }) } };
  checkBounds(object);
  if (Buffer.byteLength(stringifyJson(object)) > maxBytes) throw tooLarge();
  return object as ViewObject;
}

/** kubectl prints the causes of an `Invalid` status, not its message. */
export function invalid({ view: { group, kind }, name }: Destination, field: string, problem: string): StatusError {
  const causes = [{ reason: "FieldValueInvalid", field, message: problem }];
  const details = { group, kind, name, causes };
  return new StatusError("Invalid", `${kind} "${name}" is invalid: ${field}: ${problem}`, details);
}

function metadataOf({ metadata }: JsonObject, to: Destination): JsonObject {
  if (!isJsonObject(metadata)) throw invalid(to, "metadata", "must be a map");
  const present = Object.fromEntries(Object.entries(metadata).filter(([, value]) => value !== null));
  for (const [field, [description, fits]] of Object.entries(metadataShapes)) {
    const value = present[field];
    if (value !== undefined && !fits(value)) throw invalid(to, `metadata.${field}`, `must be ${description}`);
  }
  return present;
}

function isTime(value: Json): boolean {
  const format = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)$/;
  return typeof value === "string" && format.test(value) && !Number.isNaN(Date.parse(value));
}
