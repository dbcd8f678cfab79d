/** The Services that `externalAccess` gives each pod of a cluster. */

import type { ObjectRef } from "../../../kube/objects/object.ts";
import { isSharded } from "../api/features.ts";
import type { Redkey } from "../api/kind.ts";
import { externalSuffix, ordinalOf, peerSuffix } from "../api/names.ts";
import type { Revision } from "../api/revision.ts";
import { podCountOf } from "../api/revision-spec.ts";
import type { ServerReply } from "../redis/cluster-client.ts";
import { isOwnedBy } from "./objects.ts";
import type { Snapshot } from "./observed.ts";
import type { Service } from "./watched.ts";

type Subject = Pick<Snapshot, "redkey" | "objects" | "labelledPods"> & { readonly active: Pick<Revision, "spec"> };

/** The pods that exist or are about to. */
export function expectedPodNames({ redkey, active, objects, labelledPods }: Subject): string[] {
  const { name } = redkey.metadata;
  const ordinals = labelledPods.map(({ metadata }) => ordinalOf(metadata.name)).filter(Number.isInteger);
  const length = Math.max(
    objects.statefulSet?.spec.replicas ?? 0,
    podCountOf(active.spec),
    ...ordinals.map((one) => one + 1),
  );
  return Array.from({ length }, (_, ordinal) => `${name}-${ordinal}`);
}

function podServicesIn(redkey: Redkey, labelled: readonly Service[]): Map<string, Service> {
  const isOfPod = ({ metadata }: Service): boolean =>
    /^-\d+-(ext|peer)$/.test(metadata.name.slice(redkey.metadata.name.length));
  return new Map(
    labelled.filter((one) => isOfPod(one) && isOwnedBy(redkey, one)).map((one) => [one.metadata.name, one]),
  );
}

/** By name: this Redkey's own, and any other that has a name which it needs. */
export async function readPodServices(
  snapshot: Subject,
  labelled: readonly Service[],
  read: (ref: ObjectRef) => Promise<Service | undefined>,
): Promise<Map<string, Service>> {
  const { redkey, active } = snapshot;
  const found = podServicesIn(redkey, labelled);
  const { externalAccess } = active.spec;
  if (externalAccess === undefined || !isSharded(active.spec) || active.spec.primaries === 0) return found;
  const suffixes = externalAccess.type === "LoadBalancer" ? [externalSuffix] : [externalSuffix, peerSuffix];
  const names = expectedPodNames(snapshot).flatMap((pod) => suffixes.map((suffix) => `${pod}${suffix}`));
  for (const name of names.filter((one) => !found.has(one))) {
    const service = await read({ namespace: redkey.metadata.namespace, name });
    if (service !== undefined) found.set(name, service);
  }
  return found;
}

/** The planner knows a server by its pod's address, also while the others reach it through its peer Service. */
export function withPodAddresses(reply: ServerReply, { podServices, labelledPods }: Snapshot): ServerReply {
  const { node, state } = reply;
  if (!podServices?.size || node === undefined) return reply;
  const podIps = new Map(
    labelledPods.map(({ metadata, status }) => [
      podServices.get(`${metadata.name}${peerSuffix}`)?.spec?.clusterIP,
      status?.podIP,
    ]),
  );
  const podIpOf = (ip: string): string => podIps.get(ip) ?? ip;
  return {
    ...reply,
    node: { ...node, members: node.members.map((member) => ({ ...member, ip: podIpOf(member.ip) })) },
    state: {
      ...state,
      replication: state.replication && { ...state.replication, host: podIpOf(state.replication.host) },
    },
  };
}

/** Whether it has a Service for outside clients. */
export function isExposed({
  redkey,
  objects,
  podServices,
}: Pick<Snapshot, "redkey" | "objects" | "podServices">): boolean {
  return (
    objects.externalService !== undefined || [...(podServices?.values() ?? [])].some((one) => isOwnedBy(redkey, one))
  );
}
