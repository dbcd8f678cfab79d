/** Which pod a standalone server's Service selects. */
import { podNameLabel } from "../../api/names.ts";
import type { Observation } from "../../observe/observed.ts";
import { ordinalOf } from "../../observe/pods.ts";
import { type Action, patching } from "../common/decision.ts";

export function serve({ objects: { service } }: Observation, podName: string): Action[] {
  return service ? [patching(service, { spec: { selector: { [podNameLabel]: podName } } })] : [];
}

/** Of the pod that holds a standalone server's keys. The status stands in for a Service that has been deleted. */
export function servingOrdinal({ objects, active }: Observation): number {
  const recorded = Object.entries(active.status?.nodes ?? {}).find(([, { role }]) => role === "primary")?.[0];
  return ordinalOf(objects.service?.spec?.selector?.[podNameLabel] ?? recorded ?? "") || 0;
}

/** A Service from an earlier release would also select an extra pod. */
export function missingSelector(observation: Observation): Action[] {
  const { spec, objects, redkey } = observation;
  if (spec.mode !== "standalone" || objects.service?.spec?.selector?.[podNameLabel]) return [];
  return serve(observation, `${redkey.metadata.name}-${servingOrdinal(observation)}`);
}
