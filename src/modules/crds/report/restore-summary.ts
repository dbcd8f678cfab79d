/** The totals, notes and exit code of a restore. */

import { pathText } from "../api/path.ts";
import { type Backup, missingVersionsIn, ownedGapsIn } from "../backup/format.ts";
import { contentWriteOf, isToBeLinked, type RestorePlan, restoredItems } from "../decide/restore/plan.ts";
import { withSavedFields } from "../decide/restore/requests.ts";
import { describeItem, type RestoreItem } from "../observe/restore.ts";
import type { AddedFields } from "../schema/missing-fields.ts";

export interface RestoreSummary {
  readonly counts: Record<"crds" | "created" | "completed" | "skipped" | "failed" | "differing", number>;
  /** What the user should know, one line each. */
  readonly notes: string[];
  readonly exitCode: 0 | 1 | 2 | 3;
}

export interface Comparison {
  /** The objects that were restored, or recreated by someone else, and are not as they were saved. */
  readonly differing: Set<RestoreItem>;
  readonly notes: string[];
  /** One line for each saved version that could not be compared. */
  readonly unverified: string[];
}

export function summarizeRestore(
  backup: Backup,
  plan: RestorePlan,
  { differing, notes, unverified }: Comparison,
  addsFields: boolean,
): RestoreSummary {
  const { reasons } = plan.failures;
  const rest = plan.items.filter((item) => !reasons.has(item));
  const additions = rest.map((item) =>
    item.live && contentWriteOf(item, addsFields) === "add-fields" ? withSavedFields(item.live, item) : undefined,
  );
  const crds = plan.targets.filter(({ live }) => live === undefined).length;
  const created = restoredItems(plan).filter(({ action }) => action !== "keep").length;
  const completed = additions.filter((addition) => addition?.added.length).length;
  const skipped = rest.length - created - completed;
  return {
    counts: { crds, created, completed, skipped, failed: reasons.size, differing: differing.size },
    notes: [
      ...missingVersionsIn(backup),
      ...(created > 0 ? ownedGapsIn(backup) : []),
      ...[...reasons].map(([item, reason]) => `${describeItem(item)}: not restored: ${reason}`),
      ...rest.flatMap((item, index) =>
        remarksOn(item, additions[index]).map((text) => `${describeItem(item)}: ${text}`),
      ),
      ...notes,
      ...unverified,
    ],
    exitCode: reasons.size > 0 ? 2 : differing.size > 0 ? 1 : unverified.length > 0 ? 3 : 0,
  };
}

function remarksOn(item: RestoreItem, addition: AddedFields | undefined): string[] {
  if (item.action === "omit") return ["skipped, as it was being deleted"];
  const owners = (isToBeLinked(item) ? item.owners : []).flatMap(({ saved: { kind, name }, item: owner, live }) => {
    if (live === undefined && owner?.action !== "create")
      return [
        `its owner ${kind} ${name} is gone, so that reference was dropped; if the owner comes back, run this again`,
      ];
    return item.action === "keep" ? [`linked to its owner ${kind} ${name}`] : [];
  });
  return [
    ...owners,
    ...(addition?.unmatched ?? []).map(
      (path) => `${pathText(path)} has changed since and its items have no keys, so it was left as it is`,
    ),
    ...(addition?.reset ?? []).map(
      (path) => `${pathText(path)} has its default, and the backup has another value; set it by hand if it was erased`,
    ),
  ];
}
