/** Reads a list in pages that are bounded by bytes. */
import { isJsonObject, type Json } from "../../formats/json.ts";
import { hasCode, NetworkError, TooLargeError } from "../errors.ts";
import { type KubeObject, type Resource, withKind } from "../objects/object.ts";
import type { ApiRequest } from "../transport/api.ts";
import { ListSplitter } from "./list-splitter.ts";
import { collectionRequest, type Query } from "./paths.ts";

export interface Page<T> {
  readonly items: readonly T[];
  /** Empty for a kind that has none. */
  readonly resourceVersion: string;
  /** A first page can come again, when the list had to start over: forget the pages before it. */
  readonly first: boolean;
}

export interface PageOptions<T> {
  /** Lists the objects as they were at exactly this version, which the server keeps for about five minutes. */
  readonly resourceVersion?: string;
  /** How many objects the next page has, whatever their size. For a list whose pages must line up with those of another. */
  readonly count?: () => number;
  /** False if the caller has no use for `metadata.managedFields`, which some objects then lack. */
  readonly managedFields?: boolean;
  /** Gets each object as it arrives, and returns what the page holds of it. */
  readonly keep?: (object: T) => T | undefined;
  /** Called with the bytes that have arrived so far. If it throws, the rest is not read. */
  readonly onProgress?: (bytes: number) => void;
}

type Read = <R>(request: ApiRequest, read: (body: AsyncIterable<Buffer>) => Promise<R>) => Promise<R>;

interface Received<T> {
  readonly items: T[];
  /** Includes the objects that `keep` dropped. */
  count: number;
  bytes: number;
}

interface ListMeta {
  readonly resourceVersion?: string;
  readonly continue?: string;
}

export const maxPageObjects = 500;
/** The server can only be asked for a number of objects, so pages aim at half of this, and a larger one is abandoned. */
const maxPageBytes = 8 * 2 ** 20;
const maxRestarts = 3;

/** One consistent snapshot, a page at a time. The caller owns the items. */
export async function* pagesOf<T extends KubeObject>(
  read: Read,
  resource: Resource<T>,
  query: Query,
  { resourceVersion, count, managedFields, keep = (object) => object, onProgress }: PageOptions<T>,
): AsyncGenerator<Page<T>> {
  const request = collectionRequest("list", resource, query);
  let token: string | undefined;
  let [size, earlierBytes] = [maxPageObjects, 0];
  for (let restarts = 0; ; ) {
    // If pages keep expiring, only one answer for the whole list can succeed.
    const limit = restarts < maxRestarts ? (count?.() ?? size) : undefined;
    const page: Received<T> = { items: [], count: 0, bytes: 0 };
    // Asking for fewer is no use if the server ignores the limit.
    const isTooLarge = (): boolean => page.bytes > maxPageBytes && count === undefined && page.count + 1 < (limit ?? 0);
    const onItems = (items: readonly Json[], bytes: number): void => {
      page.bytes += bytes;
      page.count += items.length;
      if (isTooLarge()) throw new TooLargeError(`${request.action}: a page is over ${maxPageBytes} bytes`);
      onProgress?.(earlierBytes + page.bytes);
      for (const item of items) {
        const kept = keep(withKind(resource, item as unknown as T));
        if (kept !== undefined) page.items.push(kept);
      }
    };
    const from = token === undefined && resourceVersion ? { resourceVersion, resourceVersionMatch: "Exact" } : {};
    const parameters = { ...request.query, ...from, limit, continue: token };
    let metadata: ListMeta;
    try {
      metadata = await read({ ...request, query: parameters }, (body) =>
        readList(body, new ListSplitter({ managedFields }), request.action, onItems),
      );
    } catch (error) {
      if (isTooLarge()) size = nextPageSize(page);
      else if (token !== undefined && hasCode(error, 410))
        [token, earlierBytes, restarts] = [undefined, 0, restarts + 1];
      else throw error;
      continue;
    }
    earlierBytes += page.bytes;
    if (page.count > 0) size = nextPageSize(page);
    yield { items: page.items, resourceVersion: metadata.resourceVersion ?? "", first: token === undefined };
    token = metadata.continue;
    if (!token) return;
  }
}

function nextPageSize({ count, bytes }: Received<unknown>): number {
  return Math.max(1, Math.min(maxPageObjects, Math.floor((count * maxPageBytes) / 2 / bytes)));
}

async function readList(
  body: AsyncIterable<Buffer>,
  splitter: ListSplitter,
  action: string,
  onItems: (items: readonly Json[], bytes: number) => void,
): Promise<ListMeta> {
  try {
    for await (const chunk of body) onItems(splitter.push(chunk), chunk.length);
    const { metadata, items } = splitter.end();
    // Some other JSON, such as a proxy's, must not pass for an empty list.
    if (isJsonObject(metadata) || items !== undefined) return isJsonObject(metadata) ? metadata : {};
  } catch (error) {
    // The parser's message would quote the answer.
    if (!(error instanceof SyntaxError)) throw error;
  }
  throw new NetworkError(`${action}: the server did not answer with a list in JSON`, { sent: true });
}
