/** Who manages which field of a target, as its `metadata.managedFields` say. */

import { type Path, type Step, valueAt } from "../../formats/field-path.ts";
import { isJsonObject, type Json, type JsonObject, parseJson, sameJson } from "../../formats/json.ts";
import { fieldSetOf, managedFieldsOf, mergeEntries } from "../../kube/objects/managed-fields.ts";
import type { KubeObject } from "../../kube/objects/object.ts";
import { isSecret } from "../../kube/objects/secrets.ts";

/** Tools that write an object from a manifest without a server-side apply. */
const deployTools = ["helm", "kubectl-client-side-apply", "argocd-controller"];

/**
 * No object has these fields, so the server keeps the sets under them and sees no conflict in them. The first is added to
 * a tool's entry, and lists what Keelson has written since that tool's last apply, which replaces the entry.
 */
export const overriddenKey = "f:keelson.dev/overridden";
/** The second holds the fields of one of Keelson's own applies after they have been handed back to the tool. */
export const parkedKey = "f:keelson.dev/applied";

/** The field managers that own one of `paths`; or, since a removal leaves no owner, the last to have written. */
export function competingManagers(object: KubeObject, paths: readonly Path[], own: string): string[] {
  const records = managedFieldsOf(object).filter(({ subresource }) => !subresource);
  const owners = records.filter(({ fieldsV1 }) => paths.some((path) => owns(fieldsV1, path)));
  const others = records.filter(({ manager }) => manager !== own);
  const latest = others.sort((left, right) => String(left.time).localeCompare(String(right.time))).slice(-1);
  const names = (owners.length > 0 ? owners : latest).map(({ manager }) => String(manager));
  return [...new Set(names)].filter((name) => name !== own).sort();
}

/**
 * Whether the value at `path` comes from somebody's manifest. It is then the one to give back, unlike a stray edit. A
 * value that Keelson wrote and handed back counts only once the tool has applied it too.
 */
export function isDeclared(object: KubeObject, path: Path): boolean {
  const entries = managedFieldsOf(object);
  // An edit of `data` takes nothing from a tool that applies `stringData`.
  const isEdited = entries.some((entry) => !isTool(entry) && declares(entry.fieldsV1, path));
  return entries.some(
    (entry) =>
      isTool(entry) &&
      declares(isEdited ? entry.fieldsV1 : storedFields(object, fieldSetOf(entry)), path) &&
      !owns(fieldSetOf(entry)[overriddenKey], path),
  );
}

/** For a field that Keelson wrote and that is now gone: whether Helm or kubectl has applied a manifest without it since. */
function isUndeclared(object: KubeObject, path: Path): boolean {
  const tools = isAppliedWithoutForce(object) ? managedFieldsOf(object).filter(appliesWithoutForce) : [];
  return (
    tools.length > 0 &&
    tools.every((entry) => !owns(fieldSetOf(entry)[overriddenKey], path) && !declares(entry.fieldsV1, path))
  );
}

/**
 * For a field that Keelson has written: whether the object's own manifest now accounts for what is there, or for its
 * absence. That is then what a revert leaves. `isOurValue` says whether it equals what Keelson wrote.
 */
export function isNewOriginal(object: KubeObject, path: Path, isOurValue: boolean): boolean {
  if (valueAt(object as unknown as JsonObject, path) === undefined) return !isOurValue && isUndeclared(object, path);
  // A tool that is told to ignore a field applies whatever it finds there, our value included.
  return (!isOurValue || isAppliedWithoutForce(object)) && isDeclared(object, path);
}

/** The managers of the field at `path`, or of a part of it; `undefined` if the object does not say. */
export function managersOf(object: KubeObject, path: Path): string[] | undefined {
  if (object.metadata.managedFields === undefined) return undefined;
  return managedFieldsOf(object).flatMap(({ manager, fieldsV1 }) => (hasPath(fieldsV1, path) ? [String(manager)] : []));
}

/** The times at which Helm and kubectl last changed the object by an apply, joined for comparison. */
export function lastDeployTime(object: KubeObject): string {
  return managedFieldsOf(object)
    .filter(appliesWithoutForce)
    .map(({ time }) => time)
    .join();
}

/**
 * Whether the object's next deployment would fail on a field that another manager has changed. Helm and kubectl apply
 * without force. Argo CD forces, and finds the fields to ignore by their manager, so there ours must stay.
 */
function isAppliedWithoutForce(object: KubeObject): boolean {
  const entries = managedFieldsOf(object);
  return (
    entries.some((entry) => entry.manager === "helm" || appliesWithoutForce(entry)) &&
    !entries.some(({ manager }) => manager === "argocd-controller")
  );
}

/**
 * The entries that leave `object` to its own tool: those of `own` and of `own/…` are gone, and what our write took from
 * an apply since `before` is that tool's again, so that it can still remove it. `undefined` if there is nothing to hand
 * back. The server adds an entry for each write that changes a field, so these have to go in a second write, on
 * condition that the object is still at this version. `object` may be a later version than our write left.
 */
export function managedFieldsAfterHandBack(
  object: KubeObject,
  own: string,
  before?: KubeObject,
): JsonObject[] | undefined {
  const isOurs = (entry: JsonObject): boolean => isManagedBy(entry, own);
  const holding = managedFieldsOf(object).filter((entry) => isOurs(entry) && !(parkedKey in fieldSetOf(entry)));
  // A write that takes a tool's last field removes the tool's entry.
  if (holding.length === 0 || ![object, before].some((one) => one && isAppliedWithoutForce(one))) return undefined;
  const others = managedFieldsOf(object).filter((entry) => !isOurs(entry));
  const earlier = before === undefined ? [] : managedFieldsOf(before).filter(isToolApply);
  const emptied = earlier.filter((entry) => !others.some((other) => isSameManager(entry, other)));
  const written = storedFields(object, fieldSetOf(mergeEntries(holding)));
  return [...others, ...emptied.map((entry) => ({ ...entry, fieldsV1: {} }))].map((entry) => {
    if (!isToolApply(entry)) return entry;
    const had = earlier.filter((other) => isSameManager(entry, other));
    // A field that it still holds has the value that it declares.
    const overridden = withoutFields(fieldSetOf(mergeEntries([{ fieldsV1: written }, ...had])), fieldSetOf(entry));
    return mergeEntries([{ fieldsV1: { [overriddenKey]: overridden } }, ...had, entry]);
  });
}

export function isManagedBy({ manager }: JsonObject, own: string): boolean {
  return manager === own || String(manager).startsWith(`${own}/`);
}

/** `fields` as they are stored: the server moves the keys of a Secret's `stringData` to `data`, but not their owners. */
export function storedFields(object: KubeObject, fields: JsonObject): JsonObject {
  const { "f:stringData": texts, ...rest } = fields;
  if (!isSecret(object) || !isJsonObject(texts)) return fields;
  return { ...rest, "f:data": { ...(isJsonObject(rest["f:data"]) && rest["f:data"]), ...texts } };
}

/** The leaves of `fields` that are not leaves of `taken`. */
export function withoutFields(fields: JsonObject, taken: Json | undefined): JsonObject {
  if (!isJsonObject(taken)) return fields;
  const kept = Object.entries(fields).flatMap(([key, child]) => {
    if (!isJsonObject(child) || taken[key] === undefined) return [[key, child]];
    const rest = withoutFields(child, taken[key]);
    return isLeaf(rest) ? [] : [[key, rest]];
  });
  return Object.fromEntries(kept);
}

function appliesWithoutForce({ manager, operation, subresource }: JsonObject): boolean {
  return (manager === "helm" || manager === "kubectl") && operation === "Apply" && !subresource;
}

function isTool({ manager, operation }: JsonObject): boolean {
  return !String(manager).startsWith("keelson") && (operation === "Apply" || deployTools.includes(String(manager)));
}

function isToolApply(entry: JsonObject): boolean {
  return isTool(entry) && entry.operation === "Apply" && !entry.subresource;
}

function isSameManager(left: JsonObject, right: JsonObject): boolean {
  return ["manager", "operation", "subresource"].every((key) => left[key] === right[key]);
}

function isLeaf(fields: JsonObject): boolean {
  return Object.keys(fields).length === 0;
}

/** Whether `fields` has `path`, a part of it, or something around it that may be managed as a whole. */
function owns(fields: Json | undefined, [step, ...rest]: Path): boolean {
  if (!isJsonObject(fields)) return false;
  if (step === undefined) return true;
  return Object.entries(fields).some(
    ([key, child]) => matchesStep(key, step) && isJsonObject(child) && (isLeaf(child) || owns(child, rest)),
  );
}

/** Whether `fields` has `path` itself, or a part of it. */
function hasPath(fields: Json | undefined, [step, ...rest]: Path): boolean {
  if (!isJsonObject(fields)) return false;
  return (
    step === undefined || Object.entries(fields).some(([key, child]) => matchesStep(key, step) && hasPath(child, rest))
  );
}

/** Whether `fields` has all of the value at `path`, or the list item there. */
function declares(fields: Json | undefined, [step, ...rest]: Path): boolean {
  if (!isJsonObject(fields) || step === undefined) return false;
  return Object.entries(fields).some(([key, child]) => {
    if (!matchesStep(key, step) || !isJsonObject(child)) return false;
    if (!isLeaf(child)) return rest.length === 0 ? typeof step !== "string" : declares(child, rest);
    // A leaf above the path is a list or a map that is managed as a whole, or else merely a chart's `resources: {}`.
    return typeof rest[0] !== "string" || /(?:[sS]elector|Ref)$/.test(key);
  });
}

function matchesStep(key: string, step: Step): boolean {
  if (typeof step === "string") return key === `f:${step}`;
  if (!/^[kv]:/.test(key)) return false;
  if (typeof step === "number") return true;
  if ("order" in step) return false;
  const item = parseJson(key.slice(2));
  if ("value" in step) return sameJson(item, step.value);
  return (
    isJsonObject(item) &&
    Object.entries(step.keys).every(([name, value]) => value === null || sameJson(item[name], value))
  );
}
