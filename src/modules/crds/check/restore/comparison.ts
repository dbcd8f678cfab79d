/** Compares the cluster with the backup after a restore. Its notes name paths, never values. */
import type { Client } from "../../../../kube/client/client.ts";
import { keyOf } from "../../../../kube/objects/object.ts";
import {
  asJson,
  hasWebhook,
  resourceOf,
  schemaOf,
  storageVersionOf,
  storedVersionsOf,
  versionOf,
} from "../../api/crd.ts";
import { describeRequestError } from "../../api/errors.ts";
import { pathText, type ValuePath } from "../../api/path.ts";
import { type Backup, savedObjectsOf } from "../../backup/format.ts";
import { bodyOf, differences, differingPaths, isReplaced, predictedObject } from "../../decide/restore/differences.ts";
import { type RestorePlan, restoredItems } from "../../decide/restore/plan.ts";
import { ownerReferencesOf, type Written } from "../../decide/restore/requests.ts";
import { objectsByKey } from "../../observe/objects.ts";
import { type CustomObject, describeItem, type RestoreCrd, type RestoreItem } from "../../observe/restore.ts";
import type { Comparison } from "../../report/restore-summary.ts";
import { pruneAndDefault } from "../../schema/prune.ts";

const maxSkippedShown = 20;

/** An object after the restore. */
export interface RestoredObject {
  readonly item: RestoreItem;
  /** Absent if it has been deleted meanwhile. */
  readonly now: CustomObject | undefined;
  /** The owners that it should refer to. */
  readonly ownerUids: readonly string[];
  /** Where it differs from the backup. */
  readonly paths: readonly ValuePath[];
}

/** The cluster after a restore: read back from it, or predicted from the plan. */
export interface RestoredState {
  readonly objects: readonly RestoredObject[];
  /** The CRDs that do not exist, and so cannot be listed. */
  readonly absentCrds: readonly RestoreCrd[];
}

export async function readRestoredState(client: Client, plan: RestorePlan, written: Written): Promise<RestoredState> {
  const lists = new Map<RestoreCrd, ReadonlyMap<string, CustomObject>>();
  const objects: RestoredObject[] = [];
  for (const item of restoredItems(plan)) {
    const { target, resource, saved } = item;
    if (target && !lists.has(target)) lists.set(target, await objectsByKey(client, resource));
    const now = target ? lists.get(target)?.get(keyOf(saved.metadata)) : await client.get(resource, saved.metadata);
    const ownerUids = ownerReferencesOf(item, written).map(({ uid }) => uid);
    objects.push({ item, now, ownerUids, paths: now ? differingPaths(item, now, ownerUids) : [] });
  }
  return { objects, absentCrds: [] };
}

export async function compareWithBackup(
  client: Client,
  backup: Backup,
  { objects, absentCrds }: RestoredState,
  addsFields: boolean,
): Promise<Comparison> {
  const result: Comparison = { differing: new Set(), notes: [], unverified: [] };
  const skipped: string[] = [];
  for (const target of new Set(objects.map(({ item }) => item.target))) {
    const intact = new Map<string, RestoredObject>();
    for (const object of objects.filter(({ item }) => item.target === target)) {
      const { item, now, paths } = object;
      const text = now ? `differs from the backup in ${listed(paths)}` : "has been deleted meanwhile";
      if (now && paths.length === 0) intact.set(keyOf(item.saved.metadata), object);
      else if (now && isReplaced(item)) {
        result.differing.add(item);
        result.notes.push(
          `${describeItem(item)}: was made afresh, and ${text}; ${adviceOnReplaced(object, addsFields)}`,
        );
      } else if (item.action === "keep")
        skipped.push(`${describeItem(item)}: ${addsFields && target ? "kept its own values" : "skipped"}, and ${text}`);
      else {
        result.differing.add(item);
        result.notes.push(`${describeItem(item)}: ${text}`);
      }
    }
    if (target === undefined) continue;
    const crdExists = !absentCrds.includes(target);
    await compareOtherVersions(client, backup, target, intact, { addsFields, crdExists }, result);
  }
  result.notes.push(...skipped.slice(0, maxSkippedShown));
  if (skipped.length > maxSkippedShown)
    result.notes.push(`${skipped.length - maxSkippedShown} more objects that existed differ from the backup`);
  return result;
}

function adviceOnReplaced({ item, ownerUids }: RestoredObject, addsFields: boolean): string {
  const onlyLacksFields =
    item.target && !addsFields && differingPaths(item, predictedObject(item, true), ownerUids).length === 0;
  return onlyLacksFields
    ? "--fields gives it the saved values"
    : "to get the saved one back in its place, stop its controller, delete it with --cascade=orphan, and run this again";
}

/** An object that was stored in another version may have had values that only that version shows. */
async function compareOtherVersions(
  client: Client,
  backup: Backup,
  { name, entry, part, saved, crd }: RestoreCrd,
  intact: ReadonlyMap<string, RestoredObject>,
  { addsFields, crdExists }: { addsFields: boolean; crdExists: boolean },
  result: Comparison,
): Promise<void> {
  const others = entry.objects.filter((one) => one !== part && storedVersionsOf(saved).includes(one.version));
  for (const other of intact.size > 0 ? others : []) {
    const version = versionOf(crd, other.version);
    const all =
      version?.served && crdExists
        ? await objectsByKey(client, resourceOf(crd, version.name)).catch(describeRequestError)
        : undefined;
    if (typeof all === "string" || (hasWebhook(crd) && !version?.served)) {
      const reason = typeof all === "string" ? all : "it is no longer served";
      result.unverified.push(`${name}: not compared with what was saved as ${other.version}: ${reason}`);
      continue;
    }
    for await (const object of savedObjectsOf(backup, other)) {
      const { item, now } = intact.get(keyOf(object.metadata)) ?? {};
      const read = all?.get(keyOf(object.metadata));
      // What a webhook will make of an object that does not exist yet cannot be foreseen.
      if (item === undefined || now === undefined || (read === undefined && hasWebhook(crd))) continue;
      const stored = pruneAndDefault(asJson(now), schemaOf(storageVersionOf(crd))).value;
      const shown = read ? asJson(read) : pruneAndDefault(stored, schemaOf(version ?? storageVersionOf(crd))).value;
      const paths = differences(bodyOf(asJson(object)), shown, false);
      if (paths.length === 0) continue;
      if (item.action !== "keep" || addsFields || isReplaced(item)) result.differing.add(item);
      result.notes.push(
        `${describeItem(item)}: lacks ${listed(paths)}, which it had as ${other.version}; once the CRD can store that, use --fields --from-version ${other.version}`,
      );
    }
  }
}

function listed(paths: readonly ValuePath[]): string {
  return `${paths.slice(0, 5).map(pathText).join(", ")}${paths.length > 5 ? ` and ${paths.length - 5} more` : ""}`;
}
