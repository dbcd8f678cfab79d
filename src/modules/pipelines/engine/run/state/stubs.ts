import { isJsonObject, type JsonObject } from "../../../../../formats/json.ts";

/**
 * Remembers which objects of a dataflow are stubs: objects with only the fields that the leading joins and selections
 * read. No output may be computed from a stub.
 */
export class Stubs {
  #all: WeakSet<JsonObject> | undefined;

  /** Marks a copy, because the same object may be complete for another source. */
  of(object: JsonObject): JsonObject {
    const stub = { ...object };
    this.#all ??= new WeakSet();
    this.#all.add(stub);
    return stub;
  }

  /** Whether a row is a stub, or a join of one. */
  areIn(row: JsonObject | undefined): boolean {
    const all = this.#all;
    if (all === undefined || row === undefined) return false;
    return all.has(row) || Object.values(row).some((part) => isJsonObject(part) && all.has(part));
  }
}
