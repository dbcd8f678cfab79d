import type { Client } from "../../../../kube/client/client.ts";
import { resourcePath } from "../../../../kube/client/paths.ts";
import { type ClusterAccess, type Credentials, cachedCredentials } from "../../../../kube/config/access.ts";
import { ServiceAccount } from "../../../../kube/objects/kinds.ts";
import { keyOf, type ObjectRef } from "../../../../kube/objects/object.ts";

/** Longer than the longest watch, which ends when its token does. */
const tokenSeconds = 7200;
const renewAfterMs = 300_000;
const tokenHint = "give --token, or --service-account NAMESPACE/NAME to request one";

export function givenToken(token: string): Credentials {
  if (!/^[!-~]+$/.test(token)) throw new Error("--token is empty, or holds characters that no token has");
  return { current: async () => ({ authorization: `Bearer ${token}` }), rejected: () => undefined };
}

export function serviceAccountToken(client: Client, serviceAccount: ObjectRef): Credentials {
  return cachedCredentials(async () => {
    const answer = await client.request({
      method: "POST",
      action: `request a token for ServiceAccount ${keyOf(serviceAccount)}`,
      path: resourcePath(ServiceAccount, serviceAccount.namespace, serviceAccount.name, "token"),
      body: { spec: { expirationSeconds: tokenSeconds } },
    });
    const { token } = (answer as { status: { token: string } }).status;
    return { credential: { authorization: `Bearer ${token}` }, expiresAtMs: Date.now() + renewAfterMs };
  });
}

export async function kubeconfigToken({ credentials, impersonate }: ClusterAccess): Promise<Credentials> {
  // Sending the bare token would act as the real user, not as the impersonated one.
  if (impersonate !== undefined) {
    throw new Error(`the kubeconfig impersonates ${impersonate.user}, but views need a user's own token; ${tokenHint}`);
  }
  if (!(await credentials.current()).authorization?.startsWith("Bearer ")) {
    throw new Error(`views need a bearer token, and the kubeconfig's user has none; ${tokenHint}`);
  }
  return credentials;
}
