import type { Pod } from "../../../kube/objects/kinds.ts";
import type {
  AdmissionRequest,
  AdmissionResponse,
  Webhook,
  WebhookContext,
} from "../../../runtime/webhook/admission.ts";
import { awaitedBy, waits } from "../api/annotations/wait-for.ts";
import { gateLabelOf, gateName, gatePath, isHeld } from "../api/gate.ts";
import { clearancesOf } from "../api/images.ts";
import { optsIn } from "../api/workload.ts";
import { isLetGo } from "../decide/awaited.ts";
import { findAwaited } from "../observe/awaited.ts";
import { lineageOf, lineageReads } from "./owner-chain.ts";
import { verdictOn } from "./verdict.ts";

/** Holds a new pod unless it is cleared. For a pod that asks to be held it reads the cache alone, and doubt means hold. */
export const gateWebhook: Webhook = {
  path: gatePath,
  reads: lineageReads,
  async review(
    { operation, namespace, object }: AdmissionRequest,
    context: WebhookContext,
  ): Promise<AdmissionResponse> {
    const { metadata, spec } = (object ?? {}) as Partial<Pod>;
    if (operation !== "CREATE" || !Array.isArray(spec?.containers) || !metadata) return { allowed: true };
    const pod = { metadata, spec };
    if (isHeld(pod) || gateLabelOf(pod) === "off" || (await mayStart(pod, namespace, context)))
      return { allowed: true };
    if (spec.nodeName) return { allowed: true, warnings: ["Keelson cannot hold a pod that has a nodeName"] };
    const gate = { name: gateName };
    const where = spec.schedulingGates
      ? { path: "/spec/schedulingGates/-", value: gate }
      : { path: "/spec/schedulingGates", value: [gate] };
    return { allowed: true, patch: [{ op: "add", ...where }] };
  },
};

async function mayStart(
  pod: Pick<Pod, "metadata" | "spec">,
  namespace: string | undefined,
  { cache, client }: WebhookContext,
): Promise<boolean> {
  const owner = pod.metadata.ownerReferences?.find(({ controller }) => controller);
  const isLabelled = gateLabelOf(pod) !== undefined;
  let lineage = await lineageOf(owner, namespace, cache);
  // In the OpenFGA profile only the Deployment says whether it has opted in, and a pod that has not must never be held.
  if (lineage === "missing" && !isLabelled && !optsIn(pod.metadata.annotations) && !waits(pod)) {
    lineage = await lineageOf(owner, namespace, client);
    if (lineage === "missing") return true;
  }
  const verdict = verdictOn(pod, lineage);
  if (verdict !== "waits") return verdict === "cleared" || (verdict === "unmanaged" && !isLabelled);
  const awaited = await findAwaited(awaitedBy(pod), namespace, undefined, cache);
  return awaited.length > 0 && awaited.every((one) => isLetGo(clearancesOf(pod), one));
}
