/** Says which Operator has made a write, and which earlier write it answers. */
import { idOf, idOfObject, type StoredObject } from "../../../../runtime/overlay/objects.ts";
import { ownerKey, ownerKeyPrefix } from "../../api/ownership-annotation.ts";
import type { Host } from "../../controller/batch-host/host.ts";

/** By each target object's id, the ids of the objects that its rows come from. */
export function originsIn(host: Host): Map<string, string[]> {
  const origins = new Map<string, string[]>();
  for (const target of host.controllers.flatMap(({ instance }) => instance?.nativeTargets ?? [])) {
    for (const [ref, objects] of target.origins()) {
      const id = idOf(target.resource, ref);
      origins.set(id, [...(origins.get(id) ?? []), ...objects.map(idOfObject)]);
    }
  }
  return origins;
}

/** By owner key, the Operator of each controller. */
export function operatorsIn(host: Host): [string, string][] {
  return host.controllers.map(({ definition: { name }, config }) => [ownerKey(name, config.name), name]);
}

/** The owner keys on the object. Those whose annotation the write changes come first. */
export function ownerKeysOf(before: StoredObject | undefined, after: StoredObject | undefined): string[] {
  const [from, to] = [before?.metadata.annotations ?? {}, after?.metadata.annotations ?? {}];
  const keys = Object.keys({ ...from, ...to }).filter((key) => key.startsWith(ownerKeyPrefix));
  return keys.sort((left, right) => Number(from[left] === to[left]) - Number(from[right] === to[right]));
}
