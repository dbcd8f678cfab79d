/** Ports, paths, object names and annotations that redis.conf, the pod template and the operator must agree on. */

export const clientPort = 6379;
export const gossipPort = 16379;
export const serverContainer = "redis";

export const confFolder = "/conf";
export const confKey = "redis.conf";
export const authFolder = "/auth";
export const authVolume = "auth-conf";
export const authKey = "auth.conf";
export const dataFolder = "/data";
export const dataVolume = "data";
export const tlsFolder = "/keelson/tls";
export const tlsVolume = "keelson-tls";
/** Holds a file for each pod, with the addresses that its server announces. */
export const announceFolder = "/keelson/announce";
export const announceVolume = "keelson-announce";
export const podNameVariable = "KEELSON_POD";
export const scratchFolder = "/tmp";

export const authSuffix = "-auth-conf";
export const robinSuffix = "-robin";
export const pdbSuffix = "-pdb";
export const readSuffix = "-read";
export const externalSuffix = "-ext";
export const peerSuffix = "-peer";
export const tlsSuffix = "-tls-conf";
export const issuerSuffix = "-tls-issuer";
export const spareSuffix = "-spare";
export const clientSuffix = "-tls-client";

export function authSecretName(name: string): string {
  return `${name}${authSuffix}`;
}

export function pdbName(name: string): string {
  return `${name}${pdbSuffix}`;
}

/** A pod is Ready only while the operator keeps this condition true. */
export const servingCondition = "keelson.dev/has-keys";
/** On a pod whose /tmp is a volume: the suffix of the nodes.conf that the next container starts with. */
export const nextStartAnnotation = "keelson.dev/next-start";
export const nextStartVariable = "KEELSON_START";
/** Kubernetes gives each pod of a StatefulSet this label. */
export const podNameLabel = "statefulset.kubernetes.io/pod-name";
/** On an object: a hash of what was last applied to it. */
export const hashAnnotation = "keelson.dev/applied";
/** On the StatefulSet and its pods: the hash of the stored pod template that each was made from. */
export const templateAnnotation = "keelson.dev/pod-template";
/** On the StatefulSet: the size requested for its PVC template, before any webhook changed it. */
export const storageAnnotation = "keelson.dev/storage";

/** On a server's pod: when its eviction was last asked for, as an RFC 3339 time. It lapses after 5 minutes. */
export const evictionRequestedAnnotation = "keelson.dev/eviction-requested";

/** On a server's pod whose keys are safe elsewhere. The Redkey's PodDisruptionBudget lets only these pods go. */
export const evictableLabel = "keelson.dev/evictable";
/** On a pod: changes with the files that it mounts. Any change to a pod makes its kubelet refresh them at once. */
export const filesAnnotation = "keelson.dev/files";
/** In replication mode, on a replica that has every write but the last few. The Service NAME-read selects `readable`. */
export const replicaLabel = "keelson.dev/replica";
/** In replication mode, on the Service: when it was last pointed at another pod, as an RFC 3339 time. */
export const switchedAnnotation = "keelson.dev/switched";
/**
 * The Services select this label, which no pod has, until a restore is complete. As an annotation on the PVC of pod 0, it
 * names the backup that has been restored there.
 */
export const restoredLabel = "keelson.dev/restored";
/** On a RedkeyBackup: the UID of the Redkey whose schedule made it, and whose retention may remove it. */
export const scheduledByLabel = "keelson.dev/scheduled-by";
/** In replication mode, on the PVC of pod 0: the pod that was the primary last, and so has the newest keys. */
export const primaryAnnotation = "keelson.dev/primary";

export function ordinalOf(name: string): number {
  return Number(name.slice(name.lastIndexOf("-") + 1));
}
