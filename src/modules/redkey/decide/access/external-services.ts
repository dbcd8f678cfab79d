/** Keeps the Services of `externalAccess`. None is made until every server demands a password. */

import type { BlockedReason } from "../../api/blocked-error.ts";
import { isSharded } from "../../api/features.ts";
import { authVolume, externalSuffix, peerSuffix } from "../../api/names.ts";
import { storedPasswords } from "../../manifests/auth-secret.ts";
import type { OwnedMetadata } from "../../manifests/manifests.ts";
import { externalServiceOf, peerServiceOf } from "../../manifests/services.ts";
import { storedTlsIn } from "../../manifests/tls-secret.ts";
import { isOwnedBy } from "../../observe/objects.ts";
import type { Observed } from "../../observe/observed.ts";
import { expectedPodNames, isExposed } from "../../observe/pod-services.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import type { Service } from "../../observe/watched.ts";
import { outsideAddressOf, ownPodService } from "../common/addresses.ts";
import { type Action, type Decision, deleteAction } from "../common/decision.ts";
import { allPodsMount } from "../common/mounts.ts";
import { stageOf } from "../common/progress.ts";
import { isAwaitingRestore } from "../common/spec-change.ts";
import { noUpkeep, type Upkeep } from "../common/upkeep.ts";
import { applyIfChanged, applyOver } from "../kubernetes/apply.ts";
import { tlsUpkeep } from "./tls.ts";

export function externalUpkeep(observed: Observed): Upkeep {
  const { spec, isPaused, nowMs } = observed;
  if (isPaused) return noUpkeep;
  const isOpen = spec.externalAccess !== undefined && mayOpen(observed);
  const actions = isSharded(spec) ? podServiceActions(observed, isOpen) : primaryServiceActions(observed, isOpen);
  if (spec.externalAccess === undefined) {
    const pending = { reason: "ClosingExternalAccess", message: "Waiting for the outside Services to go" };
    return isExposed(observed) ? { actions, pending, dueMs: nowMs + 1000 } : noUpkeep;
  }
  const type = "ExternalAccessReady";
  const pending = isOpen
    ? whyNoAddress(observed)
    : { reason: "NotOpenYet", message: "Waiting for the servers to be ready for outside clients" };
  return {
    actions,
    pending,
    findings: [{ type, holds: !pending, ...(pending ?? { reason: "AddressesAssigned", message: "" }) }],
  };
}

/** No slot may move to a server that outside clients cannot reach. */
export function awaitAddresses(observed: Observed): Decision | undefined {
  const { spec, isApplied, reachable } = observed;
  const isAwaited = spec.externalAccess && isSharded(spec) && !isApplied && reachable.length > 0 && mayOpen(observed);
  const cause = isAwaited ? whyNoAddress(observed) : undefined;
  return cause && { is: "waiting", ...stageOf(observed, "pods"), actions: [], ...cause };
}

/** Once open, it stays so while a server restarts. */
function mayOpen(observed: Observed): boolean {
  const { spec, objects, pods } = observed;
  if (isExposed(observed)) return true;
  const isProtected = pods.every(({ server, isRunning }) => !isRunning || server?.passwordHashes.length);
  const stored = storedTlsIn(objects.tlsSecret);
  const isEncrypted =
    spec.tls === undefined ||
    (stored?.isOn === true &&
      stored.demandsClientCertificates === Boolean(spec.tls.clientCertificates) &&
      !tlsUpkeep(observed).pending);
  const hasPassword = storedPasswords(objects).current !== undefined && allPodsMount(observed, authVolume);
  return hasPassword && isProtected && isEncrypted && !isAwaitingRestore(observed);
}

function whyNoAddress(observed: Observed): BlockedReason | undefined {
  const { spec, redkey, pods } = observed;
  const pod = pods.find(({ name, ip }) => ip && outsideAddressOf(name, observed) === undefined);
  if (pod === undefined) return undefined;
  const service = `${isSharded(spec) ? pod.name : redkey.metadata.name}${externalSuffix}`;
  return {
    reason: "WaitingForAddress",
    message: `Service ${service} has no host name or IPv4 address for outside clients`,
  };
}

function primaryServiceActions(observed: Observed, isOpen: boolean): Action[] {
  const { redkey, spec, objects } = observed;
  const { name } = redkey.metadata;
  if (spec.externalAccess === undefined) return deleteAction(objects.externalService);
  const manifest = externalServiceOf(redkey, spec, `${name}${externalSuffix}`, `${name}-${servingOrdinal(observed)}`);
  return isOpen ? applyIfChanged(observed, "externalService", manifest) : [];
}

function podServiceActions(observed: Observed, isOpen: boolean): Action[] {
  const { redkey, spec, podServices = new Map<string, Service>() } = observed;
  const wanted = (isOpen ? expectedPodNames(observed) : []).flatMap((pod) => {
    const name = `${pod}${externalSuffix}`;
    const { type, ports } = ownPodService(name, observed)?.spec ?? {};
    const nodePort = type === "NodePort" ? ports?.[0]?.nodePort : undefined;
    return [
      externalServiceOf(redkey, spec, name, pod),
      ...(nodePort ? [peerServiceOf(redkey, spec, pod, nodePort)] : []),
    ];
  });
  const names = wanted.map(({ metadata }) => (metadata as OwnedMetadata).name);
  const unwanted = [...podServices.keys()].flatMap((name) =>
    names.includes(name) ? [] : (ownPodService(name, observed) ?? []),
  );
  return [
    ...wanted.flatMap((manifest, index) => {
      const live = podServices.get(names[index] ?? "");
      return live && !isOwnedBy(redkey, live) ? [] : applyOver(observed, "podService", manifest, live);
    }),
    ...unwanted.filter((service) => !carriesPeers(service, observed)).flatMap((service) => deleteAction(service)),
  ];
}

/** Whether servers may still reach a pod through this Service. */
function carriesPeers({ metadata, spec }: Service, { pods, replies }: Observed): boolean {
  if (!metadata.name.endsWith(peerSuffix)) return false;
  const isListed = [...replies.values()].some(
    (reply) => !(reply instanceof Error) && reply.node?.members.some(({ ip }) => ip === spec?.clusterIP),
  );
  return isListed || pods.some(({ isRunning, server }) => isRunning && !server);
}
