/** A StatefulSet's PersistentVolumeClaims belong to its replicas, so its Job gets read-only placeholders for them. */
import type { Container, PodSpec, VolumeMount } from "../../../kube/objects/kinds.ts";
import type { MigrationOptions } from "../api/annotations/options.ts";
import { containersOf, isStatefulSet, type Workload } from "../api/workload.ts";

const placeholderVolume = "keelson-no-claim";

export function claimNamesOf(workload: Workload): string[] {
  if (!isStatefulSet(workload)) return [];
  return (workload.spec.volumeClaimTemplates ?? []).flatMap(({ metadata }) => metadata?.name ?? []);
}

/**
 * Mounts an empty, read-only volume wherever a claim would be, unless `migration-volumes` supplies that volume. With no
 * mount there, a write would go to the container's own disk and succeed.
 */
export function withReadOnlyClaims(
  pod: PodSpec,
  { workload, options }: { readonly workload: Workload; readonly options: MigrationOptions },
): PodSpec {
  const claims = claimNamesOf(workload).filter((claim) => !options.volumes.some(({ name }) => name === claim));
  const isClaim = ({ name }: { readonly name: string }): boolean => claims.includes(name);
  const readOnly = (mountPath: string): VolumeMount => ({ name: placeholderVolume, mountPath, readOnly: true });
  const replace = (container: Container): Container => {
    const { volumeMounts = [], volumeDevices = [] } = container;
    if (![...volumeMounts, ...volumeDevices].some(isClaim)) return container;
    const devices = volumeDevices.filter((device) => !isClaim(device));
    return {
      ...container,
      volumeMounts: [
        ...volumeMounts.map((mount) => (isClaim(mount) ? readOnly(mount.mountPath) : mount)),
        ...volumeDevices.filter(isClaim).map(({ devicePath }) => readOnly(devicePath)),
      ],
      volumeDevices: devices.length > 0 ? devices : undefined,
    };
  };
  const replaced = {
    ...pod,
    containers: pod.containers.map(replace),
    initContainers: pod.initContainers?.map(replace),
  };
  const isMounted = containersOf(replaced).flatMap(claimPaths).length > 0;
  // An empty downward API volume, since the kubelet cannot create nested mount points in a read-only emptyDir.
  const volumes = [
    ...(pod.volumes ?? []).filter((volume) => !isClaim(volume)),
    ...(isMounted ? [{ name: placeholderVolume, downwardAPI: {} }] : []),
  ];
  return { ...replaced, volumes: volumes.length > 0 ? volumes : undefined };
}

/** The paths at which a container of the Job has the placeholder. */
export function claimPaths({ volumeMounts = [] }: Container): string[] {
  return volumeMounts.filter(({ name }) => name === placeholderVolume).map(({ mountPath }) => mountPath);
}
