/** Tells a write loop from work that writes often, by what woke each run and by what its writes left behind. */

import { describePath } from "../../formats/field-path.ts";
import { type JsonObject, sameJson } from "../../formats/json.ts";
import { changesBetween } from "../../formats/patch/field-changes.ts";
import type { Write } from "../../kube/client/client.ts";
import { keyOf } from "../../kube/objects/object.ts";

/** What woke a run. Of several, the last in this list counts. */
export const wakers = ["echo", "request", "rival", "news"] as const;
/**
 * `echo` is the last run's writes and what follows from them, `request` a short delay or a wake-up that the controller
 * asked for, `rival` another's change to an object that it wrote, and `news` anything else.
 */
export type Waker = (typeof wakers)[number];

/** How a run's writes compare with those of the last run that wrote. `restamped` differs in labels or annotations. */
export type Effect = "none" | "same" | "restamped" | "new";

/** Counts over runs of one object that follow each other without a pause. */
export interface Streak {
  /** Wrote anything. */
  readonly runs: number;
  /** Woke itself, and wrote the same again. */
  readonly repeats: number;
  /** Was woken by its echo alone, and wrote anything. */
  readonly echoes: number;
  /** Wrote the same again, after another had changed it. */
  readonly undone: number;
  /** Runs since the last write. */
  readonly idle: number;
  /** Runs since it became a loop, that one included. */
  readonly holds: number;
}

export const noStreak: Streak = { runs: 0, repeats: 0, echoes: 0, undone: 0, idle: 0, holds: 0 };
const limits = { repeats: 10, echoes: 100, undone: 30, idle: 3 };

/** `undefined` once the object has come to rest. */
export function afterRun(before: Streak, waker: Waker, effect: Effect): Streak | undefined {
  if (effect === "none") {
    const isOver = before.holds > 0 || before.idle >= limits.idle;
    // In a fight, a run finds all well between our write and the other's.
    return isOver ? undefined : { ...noStreak, undone: before.undone, idle: before.idle + 1 };
  }
  if (waker === "news" && effect === "new") return { ...noStreak, runs: before.runs + 1 };
  const isSelfWoken = waker === "echo" || waker === "request";
  const isUndone = effect === "same" || (effect === "restamped" && waker === "rival");
  const repeats = effect === "new" ? 0 : before.repeats + Number(isSelfWoken);
  const echoes = waker === "request" ? 0 : before.echoes + Number(waker === "echo");
  const isOtherWork = effect === "new" || (waker === "news" && !isUndone);
  const undone = isOtherWork ? 0 : before.undone + Number(isUndone && (!isSelfWoken || before.idle > 0));
  const isLoop = before.holds > 0 || repeats >= limits.repeats || echoes >= limits.echoes || undone >= limits.undone;
  return { runs: before.runs + 1, repeats, echoes, undone, idle: 0, holds: isLoop ? before.holds + 1 : 0 };
}

/** It asks to run again soon, and its echo has outrun that for long enough. */
export function mustKeepPace({ runs }: Streak): boolean {
  return runs >= limits.echoes;
}

/** Another writer keeps the loop going, so its changes have to wait too. */
export function isFight({ undone }: Streak): boolean {
  return undone >= limits.undone;
}

export function compareWrites(earlier: readonly Write[], writes: readonly Write[]): Exclude<Effect, "none"> {
  const isAlike = (content: (write: Write) => JsonObject): boolean =>
    earlier.length === writes.length && sameJson(earlier.map(content), writes.map(content));
  if (!isAlike((write) => withoutStamps(contentOf(write)))) return "new";
  return isAlike(contentOf) ? "same" : "restamped";
}

/** It names fields of the metadata and the top level only, since keys further down may be data. */
export function describeLoop(streak: Streak, earlier: readonly Write[], writes: readonly Write[]): string {
  const objects = [...new Set(writes.map(nameOf))].slice(0, 3).join(", ");
  const fields = writes.flatMap((write) => {
    const before = earlier.find((other) => nameOf(other) === nameOf(write));
    if (before?.result === undefined || write.result === undefined) return [];
    return changesBetween(contentOf(before), contentOf(write), undefined).map(({ path }) =>
      describePath(path.slice(0, path[0] === "metadata" ? 3 : 1)),
    );
  });
  const changing = fields.length > 0 ? `, with a new ${[...new Set(fields)].slice(0, 3).join(", ")} each time` : "";
  const cause = isFight(streak) ? "another writer keeps undoing it" : "each write leads to the next";
  return `${objects} is written again and again${changing}: ${cause}, so writes have been slowed down`;
}

function nameOf({ resource, ref }: Write): string {
  return `${resource.kind} ${keyOf(ref)}`;
}

/** Without what the server changes at every write, or gives every new object. */
function contentOf(write: Write): JsonObject {
  if (write.result === undefined) return { deleted: nameOf(write) };
  const { namespace, name, labels, annotations, finalizers, ownerReferences } = write.result.metadata;
  const { generateName } = write.result.metadata as { generateName?: string };
  const { status } = write.result as { status?: JsonObject };
  return {
    ...write.result,
    metadata: { namespace, name: generateName ?? name, labels, annotations, finalizers, ownerReferences },
    status: status && { ...status, observedGeneration: undefined },
  } as JsonObject;
}

function withoutStamps(content: JsonObject): JsonObject {
  return { ...content, metadata: { ...(content.metadata as JsonObject), labels: undefined, annotations: undefined } };
}
