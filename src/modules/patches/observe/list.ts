import { stringifyJson } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client.ts";
import type { Resource } from "../../../kube/objects.ts";
import { Failure } from "../failure.ts";
import type { Subject } from "./object-reader.ts";

const maxListBytes = 16 * 2 ** 20;

export async function listWithinLimit(
  client: Client,
  resource: Resource,
  namespace: string | undefined,
): Promise<Subject[]> {
  let [all, bytes]: [Subject[], number] = [[], 0];
  for await (const { items, first } of client.pages(resource, { namespace })) {
    if (first) [all, bytes] = [[], 0];
    bytes += stringifyJson(items).length;
    if (bytes > maxListBytes) throw new Failure("RenderFailed", `the list of ${resource.plural} is over 16 MiB`);
    all = all.concat(items as Subject[]);
  }
  return all;
}
