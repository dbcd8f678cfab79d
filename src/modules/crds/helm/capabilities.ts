/** Discovers the `.Capabilities` that Helm would give a chart in this cluster. */
import type { Client } from "../../../kube/client/client.ts";
import type { Capabilities } from "../api/input.ts";

interface Served {
  readonly responseKind?: { readonly kind: string };
  readonly subresources?: readonly Served[];
}

interface GroupList {
  readonly items?: readonly {
    readonly metadata?: { readonly name?: string };
    readonly versions?: readonly { readonly version: string; readonly resources?: readonly Served[] }[];
  }[];
}

const aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

export async function capabilitiesOf(client: Client): Promise<Capabilities> {
  const get = <T>(path: string, accept?: string): Promise<T> =>
    client.request({ method: "GET", path, accept, action: "discover the cluster's capabilities" }) as Promise<T>;
  const [{ gitVersion }, ...lists] = await Promise.all([
    get<{ gitVersion: string }>("/version"),
    get<GroupList>("/api", aggregated),
    get<GroupList>("/apis", aggregated),
  ]);
  const apiVersions = lists
    .flatMap(({ items = [] }) => items)
    .flatMap(({ metadata, versions = [] }) =>
      versions.flatMap(({ version, resources = [] }) => {
        const apiVersion = metadata?.name ? `${metadata.name}/${version}` : version;
        return [apiVersion, ...resources.flatMap(kindsOf).map((kind) => `${apiVersion}/${kind}`)];
      }),
    );
  return { kubeVersion: gitVersion, apiVersions: [...new Set(apiVersions)] };
}

function kindsOf({ responseKind, subresources = [] }: Served): string[] {
  return [...(responseKind?.kind ? [responseKind.kind] : []), ...subresources.flatMap(kindsOf)];
}
