import { fieldMapOf, isJsonObject, isList, type Json, ownValue, sameJson, stringifyJson } from "../json.ts";
import { checkDepth, PatchError } from "./errors.ts";
import { type Operation, type Pointer, parseOperations } from "./json-patch-operations.ts";

/** The API server's limit on what the `copy` operations of one patch may add. */
const maxCopiedBytes = 3 * 1024 * 1024;

/**
 * RFC 6902 as the API server applies it: `replace` sets an absent map key, negative indexes count from the end, and
 * an absent map key reads as null in `test` and `copy`. `onCopy` is shown what each `copy` is about to copy.
 */
export function applyJsonPatch(object: Json, patch: Json, onCopy?: (value: Json, label: string) => void): Json {
  const operations = parseOperations(patch);
  checkDepth(object, "the object");
  let draft = clone(object);
  let copiedBytes = 0;
  for (const operation of operations) {
    const { label, path } = operation;
    const at = (pointer: Pointer): Slot => locate(draft, pointer, label) ?? absent(label, pointer === path);
    switch (operation.op) {
      case "add":
        insert(at(path), clone(operation.value), label);
        break;
      case "remove":
        take(at(path), label, true);
        break;
      case "replace":
        if (path.keys.length > 0) overwrite(at(path), clone(operation.value), label);
        // The server skips an attempt to replace the whole object with a scalar.
        else if (typeof operation.value === "object" && operation.value !== null) draft = clone(operation.value);
        break;
      case "move": {
        const moved = take(at(operation.from), label, false);
        insert(at(path), moved, label);
        break;
      }
      case "copy": {
        const source = readOrNull(at(operation.from));
        if (source === undefined) absent(label, false);
        checkDepth(source, "the result");
        onCopy?.(source, label);
        copiedBytes += Buffer.byteLength(stringifyJson(source));
        if (copiedBytes > maxCopiedBytes) throw new PatchError("malformed", `${label}: copies add more than 3 MiB`);
        insert(at(path), clone(source), label);
        break;
      }
      case "test":
        check(draft, operation, operation.value);
        break;
    }
  }
  checkDepth(draft, "the result");
  return draft;
}

/** True for a well-formed patch made only of `remove`s, at least one, whose paths are all already absent. */
export function removesOnlyAbsentPaths(object: Json, patch: Json): boolean {
  const isAbsentRemove = ({ op, path, label }: Operation): boolean => {
    // Without its leading slash a path names something other than its author meant, which is always absent.
    if (op !== "remove" || !path.text.startsWith("/")) return false;
    const slot = locate(object, path, label);
    return slot === undefined || read(slot) === undefined;
  };
  try {
    const operations = parseOperations(patch);
    return operations.length > 0 && operations.every(isAbsentRemove);
  } catch (error) {
    if (error instanceof PatchError) return false;
    throw error;
  }
}

/** A position in a map or a list, which may be vacant. */
type Slot =
  { readonly map: Record<string, Json>; readonly key: string } | { readonly list: Json[]; readonly index: number };

/** `undefined` if the map or list that would hold the value is not there. */
function locate(root: Json, { keys }: Pointer, label: string): Slot | undefined {
  let slot: Slot | undefined;
  for (const key of keys) {
    const parent: Json | undefined = slot === undefined ? root : read(slot);
    if (isJsonObject(parent)) slot = { map: parent as Record<string, Json>, key };
    else if (isList(parent)) slot = { list: parent as Json[], index: parseIndex(key, parent.length, label) };
    else return undefined;
  }
  return slot;
}

function parseIndex(key: string, length: number, label: string): number {
  if (key === "-") return length;
  if (/^[+-]?\d+$/.test(key)) return Number(key);
  throw new PatchError("conflict", `${label}: a list is indexed by number, not by name`);
}

function read(slot: Slot): Json | undefined {
  return "map" in slot ? ownValue(slot.map, slot.key) : slot.list.at(slot.index);
}

function readOrNull(slot: Slot): Json | undefined {
  return "map" in slot ? (read(slot) ?? null) : read(slot);
}

function insert(slot: Slot, value: Json, label: string): void {
  if ("map" in slot) {
    Object.defineProperty(slot.map, slot.key, { value, enumerable: true, writable: true, configurable: true });
    return;
  }
  // Negative indexes count in the list as it will be, so -1 appends.
  const index = slot.index < 0 ? slot.index + slot.list.length + 1 : slot.index;
  if (index < 0 || index > slot.list.length) absent(label, true);
  slot.list.splice(index, 0, value);
}

function overwrite(slot: Slot, value: Json, label: string): void {
  if ("map" in slot) insert(slot, value, label);
  else if (read(slot) === undefined) absent(label, true);
  else slot.list.splice(slot.index, 1, value);
}

function take(slot: Slot, label: string, isPath: boolean): Json {
  const value = read(slot);
  if (value === undefined) absent(label, isPath);
  if ("map" in slot) delete slot.map[slot.key];
  else slot.list.splice(slot.index, 1);
  return value;
}

function check(root: Json, { path, label }: Operation, expected: Json): void {
  const slot = locate(root, path, label);
  const actual = path.keys.length === 0 ? root : slot && readOrNull(slot);
  // "Not set yet" is true of a path with no parent, so calling that test false would skip the patch for ever.
  if (actual === undefined && expected === null) absent(label, true);
  if (actual !== undefined) checkDepth(actual, "the result");
  if (actual === undefined || !sameJson(actual, expected)) {
    throw new PatchError("test-failed", `${label}: the value differs`);
  }
}

function absent(label: string, isPath: boolean): never {
  throw new PatchError("absent", `${label}: ${isPath ? "path" : "from"} does not exist`);
}

function clone(value: Json): Json {
  if (typeof value !== "object" || value === null) return value;
  if (isList(value)) return value.map(clone);
  return Object.fromEntries([...fieldMapOf(value)].map(([key, child]) => [key, clone(child)]));
}
