import type { Client } from "../kube/client.ts";
import { describeRight, missingRights, type Right } from "../kube/rights.ts";

/** In each watched namespace. */
export const eventRights: readonly Right[] = [{ group: "", resource: "events", verbs: ["create", "patch"] }];

/** For a module that follows CRDs. Without it, a new kind is noticed within 30 s and not at once. */
export const crdRights: readonly Right[] = [
  { group: "apiextensions.k8s.io", resource: "customresourcedefinitions", verbs: ["list", "watch"] },
];

/** In the operator's namespace. RBAC cannot limit `create` to a name. */
export function leaseRights(name: string): Right[] {
  const leases = { group: "coordination.k8s.io", resource: "leases" };
  return [
    { ...leases, verbs: ["create"] },
    { ...leases, verbs: ["get", "update"], name },
  ];
}

/** For a self-issued certificate: its Secret, in the operator's namespace. */
export function certificateRights(secret: string): Right[] {
  return [{ group: "", resource: "secrets", verbs: ["get", "update"], name: secret }];
}

/** For a self-issued certificate: a configuration that is to trust it. */
export function configurationRights(type: "mutating" | "validating", name: string): Right[] {
  return [
    { group: "admissionregistration.k8s.io", resource: `${type}webhookconfigurations`, verbs: ["get", "patch"], name },
  ];
}

export interface Need {
  readonly rights: readonly Right[];
  /** Absent means across the cluster. */
  readonly namespace: string | undefined;
}

/** Throws one error that lists everything `self` lacks. */
export async function requireRights(client: Client, self: string, needs: readonly Need[]): Promise<void> {
  const lacking = await Promise.all(
    needs.map(async ({ rights, namespace }) => {
      const where = namespace === undefined ? "across the cluster" : `in namespace ${namespace}`;
      return (await missingRights(client, rights, namespace)).map((right) => `${describeRight(right)} ${where}`);
    }),
  );
  const list = [...new Set(lacking.flat())];
  if (list.length === 0) return;
  throw new Error(
    `${self} is not allowed to ${list.join("; ")}. Grant that, as the keelson chart's roles do, or narrow --watch-namespace`,
  );
}
