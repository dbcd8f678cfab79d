/** Repairs that go on while a revision is blocked or waiting, so that a bad edit or a missing Secret risks no keys. */

import { podCountOf } from "../../api/revision-spec.ts";
import type { Observed } from "../../observe/observed.ts";
import { type Decision, finished, optional } from "../common/decision.ts";
import { modeInForce, podsToRecreate, scalingDirection } from "../common/spec-change.ts";
import { ensureManagedLines } from "../kubernetes/config-map.ts";
import { ensurePdb, ensureServiceSelector } from "../kubernetes/owned-objects.ts";
import { serverSettings } from "../servers/server-settings.ts";
import { decideRepairOnly, decideTopology } from "../servers/topology-steps.ts";

/** With `keepsSize` it neither scales nor rebalances, since the revision is about to do that. */
export function repair(observed: Observed, { keepsSize = false } = {}): Decision {
  const { spec, previousSpec, isApplied, objects, active, abandoned } = observed;
  const running = isApplied ? spec : previousSpec;
  const { statefulSet } = objects;
  if (statefulSet === undefined || statefulSet.metadata.deletionTimestamp !== undefined) return finished;
  if ((running ?? spec).primaries === 0 || podsToRecreate(observed) !== undefined) return finished;

  // A standalone server that is becoming a primary may have replicas already, which its own planner would remove.
  const asRunning = {
    ...observed,
    spec: { ...(running ?? spec), mode: modeInForce(observed) },
    previousSpec: undefined,
    isApplied: running !== undefined,
  };
  // Scaling back to the old size would undo half of an operation that may still continue.
  const isMidway =
    running === undefined ||
    (!isApplied &&
      statefulSet.spec.replicas !== podCountOf(running) &&
      [active, ...abandoned].some(
        (one) => one.status?.upgrade || (one.status?.pinned && scalingDirection(running, one.spec)),
      ));
  const { refusal, ...planned } = keepsSize || isMidway ? decideRepairOnly(asRunning) : decideTopology(asRunning);
  const safeguards = [ensurePdb, ensureManagedLines, ensureServiceSelector, serverSettings].flatMap((safeguard) =>
    safeguard(asRunning),
  );
  const is = planned.is === "done" && safeguards.length > 0 ? "waiting" : planned.is;
  return { ...planned, ...refusal, is, actions: [...optional(safeguards), ...planned.actions] };
}
