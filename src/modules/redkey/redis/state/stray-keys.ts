/** Keys that a primary holds in slots that it does not own. */

import { ownEntryOf } from "../../topology/model/cluster-state.ts";
import { allSlots, hasSlot, mergeRanges, slotsIn, subtractRanges } from "../../topology/model/slots.ts";
import type { NodeState } from "../../topology/model/types.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import { countIn } from "../protocol/node-client.ts";
import { countOf, listOf } from "../protocol/replies.ts";
import type { Command } from "../protocol/resp.ts";

/** The slots in which a primary may hold keys without owning them: those that are open, or that nobody claims. */
export function openOrUnownedSlots(nodeStates: readonly NodeState[]): number[] {
  const selves = nodeStates.flatMap(({ id, members }) => members.filter((member) => member.id === id));
  const open = nodeStates.flatMap(({ openSlots }) => openSlots.map(({ slot }) => slot));
  // Until an orphaned replica has taken over, a whole shard's slots are unclaimed for a known reason.
  const gone = nodeStates.flatMap(({ members }, index) =>
    members.filter(({ id }) => id === selves[index]?.primaryId && !nodeStates.some((nodeState) => nodeState.id === id)),
  );
  const unclaimed = subtractRanges(allSlots, mergeRanges([...selves, ...gone].flatMap(({ slots }) => slots)));
  return [...new Set([...open, ...slotsIn(unclaimed)])];
}

export async function withStraySlots(
  nodeState: NodeState,
  suspectSlots: readonly number[],
  client: NodeClient,
): Promise<NodeState> {
  if (nodeState.replication !== undefined || nodeState.keys === 0) return nodeState;
  const own = ownEntryOf(nodeState)?.slots ?? [];
  const asked = suspectSlots.filter((slot) => !hasSlot(own, slot));
  if (asked.length === 0) return nodeState;
  const counts =
    nodeState.moves === "redis-atomic"
      ? await hiddenCounts(nodeState, slotsIn(own), asked, client)
      : await client.keyCounts(asked);
  return { ...nodeState, straySlots: asked.filter((_, index) => counts[index] !== 0) };
}

/**
 * Redis 8.4 and later count no keys in a slot that they neither own nor import. If the keys that it shows do not add up,
 * each slot is opened, counted and closed in one transaction, which no client or other server can see the middle of.
 */
async function hiddenCounts(
  nodeState: NodeState,
  own: readonly number[],
  asked: readonly number[],
  client: NodeClient,
): Promise<number[]> {
  const open = new Set(nodeState.openSlots.map(({ slot }) => slot));
  const shown = [...new Set([...own, ...open])];
  const [total = 0, ...parts] = listOf(
    (await client.read([["MULTI"], ["DBSIZE"], ...shown.map(countIn), ["EXEC"]])).at(-1),
  ).map(countOf);
  if (nodeState.runningMigrations > 0 || total === parts.reduce((sum, part) => sum + part, 0))
    return client.keyCounts(asked);
  const probes = asked.flatMap((slot): Command[] =>
    open.has(slot)
      ? [["PING"], countIn(slot), ["PING"]]
      : [
          ["CLUSTER", "SETSLOT", slot, "IMPORTING", nodeState.id],
          countIn(slot),
          ["CLUSTER", "SETSLOT", slot, "STABLE"],
        ],
  );
  const replies = listOf((await client.write([["MULTI"], ...probes, ["EXEC"]])).at(-1));
  return asked.map((_, index) => countOf(replies[index * 3 + 1]));
}
