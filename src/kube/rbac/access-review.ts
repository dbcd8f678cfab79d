import type { Client } from "../client/client.ts";

/** An RBAC rule. `resource` may name a subresource, as in `deployments/status`. */
export interface RbacRule {
  readonly group: string;
  readonly resource: string;
  readonly verbs: readonly string[];
  /** Limits the rule to one object. */
  readonly name?: string;
}

export interface ServiceAccountRef {
  readonly namespace: string;
  readonly name: string;
}

/** The verbs of `rules` that are not allowed. By default it checks the client's own user, across the cluster. */
export async function missingRules(
  client: Client,
  rules: readonly RbacRule[],
  namespace?: string,
  account?: ServiceAccountRef,
): Promise<RbacRule[]> {
  const missing = await Promise.all(
    rules.map(async (rule) => {
      const allowed = await Promise.all(rule.verbs.map((verb) => isAllowed(client, rule, verb, namespace, account)));
      return { ...rule, verbs: rule.verbs.filter((_, index) => !allowed[index]) };
    }),
  );
  return missing.filter(({ verbs }) => verbs.length > 0);
}

async function isAllowed(
  client: Client,
  rule: RbacRule,
  verb: string,
  namespace: string | undefined,
  account: ServiceAccountRef | undefined,
): Promise<boolean> {
  const [resource, subresource] = rule.resource.split("/");
  const subject = account && {
    user: serviceAccountUsername(account),
    groups: ["system:serviceaccounts", `system:serviceaccounts:${account.namespace}`, "system:authenticated"],
  };
  const resourceAttributes = { group: rule.group, resource, subresource, name: rule.name, verb, namespace };
  return reviewAccess(client, resourceAttributes, subject);
}

/** Asks the server's authorizer about `subject`, or else about the client's own user. */
export async function reviewAccess(client: Client, resourceAttributes: object, subject?: object): Promise<boolean> {
  const review = await client.request({
    method: "POST",
    action: "check access",
    path: `/apis/authorization.k8s.io/v1/${subject ? "" : "self"}subjectaccessreviews`,
    once: false,
    body: { spec: { ...subject, resourceAttributes } },
  });
  return (review as { status: { allowed: boolean } }).status.allowed;
}

/** The name under which the API server knows the client's user. */
export async function whoAmI(client: Client): Promise<string> {
  const review = await client.request({
    method: "POST",
    action: "sign in to the API server",
    path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    once: false,
    body: {},
  });
  return (review as { status: { userInfo: { username: string } } }).status.userInfo.username;
}

export function describeRule({ group, resource, verbs, name }: RbacRule): string {
  const [plural, subresource] = resource.split("/");
  const what = `${plural}${group && `.${group}`}${subresource ? `/${subresource}` : ""}${name ? ` "${name}"` : ""}`;
  return `${verbs.join(", ")} ${what}`;
}

/** The name under which the API server knows a ServiceAccount. */
export function serviceAccountUsername({ namespace, name }: ServiceAccountRef): string {
  return `system:serviceaccount:${namespace}:${name}`;
}
