import { Client } from "../../kube/client/client.ts";
import { type ClusterChoice, locateCluster } from "../../kube/config/locate.ts";

/** Runs `use` with a client and the namespace that the flags or the context choose, then closes the client. */
export async function connected<T>(
  flags: ClusterChoice & { readonly namespace?: string },
  use: (client: Client, namespace: string) => Promise<T>,
): Promise<T> {
  const access = await locateCluster(flags);
  const client = Client.connect(access);
  return use(client, flags.namespace ?? access.namespace ?? "default").finally(() => client.close());
}
