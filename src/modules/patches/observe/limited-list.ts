import type { Client } from "../../../kube/client/client.ts";
import { TooLargeError } from "../../../kube/errors.ts";
import type { Resource } from "../../../kube/objects/object.ts";
import { Failure } from "../api/failure.ts";
import type { Subject } from "./object-reader.ts";

export const maxListBytes = 16 * 2 ** 20;
const sizes = new WeakMap<readonly Subject[], number>();

export async function listWithinLimit(
  client: Client,
  resource: Resource,
  namespace: string | undefined,
): Promise<Subject[]> {
  try {
    const { items, bytes } = await client.listWithin(resource, { namespace }, maxListBytes);
    sizes.set(items as Subject[], bytes);
    return items as Subject[];
  } catch (error) {
    if (!(error instanceof TooLargeError)) throw error;
    throw new Failure("RenderFailed", `the list of ${resource.plural} is over 16 MiB`);
  }
}

/** How many bytes the server sent for a list that `listWithinLimit` gave. */
export function sizeOf(items: readonly Subject[]): number {
  return sizes.get(items) ?? 0;
}
