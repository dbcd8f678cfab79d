/** Gives a live object the fields that a saved copy has and it lacks. Nothing that it has is changed. */
import { covers, isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { own, type ValuePath } from "../api/path.ts";
import { childOf, empty, hasDefault, resourceFields, type Schema } from "../api/schema.ts";
import { defaultOf } from "./prune.ts";

export interface Addition {
  readonly value: JsonObject;
  readonly added: readonly ValuePath[];
  /** Lists whose items have no keys and have changed since, so that it is not known which is which. */
  readonly unmatched: readonly ValuePath[];
  /** Fields that now have their default and had another value, which may be an erasure or a choice. */
  readonly reset: readonly ValuePath[];
}

export function addBack(live: JsonObject, saved: JsonObject, schema: Schema): Addition {
  const [added, unmatched, reset]: [ValuePath[], ValuePath[], ValuePath[]] = [[], [], []];
  const join = (now: Json, then: Json | undefined, node: Schema, path: ValuePath): Json => {
    if (isJsonObject(now) && isJsonObject(then)) {
      const restored = Object.entries(then).map(([key, earlier = null]) => {
        const present = own(now, key);
        if (path.length === 0 && resourceFields.includes(key)) return [key, present];
        if (present === undefined) added.push([...path, key]);
        return [
          key,
          present === undefined ? earlier : join(present, earlier, childOf(node, key) ?? empty, [...path, key]),
        ];
      });
      return Object.fromEntries([...Object.entries(now), ...restored]);
    }
    if (then !== undefined && !sameJson(now, then) && hasDefault(node) && sameJson(now, defaultOf(node)))
      reset.push(path);
    if (!Array.isArray(now) || !Array.isArray(then)) return now;
    const keys = node["x-kubernetes-list-type"] === "map" ? node["x-kubernetes-list-map-keys"] : undefined;
    if (keys === undefined && !(now.length === then.length && now.every((item, index) => covers(then[index], item)))) {
      if (then.some((item) => typeof item === "object")) unmatched.push(path);
      return now;
    }
    const identity = (item: Json): unknown => keys?.map((key) => (isJsonObject(item) ? own(item, key) : undefined));
    return now.map((item, index) => {
      const twin = keys ? then.find((other) => sameJson(identity(other), identity(item))) : then[index];
      return join(item, twin, node.items ?? empty, [...path, index]);
    });
  };
  return { value: join(live, saved, schema, []) as JsonObject, added, unmatched, reset };
}
