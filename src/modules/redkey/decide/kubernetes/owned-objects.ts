/** Keeps the Services, ConfigMap, NetworkPolicy and PodDisruptionBudget as the revision asks. */

import { covers, type Json, type JsonObject } from "../../../../formats/json.ts";
import type { PodSpec } from "../../../../kube/objects/kinds.ts";
import { isSharded, requiresPassword } from "../../api/features.ts";
import { podNameLabel, switchedAnnotation } from "../../api/names.ts";
import { pdbOf } from "../../manifests/manifests.ts";
import { networkPolicyOf } from "../../manifests/network-policy.ts";
import { readServiceOf, serviceOf } from "../../manifests/services.ts";
import { isWanted } from "../../observe/objects.ts";
import type { Observed } from "../../observe/observed.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import { type Action, deleteAction, patchAction } from "../common/decision.ts";
import { isAwaitingRestore } from "../common/spec-change.ts";
import { applyIfChanged, applyOver, renderOrBlock } from "./apply.ts";
import { writeConfigFile } from "./config-map.ts";

export function writeNetworkPolicy(observed: Observed, template: JsonObject): Action[] {
  const { redkey, spec, environment } = observed;
  if (!isWanted("networkPolicy", observed)) return [];
  return applyIfChanged(
    observed,
    "networkPolicy",
    networkPolicyOf(redkey, spec, template.spec as unknown as PodSpec, environment),
  );
}

/** `conf` is the text that the file is to have. */
export function writeObjects(observed: Observed, template: JsonObject, conf: string): Action[] {
  const { redkey, spec, objects, pods } = observed;
  // When a password replaces the default NetworkPolicy, the policy stays until every server requires it.
  const isOpen = pods.some(({ server, isRunning }) => isRunning && !server?.passwordHashes.length);
  const keepsPolicy = isWanted("networkPolicy", observed) || (isOpen && requiresPassword(spec) && !spec.networkPolicy);
  return [
    ...(isWanted("pdb", observed) ? applyIfChanged(observed, "pdb", pdbOf(redkey, spec)) : deleteAction(objects.pdb)),
    ...writeServices(observed),
    ...writeConfigFile(observed, template, conf),
    ...(keepsPolicy ? [] : deleteAction(objects.networkPolicy)),
  ];
}

function writeServices(observed: Observed): Action[] {
  const { redkey, spec, objects } = observed;
  const isClosed = isAwaitingRestore(observed);
  const service = renderOrBlock(() => serviceOf(redkey, spec, servingOrdinal(observed), isClosed));
  if (spec.mode !== "replication") return applyIfChanged(observed, "service", service);
  const read = applyIfChanged(
    observed,
    "readService",
    renderOrBlock(() => readServiceOf(redkey, spec, isClosed)),
  );
  if (objects.service?.spec?.clusterIP !== "None") return [...read, ...applyIfChanged(observed, "service", service)];
  // A standalone server's Service is headless, which cannot change. Its clients keep their connections.
  return [...read, ...deleteAction(objects.service), ...applyOver(observed, "service", service, undefined)];
}

/** For a paused or blocked revision. It compares only the spec, so it never undoes a half-applied change of labels. */
export function ensurePdb(observed: Observed): Action[] {
  const { redkey, spec, objects } = observed;
  if (redkey.spec?.pdb?.enabled === false) return deleteAction(objects.pdb);
  if (objects.statefulSet === undefined || !isWanted("pdb", observed)) return [];
  // A PDB that Keelson applied and a webhook then mutated is left as it is.
  if (objects.pdb && applyIfChanged(observed, "pdb", pdbOf(redkey, spec)).length === 0) return [];
  const manifest = pdbOf(redkey, { ...spec, labels: undefined, annotations: undefined });
  return covers(objects.pdb as unknown as Json, { spec: manifest.spec })
    ? []
    : applyIfChanged(observed, "pdb", manifest);
}

/** Points the Service at the pod that is to take the writes. */
export function selectPod({ spec, objects: { service }, nowMs }: Observed, podName: string): Action[] {
  const metadata =
    spec.mode === "replication" ? { annotations: { [switchedAnnotation]: new Date(nowMs).toISOString() } } : {};
  return service ? [patchAction(service, { metadata, spec: { selector: { [podNameLabel]: podName } } })] : [];
}

/** An earlier release's Service selects every pod, and so would also select the extra pod of a handover. */
export function ensureServiceSelector(observed: Observed): Action[] {
  const { spec, objects, redkey } = observed;
  if (isSharded(spec) || objects.service?.spec?.selector?.[podNameLabel]) return [];
  return selectPod(observed, `${redkey.metadata.name}-${servingOrdinal(observed)}`);
}
