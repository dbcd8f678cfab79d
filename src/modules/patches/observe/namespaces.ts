import { isJsonObject } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client/client.ts";
import { hasCode } from "../../../kube/errors.ts";
import { Event } from "../../../kube/objects/kinds.ts";

/** Whether a namespace is gone or being deleted. It asks by a dry run, which needs no permission to read namespaces. */
export async function isNamespaceTerminating(client: Client, namespace: string): Promise<boolean> {
  const probe = { metadata: { namespace, name: "keelson-probe" }, involvedObject: { namespace } };
  return client.create(Event, probe, { dryRun: true }).then(
    () => false,
    (error: unknown) =>
      (hasCode(error, 404) && error.message.includes(`namespaces "${namespace}" not found`)) ||
      (hasCode(error, 403) &&
        error.causes.some((cause) => isJsonObject(cause) && cause.reason === "NamespaceTerminating")),
  );
}
