/** Who manages which field of a target, as its `metadata.managedFields` say. */
import { isJsonObject, type Json, type JsonObject, parseJson, sameJson } from "../../formats/json.ts";
import { entriesOf } from "../../kube/managed-fields.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Path, Step } from "./paths.ts";

/** Tools that write an object from a manifest without a server-side apply. */
const deployTools = ["helm", "kubectl-client-side-apply", "argocd-controller"];

/** The field managers that own one of `paths`; or, since a removal leaves no owner, the last to have written. */
export function rivalManagers(object: KubeObject, paths: readonly Path[], own: string): string[] {
  const records = entriesOf(object).filter(({ subresource }) => !subresource);
  const owners = records.filter(({ fieldsV1 }) => paths.some((path) => owns(fieldsV1, path)));
  const others = records.filter(({ manager }) => manager !== own);
  const latest = others.sort((left, right) => String(left.time).localeCompare(String(right.time))).slice(-1);
  const names = (owners.length > 0 ? owners : latest).map(({ manager }) => String(manager));
  return [...new Set(names)].filter((name) => name !== own).sort();
}

/** Whether the value at `path` comes from somebody's manifest. It is then the one to give back, unlike a stray edit. */
export function isDeclared(object: KubeObject, path: Path): boolean {
  return entriesOf(object).some(
    ({ manager, operation, fieldsV1 }) =>
      !String(manager).startsWith("keelson") &&
      (operation === "Apply" || deployTools.includes(String(manager))) &&
      owns(fieldsV1, path),
  );
}

/**
 * Whether the object's next deployment would fail on a field that another manager has changed. Helm and kubectl apply
 * without force. Argo CD forces, and finds the fields to ignore by their manager, so there ours must stay.
 */
export function isAppliedWithoutForce(object: KubeObject): boolean {
  const entries = entriesOf(object);
  return (
    entries.some(({ manager, operation }) => manager === "helm" || (manager === "kubectl" && operation === "Apply")) &&
    !entries.some(({ manager }) => manager === "argocd-controller")
  );
}

/**
 * The entries that leave `object` to its own tool: ours are gone, and what our write took from others since `before` is
 * theirs again. `undefined` if there is nothing to hand back. The server adds an entry for each write that changes a
 * field, so these have to go in a second write, on condition that the object is still at this version.
 */
export function handedBack(object: KubeObject, own: string, before?: KubeObject): JsonObject[] | undefined {
  const isOurs = ({ manager }: JsonObject): boolean => manager === own;
  // A write that takes a tool's last field removes the tool's entry.
  const model = before !== undefined && isAppliedWithoutForce(before) ? before : object;
  if (!isAppliedWithoutForce(model) || !entriesOf(object).some(isOurs)) return undefined;
  return entriesOf(model).filter((entry) => !isOurs(entry));
}

function owns(fields: Json | undefined, [step, ...rest]: Path): boolean {
  if (!isJsonObject(fields)) return false;
  if (step === undefined) return true;
  // A list or a map that is managed as a whole has no entries for its parts.
  if (Object.keys(fields).length === 0) return true;
  return Object.entries(fields).some(([key, child]) => names(key, step) && owns(child, rest));
}

function names(key: string, step: Step): boolean {
  if (typeof step === "string") return key === `f:${step}`;
  if (!/^[kv]:/.test(key)) return false;
  if (typeof step === "number") return true;
  const item = parseJson(key.slice(2));
  if ("value" in step) return sameJson(item, step.value);
  return (
    isJsonObject(item) &&
    Object.entries(step.keys).every(([name, value]) => value === null || sameJson(item[name], value))
  );
}
