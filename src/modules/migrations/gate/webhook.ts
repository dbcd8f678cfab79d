import type { Pod } from "../../../kube/kinds.ts";
import type { AdmissionRequest, Verdict, Webhook, WebhookContext } from "../../../runtime/webhook/admission.ts";
import { cachedLineage, lineageReads } from "./lineage.ts";
import { gateLabel, gateName, isHeld } from "./marks.ts";
import { isCleared } from "./verdict.ts";

/** Holds a new pod unless its revision is cleared. It asks the cache alone, and whatever that lacks means hold. */
export const gateWebhook: Webhook = {
  path: "/migration-gate",
  reads: lineageReads,
  review({ operation, namespace, object }: AdmissionRequest, { cache }: WebhookContext): Verdict {
    const { metadata, spec } = (object ?? {}) as Partial<Pod>;
    const gates = spec?.schedulingGates;
    if (operation !== "CREATE" || !spec || metadata?.labels?.[gateLabel] === undefined) return { allowed: true };
    if (isHeld({ spec })) return { allowed: true };

    const lineage = cachedLineage(
      metadata.ownerReferences?.find(({ controller }) => controller),
      namespace,
      cache,
    );
    if (typeof lineage !== "string" && isCleared(metadata.labels, lineage)) return { allowed: true };
    if (spec.nodeName) return { allowed: true, warnings: ["Keelson cannot hold a pod that has a nodeName"] };
    const gate = { name: gateName };
    const where = gates
      ? { path: "/spec/schedulingGates/-", value: gate }
      : { path: "/spec/schedulingGates", value: [gate] };
    return { allowed: true, patch: [{ op: "add", ...where }] };
  },
};
