/** Lists the objects of a CRD. */

import type { Client } from "../../../kube/client/client.ts";
import type { Page } from "../../../kube/client/pages.ts";
import { type KubeObject, keyOf, type ObjectRef, type Resource } from "../../../kube/objects/object.ts";
import { Crd, resourceOf, servedResourceOf, servedVersionsOf } from "../api/crd.ts";

/** Lists a CRD's objects in one version, a page at a time. A page with `first` replaces all earlier ones. */
export type ObjectLister = (version: string) => AsyncIterable<Pick<Page<KubeObject>, "items" | "first">>;

const progressEvery = 10_000;

export function objectLister(client: Client, crd: Crd, { metadataOnly = false } = {}): ObjectLister {
  return (version) => client.pages(resourceOf(crd, version), { metadataOnly });
}

export function filteredLister(list: ObjectLister, isWanted: (object: KubeObject) => boolean): ObjectLister {
  return async function* (version) {
    for await (const { items, first } of list(version)) yield { items: items.filter(isWanted), first };
  };
}

export async function firstObject(list: ObjectLister, version: string): Promise<KubeObject | undefined> {
  for await (const { items } of list(version)) if (items.length > 0) return items[0];
  return undefined;
}

/** `isWanted` sees metadata only. Empty if the CRD serves no version. */
export async function objectRefs(
  client: Client,
  crd: Crd,
  isWanted: (object: KubeObject) => boolean = () => true,
): Promise<ObjectRef[]> {
  const [served] = servedVersionsOf(crd);
  if (served === undefined) return [];
  let refs: ObjectRef[] = [];
  for await (const { items, first } of objectLister(client, crd, { metadataOnly: true })(served.name))
    refs = (first ? [] : refs).concat(
      items.filter(isWanted).map(({ metadata: { namespace, name } }) => ({ namespace, name })),
    );
  return refs;
}

export async function objectsByKey(client: Client, resource: Resource): Promise<Map<string, KubeObject>> {
  return new Map((await client.list(resource)).map((object) => [keyOf(object.metadata), object]));
}

/** Empty if there is no such CRD. */
export async function metadataOf(client: Client, name: string): Promise<KubeObject[]> {
  const crd = await client.get(Crd, { name });
  return crd ? client.list(servedResourceOf(crd), { metadataOnly: true }) : [];
}

export function listProgress(crd: Crd, progress: (text: string) => void): (version: string, count: number) => void {
  return (version, count) => {
    if (count > 0 && count % progressEvery === 0) progress(`${crd.metadata.name} ${version}: ${count} objects read`);
  };
}
