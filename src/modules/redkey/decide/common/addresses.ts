/** The addresses by which clients reach each server, and that it announces in redirects. */

import type { Labels } from "../../../../formats/selector.ts";
import { announcesAddresses, isSharded } from "../../api/features.ts";
import { announceVolume, clientPort, externalSuffix, peerSuffix } from "../../api/names.ts";
import { coveredName } from "../../manifests/host-names.ts";
import { storedTlsIn } from "../../manifests/tls-secret.ts";
import { isOwnedBy } from "../../observe/objects.ts";
import type { Observed } from "../../observe/observed.ts";
import { expectedPodNames } from "../../observe/pod-services.ts";
import type { Service } from "../../observe/watched.ts";
import type { ServerState } from "../../redis/state/server-state.ts";
import { allPodsMount } from "./mounts.ts";

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** Where outside clients reach this pod or, unless the Redkey is a cluster, its primary. */
export function outsideAddressOf(pod: string, observed: Observed): Address | undefined {
  const { spec, objects, pods } = observed;
  if (spec.externalAccess === undefined) return undefined;
  const service = isSharded(spec) ? ownPodService(`${pod}${externalSuffix}`, observed) : objects.externalService;
  // A server can announce a name or an IPv4 address, but nothing with a colon in it.
  const isUsable = (host: string | undefined): host is string => Boolean(host) && !host?.includes(":");
  if (service?.spec?.type === "LoadBalancer") {
    const host = service.status?.loadBalancer?.ingress?.map(({ hostname, ip }) => hostname ?? ip).find(isUsable);
    return host === undefined ? undefined : { host, port: clientPort };
  }
  // A node port is open on every node, so any node will do until the pod has its own.
  const nodes = [...pods.filter(({ name }) => name === pod), ...pods].map(({ object }) => object.status?.hostIP);
  const [host, port] = [[spec.externalAccess.host, ...nodes].find(isUsable), service?.spec?.ports?.[0]?.nodePort];
  return host === undefined || port === undefined ? undefined : { host, port };
}

export function ownPodService(name: string, { redkey, podServices }: Observed): Service | undefined {
  const service = podServices?.get(name);
  return service && isOwnedBy(redkey, service) ? service : undefined;
}

export type Announcement = Pick<ServerState["config"], Extract<keyof ServerState["config"], `cluster-${string}`>>;

export const noAnnouncement: Announcement = {
  "cluster-announce-hostname": "",
  "cluster-announce-ip": "",
  "cluster-announce-port": "0",
  "cluster-announce-tls-port": "0",
  "cluster-preferred-endpoint-type": "ip",
};

/** Nothing is announced until every pod mounts its file, since one that restarted without it would have no host name. */
export function announcementOf(pod: string, isTls: boolean, observed: Observed): Announcement {
  const { redkey, spec, objects, pods } = observed;
  if (!allPodsMount(observed, announceVolume)) return noAnnouncement;
  const stored = storedTlsIn(objects.tlsSecret);
  const names = stored?.isOn ? stored.names : [];
  const inside = coveredName(names, redkey.metadata, `${redkey.metadata.name}-0`)?.replace(/^[^.]+/, pod);
  const byName = (host: string): Announcement => ({
    ...noAnnouncement,
    "cluster-announce-hostname": host,
    "cluster-preferred-endpoint-type": "hostname",
  });
  if (spec.externalAccess === undefined) {
    // With no name for each pod, redirects go by address. Some clients then verify the host name that comes with it.
    return inside
      ? byName(inside)
      : { ...noAnnouncement, "cluster-announce-hostname": coveredName(names, redkey.metadata) ?? "" };
  }
  const outside = outsideAddressOf(pod, observed);
  if (outside?.port === clientPort) return byName(outside.host);
  const peer = ownPodService(`${pod}${peerSuffix}`, observed)?.spec;
  if (outside === undefined || peer?.clusterIP === undefined || peer.ports?.[0]?.port !== outside.port) {
    const ip = pods.find(({ name }) => name === pod)?.ip;
    return byName(
      inside ?? (ip && !ip.includes(":") ? ip : `${pod}.${redkey.metadata.name}.${redkey.metadata.namespace}.svc`),
    );
  }
  const portDirective = isTls ? "cluster-announce-tls-port" : "cluster-announce-port";
  return { ...byName(outside.host), "cluster-announce-ip": peer.clusterIP, [portDirective]: `${outside.port}` };
}

/** For the ConfigMap: what each server announces from its start, also in the pods that an upgrade would add. */
export function announceFiles(observed: Observed): Labels {
  const { redkey, spec, objects } = observed;
  if (!announcesAddresses(spec)) return {};
  const isTls = storedTlsIn(objects.tlsSecret)?.isOn === true;
  const length = expectedPodNames(observed).length + 1 + (spec.replicasPerPrimary ?? 0);
  const files = Array.from({ length }, (_, ordinal) => {
    const pod = `${redkey.metadata.name}-${ordinal}`;
    const lines = Object.entries(announcementOf(pod, isTls, observed)).map(([name, value]) => `${name} "${value}"\n`);
    return [`${pod}.conf`, lines.join("")];
  });
  return Object.fromEntries(files);
}
