import type { NodeRef, SlotRange } from "../topology/contract.ts";
import { covers, rangesOf, slotsIn } from "./ranges.ts";
import type { StepContext } from "./step-context.ts";

export const onlyForPrimaries = /SETSLOT only with (masters|primaries)/;

/** The server refuses all of them if it knows another owner for any. */
export async function addSlots(node: NodeRef, slots: readonly SlotRange[], context: StepContext): Promise<void> {
  const link = await context.verified(node);
  const { self } = await link.roster();
  const missing = rangesOf(slotsIn(slots).filter((slot) => !covers(self.slots, slot)));
  if (missing.length > 0) await link.change([["CLUSTER", "ADDSLOTSRANGE", ...missing.flat()]]);
}

export async function stabilize(node: NodeRef, slots: readonly number[], context: StepContext): Promise<void> {
  const link = await context.verified(node);
  const open = new Set((await link.roster()).markers.map(({ slot }) => slot));
  await link.change(
    slots.filter((slot) => open.has(slot)).map((slot) => ["CLUSTER", "SETSLOT", slot, "STABLE"]),
    onlyForPrimaries,
  );
}
