import type { JsonObject } from "../../../formats/json.ts";
import type { PodSpec } from "../../../kube/objects/kinds.ts";
import { requiresPassword } from "../api/features.ts";
import type { Redkey } from "../api/kind.ts";
import { clientPort, gossipPort } from "../api/names.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { baseLabels } from "./labels.ts";
import { metadataOf } from "./manifests.ts";
import type { OperatorEnvironment } from "./pod-template.ts";

/** A Redkey created before the default policy existed gets none, unless its spec asks for one. */
export function wantsNetworkPolicy(spec: RevisionSpec, isClosedByDefault: boolean): boolean {
  const { enabled, from } = spec.networkPolicy ?? {};
  return enabled ?? (from !== undefined || (isClosedByDefault && !requiresPassword(spec)));
}

/** A policy closes every port that it does not name, so the clients are also given those of sidecars. */
export function networkPolicyOf(
  owner: Redkey,
  spec: RevisionSpec,
  pod: PodSpec,
  { operatorPeers = [] }: OperatorEnvironment,
): JsonObject {
  const podSelector = { matchLabels: baseLabels(owner.metadata.name) };
  const otherPorts = [...pod.containers, ...(pod.initContainers ?? [])]
    .flatMap(({ ports = [] }) => ports)
    .filter(({ containerPort }) => containerPort !== clientPort && containerPort !== gossipPort)
    .map(({ containerPort, protocol = "TCP" }) => ({ protocol, port: containerPort }));
  const given = (spec.networkPolicy?.from ?? []) as JsonObject[];
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: metadataOf(owner, spec, owner.metadata.name),
    spec: {
      podSelector,
      policyTypes: ["Ingress"],
      ingress: [
        {
          from: [{ podSelector: {} }, ...operatorPeers, ...given],
          ports: [{ protocol: "TCP", port: clientPort }, ...otherPorts],
        },
        { from: [{ podSelector }], ports: [{ protocol: "TCP", port: gossipPort }] },
      ],
    },
  };
}
