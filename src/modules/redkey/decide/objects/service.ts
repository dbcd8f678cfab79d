/** Which pod a standalone server's Service selects. */

import { podNameLabel } from "../../api/names.ts";
import type { Observation } from "../../observe/observed.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import { type Action, patching } from "../common/decision.ts";

export function serve({ objects: { service } }: Observation, podName: string): Action[] {
  return service ? [patching(service, { spec: { selector: { [podNameLabel]: podName } } })] : [];
}

/** A Service from an earlier release would also select an extra pod. */
export function missingSelector(observation: Observation): Action[] {
  const { spec, objects, redkey } = observation;
  if (spec.mode !== "standalone" || objects.service?.spec?.selector?.[podNameLabel]) return [];
  return serve(observation, `${redkey.metadata.name}-${servingOrdinal(observation)}`);
}
