/** A Redkey's health for `keelson status` and metrics, with the fix for each reason. */
import { currentCondition } from "../../../runtime/status/conditions.ts";
import { awaitingOperator, type Health } from "../../../runtime/status/health.ts";
import type { Redkey } from "../api/kind.ts";

const undo = "Correct or undo the edit";
const gossip = "Open TCP 16379 between the pods";

export const fixesByReason: ReadonlyMap<string, string> = new Map([
  ["SecretNotFound", "Restore the Secret; the servers keep their password meanwhile"],
  ["InvalidPassword", "Correct the Secret; the servers keep their password meanwhile"],
  ["InvalidCertificate", "Correct or renew the Secret; the servers keep their certificate meanwhile"],
  ["LoadingCertificate", "If this lasts, read that server's log"],
  ["RulesRejected", undo],
  ["WaitingForAddress", "Give the Service a load balancer, or set externalAccess.type or externalAccess.host"],
  ["NoPrimary", "If this lasts, get that pod running, or run REPLICAOF NO ONE on it if it follows another server"],
  ["TooFewReplicas", "Get a replica running. Keelson lifts its own limit by itself, unless the Redkey is paused"],
  ["BackingUp", "Wait, or delete that RedkeyBackup"],
  ["StorageRefused", "Correct s3, or the Secret that it names"],
  ["BackupNotFound", "Correct restoreFrom"],
  ["BackupDamaged", "Name another backup in restoreFrom"],
  ["RestoreRefused", "Do what the message says; no key has been overwritten"],
  ["ConfigRejected", undo],
  ["InvalidSpec", undo],
  ["ObjectRejected", `${undo}, or change the quota or the policy that the message names`],
  ["PodRefused", "Change the quota or the policy that the message names, or undo the edit"],
  ["PodNotStarting", "Read the pod's log, then correct or undo the edit"],
  ["IncompatibleServers", "Undo the edit; no slot has moved"],
  [
    "SeveralDatabases",
    "Run Valkey 9 or later on every pod; the operator's log says why an atomic migration fails. If it names open slots, MIGRATE those keys",
  ],
  ["WaitingForPods", "If this lasts, read the pod's Events"],
  ["ReplicasSyncing", "If this lasts, read the replica's log; raise client-output-buffer-limit, or undo a downgrade"],
  ["NodesUnreachable", "Let the operator reach the pod on TCP 6379. If its node is dead, force-delete the pod"],
  ["WaitingForRoom", "Add a node, uncordon one, or raise the quota; on volumes, provide one more"],
  ["Paused", "Unset spec.paused"],
  ["BudgetExhausted", "Get the unready pods running, or allow more in spec.pdb"],
  ["InsufficientMemory", "Raise the memory limit or maxmemory, or keep more primaries"],
  ["MemoryFull", "Raise the memory limit, add primaries, or delete keys"],
  ["PersistenceFailing", "Raise storage, or read the server's log"],
  ["SwitchingPersistence", "If this lasts, read the server's log; its disk may be full"],
  ["FunctionsNotCopied", "Use the same engine on every pod, delete that library, or load it on the target yourself"],
  ["PrimaryRestarted", "Unset spec.paused, or let the operator reach that primary's replicas"],
  ["PrimaryGone", "Unless you expect that primary back, run REPLICAOF NO ONE on the server"],
  ["StepFailed", "Remove the cause that the message names"],
  ["ReconcileFailed", "Read the operator's log"],
  [
    "SlotOwnerLost",
    "Restore the primary's claim, and its pod if primaries has gone back. To give its keys up, run CLUSTER FORGET on every server",
  ],
  ["UnknownNodeHoldsData", "Save what you need, then delete the claim and its pod"],
  ["KeysWithoutSlots", "Save what you need, then run FLUSHALL on that server"],
  ["ViewsDisagree", `If this lasts: ${gossip}`],
  ["NodesMeeting", `If this lasts: ${gossip}`],
  ["ForeignObject", "Remove that object, or rename the Redkey"],
  ["CannotExpand", "Let the storage class expand claims; nothing else is held up"],
]);

/** The reasons of `Evacuating` that need a person. */
export const blockedDrainReasons = ["WaitingForRoom", "Paused", "BudgetExhausted"];

/** A lost pod is repaired without help, as after each drain. Only damage that lasts this long counts as stuck. */
const healingMs = 120_000;

export function redkeyHealth(redkey: Redkey, nowMs: number): Health {
  const { metadata, spec, status } = redkey;
  const [ready, healthy] = [currentCondition(redkey, "Ready"), currentCondition(redkey, "Healthy")];
  if (ready === undefined || status === undefined) return awaitingOperator;
  const statusHint = `See its shards: keelson redkey status ${metadata.name} -n ${metadata.namespace}`;
  const stuck = (text: string | undefined, otherwise: string): Health => {
    const { reason = otherwise, message } = causeIn(text);
    return { state: "Stuck", reason, message, fix: fixesByReason.get(reason) ?? statusHint };
  };
  if (status.phase === "Error") return stuck(ready.message, "Error");
  const evacuating = currentCondition(redkey, "Evacuating");
  if (evacuating && blockedDrainReasons.includes(evacuating.reason))
    return stuck(`${evacuating.reason}: ${evacuating.message}`, "");
  const isPaused = status.status === "Maintenance";
  if (isPaused && status.phase !== "Degraded")
    return { state: "Suspended", reason: "Maintenance", message: "Keelson changes nothing", fix: "Unset spec.paused" };
  if (status.phase === "Configuring") {
    const { reason = "", message } = causeIn(ready.message);
    const doing = message || status.substatus?.status || "";
    return {
      state: "Progressing",
      reason: status.status || "Configuring",
      message: doing,
      fix: fixesByReason.get(reason),
    };
  }
  const expanded = currentCondition(redkey, "StorageExpanded");
  if (expanded?.status === "False") return stuck(`${expanded.reason}: ${expanded.message}`, "");
  if (spec?.primaries === 0) return { state: "Ready", reason: "ScaledToZero", message: "It has no servers" };
  const backedUp = currentCondition(redkey, "BackedUp");
  // It is not stuck: it serves, and has an alert of its own for this.
  if (healthy?.status !== "False" && backedUp?.status === "False")
    return {
      state: "Ready",
      reason: "BackupFailed",
      message: backedUp.message ?? "The last backup failed",
      fix: `See keelson redkey backups ${metadata.name} -n ${metadata.namespace}`,
    };
  if (healthy?.status !== "False") return { state: "Ready", reason: "Healthy", message: "Every check passes" };
  const unhealthy = stuck(healthy.message, "Unhealthy");
  const isHealing =
    !isPaused &&
    causeIn(healthy.message).reason !== "PodRefused" &&
    status.substatus?.status === "Remediating" &&
    nowMs - Date.parse(healthy.lastTransitionTime ?? "") < healingMs;
  return isHealing ? { state: "Progressing", reason: "Healing", message: unhealthy.message } : unhealthy;
}

/** Splits a message of the form `Reason: text`, as `reasonAndMessage` writes it. */
function causeIn(text = ""): { readonly reason: string | undefined; readonly message: string } {
  const [, reason, rest] = /^([A-Z][A-Za-z]+)(?:: (.*))?$/s.exec(text) ?? [];
  return { reason, message: rest ?? text };
}
