import type { Plan } from "./contract.ts";
import { wait } from "./rule.ts";
import { isOwner, isSynced, namesOf, replicasOf, type Server, type Survey } from "./survey.ts";

interface Pair {
  replica: Server;
  readonly primary: Server;
}

/** A replica that has a place keeps it, since a new primary costs a full copy. The rest fill the gaps in order. */
export function attachReplicas({ goal, owners, staying }: Survey): Plan | undefined {
  const placed = new Set<Server>();
  const vacancies = owners.flatMap((primary) => {
    const kept = bestFirst(replicasOf(primary, staying), primary).slice(0, goal.replicasPerPrimary);
    for (const replica of kept) placed.add(replica);
    return Array.from({ length: goal.replicasPerPrimary - kept.length }, () => primary);
  });
  const free = staying.filter((server) => !isOwner(server) && !placed.has(server));
  const pairs = vacancies.flatMap((primary, i) => (free[i] ? [{ replica: free[i], primary }] : []));
  if (pairs.length === 0) return undefined;
  spreadOverHosts(pairs);
  return {
    stage: "attaching",
    step: {
      do: "replicate",
      pairs: pairs.map(({ replica, primary }) => ({ node: replica.ref, primary: primary.ref })),
    },
  };
}

export function awaitSync({ staying }: Survey): Plan | undefined {
  const behind = staying.filter((server) => server.isReplica && !isSynced(server));
  return behind.length > 0 ? wait("attaching", "ReplicasSyncing", `Waiting for ${namesOf(behind)} to sync`) : undefined;
}

function bestFirst(replicas: readonly Server[], primary: Server): Server[] {
  const flaws = (replica: Server): number => (isSynced(replica) ? 0 : 2) + (shareHost(replica, primary) ? 1 : 0);
  return replicas.toSorted((a, b) => flaws(a) - flaws(b));
}

/** When no swap helps a pair, every other pair has that host in it too, so no pairing does better. */
function spreadOverHosts(pairs: readonly Pair[]): void {
  for (const pair of pairs) {
    if (!shareHost(pair.replica, pair.primary)) continue;
    const other = pairs.find(
      ({ replica, primary }) => !shareHost(replica, pair.primary) && !shareHost(pair.replica, primary),
    );
    if (other) [pair.replica, other.replica] = [other.replica, pair.replica];
  }
}

function shareHost(a: Server, b: Server): boolean {
  return a.host !== undefined && a.host === b.host;
}
