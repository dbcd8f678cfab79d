import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client/client.ts";
import { fieldSetOf, managedFieldsOf } from "../../../kube/objects/managed-fields.ts";
import type { Kind, KubeObject } from "../../../kube/objects/object.ts";

const manager = "keelson-redkey";

/**
 * Transfers the managed fields of an adopted object from its creator to Keelson, and resolves to the new resource
 * version. Otherwise server-side apply could never remove those fields, such as a sidecar dropped from an override.
 */
export async function inheritFields(client: Client, kind: Kind, { metadata }: KubeObject): Promise<string> {
  const live = await client.get(kind, metadata);
  const entries = live === undefined ? [] : managedFieldsOf(live);
  const creator = entries.find(isCreators);
  if (creator === undefined || entries.some((entry) => entry.manager === manager)) return metadata.resourceVersion;
  const managedFields = entries.map((entry) => (entry === creator ? { ...entry, manager, operation: "Apply" } : entry));
  const patch = { metadata: { resourceVersion: metadata.resourceVersion, managedFields } };
  return (await client.patch(kind, metadata, "merge", patch)).metadata.resourceVersion;
}

function isCreators(entry: JsonObject): boolean {
  const fields = fieldSetOf(entry)["f:metadata"];
  return !entry.subresource && isJsonObject(fields) && "f:ownerReferences" in fields;
}
