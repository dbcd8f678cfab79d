import { isJsonObject, type JsonObject } from "../../../../../formats/json.ts";

/** The stubs of one dataflow. Nothing may be made from one, so a row that holds one is no last good output. */
export class Stubs {
  #all: WeakSet<JsonObject> | undefined;

  /** It is a copy, since to another source the same object may be whole. */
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
