import type { Client } from "../kube/client/client.ts";
import { describeRule, missingRules, type RbacRule, type ServiceAccountRef } from "../kube/rbac/access-review.ts";
import type { Scope } from "./controller/cache.ts";
import { leaseName } from "./manager/leader-election.ts";
import type { Module } from "./manager/module.ts";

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

export interface Need {
  readonly rights: readonly RbacRule[];
  /** Absent means across the cluster. */
  readonly namespace: string | undefined;
}

/** For a certificate that the operator keeps in `secret`, in its own namespace. */
export function selfIssuedNeeds(
  options: {
    readonly secret: string;
    readonly configurations: readonly { readonly type: "mutating" | "validating"; readonly name: string }[];
  },
  namespace: string,
): Need[] {
  return [
    { namespace, rights: certificateRules(options.secret) },
    {
      namespace: undefined,
      rights: options.configurations.flatMap(({ type, name }) => webhookConfigurationRules(type, name)),
    },
  ];
}

/** What an operator checks before it starts. */
export function needsOf(options: {
  readonly modules: readonly Module[];
  readonly scope: Scope;
  readonly namespace: string;
  readonly leaderElect: boolean;
  readonly secureMetrics?: boolean;
}): Need[] {
  const { modules, scope, namespace, leaderElect, secureMetrics } = options;
  const rights = [...eventRules, ...modules.flatMap((module) => module.rbacRules)];
  const leases = leaderElect ? modules.flatMap(({ name }) => leaseRules(leaseName(name, scope))) : [];
  const watched = scope === "all" ? [undefined] : scope;
  return [
    ...watched.map((where) => ({ rights, namespace: where })),
    { rights: leases, namespace },
    { rights: secureMetrics ? callerAuthRules : [], namespace: undefined },
  ];
}

/** In words, each right that is lacking: for `account`, or else for the client's own user. */
export async function unmetNeeds(
  client: Client,
  needs: readonly Need[],
  account?: ServiceAccountRef,
): Promise<string[]> {
  const lacking = await Promise.all(
    needs.map(async ({ rights, namespace }) => {
      const where = namespace === undefined ? "across the cluster" : `in namespace ${namespace}`;
      return (await missingRules(client, rights, namespace, account)).map((right) => `${describeRule(right)} ${where}`);
    }),
  );
  return [...new Set(lacking.flat())];
}

/** Throws one error that lists everything `self` lacks. */
export async function requireRules(client: Client, self: string, needs: readonly Need[]): Promise<void> {
  const list = await unmetNeeds(client, needs);
  if (list.length === 0) return;
  throw new Error(
    `${self} is not allowed to ${list.join("; ")}. Grant that, as the keelson chart's roles do, or narrow --watch-namespace`,
  );
}
