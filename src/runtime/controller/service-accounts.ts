import { isDnsLabel, isDnsSubdomain } from "../../formats/names.ts";
import { identityOnly } from "../../kube/cache/trim.ts";
import { ServiceAccount } from "../../kube/objects/kinds.ts";
import type { ServiceAccountRef } from "../../kube/rbac/access-review.ts";
import type { ReconcileContext } from "./controller.ts";

/**
 * Ask before acting as an account: the server lets anyone be impersonated, whether or not they exist. The object being
 * reconciled runs again when the answer changes. Throws `UnavailableError` if accounts cannot be read.
 */
export async function serviceAccountExists(
  { namespace, name }: ServiceAccountRef,
  { watch }: ReconcileContext,
): Promise<boolean> {
  if (!isDnsLabel(namespace) || !isDnsSubdomain(name)) return false;
  const accounts = await watch({ ...ServiceAccount, namespace, name, metadataOnly: true, trim: identityOnly() });
  return accounts.get({ namespace, name }) !== undefined;
}
