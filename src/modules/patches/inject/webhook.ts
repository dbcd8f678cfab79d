import { jsonPatchBetween } from "../../../formats/patch/diff.ts";
import { Deadline, orAbort } from "../../../kube/async/timing.ts";
import { originOf } from "../../../runtime/log.ts";
import type { AdmissionResponse, Webhook } from "../../../runtime/webhook/admission.ts";
import { Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import { annotationOf, inject } from "./inject.ts";
import { type LookupSettings, lookupReaderFor } from "./lookups.ts";

/** The review times out before the webhook server's own deadline, so that the requester gets a denial with a reason and not a failed call. */
const shareOfTime = 15 / 16;

export function injectWebhook(settings: LookupSettings): Webhook {
  return {
    path: "/inject",
    async review(request, context): Promise<AdmissionResponse> {
      const object = request.object as Unstructured | null | undefined;
      if (!object || annotationOf(object) === undefined) return { allowed: true };
      // A patch that has begun to fail must not keep finalizers from being removed.
      if (object.metadata.deletionTimestamp) return { allowed: true };

      const timeoutMs = context.remainingMs * shareOfTime;
      const late = (): Failure => new Failure("RenderFailed", `no result within ${(timeoutMs / 1000).toFixed(1)} s`);
      const deadline = new Deadline(context.signal, timeoutMs, late);
      const { signal } = deadline;
      const reader = lookupReaderFor(request.userInfo ?? {}, settings, context.client.with({ signal }), signal);
      // The request for a Namespace carries its own name as the namespace.
      const isNamespace = object.apiVersion === "v1" && object.kind === "Namespace";
      const where = {
        namespace: isNamespace ? undefined : request.namespace,
        isUpdate: request.operation === "UPDATE",
      };
      try {
        const { object: patched, warnings } = await orAbort(inject(object, where, reader), signal);
        return { allowed: true, patch: jsonPatchBetween(object, patched), warnings };
      } catch (error) {
        if (error instanceof Failure)
          return { allowed: false, code: error.reason === "Forbidden" ? 403 : 400, message: error.message };
        context.log.error(originOf(error), "could not inject a patch");
        return { allowed: false, code: 400, message: "Keelson could not apply the object's patch" };
      } finally {
        deadline.end();
      }
    },
  };
}
