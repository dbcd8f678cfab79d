/** Detects whether a primary that restarted has lost keys, and whether another pod still has them. */

import type { Observed, ReachablePod } from "../../observe/observed.ts";
import { serverStartOf, servesClients, servingOrdinal } from "../../observe/pods.ts";
import { ownEntryOf } from "../../topology/model/cluster-state.ts";
import { intersectRanges } from "../../topology/model/slots.ts";
import { hasKeysLostByPrimary } from "../../topology/rules/lost-primaries.ts";
import { standaloneFailoverTarget } from "../../topology/standalone.ts";
import { standaloneOf } from "../common/planner-input.ts";
import { isDurable, podsToRecreate } from "../common/spec-change.ts";

/** Whether another pod has, or may have, keys that this one has lost. */
export function hasFresherCopyElsewhere({ name, ordinal, server, node }: ReachablePod, observed: Observed): boolean {
  const { pods, reachable, active } = observed;
  const hasUnreachableReplica = pods.some(
    (pod) => pod.isRunning && !pod.server && active.status?.nodes[pod.name]?.primary === name,
  );
  if (hasUnreachableReplica) return true;
  if (node === undefined)
    return ordinal === servingOrdinal(observed) && standaloneFailoverTarget(standaloneOf(observed)) !== undefined;
  const slots = ownEntryOf(node)?.slots ?? [];
  return reachable.some((other) => {
    const own = ownEntryOf(other.node);
    if (other.name === name || own === undefined || slots.length === 0) return false;
    // A replica that has taken over claims the same slots, until gossip has told this one.
    return own.primaryId === node.id
      ? hasKeysLostByPrimary(other.server, server)
      : intersectRanges(own.slots, slots).length > 0;
  });
}

/** Reports a server that restarted empty in its old role with no copy elsewhere. The planner cannot see this loss. */
export function lossInRestart(observed: Observed): string | undefined {
  const { spec, previousSpec, isApplied, reachable } = observed;
  const running = isApplied ? spec : previousSpec;
  // In replication mode, the promotion of an empty server reports it.
  if (spec.mode === "replication") return undefined;
  if (!running?.primaries || isDurable(running) || podsToRecreate(observed) !== undefined) return undefined;
  const emptied = reachable.find((pod) => {
    const { server } = pod;
    return (
      servesClients(pod, observed) &&
      server.isSyncGated &&
      !server.replication &&
      !hasFresherCopyElsewhere(pod, observed)
    );
  });
  const started = emptied && serverStartOf(emptied.object);
  return emptied && `${emptied.name} has restarted with no copy elsewhere, so its keys from before ${started} are lost`;
}
