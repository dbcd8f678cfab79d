/** Lists stored objects together with their views: the same objects as the other served versions show them today. */
import type { JsonObject } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { type Crd, resourceOf, type Version } from "../api/crd.ts";

export interface PageWithViews {
  readonly items: readonly KubeObject[];
  /** The same objects at the same moment, in other versions. */
  readonly views?: readonly { readonly version: Version; readonly objects: readonly JsonObject[] }[];
}

/** How many objects are read singly to tell a webhook that fails for some from one that fails for all. */
const sampleSize = 16;

/**
 * A version that today's webhook cannot list is left out from there on. If it shows no object it has nothing to lose,
 * and otherwise `onPartial` is told.
 */
export async function* pagesWithViews(
  client: Client,
  live: Crd,
  stored: Version,
  others: readonly Version[],
  onPartial: (version: Version) => void,
): AsyncGenerator<PageWithViews> {
  let lists: { version: Version; pages: ReturnType<Client["pages"]> }[] = [];
  let size = 0;
  for await (const { items, first, resourceVersion } of client.pages(resourceOf(live, stored.name))) {
    size = items.length;
    if (first)
      lists = others.map((version) => ({
        version,
        pages: client.pages(resourceOf(live, version.name), {}, { resourceVersion, count: () => size }),
      }));
    const views = [];
    for (const { version, pages } of lists) {
      const next = await pages.next().catch(ignoring(500));
      if (next?.value) views.push({ version, objects: next.value.items.map(withoutManagedFields) });
      if (next === undefined && (!first || (await showsAny(client, live, version, items)))) onPartial(version);
    }
    yield { items, views };
  }
}

async function showsAny(client: Client, live: Crd, { name }: Version, items: readonly KubeObject[]): Promise<boolean> {
  const stride = Math.ceil(items.length / sampleSize);
  const reads = items
    .filter((_, index) => index % stride === 0)
    .map(({ metadata }) => client.get(resourceOf(live, name), metadata).catch(ignoring(500)));
  return (await Promise.all(reads)).some(Boolean);
}

export function withoutManagedFields(object: KubeObject): JsonObject {
  return { ...object, metadata: { ...object.metadata, managedFields: undefined } } as unknown as JsonObject;
}
