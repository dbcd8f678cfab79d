import type { KindSchema } from "../../../formats/patch/schema.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ApiError, ignoring, TooLargeError } from "../../../kube/errors.ts";
import { groupOf, type Kind, type Resource } from "../../../kube/objects/object.ts";
import type { Schemas } from "../../../runtime/target-writes/schemas.ts";
import { asFailure, Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import { connectionFailure, throwFailure } from "../api/request-failures.ts";
import type { TargetRef } from "../api/target.ts";
import type { ObjectReader, ReadRequest } from "./object-reader.ts";

export interface ClusterReader extends ObjectReader {
  readonly user: string;
  /** Impersonates `user`. */
  readonly client: Client;
}

export const maxListBytes = 16 * 2 ** 20;
const sizes = new WeakMap<readonly Unstructured[], number>();

/** Reads from the API server as `user`. No object is cached, so revoking a permission ends access at once. */
export function clusterReader(
  operator: Client,
  schemas: Pick<Schemas, "of">,
  user: string,
  signal?: AbortSignal,
): ClusterReader {
  const client = operator.with({ as: user, signal });
  return {
    user,
    client,
    signal,
    resolve: (kind) => resolveKind(client, kind),
    read: (request) => readObjects(client, user, request),
    schema: (kind) => readSchema(schemas, kind),
  };
}

export async function readTarget(reader: ClusterReader, ref: TargetRef): Promise<Unstructured | undefined> {
  const { namespace, name } = ref;
  const resource = await reader.resolve(ref);
  return (await reader.read({ resource, namespace, name, computed: { namespace: false, name: false } }))[0];
}

/** `ref` under a version of its group that still serves its kind. If none does, the object is gone. */
export async function underServedVersion(reader: ClusterReader, ref: TargetRef): Promise<TargetRef | undefined> {
  for (const apiVersion of await reader.client.discovery.versionsOf(groupOf(ref))) {
    const found = await reader.resolve({ ...ref, apiVersion }).catch(asFailure);
    if (!(found instanceof Failure)) return { ...ref, apiVersion };
    if (found.reason !== "KindNotFound") throw found;
  }
  return undefined;
}

function resolveKind(client: Client, { apiVersion, kind }: Kind): Promise<Resource> {
  return client.discovery.resolve({ apiVersion, kind }).catch((error: unknown) => {
    if (!(error instanceof ApiError)) throw connectionFailure(error);
    throw new Failure("ApiUnavailable", `cannot discover ${apiVersion}: the server answered ${error.code}`);
  });
}

async function readObjects(client: Client, user: string, read: ReadRequest): Promise<Unstructured[]> {
  const { resource, namespace, name, computed } = read;
  const request = { user, resource, namespace: computed.namespace ? undefined : namespace };
  if (name === undefined)
    return listWithinLimit(client, resource, namespace)
      .catch(ignoring(404))
      .then((items) => items ?? [], throwFailure({ ...request, verb: "list" }));
  const found = await client.get(resource, { namespace, name }).catch(throwFailure({ ...request, verb: "get" }));
  return found === undefined ? [] : [found as Unstructured];
}

export async function listWithinLimit(
  client: Client,
  resource: Resource,
  namespace: string | undefined,
): Promise<Unstructured[]> {
  try {
    const { items, bytes } = await client.listWithin(resource, { namespace }, maxListBytes);
    sizes.set(items as Unstructured[], bytes);
    return items as Unstructured[];
  } catch (error) {
    if (!(error instanceof TooLargeError)) throw error;
    throw new Failure("RenderFailed", `the list of ${resource.plural} is over 16 MiB`);
  }
}

/** How many bytes the server sent for a list that `listWithinLimit` gave. */
export function sizeOf(items: readonly Unstructured[]): number {
  return sizes.get(items) ?? 0;
}

async function readSchema(schemas: Pick<Schemas, "of">, kind: Kind): Promise<KindSchema> {
  const schema = await schemas.of(kind).catch((error: unknown) => {
    throw error instanceof ApiError ? new Failure("ApiUnavailable", error.message) : connectionFailure(error);
  });
  if (schema !== undefined) return schema;
  throw new Failure(
    "KindNotFound",
    `the cluster publishes no schema for ${kind.kind} in ${kind.apiVersion}, which a strategic merge needs; a merge patch does not`,
  );
}
