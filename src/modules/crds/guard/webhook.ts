/** The admission webhook that refuses an update or a deletion of a CRD that would lose data. It never writes. */
import type { JsonObject } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import { Deadline, orAbort } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { AdmissionRequest, AdmissionResponse, Webhook } from "../../../runtime/webhook/admission.ts";
import { lossAnnotation } from "../api/annotations.ts";
import { type Crd, crdIn, servedVersionsOf } from "../api/crd.ts";
import { checkData } from "../check/data.ts";
import { diffCrd } from "../diff/diff.ts";
import { dataLossRisks, lossTokenOf } from "../diff/loss-token.ts";
import { firstObject, objectLister } from "../observe/objects.ts";
import { admissionVerdict, type Decision, decideUpdate, isDeletionAllowed, refuseDeletion } from "./decision.ts";

export interface GuardOptions {
  readonly groups: readonly string[];
  readonly mode: "enforce" | "warn";
}

/** Shorter than the review's timeout: with `failurePolicy: Ignore`, a review that times out admits the change. */
const scanLimitMs = 7500;

export function guard({ groups, mode }: GuardOptions): Webhook {
  return {
    path: "/crd-guard",
    async review(request: AdmissionRequest, { client, signal, log }): Promise<AdmissionResponse> {
      const { operation, object, oldObject, subResource } = request;
      const group = (oldObject?.spec as JsonObject | undefined)?.group;
      if (!oldObject || subResource || !groups.includes(String(group))) return { allowed: true };
      const live = crdIn(oldObject, "the stored object");
      const deadline = new Deadline(
        signal,
        scanLimitMs,
        () => new Error(`its objects could not be read in ${scanLimitMs / 1000} s`),
      );
      const reader = client.with({ signal: deadline.signal });
      const review = async (): Promise<Decision> =>
        operation === "DELETE"
          ? reviewDeletion(reader, live)
          : reviewUpdate(reader, live, crdIn(object ?? {}, "the new object"), deadline.signal);
      const decision: Decision = await review()
        .catch((error: unknown) => ({ objection: `${messageOf(error)}; see what it would do with keelson crd check` }))
        .finally(() => deadline.end());
      if (decision.objection !== undefined)
        log.info({ crd: live.metadata.name, operation, mode, dryRun: request.dryRun }, "a change would lose data");
      return admissionVerdict(live, decision, mode);
    },
  };
}

async function reviewDeletion(client: Client, live: Crd): Promise<Decision> {
  if (isDeletionAllowed(live)) return {};
  const [served] = servedVersionsOf(live);
  if (served === undefined) return refuseDeletion(live, "it serves no version, so its objects cannot be counted");
  try {
    const object = await firstObject(objectLister(client, live, { metadataOnly: true }), served.name);
    return object
      ? refuseDeletion(live, `deleting it would delete all its objects, such as ${object.metadata.name}`)
      : {};
  } catch (error) {
    return refuseDeletion(live, `its objects cannot be counted (${messageOf(error)})`);
  }
}

async function reviewUpdate(client: Client, live: Crd, next: Crd, signal: AbortSignal): Promise<Decision> {
  const differences = diffCrd(live, next);
  const token = lossTokenOf(live, next, differences);
  if (next.metadata.annotations?.[lossAnnotation] === token) return { warnings: differences };
  const options = {
    lossesOnly: true,
    isInCluster: true,
    usesServerValidation: true,
    signal,
    progress: (): void => undefined,
  };
  const checked = await orAbort(checkData(client, live, next, differences, options), signal).catch(messageOf);
  return decideUpdate(checked, dataLossRisks(live, next, differences), token);
}
