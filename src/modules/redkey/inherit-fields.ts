import { isJsonObject, type JsonObject } from "../../formats/json.ts";
import type { Client } from "../../kube/client.ts";
import type { Kind, KubeObject } from "../../kube/objects.ts";

const manager = "keelson-redkey";

/**
 * Makes the fields that an object's creator wrote count as applied by us, and resolves to its resource version after
 * that. Otherwise an apply could never remove one of them, such as a sidecar that an override no longer has.
 */
export async function inheritFields(client: Client, kind: Kind, { metadata }: KubeObject): Promise<string> {
  const entries = ((await client.get(kind, metadata))?.metadata.managedFields ?? []).filter(isJsonObject);
  const creator = entries.find(isCreators);
  if (creator === undefined || entries.some((entry) => entry.manager === manager)) return metadata.resourceVersion;
  const managedFields = entries.map((entry) => (entry === creator ? { ...entry, manager, operation: "Apply" } : entry));
  const patch = { metadata: { resourceVersion: metadata.resourceVersion, managedFields } };
  return (await client.patch(kind, metadata, "merge", patch)).metadata.resourceVersion;
}

function isCreators({ fieldsV1, subresource }: JsonObject): boolean {
  const fields = isJsonObject(fieldsV1) ? fieldsV1["f:metadata"] : undefined;
  return !subresource && isJsonObject(fields) && "f:ownerReferences" in fields;
}
