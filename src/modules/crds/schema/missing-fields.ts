/** Gives a live object the fields that a saved copy has and it lacks. Nothing that it has is changed. */
import { covers, isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { ownField, type ValuePath } from "../api/path.ts";
import { childOf, empty, hasDefault, resourceFields, type Schema } from "../api/schema.ts";
import { defaultOf } from "./prune.ts";

export interface AddedFields {
  readonly value: JsonObject;
  readonly added: readonly ValuePath[];
  /** Lists whose items have no keys and have changed since, so that it is not known which is which. */
  readonly unmatched: readonly ValuePath[];
  /** Fields that now have their default and had another value, which may be an erasure or a choice. */
  readonly reset: readonly ValuePath[];
}

export function addMissingFields(live: JsonObject, saved: JsonObject, schema: Schema): AddedFields {
  const [added, unmatched, reset]: [ValuePath[], ValuePath[], ValuePath[]] = [[], [], []];
  const join = (now: Json, savedValue: Json | undefined, node: Schema, path: ValuePath): Json => {
    if (isJsonObject(now) && isJsonObject(savedValue)) {
      const restored = Object.entries(savedValue).map(([key, earlier = null]) => {
        const present = ownField(now, key);
        if (path.length === 0 && resourceFields.includes(key)) return [key, present];
        if (present === undefined) added.push([...path, key]);
        return [
          key,
          present === undefined ? earlier : join(present, earlier, childOf(node, key) ?? empty, [...path, key]),
        ];
      });
      return Object.fromEntries([...Object.entries(now), ...restored]);
    }
    if (savedValue !== undefined && !sameJson(now, savedValue) && hasDefault(node) && sameJson(now, defaultOf(node)))
      reset.push(path);
    if (!Array.isArray(now) || !Array.isArray(savedValue)) return now;
    const keys = node["x-kubernetes-list-type"] === "map" ? node["x-kubernetes-list-map-keys"] : undefined;
    if (
      keys === undefined &&
      !(now.length === savedValue.length && now.every((item, index) => covers(savedValue[index], item)))
    ) {
      if (savedValue.some((item) => typeof item === "object")) unmatched.push(path);
      return now;
    }
    const identity = (item: Json): unknown =>
      keys?.map((key) => (isJsonObject(item) ? ownField(item, key) : undefined));
    return now.map((item, index) => {
      const savedItem = keys
        ? savedValue.find((other) => sameJson(identity(other), identity(item)))
        : savedValue[index];
      return join(item, savedItem, node.items ?? empty, [...path, index]);
    });
  };
  return { value: join(live, saved, schema, []) as JsonObject, added, unmatched, reset };
}
