/** Brings back what a backup has and a cluster lacks. It deletes and overwrites nothing, so it can be run again. */

import { inParallel } from "../../../kube/async/parallel.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ApiError } from "../../../kube/errors.ts";
import { Rewriter } from "../act/restore/object-writer.ts";
import { stage, unstage } from "../act/restore/stage.ts";
import { schemaOf } from "../api/crd.ts";
import { refusalText } from "../api/errors.ts";
import { pathText } from "../api/path.ts";
import { stagingVersion } from "../api/staging.ts";
import { type Backup, missingVersionsIn, ownedGapsIn } from "../backup/format.ts";
import { compare } from "../check/restore-comparison.ts";
import { type Preflight, type PreflightOptions, preflight } from "../check/restore-preflight.ts";
import { controllersIn } from "../observe/controllers.ts";
import { asJson, type Item, isAwaiting, nameOf, planOf, type Target } from "../observe/restore.ts";
import { type Addition, addBack } from "../schema/missing-fields.ts";

export interface RestoreOptions extends PreflightOptions {
  /** Which saved version to take, for the CRDs that have it. */
  readonly version?: string;
  readonly isDryRun: boolean;
  readonly timeoutMs: number;
  readonly progress: (text: string) => void;
  /** Stops it between two objects. The CRDs are still put back. */
  readonly signal?: AbortSignal;
}

export interface Restored {
  readonly counts: Record<"crds" | "created" | "completed" | "skipped" | "failed" | "differing" | "unverified", number>;
  /** What the user should know of, one line each. */
  readonly notes: string[];
}

export async function restore(client: Client, backup: Backup, options: RestoreOptions): Promise<Restored> {
  const { version, isDryRun, addsFields } = options;
  if (version !== undefined && !backup.index.crds.some(({ objects }) => objects.some((one) => one.version === version)))
    throw new Error(`${backup.folder} holds no objects of version ${version}`);
  const { targets, items } = await planOf(client, backup, version);
  const checked = await preflight(client, backup, targets, items, options);
  const rewriter = new Rewriter(client, checked.stagings, isDryRun);
  if (!isDryRun) await write(client, rewriter, targets, items, checked, options);

  const { reasons } = checked.failures;
  const rest = items.filter((item) => !reasons.has(item));
  const present = rest.filter(({ action }) => action !== "omit");
  const uidOf = (owner: Item["owners"][number]): string | undefined => rewriter.referenceTo(owner)?.uid;
  const { differing, notes, unverified } = await compare(client, backup, present, { addsFields, isDryRun, uidOf });
  const created = present.filter(({ action }) => action !== "keep").length;
  const additions = rest.map((item) => additionTo(item, addsFields));
  const completed = additions.filter((addition) => addition?.added.length).length;
  const missing = targets.filter(({ live }) => live === undefined);
  return {
    counts: {
      ...{ crds: missing.length, created, completed, skipped: rest.length - created - completed },
      ...{ failed: reasons.size, differing: differing.size, unverified: unverified.length },
    },
    notes: [
      ...missingVersionsIn(backup),
      ...(created > 0 ? ownedGapsIn(backup) : []),
      ...[...reasons].map(([item, reason]) => `${nameOf(item)}: not restored: ${reason}`),
      ...rest.flatMap((item, at) => remarksOn(item, additions[at]).map((text) => `${nameOf(item)}: ${text}`)),
      ...notes,
      ...unverified,
      ...(isDryRun ? missing : []).map(
        ({ name }) => `${name}: is missing, so admission was not asked about its objects`,
      ),
    ],
  };
}

async function write(
  client: Client,
  rewriter: Rewriter,
  targets: readonly Target[],
  items: readonly Item[],
  { failures, stagings }: Preflight,
  { addsFields, allowsRace, timeoutMs, progress, signal }: RestoreOptions,
): Promise<void> {
  const attempt = async (item: Item, step: () => Promise<unknown>): Promise<void> => {
    signal?.throwIfAborted();
    if (failures.has(item)) return;
    await step().catch((error: unknown) => failures.add(item, refusalText(error), (one) => rewriter.exists(one)));
  };
  const rehearser = new Rewriter(client, new Map(), true);
  const create = (item: Item): Promise<void> =>
    rewriter.create(item).catch(async (error: unknown) => {
      const isStaged = item.target && stagings.get(item.target) === stagingVersion;
      if (!(error instanceof ApiError) || !isStaged) throw error;
      // Admission for all versions of a group may refuse one that it does not know, and accept the real one.
      await rehearser.create(item).catch(() => Promise.reject(error));
      if (allowsRace || controllersIn([item.saved]).length === 0) return rewriter.create(item, true);
      throw new Error(`${refusalText(error)}; --allow-race creates it first and writes its status after`);
    });
  const linked = items.filter(isToBeLinked);
  const isLinked = new Set(linked);

  signal?.throwIfAborted();
  for (const item of linked.filter((one) => staleOwnersOf(one).length > 0))
    await attempt(item, () => rewriter.detach(item, staleOwnersOf(item)));
  try {
    await inParallel(targets, (target) => stage(client, target, stagings.get(target), timeoutMs));
    for (const [done, item] of items.entries()) {
      const { action, target } = item;
      if (action === "create") await attempt(item, () => create(item));
      if (action === "resume") await attempt(item, () => rewriter.resume(item));
      if (action === "keep" && addsFields && target) await attempt(item, () => rewriter.addFields(item, target));
      for (const child of item.children.filter((one) => isLinked.has(one) && rewriter.exists(one)))
        await attempt(child, () => rewriter.link(child));
      if ((done + 1) % 500 === 0) progress(`${done + 1} of ${items.length} objects`);
    }
    await inParallel(linked, (item) => attempt(item, () => rewriter.link(item).then(() => rewriter.finish(item))));
  } finally {
    // All at once, so that one that fails leaves no other staged.
    await inParallel(targets, (target) => unstage(client, target, timeoutMs), targets.length);
  }
}

/** Any other object that exists keeps the owners that it has. */
function isToBeLinked(item: Item): boolean {
  return item.action === "keep" ? isAwaiting(item) || staleOwnersOf(item).length > 0 : item.action !== "omit";
}

/** The UIDs in a live object's references whose owners have another UID now, or will have. */
function staleOwnersOf({ live, owners }: Item): string[] {
  return owners
    .filter(({ saved, item, live: owner }) => (owner ? owner.metadata.uid !== saved.uid : item?.action === "create"))
    .map(({ saved }) => saved.uid)
    .filter((uid) => live?.metadata.ownerReferences?.some((one) => one.uid === uid));
}

function additionTo({ action, target, live, saved }: Item, addsFields: boolean): Addition | undefined {
  const isDue = addsFields && action === "keep" && target && live;
  return isDue ? addBack(asJson(live), asJson(saved), schemaOf(target.version)) : undefined;
}

function remarksOn(item: Item, addition: Addition | undefined): string[] {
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
