/** Keys that a primary holds in slots that it does not own. */

import { ownLineOf } from "../../topology/model/cluster-state.ts";
import { allSlots, hasSlot, mergeRanges, slotsIn, subtractRanges } from "../../topology/model/slots.ts";
import type { NodeView } from "../../topology/model/types.ts";
import type { Link } from "../protocol/node-client.ts";
import { countIn } from "../protocol/node-client.ts";
import { countOf, listOf } from "../protocol/replies.ts";
import type { Command } from "../protocol/resp.ts";

/** The slots in which a primary may hold keys without owning them: those that are open, or that nobody claims. */
export function doubtfulSlots(views: readonly NodeView[]): number[] {
  const selves = views.flatMap(({ id, members }) => members.filter((member) => member.id === id));
  const open = views.flatMap(({ openSlots }) => openSlots.map(({ slot }) => slot));
  // Until an orphaned replica has taken over, a whole shard's slots are unclaimed for a known reason.
  const gone = views.flatMap(({ members }, index) =>
    members.filter(({ id }) => id === selves[index]?.primaryId && !views.some((view) => view.id === id)),
  );
  const unclaimed = subtractRanges(allSlots, mergeRanges([...selves, ...gone].flatMap(({ slots }) => slots)));
  return [...new Set([...open, ...slotsIn(unclaimed)])];
}

export async function withStraySlots(view: NodeView, doubtful: readonly number[], link: Link): Promise<NodeView> {
  if (view.replication !== undefined || view.keys === 0) return view;
  const own = ownLineOf(view)?.slots ?? [];
  const asked = doubtful.filter((slot) => !hasSlot(own, slot));
  if (asked.length === 0) return view;
  const counts =
    view.moves === "redis-atomic" ? await hiddenCounts(view, slotsIn(own), asked, link) : await link.keyCounts(asked);
  return { ...view, straySlots: asked.filter((_, index) => counts[index] !== 0) };
}

/**
 * Redis 8.4 and later count no keys in a slot that they neither own nor import. If the keys that it shows do not add up,
 * each slot is opened, counted and closed in one transaction, which no client or other server can see the middle of.
 */
async function hiddenCounts(
  view: NodeView,
  own: readonly number[],
  asked: readonly number[],
  link: Link,
): Promise<number[]> {
  const open = new Set(view.openSlots.map(({ slot }) => slot));
  const shown = [...new Set([...own, ...open])];
  const [total = 0, ...parts] = listOf(
    (await link.read([["MULTI"], ["DBSIZE"], ...shown.map(countIn), ["EXEC"]])).at(-1),
  ).map(countOf);
  if (view.runningMigrations > 0 || total === parts.reduce((sum, part) => sum + part, 0)) return link.keyCounts(asked);
  const probes = asked.flatMap((slot): Command[] =>
    open.has(slot)
      ? [["PING"], countIn(slot), ["PING"]]
      : [["CLUSTER", "SETSLOT", slot, "IMPORTING", view.id], countIn(slot), ["CLUSTER", "SETSLOT", slot, "STABLE"]],
  );
  const replies = listOf((await link.change([["MULTI"], ...probes, ["EXEC"]])).at(-1));
  return asked.map((_, index) => countOf(replies[index * 3 + 1]));
}
