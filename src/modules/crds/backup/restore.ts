/** Brings back what a backup has and a cluster lacks. It deletes and overwrites nothing, so it can be run again. */
import type { JsonObject } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client.ts";
import { type KubeObject, keyOf } from "../../../kube/objects.ts";
import {
  Crd,
  hasWebhook,
  manifestOf,
  resourceOf,
  schemaOf,
  servedOf,
  storageOf,
  type Version,
  versionOf,
} from "../crd.ts";
import { awaitEstablished } from "../established.ts";
import { pathText } from "../path.ts";
import { readUnder } from "../prune.ts";
import { refusalText } from "../refusal.ts";
import { addBack } from "./add-back.ts";
import { type Backup, definitionIn, type Entry, objectsIn } from "./format.ts";
import { type Item, nameOf, Rewriter, restoringAnnotation } from "./rewriter.ts";

export interface RestoreOptions {
  readonly addsFields: boolean;
  /** Which saved version to take, for the CRDs that have it. */
  readonly version?: string;
  readonly isDryRun: boolean;
  readonly timeoutMs: number;
  readonly progress: (text: string) => void;
}

export interface Restored {
  readonly counts: Record<"crds" | "created" | "completed" | "skipped" | "failed", number>;
  /** What the user should know of, one line each. */
  readonly notes: string[];
}

export async function restore(client: Client, backup: Backup, options: RestoreOptions): Promise<Restored> {
  const { version, isDryRun, progress } = options;
  if (version !== undefined && !backup.index.crds.some(({ objects }) => objects.some((one) => one.version === version)))
    throw new Error(`${backup.folder} holds no objects of version ${version}`);
  const missing: Crd[] = [];
  let items: Item[] = [];
  for (const entry of backup.index.crds) {
    const live = await client.get(Crd, entry);
    if (live?.metadata.deletionTimestamp) throw new Error(`${entry.name} is being deleted; wait until it is gone`);
    const crd = live ?? (await definitionIn(backup, entry));
    if (live === undefined) missing.push(crd);
    items = items.concat(await itemsOf(client, backup, entry, crd, live !== undefined, options));
  }
  refusePruning(items, options.addsFields);

  const result: Restored = {
    counts: { crds: missing.length, created: 0, completed: 0, skipped: 0, failed: 0 },
    notes: [],
  };
  for (const { name, objects } of version === undefined ? backup.index.crds : [])
    for (const other of objects.slice(1))
      result.notes.push(
        `${name}: was also saved as ${other.version}; for fields that only it has, use --fields --from-version ${other.version}`,
      );
  for (const crd of isDryRun ? [] : missing) {
    const manifest = manifestOf(crd);
    await client.create(Crd, {
      ...manifest,
      metadata: { ...manifest.metadata, managedFields: crd.metadata.managedFields },
    });
  }
  // A run that was killed may have made a CRD and no more.
  for (const { name } of isDryRun ? [] : backup.index.crds) await awaitEstablished(client, { name }, options.timeoutMs);
  const rewriter = new Rewriter(client, items, isDryRun, (note) => result.notes.push(note));
  for (const [done, item] of ownersFirst(items).entries()) {
    const outcome = await rewriter.restore(item, options.addsFields).catch((error: unknown) => {
      result.notes.push(`${nameOf(item)}: not restored: ${refusalText(error)}`);
      return "failed" as const;
    });
    result.counts[outcome] += 1;
    if ((done + 1) % 500 === 0) progress(`${done + 1} of ${items.length} objects`);
  }
  return result;
}

async function itemsOf(
  client: Client,
  backup: Backup,
  entry: Entry,
  crd: Crd,
  exists: boolean,
  options: RestoreOptions,
): Promise<Item[]> {
  const part =
    entry.objects.find(({ version }) => version === options.version) ?? (entry.objects[0] as Entry["objects"][number]);
  const saved = versionOf(crd, part.version);
  const version: Version | undefined = saved?.served ? saved : hasWebhook(crd) ? undefined : servedOf(crd)[0];
  if (version === undefined)
    throw new Error(`${entry.name} no longer serves ${part.version}, the version that was saved`);
  const resource = resourceOf(crd, version.name);
  const live = new Map((exists ? await client.list(resource) : []).map((object) => [keyOf(object.metadata), object]));
  const wasDoomed = (await definitionIn(backup, entry)).metadata.deletionTimestamp !== undefined;
  const items: Item[] = [];
  for await (const object of objectsIn(backup, part))
    items.push({
      crd,
      version,
      resource,
      saved: object,
      live: live.get(keyOf(object.metadata)),
      wasLeaving: !wasDoomed && object.metadata.deletionTimestamp !== undefined,
    });
  return items;
}

/** A server would take such an object, and silently drop the very data that was to be restored. */
function refusePruning(items: readonly Item[], addsFields: boolean): void {
  const losses = items.flatMap((item) => {
    const { crd, version, saved, live } = item;
    const isUntouched = live !== undefined && !addsFields && !live.metadata.annotations?.[restoringAnnotation];
    if (isUntouched || crd.spec.preserveUnknownFields || item.wasLeaving) return [];
    const written = live ? addBack(asJson(live), asJson(saved), schemaOf(version)).value : asJson(saved);
    const versions = hasWebhook(crd) ? [version] : [...new Set([version, storageOf(crd)])];
    return versions
      .flatMap((one) => readUnder(written, schemaOf(one)).pruned)
      .map((path) => `${nameOf(item)} ${pathText(path)}`);
  });
  if (losses.length === 0) return;
  const more = losses.length > 5 ? ` and ${losses.length - 5} more` : "";
  throw new Error(
    `nothing was restored, as the live schema would prune ${losses.slice(0, 5).join(", ")}${more}; first apply a CRD that declares them`,
  );
}

function asJson(object: KubeObject): JsonObject {
  return object as unknown as JsonObject;
}

function ownersFirst(items: readonly Item[]): Item[] {
  const byUid = new Map(items.map((item) => [item.saved.metadata.uid, item]));
  const [seen, ordered] = [new Set<Item>(), [] as Item[]];
  const visit = (item: Item | undefined): void => {
    if (item === undefined || seen.has(item)) return;
    seen.add(item);
    for (const { uid } of item.saved.metadata.ownerReferences ?? []) visit(byUid.get(uid));
    ordered.push(item);
  };
  for (const item of items) visit(item);
  return ordered;
}
