/**
 * Writes a CRD. Its whole spec changes in one request, so a kill leaves either the earlier CRD or the new one. A second
 * request changes only metadata, and a later run makes up for it.
 */
import { isJsonObject, type JsonObject } from "../../../../formats/json.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { retryingConflicts } from "../../../../kube/client/conflicts.ts";
import { hasCode } from "../../../../kube/errors.ts";
import { entriesOf, fieldsOf, merged } from "../../../../kube/objects/managed-fields.ts";
import { Crd, type LiveCrd } from "../../api/crd.ts";
import { lossAnnotation } from "../../api/finding.ts";
import { type Plan, updateOf } from "../../check/update.ts";

/** A CRD is no longer the one that was checked. */
export class Stale extends Error {}

export async function write(client: Client, plan: Plan): Promise<LiveCrd> {
  const { live, next, token, installer } = plan;
  const writer = client.with({ fieldManager: installer.manager });
  const written = await (live ? writer.update(Crd, updateOf(live, next, token)) : writer.create(Crd, next)).catch(
    (error: unknown) => {
      throw hasCode(error, 409) ? new Stale(`${next.metadata.name} has changed since it was checked`) : error;
    },
  );
  await tidy(writer, written, (crd) => asApplied(crd, plan));
  return written;
}

/** Takes the guard's token off, and sets the managers to those that `managersOf` gives, if any. */
export function tidy(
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

/** The entries as a server-side apply by the installer would have left them. It would conflict with its own update. */
function asApplied(crd: LiveCrd, { installer, file }: Plan): JsonObject[] | undefined {
  const { manager, aliases, isClientSide } = installer;
  const entries = entriesOf(crd);
  const isUpdate = (entry: JsonObject): boolean => entry.operation === "Update" && !entry.subresource;
  if (isClientSide || !entries.some((entry) => isUpdate(entry) && entry.manager === manager)) return undefined;
  const own = entries.filter((entry) =>
    isUpdate(entry) ? aliases.includes(String(entry.manager)) : entry.manager === manager && !entry.subresource,
  );
  const applied = merged(own);
  const { "f:spec": spec, ...rest } = fieldsOf(applied);
  // The default strategy is nobody's, or an operator that injects its webhook would meet a conflict.
  const fields = isJsonObject(spec) && !file.spec.conversion ? { ...spec, "f:conversion": undefined } : spec;
  return [
    { ...applied, manager, operation: "Apply", fieldsV1: { ...rest, "f:spec": fields } },
    ...entries.filter((entry) => !own.includes(entry)),
  ];
}
