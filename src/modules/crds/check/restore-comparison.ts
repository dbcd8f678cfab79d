/** Compares the cluster with the backup once a restore is over. It names paths, and never a value. */
import type { Client } from "../../../kube/client/client.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { stemsFrom } from "../api/annotations.ts";
import { hasWebhook, resourceOf, schemaOf, storageOf, storedOf, versionOf } from "../api/crd.ts";
import { refusalText } from "../api/errors.ts";
import { pathText, type ValuePath, valueAt } from "../api/path.ts";
import { type Backup, objectsIn } from "../backup/format.ts";
import { bodyOf, differences, metadataDifferences } from "../decide/restore/differences.ts";
import { asJson, type Custom, type Item, liveObjectsOf, nameOf, type Owner, type Target } from "../observe/restore.ts";
import { addBack } from "../schema/missing-fields.ts";
import { readUnder } from "../schema/prune.ts";

export interface Comparison {
  /** Objects that were restored, or that another has taken the place of, and are not as they were saved. */
  readonly differing: Set<Item>;
  readonly notes: string[];
  /** Saved versions that could not be compared. */
  readonly unverified: string[];
}

export interface CompareOptions {
  readonly addsFields: boolean;
  readonly isDryRun: boolean;
  readonly uidOf: (owner: Owner) => string | undefined;
}

const maxSkippedShown = 20;

/** `items` are those that should now exist. A dry run compares with what the writes would leave. */
export async function compare(
  client: Client,
  backup: Backup,
  items: readonly Item[],
  options: CompareOptions,
): Promise<Comparison> {
  const result: Comparison = { differing: new Set(), notes: [], unverified: [] };
  const skipped: string[] = [];
  for (const target of new Set(items.map((item) => item.target))) {
    const all = target && !options.isDryRun ? await liveObjectsOf(client, target.resource) : undefined;
    const intact = new Map<string, Intact>();
    for (const item of items.filter((one) => one.target === target)) {
      const { metadata } = item.saved;
      const now = options.isDryRun
        ? predicted(item, options.addsFields)
        : all
          ? all.get(keyOf(metadata))
          : await client.get(item.resource, metadata);
      const paths = now ? pathsOf(item, now, options) : [];
      const text = now ? `differs from the backup in ${listed(paths)}` : "has been deleted meanwhile";
      if (now && paths.length === 0) intact.set(keyOf(metadata), { item, now });
      else if (now && isReplaced(item)) {
        result.differing.add(item);
        result.notes.push(`${nameOf(item)}: was made afresh, and ${text}; ${wayBack(item, options)}`);
      } else if (item.action === "keep")
        skipped.push(
          `${nameOf(item)}: ${options.addsFields && target ? "kept its own values" : "skipped"}, and ${text}`,
        );
      else {
        result.differing.add(item);
        result.notes.push(`${nameOf(item)}: ${text}`);
      }
    }
    if (target) await compareOtherVersions(client, backup, target, intact, options, result);
  }
  result.notes.push(...skipped.slice(0, maxSkippedShown));
  if (skipped.length > maxSkippedShown)
    result.notes.push(`${skipped.length - maxSkippedShown} more objects that existed differ from the backup`);
  return result;
}

/** The live object has the name of the saved one, and is another. */
function isReplaced({ action, live, saved }: Item): boolean {
  return action === "keep" && live !== undefined && !stemsFrom(live, saved);
}

function wayBack(item: Item, options: CompareOptions): string {
  const onlyLacks = item.target && !options.addsFields && pathsOf(item, predicted(item, true), options).length === 0;
  return onlyLacks
    ? "--fields gives it the saved values"
    : "to get the saved one back in its place, stop its controller, delete it with --cascade=orphan, and run this again";
}

interface Intact {
  readonly item: Item;
  readonly now: Custom;
}

function predicted({ target, saved, live }: Item, addsFields: boolean): Custom {
  if (target === undefined) return live ?? saved;
  const schema = schemaOf(target.version);
  const written = live && addsFields ? addBack(asJson(live), asJson(saved), schema).value : asJson(live ?? saved);
  return readUnder(written, schema).value as unknown as Custom;
}

function pathsOf(item: Item, now: Custom, { isDryRun, uidOf }: CompareOptions): ValuePath[] {
  const { target, saved, owners, action } = item;
  if (isDryRun && action !== "keep") return [];
  const schema = target && schemaOf(target.version);
  const paths = differences(bodyOf(asJson(saved)), bodyOf(asJson(now)), schema !== undefined);
  // A default that the CRD has gained since is no difference.
  const expected = schema ? readUnder(asJson(saved), schema).value : {};
  const isDefault = (path: ValuePath): boolean =>
    valueAt(asJson(saved), path) === undefined &&
    differences(valueAt(expected, path), valueAt(asJson(now), path), true).length === 0;
  const linked = now.metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
  const isUnlinked = !isDryRun && owners.flatMap((owner) => uidOf(owner) ?? []).some((uid) => !linked.includes(uid));
  return [
    ...paths.filter((path) => !isDefault(path)),
    ...metadataDifferences(saved, now),
    ...(isUnlinked ? [["metadata", "ownerReferences"]] : []),
  ];
}

/** An object that was stored in another version may have had values that only that version shows. */
async function compareOtherVersions(
  client: Client,
  backup: Backup,
  { name, entry, part, saved, live, crd }: Target,
  intact: ReadonlyMap<string, Intact>,
  { isDryRun, addsFields }: CompareOptions,
  result: Comparison,
): Promise<void> {
  const others = entry.objects.filter((one) => one !== part && storedOf(saved).includes(one.version));
  for (const other of intact.size > 0 ? others : []) {
    const version = versionOf(crd, other.version);
    const all =
      version?.served && (live || !isDryRun)
        ? await liveObjectsOf(client, resourceOf(crd, version.name)).catch(refusalText)
        : undefined;
    if (typeof all === "string" || (hasWebhook(crd) && !version?.served)) {
      const reason = typeof all === "string" ? all : "it is no longer served";
      result.unverified.push(`${name}: not compared with what was saved as ${other.version}: ${reason}`);
      continue;
    }
    for await (const object of objectsIn(backup, other)) {
      const { item, now } = intact.get(keyOf(object.metadata)) ?? {};
      const read = all?.get(keyOf(object.metadata));
      // What a webhook will make of an object that does not exist yet cannot be foreseen.
      if (item === undefined || now === undefined || (read === undefined && hasWebhook(crd))) continue;
      const stored = readUnder(asJson(now), schemaOf(storageOf(crd))).value;
      const shown = read ? asJson(read) : readUnder(stored, schemaOf(version ?? storageOf(crd))).value;
      const paths = differences(bodyOf(asJson(object)), shown, false);
      if (paths.length === 0) continue;
      if (item.action !== "keep" || addsFields || isReplaced(item)) result.differing.add(item);
      result.notes.push(
        `${nameOf(item)}: lacks ${listed(paths)}, which it had as ${other.version}; once the CRD can store that, use --fields --from-version ${other.version}`,
      );
    }
  }
}

function listed(paths: readonly ValuePath[]): string {
  return `${paths.slice(0, 5).map(pathText).join(", ")}${paths.length > 5 ? ` and ${paths.length - 5} more` : ""}`;
}
