/** Has every object of a CRD stored in its storage version, so that earlier versions can be removed. */
import type { JsonObject } from "../../formats/json.ts";
import type { Client } from "../../kube/client.ts";
import { retryingConflicts } from "../../kube/conflicts.ts";
import { ignoring } from "../../kube/errors.ts";
import { asPatch, entriesOf, merged } from "../../kube/managed-fields.ts";
import { type KubeObject, keyOf, type ObjectRef, type Resource } from "../../kube/objects.ts";
import { pause } from "../../kube/timing.ts";
import { backUp } from "./backup/backup.ts";
import { type LossOptions, lossesOf } from "./check/storage-losses.ts";
import { Crd, hasWebhook, type LiveCrd, resourceOf, servedOf, storageOf } from "./crd.ts";
import { joined, type Report, type Waiver } from "./finding.ts";
import { type Overrides, objectionTo } from "./overrides.ts";
import { refusalText } from "./refusal.ts";

export interface MigrateOptions extends Overrides, LossOptions {
  readonly waivers: readonly Waiver[];
  readonly isDryRun: boolean;
  readonly backupFolder: string | undefined;
  readonly qps: number;
}

/** An API server that has not heard of the new storage version yet would write the old one again. */
const settleMs = 10_000;
const atOnce = 8;

/** Resolves to the report that it went by. If that raises an objection, nothing has been written. */
export async function migrateStorage(client: Client, name: string, options: MigrateOptions): Promise<Report> {
  const { backupFolder, progress } = options;
  const crd = await client.get(Crd, { name });
  if (crd === undefined) throw new Error(`there is no CRD ${name}`);
  const [served] = servedOf(crd);
  if (served === undefined) throw new Error(`${name} serves no version, so its objects cannot be rewritten`);
  const storage = storageOf(crd).name;
  const report = joined([await lossesOf(client, crd, options)], options.waivers);
  if (objectionTo(report, options) || options.isDryRun) return report;
  if (backupFolder !== undefined)
    progress(`Backed up to ${(await backUp(client, [crd], backupFolder, progress)).folder}.`);

  progress(`Waiting ${settleMs / 1000} s for every API server to store ${storage}.`);
  await pause(settleMs, undefined);
  const failures = await rewriteAll(client, crd, resourceOf(crd, served.name), options);
  if (failures.length > 0)
    throw new Error(
      `${failures.length} objects could not be rewritten, so status.storedVersions is as it was: ${failures.slice(0, 5).join("; ")}`,
    );
  const now = await client.get(Crd, { name });
  if (now?.metadata.uid !== crd.metadata.uid || now.metadata.generation !== crd.metadata.generation)
    throw new Error(`${name} was changed meanwhile, so status.storedVersions is as it was; run this again`);
  const patch = { metadata: { resourceVersion: now.metadata.resourceVersion }, status: { storedVersions: [storage] } };
  await client.patch(Crd, { name }, "merge", patch, { subresource: "status" });
  progress(`${name} is stored as ${storage} alone.`);
  return report;
}

/** Resolves to the failures. All names are read first, since a slow walk would outlive the list's snapshot. */
async function rewriteAll(
  client: Client,
  crd: LiveCrd,
  resource: Resource,
  { qps, progress }: MigrateOptions,
): Promise<string[]> {
  let refs: ObjectRef[] = [];
  for await (const { items, first } of client.pages(resource, { metadataOnly: true }))
    refs = (first ? [] : refs).concat(items.map(({ metadata: { namespace, name } }) => ({ namespace, name })));
  const failures: string[] = [];
  const queue = refs.entries();
  const startMs = performance.now();
  const work = async (): Promise<void> => {
    for (const [place, ref] of queue) {
      await pause(startMs + (place * 1000) / qps - performance.now(), undefined);
      await rewrite(client, crd, resource, ref)
        .catch(ignoring(404))
        .catch((error: unknown) => failures.push(`${keyOf(ref)}: ${refusalText(error)}`));
      if ((place + 1) % 200 === 0) progress(`${place + 1} of ${refs.length} objects rewritten`);
    }
  };
  await Promise.all(Array.from({ length: atOnce }, work));
  return failures;
}

/** An empty patch is stored only if the encoding changes, so a repeat writes nothing. */
function rewrite(client: Client, crd: LiveCrd, resource: Resource, ref: ObjectRef): Promise<void> {
  return retryingConflicts(10, async () => {
    const object = await client.patch(resource, ref, "merge", {});
    const entries = repaired(object, crd);
    if (entries === undefined) return;
    await client.patch(resource, ref, "merge", {
      metadata: { resourceVersion: object.metadata.resourceVersion, managedFields: asPatch(entries) },
    });
  });
}

/**
 * An entry that names a version which is gone makes every server-side apply fail. With no webhook its paths hold in any
 * version. With one they may not, so it is dropped.
 */
function repaired(object: KubeObject, crd: LiveCrd): JsonObject[] | undefined {
  const apiVersion = resourceOf(crd, storageOf(crd).name).apiVersion;
  const entries = entriesOf(object);
  const kept = entries.filter((entry) => entry.apiVersion === apiVersion);
  if (kept.length === entries.length) return undefined;
  if (hasWebhook(crd)) return kept;
  const writerOf = ({ manager, operation, subresource }: JsonObject): string =>
    JSON.stringify([manager, operation, subresource]);
  return [...new Set(entries.map(writerOf))].map((writer) => ({
    ...merged(entries.filter((entry) => writerOf(entry) === writer)),
    apiVersion,
  }));
}
