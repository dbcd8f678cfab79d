/** Reads CRDs from the cluster. */
import type { Client } from "../../../kube/client/client.ts";
import { Crd, groupOfCrdName, type LiveCrd } from "../api/crd.ts";

export async function requireCrd(client: Client, name: string): Promise<LiveCrd> {
  const crd = await client.get(Crd, { name });
  if (crd === undefined) throw new Error(`there is no CRD ${name}`);
  return crd;
}

/** Reads a CRD that existed earlier in this run. */
export async function rereadCrd(client: Client, name: string): Promise<LiveCrd> {
  const crd = await client.get(Crd, { name });
  if (crd === undefined) throw new Error(`${name} has been deleted`);
  return crd;
}

export async function crdNamesIn(client: Client, groups: readonly (string | undefined)[]): Promise<string[]> {
  const all = await client.list(Crd, { metadataOnly: true });
  return all.map(({ metadata }) => metadata.name).filter((name) => groups.includes(groupOfCrdName(name)));
}
