/** Which pod a standalone server's Service selects. */

import { podNameLabel } from "../../api/names.ts";
import type { Observed } from "../../observe/observed.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import { type Action, patchAction } from "../common/decision.ts";

export function serve({ objects: { service } }: Observed, podName: string): Action[] {
  return service ? [patchAction(service, { spec: { selector: { [podNameLabel]: podName } } })] : [];
}

/** An earlier release's Service selects every pod, and so would also select the extra pod of a handover. */
export function ensureServiceSelector(observed: Observed): Action[] {
  const { spec, objects, redkey } = observed;
  if (spec.mode !== "standalone" || objects.service?.spec?.selector?.[podNameLabel]) return [];
  return serve(observed, `${redkey.metadata.name}-${servingOrdinal(observed)}`);
}
