/**
 * Annotates a server's pod when someone tries to evict it, so that the controller moves its keys. The
 * PodDisruptionBudget is what protects the keys, so on any failure this webhook allows the request and leaves the
 * answer to the PDB.
 */
import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import { Pod } from "../../../kube/objects/kinds.ts";
import { controllerOf, keyOf } from "../../../kube/objects/object.ts";
import type { Cache } from "../../../runtime/controller/cache.ts";
import type {
  AdmissionRequest,
  AdmissionResponse,
  Webhook,
  WebhookContext,
} from "../../../runtime/webhook/admission.ts";
import { clusterLabel, Redkey } from "../api/kind.ts";
import { evictableLabel, evictionRequestedAnnotation, pdbSuffix } from "../api/names.ts";
import { PodDisruptionBudgets, Pods } from "../observe/watched.ts";

/** `kubectl drain` asks again every 5 s, and each write to the pod causes a reconcile. */
const renewAfterMs = 30_000;
/** The API server evicts pods in these phases without asking any PodDisruptionBudget. */
const idlePhases = ["Pending", "Succeeded", "Failed"];

export const evictionWebhook: Webhook = {
  path: "/redkey-eviction",
  optional: true,
  reads: [Pods, PodDisruptionBudgets, Redkey],
  async review(request: AdmissionRequest, context: WebhookContext): Promise<AdmissionResponse> {
    try {
      return await reviewEviction(request, context);
    } catch (error) {
      const pod = keyOf({ namespace: request.namespace, name: request.name ?? "" });
      context.log.warn({ pod, error: messageOf(error) }, "could not record a request to evict a Redkey's pod");
      return { allowed: true };
    }
  },
};

async function reviewEviction(
  request: AdmissionRequest,
  { cache, client }: WebhookContext,
): Promise<AdmissionResponse> {
  const { operation, subResource, namespace, name } = request;
  if (operation !== "CREATE" || subResource !== "eviction" || !namespace || !name) return { allowed: true };
  const pod = cache.get(Pods, { namespace, name });
  const options = isJsonObject(request.object?.deleteOptions) ? request.object.deleteOptions : {};
  const redkey = pod && mayHoldKeys(pod) && meetsPrecondition(pod, options) ? protectingRedkey(pod, cache) : undefined;
  if (pod === undefined || redkey === undefined) return { allowed: true };

  // The API server does not count an Eviction's own dryRun as a dry run of the request.
  const isDryRun = request.dryRun === true || (Array.isArray(options.dryRun) && options.dryRun.length > 0);
  const nowMs = Date.now();
  if (!isDryRun && !wasRequestedLately(pod, nowMs)) {
    const annotations = { [evictionRequestedAnnotation]: new Date(nowMs).toISOString() };
    // The UID keeps the annotation off a newer pod of the same name.
    await client
      .with({ fieldManager: "keelson-redkey-evictions" })
      .patch(Pod, pod.metadata, "merge", { metadata: { uid: pod.metadata.uid, annotations } });
  }
  const action = `Keelson ${isDryRun ? "would move" : "is moving"} the keys of pod ${name} first`;
  const message = `${action}; see \`keelson redkey status ${redkey.metadata.name} -n ${namespace}\``;
  // 429 is what a PodDisruptionBudget answers, so whoever evicts pods knows to try again.
  return { allowed: false, code: 429, message };
}

function mayHoldKeys({ metadata, status }: Pod): boolean {
  const isIdle = idlePhases.includes(status?.phase ?? "Pending") || metadata.deletionTimestamp !== undefined;
  return !isIdle && metadata.labels?.[evictableLabel] === undefined;
}

function meetsPrecondition({ metadata }: Pod, { preconditions }: JsonObject): boolean {
  const uid = isJsonObject(preconditions) ? preconditions.uid : undefined;
  return typeof uid !== "string" || uid === metadata.uid;
}

/** The pod's Redkey, if that has a PodDisruptionBudget of its own. */
function protectingRedkey({ metadata: { namespace, labels } }: Pod, cache: Cache): Redkey | undefined {
  const name = labels?.[clusterLabel];
  if (name === undefined) return undefined;
  const redkey = cache.get(Redkey, { namespace, name });
  const pdb = cache.get(PodDisruptionBudgets, { namespace, name: `${name}${pdbSuffix}` });
  if (redkey === undefined || pdb === undefined || redkey.metadata.deletionTimestamp !== undefined) return undefined;
  return controllerOf(pdb)?.uid === redkey.metadata.uid ? redkey : undefined;
}

/** Another replica's clock may be a little ahead. A time that is far ahead, or unreadable, is replaced. */
function wasRequestedLately({ metadata }: Pod, nowMs: number): boolean {
  return Math.abs(nowMs - Date.parse(metadata.annotations?.[evictionRequestedAnnotation] ?? "")) < renewAfterMs;
}
