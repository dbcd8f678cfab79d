/** The fields that an entry has written on a target, as its `metadata.managedFields` say. No value is read. */
import { describePath, type Path, type Step } from "../../../formats/field-path.ts";
import { isJsonObject, type Json, parseJson } from "../../../formats/json.ts";
import { fieldSetOf, managedFieldsOf } from "../../../kube/objects/managed-fields.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { overriddenKey, parkedKey } from "../../../runtime/target-writes/field-managers.ts";
import type { Entry } from "../api/entry.ts";
import { fieldManager } from "../api/kind.ts";

export interface WrittenFields {
  /** Paths that end in a name that the template spells out. Any other name in them is `*`. */
  readonly fields: readonly string[];
  /** How many more there are. A template has computed their names, or another Patch has written them. */
  readonly otherFields: number;
}

/** A name that is not in the template may have been made from a Secret's value, so it is never given. */
export function writtenFields(target: KubeObject, { type, manager, text }: Entry): WrittenFields {
  const sets = managedFieldsOf(target).flatMap((entry): (Json | undefined)[] => {
    const { [parkedKey]: parked, [overriddenKey]: overridden, ...own } = fieldSetOf(entry);
    if (type === "apply") return entry.manager === manager ? [parked, own] : [];
    return [entry.manager === fieldManager ? own : overridden];
  });
  const words = wordsIn(text.source);
  const isSpelledOut = (key: string): boolean => words.has(key);
  const paths = sets.flatMap((set) => leavesOf(set, []));
  // A JSON Patch that adds a whole item or map does not name what is in it, so only the last name has to match.
  const named = paths.filter((path) => isSpelledOut(String(path.findLast((step) => typeof step === "string"))));
  const fields = [...new Set(named.map((path) => describePath(path, isSpelledOut)))].sort();
  return { fields, otherFields: paths.length - named.length };
}

/** Also the steps of each JSON Pointer. */
function wordsIn(template: string): Set<string> {
  const words = template.match(/[\w./~-]+/g) ?? [];
  const steps = words.flatMap((word) => (word.startsWith("/") ? word.split("/") : []));
  return new Set([...words, ...steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"))]);
}

function leavesOf(set: Json | undefined, path: Path): Path[] {
  if (!isJsonObject(set)) return [];
  const children = Object.entries(set).filter(([key]) => key !== ".");
  if (children.length === 0) return path.length === 0 ? [] : [path];
  return children.flatMap(([key, child]) => leavesOf(child, [...path, stepOf(key)]));
}

function stepOf(key: string): Step {
  if (key.startsWith("f:")) return key.slice(2);
  const value = parseJson(key.slice(2));
  if (key.startsWith("k:") && isJsonObject(value)) return { keys: value };
  return key.startsWith("i:") ? Number(value) : { value };
}
