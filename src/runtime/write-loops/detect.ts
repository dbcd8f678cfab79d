/** Tells a write loop from work that writes often, by what triggered each reconcile and by what it wrote. */

import { describePath } from "../../formats/field-path.ts";
import { type JsonObject, sameJson } from "../../formats/json.ts";
import { changesBetween } from "../../formats/patch/field-changes.ts";
import type { Write } from "../../kube/client/client.ts";
import { keyOf } from "../../kube/objects/object.ts";

/** What triggered a reconcile. Of several, the last in this list counts. */
export const triggers = ["ownWrite", "request", "otherWriter", "external"] as const;
/**
 * - `ownWrite`: the last reconcile's writes, or what followed from them.
 * - `request`: a short delay or a wake-up that the controller asked for.
 * - `otherWriter`: someone else's change to an object that the controller wrote.
 * - `external`: anything else.
 */
export type Trigger = (typeof triggers)[number];

/** How a reconcile's writes compare with the last ones. `metadataOnly`: only labels or annotations differ. */
export type WriteComparison = "none" | "same" | "metadataOnly" | "new";

/** Counts the reconciles of one object that follow each other without a pause. */
export interface LoopCounters {
  /** Those that wrote. */
  readonly runs: number;
  /** Those that the controller triggered itself, and that wrote the same again. */
  readonly repeats: number;
  /** Those that only its own writes triggered, and that wrote. */
  readonly ownWrites: number;
  /** Those that wrote the same again, after someone else had changed it. */
  readonly undone: number;
  /** Those since the last write. */
  readonly idle: number;
  /** Those since the loop was detected, the detecting one included. */
  readonly holds: number;
}

export const zeroCounters: LoopCounters = { runs: 0, repeats: 0, ownWrites: 0, undone: 0, idle: 0, holds: 0 };
const limits = { repeats: 10, ownWrites: 100, undone: 30, idle: 3 };

/** The counters after one more reconcile, or `undefined` once the writes have stopped. */
export function afterRun(
  before: LoopCounters,
  trigger: Trigger,
  comparison: WriteComparison,
): LoopCounters | undefined {
  if (comparison === "none") {
    const isOver = before.holds > 0 || before.idle >= limits.idle;
    // With two writers in conflict, one reconcile finds nothing to do between our write and theirs.
    return isOver ? undefined : { ...zeroCounters, undone: before.undone, idle: before.idle + 1 };
  }
  if (trigger === "external" && comparison === "new") return { ...zeroCounters, runs: before.runs + 1 };
  const isSelfWoken = trigger === "ownWrite" || trigger === "request";
  const isUndone = comparison === "same" || (comparison === "metadataOnly" && trigger === "otherWriter");
  const repeats = comparison === "new" ? 0 : before.repeats + Number(isSelfWoken);
  const ownWrites = trigger === "request" ? 0 : before.ownWrites + Number(trigger === "ownWrite");
  const isOtherWork = comparison === "new" || (trigger === "external" && !isUndone);
  const undone = isOtherWork ? 0 : before.undone + Number(isUndone && (!isSelfWoken || before.idle > 0));
  const isLoop =
    before.holds > 0 || repeats >= limits.repeats || ownWrites >= limits.ownWrites || undone >= limits.undone;
  return { runs: before.runs + 1, repeats, ownWrites, undone, idle: 0, holds: isLoop ? before.holds + 1 : 0 };
}

/** Its own writes have long been triggering the controller sooner than the delay that it asks for. */
export function mustHonourRequeueDelay({ runs }: LoopCounters): boolean {
  return runs >= limits.ownWrites;
}

/** Another writer keeps the loop going, so its changes have to wait too. */
export function isContested({ undone }: LoopCounters): boolean {
  return undone >= limits.undone;
}

export function compareWrites(earlier: readonly Write[], writes: readonly Write[]): Exclude<WriteComparison, "none"> {
  const isAlike = (content: (write: Write) => JsonObject): boolean =>
    earlier.length === writes.length && sameJson(earlier.map(content), writes.map(content));
  if (!isAlike((write) => withoutLabelsAndAnnotations(contentOf(write)))) return "new";
  return isAlike(contentOf) ? "same" : "metadataOnly";
}

/** It names fields of the metadata and the top level only, since keys further down may be data. */
export function describeLoop(counters: LoopCounters, earlier: readonly Write[], writes: readonly Write[]): string {
  const objects = [...new Set(writes.map(nameOf))].slice(0, 3).join(", ");
  const fields = writes.flatMap((write) => {
    const before = earlier.find((other) => nameOf(other) === nameOf(write));
    if (before?.result === undefined || write.result === undefined) return [];
    return changesBetween(contentOf(before), contentOf(write), undefined).map(({ path }) =>
      describePath(path.slice(0, path[0] === "metadata" ? 3 : 1)),
    );
  });
  const changing = fields.length > 0 ? `, with a new ${[...new Set(fields)].slice(0, 3).join(", ")} each time` : "";
  const cause = isContested(counters) ? "another writer keeps undoing it" : "each write leads to the next";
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

function withoutLabelsAndAnnotations(content: JsonObject): JsonObject {
  return { ...content, metadata: { ...(content.metadata as JsonObject), labels: undefined, annotations: undefined } };
}
