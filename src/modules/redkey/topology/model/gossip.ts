/** Checks whether gossip has converged. */
import type { Server } from "./cluster-state.ts";
import { areSameRanges } from "./slots.ts";
import type { Member } from "./types.ts";

export function isFailing({ flags }: Member): boolean {
  return flags.includes("fail") || flags.includes("fail?") || flags.includes("noaddr");
}

/** Describes the first difference between what one server reports about another and what that one reports itself. */
export function findDisagreement(servers: readonly Server[]): string | undefined {
  // Gossip cannot name a primary that the listener has forgotten, so only links to slot owners are compared.
  const ownerIds = new Set<string | undefined>(
    servers.filter(({ slots }) => slots.length > 0).map(({ ref }) => ref.id),
  );
  for (const observer of servers) {
    for (const subject of servers) {
      if (subject === observer) continue;
      const error = disagreementIn(observer.peers.get(subject.ref.id), subject, ownerIds.has(subject.primaryId));
      if (error) return `${observer.ref.name} ${error} ${subject.ref.name}`;
    }
  }
  return undefined;
}

function disagreementIn(entry: Member | undefined, subject: Server, followsOwner: boolean): string | undefined {
  if (!entry) return "does not know";
  if (isFailing(entry)) return "cannot reach";
  if (entry.flags.includes("slave") !== subject.isReplica) return "has another role for";
  if (followsOwner && entry.primaryId !== subject.primaryId) return "has another primary for";
  if (!areSameRanges(entry.slots, subject.slots)) return "has other slots for";
  return undefined;
}
