/** Maps kinds to resources without discovery, for commands that have no cluster. */
import { isJsonObject, type JsonObject } from "../../formats/json.ts";
import { builtInKinds } from "./built-in-kinds.generated.ts";
import { groupOf, type Kind, type Resource } from "./object.ts";

type ResourceInfo = readonly [plural: string, namespaced: boolean];

export class KnownKinds {
  readonly #resources = new Map<string, ResourceInfo>(Object.entries(builtInKinds));
  readonly #crds = new Map<string, JsonObject>();

  /** It knows the built-in kinds, and those of any CRDs among `objects`. */
  constructor(objects: readonly JsonObject[]) {
    for (const crd of objects) {
      const { kind, spec } = crd;
      if (kind !== "CustomResourceDefinition" || !isJsonObject(spec) || !isJsonObject(spec.names)) continue;
      const key = `${spec.group}/${spec.names.kind}`;
      this.#resources.set(key, [String(spec.names.plural), spec.scope !== "Cluster"]);
      this.#crds.set(key, crd);
    }
  }

  add(resource: Resource): void {
    this.#resources.set(groupKind(resource), [resource.plural, resource.namespaced]);
  }

  find({ apiVersion, kind }: Kind): Resource | undefined {
    const info = this.#resources.get(groupKind({ apiVersion, kind }));
    return info && { apiVersion, kind, plural: info[0], namespaced: info[1] };
  }

  /** By any case of its name or its plural. */
  search(group: string, version: string, name: string): Resource | undefined {
    for (const [key, [plural, namespaced]] of this.#resources) {
      const [keyGroup, kind = ""] = key.split("/");
      if (keyGroup === group && [plural, kind.toLowerCase()].includes(name.toLowerCase()))
        return { apiVersion: group ? `${group}/${version}` : version, kind, plural, namespaced };
    }
    return undefined;
  }

  crdOf(kind: Kind): JsonObject | undefined {
    return this.#crds.get(groupKind(kind));
  }
}

export function groupKind(kind: Kind): string {
  return `${groupOf(kind)}/${kind.kind}`;
}

/** The same for a kind's name in any case, and for its plural. */
export function kindStem(name: string): string {
  return name.toLowerCase().replace(/[iesy]+$/, "");
}

/** The plural that most CRDs would choose. */
export function guessResource({ apiVersion, kind }: Kind, namespaced: boolean): Resource {
  const singular = kind.toLowerCase();
  const plural = /(s|x|z|ch|sh)$/.test(singular) ? `${singular}es` : `${singular.replace(/([^aeiou])y$/, "$1ie")}s`;
  return { apiVersion, kind, plural, namespaced };
}
