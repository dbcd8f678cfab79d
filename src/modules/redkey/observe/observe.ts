/** Reads one Redkey's objects from the cache, and queries each of its servers. */
import { isDnsSubdomain } from "../../../formats/names.ts";
import { hasCause } from "../../../kube/errors.ts";
import { ConfigMap, type Pod, Secret } from "../../../kube/objects/kinds.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { unlessUnknownFormat } from "../api/blocked-error.ts";
import { Redkey } from "../api/kind.ts";
import { authVolume } from "../api/names.ts";
import { timingsOf } from "../api/timings.ts";
import { storedPasswords } from "../manifests/auth-secret.ts";
import { hasVolume } from "../manifests/pod-spec.ts";
import { hasStopHook } from "../manifests/stop-hook.ts";
import { storedTlsIn } from "../manifests/tls-secret.ts";
import type { ClusterClient } from "../redis/cluster-client.ts";
import type { Session } from "../redis/protocol/node-client.ts";
import { restoreSourceOf } from "./backups.ts";
import { readFailedCreate } from "./failed-create.ts";
import { observedFrom } from "./from-snapshot.ts";
import { isWanted, pvcsOf, readObjects } from "./objects.ts";
import type { Observed, Snapshot } from "./observed.ts";
import { wantedPassword, wantedUsers } from "./passwords.ts";
import { isExposed, readPodServices } from "./pod-services.ts";
import { runningPods } from "./pods.ts";
import { observeTls, transportsOf } from "./tls.ts";
import {
  Backups,
  byBackedUpRedkey,
  byRedkey,
  byRestoring,
  CordonedNodes,
  type PersistentVolumeClaim,
  PersistentVolumeClaims,
  Pods,
  type Service,
  Services,
} from "./watched.ts";

export type Subject = Pick<
  Snapshot,
  "redkey" | "revisions" | "active" | "isPaused" | "environment" | "history" | "transfer" | "isTransferLimitReached"
>;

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
  const { objects } = found;
  const { namespace } = redkey.metadata;
  const labelledPods = cache.byIndex<Pod>(Pods, byRedkey, keyOf(redkey.metadata));
  const podServices = await readPodServices(
    { ...subject, objects, labelledPods },
    cache.byIndex<Service>(Services, byRedkey, keyOf(redkey.metadata)),
    (ref) => client.get(Services, ref),
  );
  const readSecret = async (name: string): Promise<Secret | undefined> =>
    isDnsSubdomain(name) ? (await context.watch({ ...Secret, namespace, name })).get({ namespace, name }) : undefined;
  const stored = unlessUnknownFormat(() => storedPasswords(objects));
  const readers = [objects.statefulSet?.spec.template ?? [], ...labelledPods].flat();
  const state = {
    stored: stored?.current,
    spare: objects.spareSecret,
    isExposed: isExposed({ redkey, objects, podServices }),
    mayGenerate: readers.every((pod) => hasVolume(pod, authVolume)),
  };
  const password = await wantedPassword(active.spec, state, readSecret);
  const users = await wantedUsers(active.spec, readSecret);
  const tls = await observeTls(redkey, active.spec, objects, readSecret);
  const { commandTimeoutMs, observeTimeoutMs, meetWaitMs } = timingsOf(active.spec);
  const known = [password, stored?.current, ...(stored?.earlier ?? [])].filter((one) => typeof one === "string");
  const passwords = [...new Set(known), undefined];
  const transports = transportsOf(
    redkey,
    unlessUnknownFormat(() => storedTlsIn(objects.tlsSecret)),
    tls,
  );
  const session = { connectTimeoutMs, commandTimeoutMs, meetWaitMs, passwords, transports, signal };
  const replies = await clusterClient.observe(runningPods(objects.statefulSet, labelledPods), {
    ...session,
    commandTimeoutMs: observeTimeoutMs,
  });
  const hasBackups = cache.covers(Backups, namespace);
  const source = active.spec.restoreFrom?.backup;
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
    failedCreate: await readFailedCreate(objects.statefulSet, labelledPods, client),
    replies,
    password,
    users,
    ...tls,
    podServices,
    backups: hasBackups ? cache.byIndex(Backups, byBackedUpRedkey, keyOf(redkey.metadata)) : undefined,
    restoring: cache.byIndex(Redkey, byRestoring, "yes"),
    restoreSource: restoreSourceOf(
      active.spec,
      source === undefined ? undefined : cache.get(Backups, { namespace, name: source }),
    ),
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
