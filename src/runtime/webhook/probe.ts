/** Lets `keelson doctor` prove that the API server reaches a webhook, whatever its `failurePolicy`. */
import { isJsonObject } from "../../formats/json.ts";
import type { AdmissionRequest, AdmissionResponse } from "./admission.ts";

/** Its value is the path to be reached, then `@` and the operator's namespace if that matters. */
export const probeKey = "keelson.dev/probe";
export const probeAnswer = "the probe has reached Keelson";

/** A refusal, since that is the one answer that always comes back to the caller. Only a dry run can be a probe. */
export function answerProbe(
  { dryRun, object }: AdmissionRequest,
  path: string,
  namespace: string,
): AdmissionResponse | undefined {
  if (dryRun !== true) return undefined;
  const annotations = isJsonObject(object?.metadata) ? object.metadata.annotations : undefined;
  const wanted = isJsonObject(annotations) ? annotations[probeKey] : undefined;
  if (wanted !== path && wanted !== `${path}@${namespace}`) return undefined;
  return { allowed: false, code: 400, message: probeAnswer };
}
