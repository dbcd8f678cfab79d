import type { JsonObject } from "../../formats/json.ts";
import { groupKind } from "../../kube/objects/known-kinds.ts";
import { groupOf, type Kind, keyOf, type ObjectRef, type Resource } from "../../kube/objects/object.ts";
import type { StoredObject } from "./objects.ts";

/** An object that a plan has written. */
export interface Entry {
  readonly resource: Resource;
  readonly ref: ObjectRef;
  /** As the server has it. Absent if it does not. */
  readonly live: StoredObject | undefined;
  /** As it would be. Absent if it would be deleted. */
  readonly object: StoredObject | undefined;
  /** For an object that the plan creates: what was sent, before the server's defaults. */
  readonly submitted?: JsonObject;
}

let lastStamp = 0;

/** Entries, over those of another layer. */
export class Layer {
  readonly #below: Layer | undefined;
  /** By group and kind, then by key. */
  readonly #entries = new Map<string, Map<string, Entry>>();
  readonly #stamps = new Map<string, number>();

  constructor(below?: Layer) {
    this.#below = below;
  }

  find(kind: Kind, ref: ObjectRef): Entry | undefined {
    return this.#entries.get(groupKind(kind))?.get(keyOf(ref)) ?? this.#below?.find(kind, ref);
  }

  entriesOf(kind: Kind): Entry[] {
    const own = this.#entries.get(groupKind(kind));
    const below = this.#below?.entriesOf(kind) ?? [];
    return own ? [...below.filter(({ ref }) => !own.has(keyOf(ref))), ...own.values()] : below;
  }

  /** This layer's own entries. */
  entries(): Entry[] {
    return [...this.#entries.values()].flatMap((ofKind) => [...ofKind.values()]);
  }

  set(entry: Entry): void {
    const ofKind = this.#entries.get(groupKind(entry.resource)) ?? new Map<string, Entry>();
    this.#entries.set(groupKind(entry.resource), ofKind.set(keyOf(entry.ref), entry));
    this.#stamps.set(groupOf(entry.resource), ++lastStamp);
  }

  /** A number that changes whenever an entry of this API group does. It is 0 while there is none. */
  stampOf(group: string): number {
    return Math.max(this.#stamps.get(group) ?? 0, this.#below?.stampOf(group) ?? 0);
  }
}
