/** A write as a step of a plan. It names the fields that change, and gives only those values that are never secret. */
import { describePath, type Path, valueAt } from "../../../formats/field-path.ts";
import { type Json, type JsonObject, sameJson, stringifyJson } from "../../../formats/json.ts";
import { type Change, changesBetween } from "../../../formats/patch/field-changes.ts";
import { lastAppliedAnnotation } from "../../../kube/objects/managed-fields.ts";
import { comparable, type StoredObject } from "../../overlay/objects.ts";
import { deletes, type Finding, type Ledger, plannedObjectOf, titleOf, type Write } from "../ledger.ts";
import type { SecretMask } from "./secrets.ts";

/** Resolves to `undefined` if the write changes nothing that a user would see. */
export async function describeWrite(ledger: Ledger, write: Write, mask: SecretMask): Promise<Finding | undefined> {
  const { before, entry, by, origin, because, givesBack } = write;
  const object = plannedObjectOf(entry);
  const step = (severity: Finding["severity"], reason: string, verb: string, details: string[] = []): Finding => {
    const summary = [titleOf(object), verb, by && `by ${titleOf(by)}`, because].filter(Boolean).join(" ");
    return { severity, reason, object, by, origin, summary, details };
  };
  if (entry.object === undefined) return step("Attention", "Deleted", "is deleted");
  if (before === undefined) return step("Change", "Created", "is created");
  if (deletes(write)) return step("Attention", "Recreated", "is deleted and created again");

  const changes = await changesIn(ledger, write, before, entry.object);
  if (changes.length === 0) return undefined;
  const mayShow = mask.keyFilterFor(write);
  const lines = (some: readonly Change[]): string[] => some.map((change) => describeChange(change, mayShow));
  const declared = by && ledger.writesTo(write.id).find((one) => one.origin !== undefined);
  const overwritten = declared ? changes.filter((change) => undoes(change, declared)) : [];
  if (overwritten.length > 0) {
    const others = lines(changes.filter((change) => !overwritten.includes(change)));
    const details = [...lines(overwritten).map((line) => `${line}, against the manifest`), ...others];
    return step("Attention", "Overwritten", "is at once overwritten", details);
  }
  return givesBack
    ? step("Change", "GivenBack", "is given back", lines(changes))
    : step("Change", "Changed", "is changed", lines(changes));
}

async function changesIn(ledger: Ledger, write: Write, before: StoredObject, after: StoredObject): Promise<Change[]> {
  const { withoutBookkeeping = (object: JsonObject): JsonObject => object } = write;
  // Without a schema, a list is shown as one field.
  const schema = await ledger.overlay.schemaOf(after).catch(() => undefined);
  const [from = {}, to = {}] = [before, after].map((object) => withoutBookkeeping(comparable(object)));
  const isEmpty = (value: Json | undefined): boolean => value === undefined || sameJson(value, {});
  return changesBetween(from, to, schema?.root).filter(
    (change) =>
      change.path[2] !== lastAppliedAnnotation &&
      !(change.path[0] === "metadata" && isEmpty(change.before) && isEmpty(change.after)),
  );
}

/** Whether the change is to a field that a manifest has just set or removed. */
function undoes({ path, before }: Change, declared: Write): boolean {
  const value = valueAt(declared.entry.object, path);
  if (!sameJson(value, before)) return false;
  if (declared.before === undefined) return valueAt(declared.entry.submitted, path) !== undefined;
  return !sameJson(valueAt(declared.before, path), value);
}

function describeChange({ path, before, after }: Change, mayShow: ((key: string) => boolean) | undefined): string {
  const field = describePath(path, mayShow && ((key) => key === path[0] || mayShow(key)));
  const sign = before === undefined ? "+" : after === undefined ? "-" : "~";
  const values = [before, after].filter((value) => value !== undefined);
  if (mayShow !== undefined || !values.every((value) => isPlain(path, value))) return `${sign} ${field}`;
  return `${sign} ${field}: ${values.map((value) => (typeof value === "string" ? value : stringifyJson(value))).join(" → ")}`;
}

/** Any other text may be a password that a chart has rendered into an argument, a variable or a ConfigMap. */
function isPlain(path: Path, value: Json): boolean {
  if (typeof value !== "string") return typeof value !== "object" && !/pass|secret|token|pin/i.test(describePath(path));
  const [parent, key] = [path.at(-2), path.at(-1)];
  return key === "image" || ["labels", "matchLabels", "limits", "requests"].some((one) => one === parent);
}
