import type { Plan, SlotRange } from "./contract.ts";
import { wait } from "./rule.ts";
import { formatRanges, initialSlots, intersectRanges, subtractRanges } from "./slots.ts";
import { contestedSlots, isOwner, type Server, type Survey, unownedSlots } from "./survey.ts";

export function awaitLostOwner(cluster: Survey): Plan | undefined {
  const unowned = unownedSlots(cluster);
  const lost = cluster.strangers.find(({ slots }) => intersectRanges(slots, unowned).length > 0);
  if (!lost) return undefined;
  const problem = `Node ${lost.id} owns slots ${formatRanges(lost.slots)} but runs in none of the pods`;
  return wait("verifying", "SlotOwnerLost", `${problem}; waiting for it to return or for a replica to take over`);
}

/** Every failover and move passes through this state, until the loser hears of the higher epoch. */
export function awaitSingleOwners(cluster: Survey): Plan | undefined {
  const contested = contestedSlots(cluster);
  if (contested.length === 0) return undefined;
  return wait("moving", "SlotsContested", `More than one node claims slots ${formatRanges(contested)}`);
}

/** Forming that was begun for another number of primaries is finished for that number, and then scaled. */
export function form(cluster: Survey): Plan | undefined {
  if (!isUnformed(cluster)) return undefined;
  const { goal, servers } = cluster;
  const candidates = [goal.primaries, ...servers.map(({ ref }) => ref.ordinal + 1).reverse()];
  const primaries = candidates.find((count) => fitsLayout(cluster, count));
  if (primaries === undefined) return undefined;
  const assignments = servers
    .map(({ ref, slots }) => ({ node: ref, slots: subtractRanges(initialSlots(ref.ordinal, primaries), slots) }))
    .filter(({ slots }) => slots.length > 0);
  return { stage: "forming", step: { do: "addSlots", assignments } };
}

export function awaitCoverage(cluster: Survey): Plan | undefined {
  const unowned = unownedSlots(cluster);
  if (unowned.length === 0) return undefined;
  const problem = `No node claims slots ${formatRanges(unowned)}, and the cluster is not new`;
  return wait("verifying", "SlotsUncovered", `${problem}; if this lasts, add them to the node that has their keys`);
}

/** Some slots have no owner in anyone's view, and there are no keys that could belong to them. */
function isUnformed(cluster: Survey): boolean {
  const unowned = unownedSlots(cluster);
  return (
    unowned.length > 0 &&
    cluster.servers.every(
      (server) =>
        !server.isReplica &&
        (isOwner(server) || server.view.keys === 0) &&
        server.view.members.every(({ slots }) => intersectRanges(slots, unowned).length === 0),
    )
  );
}

function fitsLayout({ servers, owners }: Survey, primaries: number): boolean {
  return (
    servers[primaries - 1]?.ref.ordinal === primaries - 1 &&
    owners.every((owner) => isStartOf(initialSlots(owner.ref.ordinal, primaries), owner))
  );
}

/** An owner with keys must have its whole range: were slots taken from it, their keys could still be there. */
function isStartOf([range]: readonly SlotRange[], { slots, view }: Server): boolean {
  const [held] = slots;
  if (!range || !held || slots.length > 1 || held[0] !== range[0]) return false;
  return view.keys > 0 ? held[1] === range[1] : held[1] <= range[1];
}
