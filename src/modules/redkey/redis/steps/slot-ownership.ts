/** The commands that assign slots without moving keys. */
import { BlockedError } from "../../api/blocked-error.ts";
import { hasSlot, intersectRanges, mergeRanges, subtractRanges } from "../../topology/model/slots.ts";
import type { NodeRef, SlotRange } from "../../topology/model/types.ts";
import { CommandRefused, type NodeClient } from "../protocol/node-client.ts";
import type { Command } from "../protocol/resp.ts";
import { copyLibraries, isServing } from "./function-libraries.ts";
import { allAfterSettling, type StepContext } from "./step-context.ts";

export const onlyForPrimaries = /SETSLOT only with (masters|primaries)/;

/** The server refuses all of them if it knows another owner for any. */
export async function addSlots(
  node: NodeRef,
  slots: readonly SlotRange[],
  owners: readonly NodeRef[],
  context: StepContext,
): Promise<void> {
  const client = await context.verifiedClient(node);
  await inheritLibraries(client, owners, context);
  const commands = toAdd(slots, (await client.clusterNodes()).self.slots);
  if (commands.length > 0) await client.write(commands);
}

function toAdd(slots: readonly SlotRange[], owned: readonly SlotRange[]): Command[] {
  const missing = subtractRanges(slots, owned);
  return missing.length > 0 ? [["CLUSTER", "ADDSLOTSRANGE", ...missing.flat()]] : [];
}

/** Takes unowned slots under a new epoch, which overrides any older owner that other nodes remember. */
export async function claim(
  node: NodeRef,
  slots: readonly SlotRange[],
  owners: readonly NodeRef[],
  context: StepContext,
): Promise<void> {
  const client = await context.verifiedClient(node);
  await inheritLibraries(client, owners, context);
  const { self, members } = await client.clusterNodes();
  if (!self.flags.includes("master")) throw new Error(`pod ${node.name} cannot take slots: it is not a primary`);
  const ofOthers = mergeRanges(members.flatMap((member) => (member === self ? [] : member.slots)));
  const believed = intersectRanges(slots, ofOthers);
  if (believed.length > 0) await client.write([["CLUSTER", "DELSLOTSRANGE", ...believed.flat()]]);
  // BUMPEPOCH comes first, since the planner does not repeat this step once the node has the slots.
  await client.write([["CLUSTER", "BUMPEPOCH"], ...toAdd(slots, self.slots)]);
}

/** These slots are down meanwhile, so a shard that already serves takes them even if a library fails to copy. */
async function inheritLibraries(client: NodeClient, owners: readonly NodeRef[], context: StepContext): Promise<void> {
  const others = owners.filter(({ uid }) => uid !== client.pod.uid);
  const sources = await allAfterSettling(others.map((owner) => context.verifiedClient(owner)));
  try {
    await copyLibraries(client, sources, context);
  } catch (error) {
    if (!(error instanceof CommandRefused || error instanceof BlockedError) || !(await isServing(client))) throw error;
    context.log.warn({ pod: client.pod.name, reason: error.message }, "taking slots without every function library");
  }
}

/** Leaves a slot open if this node has keys in it without owning it, so that they move with the slot. */
export async function stabilize(node: NodeRef, slots: readonly number[], context: StepContext): Promise<void> {
  const client = await context.verifiedClient(node);
  const { self, markers } = await client.clusterNodes();
  const asked = new Set(slots);
  const open = markers.map(({ slot }) => slot).filter((slot) => asked.has(slot));
  const counts = await client.keyCounts(open);
  const closable = open.filter((slot, index) => counts[index] === 0 || hasSlot(self.slots, slot));
  await client.write(
    closable.map((slot) => ["CLUSTER", "SETSLOT", slot, "STABLE"]),
    onlyForPrimaries,
  );
}
