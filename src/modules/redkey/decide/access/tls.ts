/**
 * Brings TLS to the servers. Turning it on first replaces the pods with ones that mount the certificate, and then
 * switches all servers at once, live. Turning it off does the same in reverse.
 */

import { sameJson } from "../../../../formats/json.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { tlsFolder, tlsVolume } from "../../api/names.ts";
import { hasVolume } from "../../manifests/pod-spec.ts";
import {
  authoritiesFileOf,
  certificateConfigOf,
  type StoredTls,
  storedTlsIn,
  tlsSecretParts,
} from "../../manifests/tls-secret.ts";
import type { Observed, ReachablePod } from "../../observe/observed.ts";
import { usesTls } from "../../redis/state/server-state.ts";
import {
  type Action,
  currentStage,
  type Decision,
  decisionToAct,
  deleteAction,
  type Finding,
  namesOf,
  serverAction,
} from "../common/decision.ts";
import { allPodsMount, podSpecsOf } from "../common/mounts.ts";
import { noUpkeep, type Upkeep } from "../common/upkeep.ts";
import { applySecret } from "../kubernetes/secrets.ts";

const maxEarlier = 3;
/** The first version whose cluster links follow a live switch. */
const oldestVersion = "7.2";
const recheckMs = 250;

/** Renews the certificate, and brings each server to what is stored. It goes on while paused, since a certificate expires. */
export function tlsUpkeep(observed: Observed): Upkeep {
  const stored = storedTlsIn(observed.objects.tlsSecret);
  if (stored === undefined) return noUpkeep;
  const { pods, reachable, nowMs } = observed;
  const waitFor = (reason: string, message: string, actions: readonly Action[]): Upkeep => ({
    actions,
    pending: { reason, message },
    dueMs: nowMs + recheckMs,
    findings: [{ type: "TlsReady", holds: false, reason, message }],
  });
  const mounting = reachable.filter((pod) => !pod.isTerminating && hasVolume(pod.object, tlsVolume));
  const file = `${tlsFolder}/${authoritiesFileOf(stored)}`;
  const stale = mounting.filter(({ server }) => server.config["tls-ca-cert-file"] !== file);
  const silent = pods.filter(
    (pod) => pod.isRunning && !pod.isTerminating && !pod.server && hasVolume(pod.object, tlsVolume),
  );
  const behind = [...stale, ...silent];
  const unswitched = mounting.filter(({ server }) => usesTls(server) !== stored.isOn);
  const isSwitched = behind.length + unswitched.length === 0 && !reachable.some((pod) => hasOldLinks(pod, observed));
  const next = nextRecord(stored, observed, behind.length === 0, isSwitched);
  if (!sameJson(next, stored)) return waitFor("LoadingCertificate", "Storing the certificate", store(observed, next));
  const pairs = certificateConfigOf(stored);
  const loads = stale.map((pod) => serverAction({ do: "loadCertificate", pod, pairs, isTls: usesTls(pod.server) }));
  // Servers that differ cannot make new links, so the first switches only once all can. After that, none waits.
  const maySwitch = behind.length === 0 || unswitched.length < mounting.length;
  const switches = unswitched
    .filter((pod) => maySwitch && !stale.includes(pod))
    .map((pod) => serverAction({ do: "switchTls", pod, isOn: stored.isOn }));
  const awaited = stored.isSwitching || stored.isAddingAuthority ? behind : stale;
  if (awaited.length > 0)
    return waitFor("LoadingCertificate", `Waiting for ${namesOf(awaited)} to load the certificate`, [
      ...loads,
      ...switches,
    ]);
  if (stored.isSwitching || switches.length > 0)
    return waitFor("SwitchingTls", `Turning TLS ${stored.isOn ? "on" : "off"}`, switches);
  return { actions: [], findings: [settledFinding(stored, observed)] };
}

function settledFinding({ isOn }: StoredTls, { certificate }: Observed): Finding {
  const type = "TlsReady";
  if (certificate && "reason" in certificate) return { type, holds: false, ...certificate };
  if (isOn) return { type, holds: true, reason: "CertificateLoaded", message: "" };
  return {
    type,
    holds: false,
    reason: "ReplacingPods",
    message: "The servers use plain text while the pods are replaced",
  };
}

/** A new authority is trusted everywhere before any server presents it, and the old one is dropped last. */
function nextRecord(stored: StoredTls, { certificate }: Observed, isLoaded: boolean, isSwitched: boolean): StoredTls {
  if (stored.isSwitching && isSwitched) return { ...stored, isSwitching: false };
  if (stored.isAddingAuthority && isLoaded) return { ...stored, isAddingAuthority: false };
  if (certificate === undefined || "reason" in certificate) return stored;
  const added = certificate.authorities.filter((authority) => !stored.authorities.includes(authority));
  if (added.length > 0) return { ...stored, authorities: [...stored.authorities, ...added], isAddingAuthority: true };
  if (stored.isAddingAuthority) return stored;
  if (certificate.cert === stored.cert) return isLoaded ? { ...stored, ...certificate } : stored;
  const earlier = [stored.fingerprint, ...stored.earlier].slice(0, maxEarlier);
  return { ...stored, ...certificate, authorities: stored.authorities, earlier };
}

/** A node makes a new link to each other one when it hears of that one's new port. */
function hasOldLinks({ node }: ReachablePod, { reachable }: Observed): boolean {
  return node?.members.some(({ id, port }) => port === 0 && reachable.some((other) => other.node?.id === id)) === true;
}

/** What must be done before the revision changes any pod. Throws `BlockedError`. */
export function prepareTls(observed: Observed): Decision | undefined {
  const { spec, objects } = observed;
  const stored = storedTlsIn(objects.tlsSecret);
  if (stored === undefined) return spec.tls && storeFirst(observed);
  const { pending, actions } = tlsUpkeep(observed);
  if (spec.tls === undefined && !stored.isOn && !stored.isSwitching)
    return isMountedAnywhere(observed) ? undefined : decisionToAct(observed, deleteAction(objects.tlsSecret));
  const next = spec.tls
    ? { ...stored, demandsClientCertificates: spec.tls.clientCertificates === true }
    : { ...stored, isOn: false, isSwitching: true };
  if (spec.tls && sameJson(next, stored)) return undefined;
  // The upkeep may be writing the Secret in this same decision.
  const writes = actions.some((action) => action.do === "apply") ? [] : store(observed, next);
  return decisionToAct(observed, writes) ?? { is: "waiting", ...currentStage(observed), ...pending, actions: [] };
}

/** Turns TLS on, once the pods have been replaced and no slot is moving. */
export function startTls(observed: Observed): Decision | undefined {
  const stored = storedTlsIn(observed.objects.tlsSecret);
  if (observed.spec.tls === undefined || stored === undefined || stored.isOn) return undefined;
  const { pending } = tlsUpkeep(observed);
  if (pending === undefined && allPodsMount(observed, tlsVolume))
    return decisionToAct(observed, store(observed, { ...stored, isOn: true, isSwitching: true }));
  return { is: "waiting", ...currentStage(observed), reason: "WaitingForPods", ...pending, actions: [] };
}

function storeFirst(observed: Observed): Decision | undefined {
  const { spec, certificate, freshPeer, pods, reachable } = observed;
  const old = reachable.find(({ server }) => server.version.localeCompare(oldestVersion, "en", { numeric: true }) < 0);
  if (old && old.server.version !== "")
    throw new BlockedError(
      "InvalidSpec",
      `tls needs version ${oldestVersion} or later, and ${old.name} runs ${old.server.version}; upgrade first`,
    );
  if (certificate === undefined || "reason" in certificate || freshPeer === undefined)
    return { is: "waiting", ...currentStage(observed), actions: [], reason: "IssuingCertificate" };
  const isOn = allPodsMount(observed, tlsVolume);
  const first = {
    ...certificate,
    peer: freshPeer,
    earlier: [],
    isOn,
    demandsClientCertificates: spec.tls?.clientCertificates === true,
    isSwitching: isOn && pods.length > 0,
    isAddingAuthority: false,
  };
  return decisionToAct(observed, store(observed, first));
}

function isMountedAnywhere(observed: Observed): boolean {
  return podSpecsOf(observed).some((pod) => hasVolume(pod, tlsVolume));
}

function store(observed: Observed, record: StoredTls): Action[] {
  return applySecret(observed, "tlsSecret", tlsSecretParts(record));
}
