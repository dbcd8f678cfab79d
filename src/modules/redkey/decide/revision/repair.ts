/** What goes on while a revision cannot: a bad edit or a missing Secret must put no key at risk. */
import type { Observation } from "../../observe/observed.ts";
import { type Decision, finished, optional } from "../common/decision.ts";
import { directionOf, sizeOf, wipesOf } from "../common/spec-change.ts";
import { missingGuards } from "../objects/config-map.ts";
import { missingBudget } from "../objects/owned-objects.ts";
import { missingSelector } from "../objects/service.ts";
import { serverSettings } from "../servers/server-settings.ts";
import { rescue, reshape } from "../servers/topology-steps.ts";

/** With `keepsShape` it neither scales nor balances, since the revision is about to. */
export function repair(observation: Observation, { keepsShape = false } = {}): Decision {
  const { spec, before, isApplied, objects, active, abandoned } = observation;
  const running = isApplied ? spec : before;
  const { statefulSet } = objects;
  if (statefulSet === undefined || statefulSet.metadata.deletionTimestamp !== undefined) return finished;
  if ((running ?? spec).primaries === 0 || wipesOf(observation) !== undefined) return finished;

  const asRunning = { ...observation, spec: running ?? spec, before: undefined, isApplied: running !== undefined };
  // Going back to the old shape would undo half of an operation that may yet go on.
  const isMidway =
    running === undefined ||
    (!isApplied &&
      statefulSet.spec.replicas !== sizeOf(running) &&
      [active, ...abandoned].some(
        (one) => one.status?.upgrade || (one.status?.pinned && directionOf(running, one.spec)),
      ));
  const { refusal, ...planned } = keepsShape || isMidway ? rescue(asRunning) : reshape(asRunning);
  const guards = [missingBudget, missingGuards, missingSelector, serverSettings].flatMap((guard) => guard(asRunning));
  const is = planned.is === "done" && guards.length > 0 ? "waiting" : planned.is;
  return { ...planned, ...refusal, is, actions: [...optional(guards), ...planned.actions] };
}
