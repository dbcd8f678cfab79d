import type { Observation } from "../observe/observation.ts";
import { outlives } from "../topology/lost-owners.ts";
import { standaloneHeir } from "../topology/standalone.ts";
import { ownLineOf } from "../topology/views.ts";
import { isDurable, wipesOf } from "./change.ts";
import { standaloneOf } from "./servers.ts";

/** A server that has restarted in its old role with no keys, and that no copy has outlived. The planner sees nothing amiss. */
export function lossInRestart(observation: Observation): string | undefined {
  const { spec, before, isApplied, reachable, pods } = observation;
  const running = isApplied ? spec : before;
  if (!running?.primaries || isDurable(running) || wipesOf(observation) !== undefined) return undefined;
  // One that does not answer may be the copy.
  if (pods.some(({ isRunning, server }) => isRunning && !server)) return undefined;
  const standalone = spec.mode === "standalone" ? standaloneOf(observation) : undefined;
  const emptied = reachable.find(({ ordinal, server, node }) => {
    if (!server.isUnadmitted || server.replication) return false;
    if (standalone) return ordinal === standalone.servingOrdinal && !standaloneHeir(standalone);
    const replicas = reachable.filter((other) => ownLineOf(other.node)?.primaryId === node?.id);
    return ownLineOf(node)?.slots.length && !replicas.some((replica) => outlives(replica.server, server));
  });
  const started = emptied?.object.status?.containerStatuses?.[0]?.state?.running?.startedAt;
  return emptied && `${emptied.name} has restarted with no copy elsewhere, so its keys from before ${started} are lost`;
}
