import type { Pod } from "../../../kube/objects/kinds.ts";
import type { AdmissionResponse, Webhook, WebhookContext } from "../../../runtime/webhook/admission.ts";
import { awaitedBy, waits } from "../api/annotations/wait-for.ts";
import { gateLabelOf, gateName, gatePath, isHeld } from "../api/gate.ts";
import { clearanceKeysOf } from "../api/images.ts";
import { optsIn } from "../api/workload.ts";
import { wasReleased } from "../decide/awaited.ts";
import { findAwaited } from "../observe/awaited.ts";
import { ownerChainKinds, ownerChainOf } from "./owner-chain.ts";
import { decideOnPod } from "./verdict.ts";

/** Adds the gate to a new pod unless it is cleared. An opted-in pod is judged by the cache, and held on a miss. */
export const gateWebhook: Webhook = {
  path: gatePath,
  reads: ownerChainKinds,
  async review({ operation, namespace, object }, context): Promise<AdmissionResponse> {
    const { metadata, spec } = (object ?? {}) as Partial<Pod>;
    if (operation !== "CREATE" || !Array.isArray(spec?.containers) || !metadata) return { allowed: true };
    const pod = { metadata, spec };
    if (isHeld(pod) || gateLabelOf(pod) === "off" || (await mayStart(pod, namespace, context)))
      return { allowed: true };
    if (spec.nodeName) return { allowed: true, warnings: ["Keelson cannot hold a pod that has a nodeName"] };
    const gate = { name: gateName };
    const [path, value] = spec.schedulingGates ? ["/spec/schedulingGates/-", gate] : ["/spec/schedulingGates", [gate]];
    return { allowed: true, patch: [{ op: "add", path, value }] };
  },
};

async function mayStart(
  pod: Pick<Pod, "metadata" | "spec">,
  namespace: string | undefined,
  { cache, client }: WebhookContext,
): Promise<boolean> {
  const owner = pod.metadata.ownerReferences?.find(({ controller }) => controller);
  const isLabelled = gateLabelOf(pod) !== undefined;
  let ownerChain = await ownerChainOf(owner, namespace, cache);
  // In the OpenFGA profile only the Deployment says whether it has opted in, and a pod that has not must never be held.
  if (ownerChain === "missing" && !isLabelled && !optsIn(pod.metadata.annotations) && !waits(pod)) {
    ownerChain = await ownerChainOf(owner, namespace, client);
    if (ownerChain === "missing") return true;
  }
  const verdict = decideOnPod(pod, ownerChain);
  if (verdict !== "waits") return verdict === "cleared" || (verdict === "unmanaged" && !isLabelled);
  const awaited = await findAwaited(awaitedBy(pod), namespace, undefined, cache);
  return awaited.length > 0 && awaited.every((one) => wasReleased(clearanceKeysOf(pod), one));
}
