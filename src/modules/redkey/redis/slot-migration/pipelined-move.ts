/** Moves slots with SETSLOT and MIGRATE. A window is a group of slots that are opened, moved and closed together. */
import { BlockedError } from "../../api/blocked-error.ts";
import { formatRanges, hasSlot, rangesOf } from "../../topology/model/slots.ts";
import type { NodeRef } from "../../topology/model/types.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import { countOf } from "../protocol/replies.ts";
import type { Command } from "../protocol/resp.ts";
import { copyLibraries } from "../steps/function-libraries.ts";
import { onlyForPrimaries } from "../steps/slot-ownership.ts";
import type { StepContext } from "../steps/step-context.ts";
import { checkDumpFormat } from "./dump-format.ts";
import { leadingSlots } from "./key-batches.ts";
import { type Transfer, transferRound } from "./key-transfer.ts";

export interface MoveEndpoints {
  readonly from: NodeRef;
  readonly to: NodeRef;
  readonly source: NodeClient;
  readonly target: NodeClient;
}

const slotsPerWindow = 64;
/** Limits how long clients are redirected, and how far a window can overrun the step's deadline. */
export const keysPerWindow = 20_000;

export async function endpointsOf(from: NodeRef, to: NodeRef, context: StepContext): Promise<MoveEndpoints> {
  const [source, target] = await Promise.all([context.verifiedClient(from), context.verifiedClient(to)]);
  return { from, to, source, target };
}

/** Moves slots that the source owns, at least one window of them. Resolves to how many changed hands. */
export async function movePipelined(
  endpoints: MoveEndpoints,
  slots: readonly number[],
  context: StepContext,
): Promise<number> {
  const { from, to, source, target } = endpoints;
  const [keys] = await source.read([["DBSIZE"]]);
  if (countOf(keys) > 0) await checkDumpFormat(source, target);
  return inWindows(source, slots, context, async (window) => {
    await target.write(setSlots(window, "IMPORTING", from));
    await source.write(setSlots(window, "MIGRATING", to));
    return migrateWindow(endpoints, window, "source", context);
  });
}

/** Completes slots from any state that an interrupted move, or a second claimant, leaves them in. */
export async function finishSlots(
  endpoints: MoveEndpoints,
  slots: readonly number[],
  context: StepContext,
): Promise<number> {
  const { from, to, source, target } = endpoints;
  const ofTarget = await target.clusterNodes();
  const taken = slots.filter((slot) => hasSlot(ofTarget.self.slots, slot));
  const pending = slots.filter((slot) => !hasSlot(ofTarget.self.slots, slot));
  await checkNoThirdOwner(endpoints, pending);
  if (pending.length > 0) await copyLibraries(target, [source], context);
  const openSource = async (window: readonly number[]): Promise<void> => {
    const { self } = await source.clusterNodes();
    // MIGRATE needs the slot to be open, and a node that does not own it can only open it as importing.
    await source.write(
      window.flatMap((slot) => setSlots([slot], hasSlot(self.slots, slot) ? "MIGRATING" : "IMPORTING", to)),
      /not the owner of hash slot/,
    );
  };
  const moved = await inWindows(source, pending, context, async (window) => {
    await checkNoThirdOwner(endpoints, window);
    await target.write(setSlots(window, "IMPORTING", from));
    await openSource(window);
    return migrateWindow(endpoints, window, "source", context);
  });
  // A source that has lost its last slot may have become a replica, and then its keys are its primary's.
  if (!(await source.clusterNodes()).self.flags.includes("master")) return moved;
  await inWindows(source, taken, context, async (window) => {
    const counts = await source.keyCounts(window);
    const withKeys = window.filter((_, index) => counts[index] !== 0);
    await openSource(withKeys);
    const isDone = await migrateWindow(endpoints, window, "target", context);
    if (isDone) await source.write(setSlots(withKeys, "STABLE"), onlyForPrimaries);
    return isDone;
  });
  return moved;
}

async function inWindows(
  source: NodeClient,
  slots: readonly number[],
  context: StepContext,
  complete: (window: readonly number[]) => Promise<boolean>,
): Promise<number> {
  let done = 0;
  while (done < slots.length && (done === 0 || !context.isPastDeadline())) {
    const next = slots.slice(done, done + slotsPerWindow);
    const window = leadingSlots(next, await source.keyCounts(next), keysPerWindow);
    if (!(await complete(window))) break;
    done += window.length;
  }
  return done;
}

/** False if the deadline passed in a slot with more keys than a window. That slot is left open. */
async function migrateWindow(
  endpoints: MoveEndpoints,
  window: readonly number[],
  winner: Transfer["winner"],
  context: StepContext,
): Promise<boolean> {
  const { to, source, target } = endpoints;
  await checkNothingIsLeftBehind(endpoints, window);
  let sent = 0;
  for (let left = window; left.length > 0; ) {
    if (sent > keysPerWindow && context.isPastDeadline()) return false;
    const round = await transferRound({ source, target, port: context.port, winner }, left);
    sent += round.keys;
    left = round.slots;
  }
  await checkNoThirdOwner(endpoints, window);
  // The target first: if the source let go first and we stopped there, nobody would own them.
  await target.write(setSlots(window, "NODE", to));
  // Gossip of its last slot's new owner can make the source a replica before this arrives.
  await source.write(setSlots(window, "NODE", to), onlyForPrimaries);
  return true;
}

/**
 * A third node that lost a slot to the target would drop its keys in it. A failover or gossip can give it the slot at
 * any time, so this is asked again just before the slots change hands.
 */
async function checkNoThirdOwner({ from, to, source, target }: MoveEndpoints, slots: readonly number[]): Promise<void> {
  const clusterNodeLists = await Promise.all([source.clusterNodes(), target.clusterNodes()]);
  const others = clusterNodeLists.flatMap(({ members }) => members).filter(({ id }) => id !== from.id && id !== to.id);
  const foreign = slots.find(
    (slot) =>
      !clusterNodeLists.some(({ self }) => hasSlot(self.slots, slot)) &&
      others.some((other) => hasSlot(other.slots, slot)),
  );
  if (foreign !== undefined)
    throw new Error(`will not give slot ${foreign} to pod ${to.name}: neither it nor pod ${from.name} owns it`);
}

/**
 * Only database 0 is sent, and a source drops its keys in every database when it loses a slot. An open source takes no
 * new key, so the answer holds until the slots change hands.
 */
async function checkNothingIsLeftBehind({ from, to, source }: MoveEndpoints, window: readonly number[]): Promise<void> {
  const counts = await source.keyCountsOutsideZero(window);
  const nonEmpty = window.filter((_, index) => counts[index] !== 0);
  if (nonEmpty.length === 0) return;
  const problem = `pod ${from.name} has keys outside database 0 in the open slots ${formatRanges(rangesOf(nonEmpty))}`;
  throw new BlockedError(
    "SeveralDatabases",
    `${problem}; MIGRATE them to pod ${to.name}, each to the database that it is in`,
  );
}

function setSlots(
  slots: readonly number[],
  state: "IMPORTING" | "MIGRATING" | "NODE" | "STABLE",
  peer?: NodeRef,
): Command[] {
  return slots.map((slot) => ["CLUSTER", "SETSLOT", slot, state, ...(peer ? [peer.id] : [])]);
}
