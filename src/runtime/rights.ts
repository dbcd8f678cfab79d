import type { Client } from "../kube/client.ts";
import { describeRight, missingRights, type Right } from "../kube/rights.ts";

/** In each watched namespace. */
export const eventRights: readonly Right[] = [{ group: "", resource: "events", verbs: ["create", "patch"] }];

/** In the operator's namespace. RBAC cannot limit `create` to a name. */
export function leaseRights(name: string): Right[] {
  const leases = { group: "coordination.k8s.io", resource: "leases" };
  return [
    { ...leases, verbs: ["create"] },
    { ...leases, verbs: ["get", "update"], name },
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
