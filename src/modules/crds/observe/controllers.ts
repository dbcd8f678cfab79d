/** Looks for signs of a controller that could act on a restored object before the object is complete. */
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { Pod } from "../../../kube/objects/kinds.ts";
import { fieldSetOf, leafPathsOf, managedFieldsOf } from "../../../kube/objects/managed-fields.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import type { Crd } from "../api/crd.ts";
import { stagingManager } from "../api/staging.ts";

interface Role extends KubeObject {
  readonly aggregationRule?: object;
  readonly rules?: readonly Partial<Record<"apiGroups" | "resources" | "verbs", readonly string[]>>[] | null;
}

interface Binding extends KubeObject {
  readonly roleRef: { readonly kind: string; readonly name: string };
  readonly subjects?: readonly { readonly kind: string; readonly name: string; readonly namespace?: string }[];
}

/** Field managers that are command-line tools, and not controllers. */
const tools = new RegExp(`^(kubectl(-.*)?|helm|before-first-apply|${stagingManager})$`);

/** The managers that wrote what only a controller usually does: the status, a finalizer or an owner reference. */
export function controllersIn(objects: Iterable<KubeObject>): string[] {
  const isControllers = /^\.(status|metadata\.(finalizers|ownerReferences))\b/;
  const managers = [...objects]
    .flatMap(managedFieldsOf)
    .filter((entry) => leafPathsOf(fieldSetOf(entry)).some((path) => isControllers.test(path)))
    .map(({ manager }) => String(manager));
  return [...new Set(managers)].filter((manager) => !tools.test(manager));
}

/**
 * One running pod of each ServiceAccount that may watch and write the CRD's objects in one of `namespaces`. Its role
 * must name the API group, as an operator's does. Roles and pods that the user may not list are ignored.
 */
export async function runningControllersOf(
  client: Client,
  crd: Crd,
  namespaces: ReadonlySet<string | undefined>,
): Promise<string[]> {
  const list = async <T extends KubeObject>(...kinds: string[]): Promise<T[]> => {
    const lists = kinds.map((kind) =>
      client.list<T>({ apiVersion: "rbac.authorization.k8s.io/v1", kind }).catch(ignoring(403)),
    );
    return (await Promise.all(lists)).flatMap((items) => items ?? []);
  };
  const roles = (await list<Role>("ClusterRole", "Role")).filter((role) => isForController(role, crd));
  const bindings = roles.length > 0 ? await list<Binding>("ClusterRoleBinding", "RoleBinding") : [];
  const serviceAccounts = bindings
    .filter(({ metadata: { namespace } }) => namespace === undefined || namespaces.has(namespace))
    .filter(({ metadata, roleRef }) => {
      const key = keyOf({ namespace: roleRef.kind === "Role" ? metadata.namespace : undefined, name: roleRef.name });
      return roles.some((role) => keyOf(role.metadata) === key);
    })
    .flatMap(({ metadata, subjects = [] }) => subjects.map((one) => ({ namespace: metadata.namespace, ...one })))
    .filter(({ kind }) => kind === "ServiceAccount");
  const found = new Set<string>();
  for (const { namespace, name } of serviceAccounts) {
    const pods = await client.list(Pod, { namespace, fieldSelector: "status.phase=Running" }).catch(ignoring(403));
    const pod = pods?.find(({ spec }) => spec.serviceAccountName === name);
    if (pod) found.add(`Pod ${keyOf(pod.metadata)}`);
  }
  return [...found];
}

/** An aggregated role, such as `edit`, is for people and their pipelines. */
function isForController({ aggregationRule, rules }: Role, { spec }: Crd): boolean {
  const { plural } = spec.names;
  const verbs = (aggregationRule ? [] : (rules ?? []))
    .filter(({ apiGroups }) => apiGroups?.includes(spec.group))
    .filter(({ resources }) => resources?.some((one) => [plural, `${plural}/status`, "*"].includes(one)))
    .flatMap((rule) => rule.verbs ?? []);
  return verbs.includes("*") || (verbs.includes("watch") && (verbs.includes("update") || verbs.includes("patch")));
}
