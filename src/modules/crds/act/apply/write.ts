/**
 * Writes a CRD. Its whole spec changes in one request, so a kill leaves either the earlier CRD or the new one. A second
 * request changes only metadata, and a later run makes up for it.
 */
import type { JsonObject } from "../../../../formats/json.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { retryingConflicts } from "../../../../kube/client/conflicts.ts";
import { hasCode } from "../../../../kube/errors.ts";
import { lossAnnotation } from "../../api/annotations.ts";
import { Crd, type LiveCrd } from "../../api/crd.ts";
import { StaleCrdError } from "../../api/errors.ts";
import type { CheckedPlan } from "../../check/update.ts";
import { managedFieldsAsApplied, requestBodyOf } from "../../decide/update.ts";

export async function writeCrd(client: Client, plan: CheckedPlan): Promise<LiveCrd> {
  const { live, next, installer } = plan;
  const writer = client.with({ fieldManager: installer.manager });
  const written = await writer[live ? "update" : "create"](Crd, requestBodyOf(plan)).catch((error: unknown) => {
    throw hasCode(error, 409) ? new StaleCrdError(`${next.metadata.name} has changed since it was checked`) : error;
  });
  await finishMetadata(writer, written, (crd) => managedFieldsAsApplied(crd, plan));
  return written;
}

/** Removes the loss token, and sets `managedFields` to what `managersOf` returns, if anything. */
export function finishMetadata(
  client: Client,
  first: LiveCrd,
  managersOf: (crd: LiveCrd) => JsonObject[] | undefined,
): Promise<void> {
  return retryingConflicts(10, async (isRepeat) => {
    const crd = isRepeat ? await client.get(Crd, first.metadata) : first;
    if (crd === undefined) return;
    const { resourceVersion, annotations } = crd.metadata;
    const [managedFields, hasToken] = [managersOf(crd), annotations?.[lossAnnotation] !== undefined];
    if (managedFields === undefined && !hasToken) return;
    const metadata = { resourceVersion, managedFields, annotations: hasToken ? { [lossAnnotation]: null } : undefined };
    await client.patch(Crd, crd.metadata, "merge", { metadata });
  });
}
