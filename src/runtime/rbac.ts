/** The RBAC rules that the runtime itself needs, and the check that a user has them. */
import type { Client } from "../kube/client/client.ts";
import { describeRule, missingRules, type RbacRule, type ServiceAccountRef } from "../kube/rbac/access-review.ts";

/** In each watched namespace. */
export const eventRules: readonly RbacRule[] = [{ group: "", resource: "events", verbs: ["create", "patch"] }];

/** For a module that follows CRDs. Without it, a new kind is noticed within 30 s and not at once. */
export const crdRules: readonly RbacRule[] = [
  { group: "apiextensions.k8s.io", resource: "customresourcedefinitions", verbs: ["list", "watch"] },
];

/** Across the cluster: to tell who calls the view server or secure metrics, and what they may do. */
export const callerAuthRules: readonly RbacRule[] = [
  { group: "authentication.k8s.io", resource: "tokenreviews", verbs: ["create"] },
  { group: "authorization.k8s.io", resource: "subjectaccessreviews", verbs: ["create"] },
];

/** In the operator's namespace. RBAC cannot limit `create` to a name. */
export function leaseRules(name: string): RbacRule[] {
  const leases = { group: "coordination.k8s.io", resource: "leases" };
  return [
    { ...leases, verbs: ["create"] },
    { ...leases, verbs: ["get", "update"], name },
  ];
}

/** For a self-issued certificate: its Secret, in the operator's namespace. */
export function certificateRules(secret: string): RbacRule[] {
  return [{ group: "", resource: "secrets", verbs: ["get", "update"], name: secret }];
}

/** For a self-issued certificate: a configuration that is to trust it. */
export function webhookConfigurationRules(type: "mutating" | "validating", name: string): RbacRule[] {
  return [
    { group: "admissionregistration.k8s.io", resource: `${type}webhookconfigurations`, verbs: ["get", "patch"], name },
  ];
}

export interface ScopedRules {
  readonly rules: readonly RbacRule[];
  /** Absent means across the cluster. */
  readonly namespace: string | undefined;
}

/** For a certificate that the operator keeps in `secret`, in its own namespace. */
export function selfIssuedRules(
  options: {
    readonly secret: string;
    readonly configurations: readonly { readonly type: "mutating" | "validating"; readonly name: string }[];
  },
  namespace: string,
): ScopedRules[] {
  return [
    { namespace, rules: certificateRules(options.secret) },
    {
      namespace: undefined,
      rules: options.configurations.flatMap(({ type, name }) => webhookConfigurationRules(type, name)),
    },
  ];
}

/** In words, each rule that is missing: for `account`, or else for the client's own user. */
export async function describeMissingRules(
  client: Client,
  required: readonly ScopedRules[],
  account?: ServiceAccountRef,
): Promise<string[]> {
  const missing = await Promise.all(
    required.map(async ({ rules, namespace }) => {
      const where = namespace === undefined ? "across the cluster" : `in namespace ${namespace}`;
      return (await missingRules(client, rules, namespace, account)).map((rule) => `${describeRule(rule)} ${where}`);
    }),
  );
  return [...new Set(missing.flat())];
}

/** Throws one error that lists everything `self` lacks. */
export async function requireRules(client: Client, self: string, required: readonly ScopedRules[]): Promise<void> {
  const list = await describeMissingRules(client, required);
  if (list.length === 0) return;
  throw new Error(
    `${self} is not allowed to ${list.join("; ")}. Grant that, as the keelson chart's roles do, or narrow --watch-namespace`,
  );
}
