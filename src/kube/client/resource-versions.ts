/** Resource versions, and how to notice that they have gone back, as they do when etcd is restored from a snapshot. */
import { isJsonObject } from "../../formats/json.ts";
import { ignoring } from "../errors.ts";
import type { Resource } from "../objects/object.ts";
import type { Client } from "./client.ts";
import { collectionRequest, type Query } from "./paths.ts";

/** A name that selects nothing, so that the server answers with its version and reads a single key. */
const probeName = "keelson-version-probe";

const number = /^\d+$/;

/** Versions that are not numbers cannot be compared, and so none of them is later. */
export function isLater(version: string | undefined, than: string | undefined): boolean {
  return number.test(version ?? "") && number.test(than ?? "") && BigInt(version ?? 0) > BigInt(than ?? 0);
}

export function hasReached(version: string | undefined, wanted: string): boolean {
  return version === wanted || isLater(version, wanted);
}

/**
 * The version that etcd, or the API server's watch cache, is at now. It needs only permission to list `query`.
 * Resolves to `undefined` if the server refuses the request, as an aggregated API may.
 */
export async function currentResourceVersion(
  where: "storage" | "watch cache",
  client: Client,
  resource: Resource,
  { namespace, name = probeName }: Query,
): Promise<string | undefined> {
  const request = collectionRequest("list", resource, { namespace: namespace || "default", name, metadataOnly: true });
  const query = { ...request.query, resourceVersion: where === "watch cache" ? "0" : undefined };
  const list = await client.request({ ...request, query }).catch(ignoring(400, 403, 405, 406, 422));
  const version = isJsonObject(list) && isJsonObject(list.metadata) ? list.metadata.resourceVersion : undefined;
  return typeof version === "string" ? version : undefined;
}
