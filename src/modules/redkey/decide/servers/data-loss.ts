/** What has become of the keys of a primary that has restarted. */

import type { Observation, Reachable } from "../../observe/observed.ts";
import { serverStartOf, servesClients, servingOrdinal } from "../../observe/pods.ts";
import { ownLineOf } from "../../topology/model/cluster-state.ts";
import { intersectRanges } from "../../topology/model/slots.ts";
import { outlives } from "../../topology/rules/lost-primaries.ts";
import { standaloneHeir } from "../../topology/standalone.ts";
import { standaloneOf } from "../common/planner-input.ts";
import { isDurable, wipesOf } from "../common/spec-change.ts";

/** Whether another pod has, or may have, keys that this one has lost. */
export function isOutlived({ name, ordinal, server, node }: Reachable, observation: Observation): boolean {
  const { pods, reachable, active } = observation;
  const isSilentReplica = pods.some(
    (pod) => pod.isRunning && !pod.server && active.status?.nodes[pod.name]?.primary === name,
  );
  if (isSilentReplica) return true;
  if (node === undefined)
    return ordinal === servingOrdinal(observation) && standaloneHeir(standaloneOf(observation)) !== undefined;
  const slots = ownLineOf(node)?.slots ?? [];
  return reachable.some((other) => {
    const own = ownLineOf(other.node);
    if (other.name === name || own === undefined || slots.length === 0) return false;
    // A replica that has taken over claims the same slots, until gossip has told this one.
    return own.primaryId === node.id ? outlives(other.server, server) : intersectRanges(own.slots, slots).length > 0;
  });
}

/** A server that is back in its old role with no keys, and that no copy has outlived. The planner sees nothing amiss. */
export function lossInRestart(observation: Observation): string | undefined {
  const { spec, before, isApplied, reachable } = observation;
  const running = isApplied ? spec : before;
  if (!running?.primaries || isDurable(running) || wipesOf(observation) !== undefined) return undefined;
  const emptied = reachable.find((pod) => {
    const { server } = pod;
    return (
      servesClients(pod, observation) && server.isUnadmitted && !server.replication && !isOutlived(pod, observation)
    );
  });
  const started = emptied && serverStartOf(emptied.object);
  return emptied && `${emptied.name} has restarted with no copy elsewhere, so its keys from before ${started} are lost`;
}
