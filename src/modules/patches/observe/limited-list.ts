import type { Client } from "../../../kube/client/client.ts";
import { TooLargeError } from "../../../kube/errors.ts";
import type { Resource } from "../../../kube/objects/object.ts";
import { Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";

export const maxListBytes = 16 * 2 ** 20;
const sizes = new WeakMap<readonly Unstructured[], number>();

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
