/** Reads one Redkey's objects from the cache, and queries each of its servers. */
import { isDnsSubdomain } from "../../../formats/names.ts";
import { hasCause } from "../../../kube/errors.ts";
import { ConfigMap, type Pod, Secret } from "../../../kube/objects/kinds.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { BlockedError } from "../api/blocked-error.ts";
import { timingsOf } from "../api/timings.ts";
import { storedPasswords } from "../manifests/auth-secret.ts";
import { hasStopHook } from "../manifests/stop-hook.ts";
import type { ClusterClient } from "../redis/cluster-client.ts";
import type { Session } from "../redis/protocol/node-client.ts";
import { readFailedCreate } from "./failed-create.ts";
import { observedFrom } from "./from-snapshot.ts";
import { isWanted, passwordIn, pvcsOf, readObjects } from "./objects.ts";
import type { Objects, Observed, Snapshot } from "./observed.ts";
import { runningPods } from "./pods.ts";
import { byRedkey, CordonedNodes, type PersistentVolumeClaim, PersistentVolumeClaims, Pods } from "./watched.ts";

export type Subject = Pick<Snapshot, "redkey" | "revisions" | "active" | "isPaused" | "environment" | "history">;

const connectTimeoutMs = 2000;

export async function observe(
  subject: Subject,
  clusterClient: ClusterClient,
  context: ReconcileContext,
): Promise<{ observed: Observed; session: Session }> {
  const { redkey, active } = subject;
  const { cache, client, signal } = context;
  // The cache holds only what bears our labels, so a name that is about to be written is also looked up live.
  const found = await readObjects(
    redkey,
    async (kind, ref, key) => cache.get(kind, ref) ?? (isWanted(key, subject) ? client.get(kind, ref) : undefined),
  );
  const password = await wantedPassword(subject, context);
  const { commandTimeoutMs, meetWaitMs } = timingsOf(active.spec);
  const passwords = passwordsToTry(password, found.objects);
  const session = { connectTimeoutMs, commandTimeoutMs, meetWaitMs, passwords, signal };
  const labelledPods = cache.byIndex<Pod>(Pods, byRedkey, keyOf(redkey.metadata));
  const replies = await clusterClient.observe(runningPods(found.objects.statefulSet, labelledPods), session);
  const cordoned = cache.covers(CordonedNodes, undefined) ? cache.list(CordonedNodes) : [];
  const observed = observedFrom({
    ...subject,
    ...found,
    nowMs: Date.now(),
    pvcs: pvcsOf(
      redkey,
      cache.byIndex<PersistentVolumeClaim>(PersistentVolumeClaims, byRedkey, keyOf(redkey.metadata)),
    ),
    labelledPods,
    cordonedNodes: new Set(cordoned.map(({ metadata }) => metadata.name)),
    isNamespaceTerminating: await isNamespaceTerminating(labelledPods, context),
    failedCreate: await readFailedCreate(found.objects.statefulSet, labelledPods, client),
    replies,
    password,
  });
  return { observed, session };
}

/** Keelson may not read Namespaces, but a dry-run create fails with a known cause in one that is terminating. */
async function isNamespaceTerminating(pods: readonly Pod[], { client }: ReconcileContext): Promise<boolean> {
  const stopping = pods.find(hasStopHook);
  if (stopping === undefined || !pods.every(({ metadata }) => metadata.deletionTimestamp)) return false;
  const { namespace, name } = stopping.metadata;
  return client.create(ConfigMap, { metadata: { namespace, name } }, { dryRun: true }).then(
    () => false,
    (error: unknown) => hasCause(error, "NamespaceTerminating"),
  );
}

async function wantedPassword(
  { redkey, active: { spec } }: Subject,
  context: ReconcileContext,
): Promise<Snapshot["password"]> {
  const name = spec.auth?.secret;
  if (!name || spec.primaries === 0) return undefined;
  const ref = { namespace: redkey.metadata.namespace, name };
  return passwordIn(name, isDnsSubdomain(name) ? (await context.watch({ ...Secret, ...ref })).get(ref) : undefined);
}

function passwordsToTry(wanted: Snapshot["password"], objects: Objects): Session["passwords"] {
  const known: unknown[] = [wanted];
  try {
    const { current, earlier } = storedPasswords(objects);
    known.push(current, ...earlier);
  } catch (error) {
    // The decision reports a Secret that it cannot read.
    if (!(error instanceof BlockedError)) throw error;
  }
  return [...new Set(known.filter((one) => typeof one === "string")), undefined];
}
