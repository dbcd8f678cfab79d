/** Turns what a ServiceAccount has to do into the least RBAC rules that allow it. */

/** An absent namespace or name is any. `resource` may name a subresource, as in `deployments/status`. */
export interface Grant {
  readonly namespace?: string;
  readonly group: string;
  readonly resource: string;
  readonly name?: string;
  readonly verb: string;
}

export interface PolicyRule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly resourceNames?: readonly string[];
  readonly verbs: readonly string[];
}

const verbOrder = ["get", "list", "watch", "create", "update", "patch", "delete"];

/**
 * The rules for each namespace, with those for the whole cluster first. A grant that a wider one covers is left out.
 * Rules come in the order of their grants.
 */
export function leastRules(grants: readonly Grant[]): { namespace: string | undefined; rules: PolicyRule[] }[] {
  const needed = grants.filter((grant) => !grants.some((other) => implies(other, grant) && !implies(grant, other)));
  return [...new Set(needed.map(({ namespace }) => namespace ?? ""))].sort().map((namespace) => ({
    namespace: namespace || undefined,
    rules: rulesFor(needed.filter((grant) => (grant.namespace ?? "") === namespace)),
  }));
}

function implies(wide: Grant, narrow: Grant): boolean {
  return (
    wide.group === narrow.group &&
    wide.resource === narrow.resource &&
    wide.verb === narrow.verb &&
    (wide.namespace === undefined || wide.namespace === narrow.namespace) &&
    (wide.name === undefined || wide.name === narrow.name)
  );
}

/** Named objects of one resource share a rule if they need the same verbs. */
function rulesFor(grants: readonly Grant[]): PolicyRule[] {
  const rules = new Map<string, PolicyRule>();
  for (const { group, resource, name } of grants) {
    const same = grants.filter((other) => other.group === group && other.resource === resource && other.name === name);
    const verbs = verbOrder.filter((verb) => same.some((other) => other.verb === verb));
    const key = JSON.stringify([group, resource, name === undefined, verbs]);
    const names = name === undefined ? undefined : [...new Set([...(rules.get(key)?.resourceNames ?? []), name])];
    rules.set(key, { apiGroups: [group], resources: [resource], ...(names && { resourceNames: names.sort() }), verbs });
  }
  return [...rules.values()];
}
