/** The least that a Patch's account must be granted, worked out from the spec alone. */
import { fitName } from "../../../formats/names.ts";
import { guessResource, type KnownKinds } from "../../../kube/objects/known-kinds.ts";
import { groupOf, type Kind, keyOf } from "../../../kube/objects/object.ts";
import { type Grant, leastRules, type Rule } from "../../../kube/rbac/least-rules.ts";
import { type Entry, entriesOf, isTemplated, type Text } from "../api/entry.ts";
import { accountOf, type Patch } from "../api/kind.ts";

/** An absent namespace or name is any. */
interface Need extends Kind {
  readonly namespace?: string;
  readonly name?: string;
  /** The spec gives a namespace, which suggests that an unknown kind has them. */
  readonly looksNamespaced: boolean;
  readonly verbs: readonly string[];
}

const rbacGroup = "rbac.authorization.k8s.io";
const read = ["get", "list", "watch"];

export function kindsUsedBy(patch: Patch): Kind[] {
  return entriesOf(patch)
    .usable.flatMap(needsOf)
    .map(({ apiVersion, kind }) => ({ apiVersion, kind }));
}

export function leastRoles(patch: Patch, kinds: KnownKinds): { objects: object[]; notes: string[] } {
  const { usable, invalid } = entriesOf(patch);
  for (const [name, failure] of invalid)
    throw new Error(`Patch ${keyOf(patch.metadata)}: ${failure.within(`entry ${name}`).message}`);
  const notes = new Set<string>();
  for (const { name, ...entry } of usable) {
    if (textsOf(entry).some(({ template }) => template.lookups.some(({ apiVersion, kind }) => !apiVersion || !kind)))
      notes.add(`entry ${name} looks up a kind that its template works out; add get, list and watch on it yourself`);
  }
  const grants = usable.flatMap(needsOf).flatMap((need): Grant[] => {
    const resource = kinds.find(need) ?? guessResource(need, need.looksNamespaced);
    if (kinds.find(need) === undefined) {
      const scope = resource.namespaced ? "namespaced" : "cluster-wide";
      notes.add(`${need.kind} is taken to be ${resource.plural}, ${scope}; to be sure, add its CRD with -f`);
    }
    const namespace = resource.namespaced ? need.namespace : undefined;
    return need.verbs.map((verb) => ({
      namespace,
      group: groupOf(resource),
      resource: resource.plural,
      name: need.name,
      verb,
    }));
  });
  const account = accountOf(patch);
  if (account.name === "default" && grants.some(({ group, resource }) => group === "" && resource === "secrets"))
    throw new Error(
      `Patch ${keyOf(patch.metadata)} needs rights on Secrets, and every pod of the namespace would get them through the account default. Run kubectl create serviceaccount NAME -n ${account.namespace}, and set spec.serviceAccountRef.name; a Patch that exists must be created anew for that`,
    );
  const objects = leastRules(grants).flatMap(({ namespace, rules }) => roleAndBinding(patch, namespace, rules));
  return { objects, notes: [...notes] };
}

function textsOf({ text, sources }: Pick<Entry, "text" | "sources">): Text[] {
  return [text, ...sources.flatMap(({ name, namespace }) => [name, namespace])];
}

function needsOf(entry: Entry): Need[] {
  const { apiVersion, kind, namespace, everyNamespace, name } = entry.targets;
  const known = (text: Text): string | undefined => {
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
    verbs: read,
  }));
  const lookups = textsOf(entry)
    .flatMap(({ template }) => template.lookups)
    .flatMap((call) => {
      if (!call.apiVersion || !call.kind) return [];
      const where = { namespace: call.namespace || undefined, name: call.name || undefined };
      const verbs = call.name === "" ? ["list", "watch"] : read;
      return [
        { apiVersion: call.apiVersion, kind: call.kind, ...where, looksNamespaced: call.namespace !== "", verbs },
      ];
    });
  return [
    {
      apiVersion,
      kind,
      namespace,
      name,
      looksNamespaced: namespace !== undefined || everyNamespace === true,
      verbs: [...read, "patch"],
    },
    ...sources,
    ...lookups,
  ];
}

function roleAndBinding(patch: Patch, namespace: string | undefined, rules: readonly Rule[]): object[] {
  const kind = namespace === undefined ? "ClusterRole" : "Role";
  const account = accountOf(patch);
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
