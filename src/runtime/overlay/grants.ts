/** Evaluates RBAC objects, for roles and bindings that the server does not have yet. */
import { type LabelSelector, matchesSelector } from "../../formats/selector.ts";
import type { KubeObject, Resource } from "../../kube/objects/object.ts";
import { serviceAccountUsername } from "../../kube/rbac/access-review.ts";
import { idOfObject } from "./objects.ts";
import type { View } from "./view.ts";

/** A request, as an access review describes it. */
export interface Access {
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  readonly subresource?: string;
  readonly namespace?: string;
  readonly name?: string;
}

type PolicyRule = Partial<Record<"apiGroups" | "resources" | "verbs" | "resourceNames", readonly string[] | null>>;

interface Role extends KubeObject {
  readonly rules?: readonly PolicyRule[] | null;
  readonly aggregationRule?: { readonly clusterRoleSelectors?: readonly LabelSelector[] };
}

interface Binding extends KubeObject {
  readonly roleRef: { readonly kind: string; readonly name: string };
  readonly subjects?: readonly { readonly kind: string; readonly name: string; readonly namespace?: string }[] | null;
}

/** What one binding gives. */
export interface Grant {
  /** Absent for the whole cluster. */
  readonly namespace: string | undefined;
  readonly rules: readonly PolicyRule[];
  /** The ids of the binding and of its roles. */
  readonly ids: readonly string[];
}

export const rbacGroup = "rbac.authorization.k8s.io";

const resourceOf = (kind: string): Resource => ({
  apiVersion: `${rbacGroup}/v1`,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced: !kind.startsWith("Cluster"),
});

/** The groups of a ServiceAccount's user. */
export function groupsOf(user: string): string[] {
  return ["system:serviceaccounts", `system:serviceaccounts:${user.split(":")[2]}`, "system:authenticated"];
}

export async function grantsOf(view: View, user: string): Promise<Grant[]> {
  const lists = await Promise.all(["ClusterRoleBinding", "RoleBinding"].map((kind) => view.list(resourceOf(kind))));
  const bindings = (lists.flat() as unknown as Binding[]).filter((binding) => binds(binding, user));
  return Promise.all(
    bindings.map(async (binding) => {
      const { namespace } = binding.metadata;
      const { kind, name } = binding.roleRef;
      const role = await view.get(resourceOf(kind), { name, namespace: kind === "Role" ? namespace : undefined });
      const roles = role === undefined ? [] : await withAggregated(view, role);
      const rules = roles.flatMap((one) => (one.aggregationRule ? [] : (one.rules ?? [])));
      return { namespace, rules, ids: [binding, ...roles].map(idOfObject) };
    }),
  );
}

async function withAggregated(view: View, role: Role): Promise<Role[]> {
  const all: readonly Role[] = role.aggregationRule ? await view.list(resourceOf("ClusterRole")) : [];
  const found = new Set([role]);
  for (const { aggregationRule } of found)
    for (const selector of aggregationRule?.clusterRoleSelectors ?? [])
      for (const one of all) if (matchesSelector(selector, one.metadata.labels)) found.add(one);
  return [...found];
}

function binds({ subjects, metadata }: Binding, user: string): boolean {
  return (subjects ?? []).some(({ kind, name, namespace }) => {
    if (kind === "Group") return groupsOf(user).includes(name);
    const account = { namespace: namespace || (metadata.namespace ?? ""), name };
    return user === (kind === "ServiceAccount" ? serviceAccountUsername(account) : name);
  });
}

export function allows(grants: readonly Grant[], access: Access): boolean {
  const { verb, group, resource, subresource, namespace, name } = access;
  const has = (list: readonly string[] | null | undefined, ...wanted: string[]): boolean =>
    list?.some((one) => one === "*" || wanted.includes(one)) === true;
  const resources = subresource ? [`${resource}/${subresource}`, `*/${subresource}`] : [resource];
  return grants
    .filter((grant) => grant.namespace === undefined || grant.namespace === namespace)
    .flatMap(({ rules }) => rules)
    .some(
      (rule) =>
        has(rule.verbs, verb) &&
        has(rule.apiGroups, group) &&
        has(rule.resources, ...resources) &&
        (!rule.resourceNames?.length || (name !== undefined && rule.resourceNames.includes(name))),
    );
}
