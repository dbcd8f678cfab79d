import type { JsonObject } from "../../formats/json.ts";
import type { KindSchema } from "../../formats/patch/schema.ts";
import type { Query } from "../../kube/client/paths.ts";
import { hasCode } from "../../kube/errors.ts";
import { groupOf, type Kind, keyOf, type ObjectRef, type Resource } from "../../kube/objects/object.ts";
import { describeRule } from "../../kube/rbac/access-review.ts";
import { liveResourceOf } from "./custom-kinds.ts";
import type { Entry, Layer } from "./layer.ts";
import type { LiveCache } from "./live-cache.ts";
import { idOf, isSelected, type StoredObject } from "./objects.ts";

/**
 * Does to a custom object what an API server would under this CRD: prunes, defaults and validates it. It throws
 * `ApiError` to refuse it. `undecided` names the rules that only a server can run.
 */
export type Admit = (
  crd: StoredObject,
  object: StoredObject,
  options: { readonly previous: StoredObject | undefined; readonly isStrict: boolean },
) => Promise<{ readonly object: JsonObject; readonly undecided: readonly string[] }>;

/** What an overlay shares with all that are made from it. */
export interface Shared {
  readonly live: LiveCache;
  /** Absent if no CRD is to be written. */
  readonly admit: Admit | undefined;
  /** Resolves to `undefined` if the server publishes none. */
  publishedSchema(kind: Kind): Promise<KindSchema | undefined>;
}

/** Reads a layer's objects, and the cluster's where the layer has none. It notes what it has read, or could not. */
export class View {
  readonly shared: Shared;
  readonly layer: Layer;
  /** The ids of the planned objects that it has read. */
  readonly seen = new Set<string>();
  /** What could not be checked, each as a sentence. */
  readonly gaps = new Set<string>();
  /** A read was forbidden to the caller, so a failure that follows may not be real. */
  isBlind = false;

  constructor(shared: Shared, layer: Layer) {
    this.shared = shared;
    this.layer = layer;
  }

  /** `as` is a user to impersonate. */
  async get(resource: Resource, ref: ObjectRef, as?: string): Promise<StoredObject | undefined> {
    const entry = this.layer.find(resource, ref);
    if (entry !== undefined) return this.#read(entry, resource);
    const served = liveResourceOf(this.layer, resource);
    const found = served && (await this.shared.live.get(served, ref, as).catch(this.#denied("get", resource, ref)));
    return found && inVersionOf(resource, found);
  }

  async list(resource: Resource, query: Query = {}, as?: string): Promise<readonly StoredObject[]> {
    const served = liveResourceOf(this.layer, resource);
    const live = served
      ? await this.shared.live.list(served, query, as).catch(this.#denied("list", resource, query))
      : [];
    const planned = this.layer
      .entriesOf(resource)
      .filter((entry) => [entry.live, entry.object].some((one) => one && isSelected(query, one)));
    if (planned.length === 0 && served?.apiVersion === resource.apiVersion) return live;
    const others = live.filter(({ metadata }) => this.layer.find(resource, metadata) === undefined);
    const selected = planned
      .flatMap((entry) => this.#read(entry, resource) ?? [])
      .filter((one) => isSelected(query, one));
    return [...others.map((one) => inVersionOf(resource, one)), ...selected].sort((left, right) =>
      keyOf(left.metadata) < keyOf(right.metadata) ? -1 : 1,
    );
  }

  noteForbidden(verb: string, resource: Resource, { namespace }: { readonly namespace?: string }): void {
    const rule = describeRule({ group: groupOf(resource), resource: resource.plural, verbs: [verb] });
    const where = !resource.namespaced ? "" : namespace ? ` in namespace ${namespace}` : " in all namespaces";
    this.gaps.add(`You may not ${rule}${where}`);
  }

  #read(entry: Entry, resource: Resource): StoredObject | undefined {
    const { object } = entry;
    this.seen.add(idOf(resource, entry.ref));
    if (object !== undefined && object.apiVersion !== resource.apiVersion)
      this.gaps.add(
        `Only a server can convert a planned ${object.kind} from ${object.apiVersion} to ${resource.apiVersion}`,
      );
    return object && inVersionOf(resource, object);
  }

  #denied(verb: string, resource: Resource, where: { readonly namespace?: string }): (error: unknown) => never {
    return (error) => {
      if (hasCode(error, 403)) {
        this.isBlind = true;
        this.noteForbidden(verb, resource, where);
      }
      throw error;
    };
  }
}

function inVersionOf({ apiVersion }: Kind, object: StoredObject): StoredObject {
  return object.apiVersion === apiVersion ? object : ({ ...object, apiVersion } as StoredObject);
}
