/** Keeps the Service, ConfigMap, NetworkPolicy and PodDisruptionBudget as the revision asks. */

import { covers, type Json, type JsonObject } from "../../../../formats/json.ts";
import type { PodSpec } from "../../../../kube/objects/kinds.ts";
import { podNameLabel } from "../../api/names.ts";
import { pdbOf, serviceOf } from "../../manifests/manifests.ts";
import { networkPolicyOf } from "../../manifests/network-policy.ts";
import { isWanted } from "../../observe/objects.ts";
import type { Observed } from "../../observe/observed.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import { type Action, deleteAction, patchAction } from "../common/decision.ts";
import { applyIfChanged, renderOrBlock } from "./apply.ts";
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
  const service = renderOrBlock(() => serviceOf(redkey, spec, servingOrdinal(observed)));
  // When a password replaces the default NetworkPolicy, the policy stays until every server requires it.
  const isOpen = pods.some(({ server, isRunning }) => isRunning && !server?.passwordHashes.length);
  const keepsPolicy = isWanted("networkPolicy", observed) || (isOpen && spec.auth?.secret && !spec.networkPolicy);
  return [
    ...(isWanted("pdb", observed) ? applyIfChanged(observed, "pdb", pdbOf(redkey, spec)) : deleteAction(objects.pdb)),
    ...applyIfChanged(observed, "service", service),
    ...writeConfigFile(observed, template, conf),
    ...(keepsPolicy ? [] : deleteAction(objects.networkPolicy)),
  ];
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

/** Points a standalone server's Service at this pod. */
export function selectPod({ objects: { service } }: Observed, podName: string): Action[] {
  return service ? [patchAction(service, { spec: { selector: { [podNameLabel]: podName } } })] : [];
}

/** An earlier release's Service selects every pod, and so would also select the extra pod of a handover. */
export function ensureServiceSelector(observed: Observed): Action[] {
  const { spec, objects, redkey } = observed;
  if (spec.mode !== "standalone" || objects.service?.spec?.selector?.[podNameLabel]) return [];
  return selectPod(observed, `${redkey.metadata.name}-${servingOrdinal(observed)}`);
}
