/** A Redkey's Services. Those that take the override throw if it is malformed. */

import type { JsonObject } from "../../../formats/json.ts";
import type { Labels } from "../../../formats/selector.ts";
import { isSharded } from "../api/features.ts";
import type { Redkey } from "../api/kind.ts";
import {
  clientPort,
  gossipPort,
  peerSuffix,
  podNameLabel,
  readSuffix,
  replicaLabel,
  restoredLabel,
} from "../api/names.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { baseLabels } from "./labels.ts";
import { metadataOf } from "./manifests.ts";
import { itemsAt, nodeAt, overrideOf, patchedSpec, without } from "./override.ts";

const clientPortEntry = { name: "client", port: clientPort, targetPort: clientPort, protocol: "TCP" };
const gossipPortEntry = { name: "gossip", port: gossipPort, targetPort: gossipPort, protocol: "TCP" };

/** Unless the Redkey is a cluster, it selects the one pod that takes writes. With `isClosed` it selects none. */
export function serviceOf(owner: Redkey, spec: RevisionSpec, servingOrdinal = 0, isClosed = false): JsonObject {
  const { name } = owner.metadata;
  const selector = { ...(!isSharded(spec) && { [podNameLabel]: `${name}-${servingOrdinal}` }), ...closing(isClosed) };
  return overriddenService(owner, spec, name, { publishNotReadyAddresses: true }, selector);
}

export function readServiceOf(owner: Redkey, spec: RevisionSpec, isClosed: boolean): JsonObject {
  const selector = { [replicaLabel]: "readable", ...closing(isClosed) };
  return overriddenService(owner, spec, `${owner.metadata.name}${readSuffix}`, {}, selector);
}

function closing(isClosed: boolean): Labels {
  return isClosed ? { [restoredLabel]: "true" } : {};
}

function overriddenService(
  owner: Redkey,
  spec: RevisionSpec,
  name: string,
  fields: JsonObject,
  selector: Labels,
): JsonObject {
  const override = overrideOf(spec, "service");
  // A switchover must not wait for clients' DNS caches, so in replication mode a Service has an address of its own.
  const isHeadless = spec.mode !== "replication";
  const ports = isHeadless ? [clientPortEntry, gossipPortEntry] : [clientPortEntry];
  const merged = patchedSpec("service", { ...fields, ports }, nodeAt(override, "spec").fields);
  const extraPorts = itemsAt(merged, "ports")
    .filter((given) => !ports.some((ours) => ours.port === given.port || ours.name === given.name))
    .map((given) => ({ protocol: "TCP", ...without(given, "nodePort") }));
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: metadataOf(owner, spec, name, override),
    spec: {
      // Only externalAccess, which needs a password, opens a Redkey to the outside.
      ...without(merged.fields, "type", "clusterIP", "clusterIPs"),
      ...(isHeadless && { clusterIP: "None" }),
      selector: { ...baseLabels(owner.metadata.name), ...selector },
      ports: [...ports, ...extraPorts],
    },
  };
}

/** Leads outside clients to one pod. */
export function externalServiceOf(owner: Redkey, spec: RevisionSpec, name: string, pod: string): JsonObject {
  const { type = "NodePort", annotations, loadBalancerSourceRanges } = spec.externalAccess ?? {};
  const ranges = type === "LoadBalancer" && loadBalancerSourceRanges && { loadBalancerSourceRanges };
  const withAnnotations = { ...spec, annotations: { ...spec.annotations, ...annotations } };
  return podService(owner, withAnnotations, name, pod, { type, ports: [clientPortEntry], ...ranges });
}

/**
 * A Redis server announces one port, to clients and to the other servers alike. When that is a node port, this Service
 * gives the others an address at which it leads to the pod. It also carries the bus, which no node port may expose.
 */
export function peerServiceOf(owner: Redkey, spec: RevisionSpec, pod: string, nodePort: number): JsonObject {
  const ports = [{ ...clientPortEntry, port: nodePort }, gossipPortEntry];
  return podService(owner, spec, `${pod}${peerSuffix}`, pod, { ports });
}

function podService(owner: Redkey, spec: RevisionSpec, name: string, pod: string, fields: JsonObject): JsonObject {
  const selector = { ...baseLabels(owner.metadata.name), [podNameLabel]: pod };
  const metadata = metadataOf(owner, spec, name);
  return { apiVersion: "v1", kind: "Service", metadata, spec: { ...fields, publishNotReadyAddresses: true, selector } };
}
