/** `keelson patch rbac`: the least roles that a Patch's ServiceAccount needs, worked out from the spec alone. */

import { fitName } from "../../../formats/names.ts";
import type { Client } from "../../../kube/client/client.ts";
import { guessResource, KnownKinds } from "../../../kube/objects/known-kinds.ts";
import { groupOf, type Kind, keyOf } from "../../../kube/objects/object.ts";
import { type Grant, leastRules, type PolicyRule } from "../../../kube/rbac/least-rules.ts";
import { type Entry, isTemplated, parseEntries, type TemplateField } from "../api/entry.ts";
import { type Patch, serviceAccountOf } from "../api/kind.ts";
import { type Manifest, requirePatchesIn } from "./manifests.ts";

export interface Roles {
  /** Roles, ClusterRoles and their bindings. */
  readonly objects: readonly object[];
  /** What had to be guessed. */
  readonly notes: readonly string[];
}

export interface RolePlanner {
  /** Asks a cluster about the kinds that are neither built in nor among the files. Otherwise they are guessed. */
  discoverKinds(client: Client): Promise<void>;
  /** `namespace` is for the Patches that name none. */
  roles(namespace: string): Roles;
}

/** An absent namespace or name means any. */
interface Access extends Kind {
  readonly namespace?: string;
  readonly name?: string;
  /** The spec gives a namespace, which suggests that an unknown kind has them. */
  readonly looksNamespaced: boolean;
  readonly verbs: readonly string[];
}

const rbacGroup = "rbac.authorization.k8s.io";
const readVerbs = ["get", "list", "watch"];

/** Throws if a Patch among `manifests` is malformed. */
export function planRoles(manifests: readonly Manifest[]): RolePlanner {
  const kinds = new KnownKinds(manifests.map(({ object }) => object));
  const unknown = requirePatchesIn(manifests, "default")
    .flatMap((patch) => parseEntries(patch).valid.flatMap(accessesOf))
    .filter((kind) => kinds.find(kind) === undefined);
  return {
    async discoverKinds(client): Promise<void> {
      for (const { apiVersion, kind } of unknown) {
        const resource = await client.discovery.resolve({ apiVersion, kind }).catch(() => undefined);
        if (resource !== undefined) kinds.add(resource);
      }
    },
    roles(namespace): Roles {
      const all = requirePatchesIn(manifests, namespace).map((patch) => leastRoles(patch, kinds));
      return { objects: all.flatMap(({ objects }) => objects), notes: all.flatMap(({ notes }) => notes) };
    },
  };
}

function leastRoles(patch: Patch, kinds: KnownKinds): Roles {
  const { valid, invalid } = parseEntries(patch);
  for (const [name, failure] of invalid)
    throw new Error(`Patch ${keyOf(patch.metadata)}: ${failure.within(`entry ${name}`).message}`);
  const notes = new Set<string>();
  for (const entry of valid) {
    if (lookupsOf(entry).some(({ apiVersion, kind }) => !apiVersion || !kind))
      notes.add(
        `entry ${entry.name} looks up a kind that its template works out; add get, list and watch on it yourself`,
      );
  }
  const grants = valid.flatMap(accessesOf).flatMap((access): Grant[] => {
    const resource = kinds.find(access) ?? guessResource(access, access.looksNamespaced);
    if (kinds.find(access) === undefined) {
      const scope = resource.namespaced ? "namespaced" : "cluster-wide";
      notes.add(`${access.kind} is taken to be ${resource.plural}, ${scope}; to be sure, add its CRD with -f`);
    }
    const namespace = resource.namespaced ? access.namespace : undefined;
    return access.verbs.map((verb) => ({
      namespace,
      group: groupOf(resource),
      resource: resource.plural,
      name: access.name,
      verb,
    }));
  });
  const account = serviceAccountOf(patch);
  if (account.name === "default" && grants.some(({ group, resource }) => group === "" && resource === "secrets"))
    throw new Error(
      `Patch ${keyOf(patch.metadata)} needs rights on Secrets, and every pod of the namespace would get them through the account default. Run kubectl create serviceaccount NAME -n ${account.namespace}, and set spec.serviceAccountRef.name; a Patch that exists must be created anew for that`,
    );
  const objects = leastRules(grants).flatMap(({ namespace, rules }) => roleAndBinding(patch, namespace, rules));
  return { objects, notes: [...notes].map((note) => `Patch ${keyOf(patch.metadata)}: ${note}`) };
}

function lookupsOf({ text, sources }: Entry): TemplateField["template"]["lookups"] {
  const fields = [text, ...sources.flatMap(({ name, namespace }) => [name, namespace])];
  return fields.flatMap(({ template }) => template.lookups);
}

function accessesOf(entry: Entry): Access[] {
  const { apiVersion, kind, namespace, everyNamespace, name } = entry.targets;
  const known = (text: TemplateField): string | undefined => {
    if (!isTemplated(text)) return text.source || undefined;
    const [, field] = /^\{\{-?\s*\.metadata\.(name|namespace)\s*-?\}\}$/.exec(text.source) ?? [];
    return field === "name" ? name : field === "namespace" ? namespace : undefined;
  };
  const sources = entry.sources.map((source) => ({
    apiVersion: source.apiVersion,
    kind: source.kind,
    namespace: known(source.namespace),
    name: known(source.name),
    looksNamespaced: source.namespace.source !== "",
    verbs: readVerbs,
  }));
  const lookups = lookupsOf(entry).flatMap((call) => {
    if (!call.apiVersion || !call.kind) return [];
    const where = { namespace: call.namespace || undefined, name: call.name || undefined };
    const verbs = call.name === "" ? ["list", "watch"] : readVerbs;
    return [{ apiVersion: call.apiVersion, kind: call.kind, ...where, looksNamespaced: call.namespace !== "", verbs }];
  });
  const looksNamespaced = namespace !== undefined || everyNamespace === true;
  const target = { apiVersion, kind, namespace, name, looksNamespaced, verbs: [...readVerbs, "patch"] };
  return [target, ...sources, ...lookups];
}

function roleAndBinding(patch: Patch, namespace: string | undefined, rules: readonly PolicyRule[]): object[] {
  const kind = namespace === undefined ? "ClusterRole" : "Role";
  const account = serviceAccountOf(patch);
  const metadata = { name: fitName(`keelson-patch.${account.namespace}.${patch.metadata.name}`, 253), namespace };
  const apiVersion = `${rbacGroup}/v1`;
  return [
    { apiVersion, kind, metadata, rules },
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: rbacGroup, kind, name: metadata.name },
      subjects: [{ kind: "ServiceAccount", ...account }],
    },
  ];
}
