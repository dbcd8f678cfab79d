/** A server's pod before any override. */
import type { JsonObject } from "../../../formats/json.ts";
import type { PodTemplate } from "../../../kube/objects/kinds.ts";
import { announcesAddresses } from "../api/features.ts";
import {
  announceFolder,
  announceVolume,
  authFolder,
  authKey,
  authSecretName,
  authVolume,
  clientPort,
  confFolder,
  confKey,
  dataFolder,
  dataVolume,
  gossipPort,
  serverContainer,
  tlsFolder,
  tlsSuffix,
  tlsVolume,
} from "../api/names.ts";
import { isEphemeral } from "../api/revision-spec.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { baseLabels } from "./labels.ts";

/** The user and group of the official Redis and Valkey images. */
const serverUser = 999;

export function defaultVolumes(name: string, spec: RevisionSpec): JsonObject[] {
  return [
    { name: "config", configMap: { name, items: [{ key: confKey, path: confKey }] } },
    // The Secret's other keys are for the operator alone.
    { name: authVolume, secret: { secretName: authSecretName(name), items: [{ key: authKey, path: authKey }] } },
    ...(spec.tls ? [{ name: tlsVolume, secret: { secretName: `${name}${tlsSuffix}` } }] : []),
    ...(announcesAddresses(spec) ? [{ name: announceVolume, configMap: { name } }] : []),
  ];
}

export function defaultMounts(spec: RevisionSpec): JsonObject[] {
  return [
    { name: "config", mountPath: confFolder },
    { name: authVolume, mountPath: authFolder, readOnly: true },
    ...(isEphemeral(spec) ? [] : [{ name: dataVolume, mountPath: dataFolder }]),
    ...(spec.tls ? [{ name: tlsVolume, mountPath: tlsFolder, readOnly: true }] : []),
    ...(announcesAddresses(spec) ? [{ name: announceVolume, mountPath: announceFolder }] : []),
  ];
}

export function hasVolume({ spec }: Pick<PodTemplate, "spec">, volume: string): boolean {
  return spec.volumes?.some(({ name }) => name === volume) === true;
}

export function defaultServerContainer(spec: RevisionSpec, image: string): JsonObject {
  const tcpSocket = { port: clientPort };
  return {
    name: serverContainer,
    image,
    ports: [
      { name: "client", containerPort: clientPort, protocol: "TCP" },
      { name: "gossip", containerPort: gossipPort, protocol: "TCP" },
    ],
    ...(spec.resources && { resources: spec.resources }),
    startupProbe: { tcpSocket, periodSeconds: 1, failureThreshold: 300 },
    livenessProbe: { tcpSocket, initialDelaySeconds: 15, periodSeconds: 5 },
    readinessProbe: { tcpSocket, initialDelaySeconds: 1, periodSeconds: 5 },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
    volumeMounts: defaultMounts(spec),
  };
}

/** OpenShift assigns each namespace its own range of users, and refuses a pod that asks for another. */
export function securityContextOf(isOpenShift: boolean): JsonObject {
  return {
    runAsNonRoot: true,
    seccompProfile: { type: "RuntimeDefault" },
    ...(!isOpenShift && {
      runAsUser: serverUser,
      runAsGroup: serverUser,
      fsGroup: serverUser,
      fsGroupChangePolicy: "OnRootMismatch",
    }),
  };
}

/** Not a second spread constraint: the scheduler would disregard both on nodes that have no zone. */
export function hostAntiAffinity(name: string): JsonObject {
  const podAffinityTerm = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: baseLabels(name) } };
  return { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm }] } };
}

export function zoneSpreadConstraints(name: string): JsonObject[] {
  return [
    {
      topologyKey: "topology.kubernetes.io/zone",
      maxSkew: 1,
      whenUnsatisfiable: "ScheduleAnyway",
      labelSelector: { matchLabels: baseLabels(name) },
    },
  ];
}
