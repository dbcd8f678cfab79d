/** The writes that bring a Redkey's other objects to what a revision says. */

import { covers, type Json, type JsonObject } from "../../../../formats/json.ts";
import type { PodSpec } from "../../../../kube/objects/kinds.ts";
import { pdbOf, serviceOf } from "../../manifests/manifests.ts";
import { networkPolicyOf } from "../../manifests/network-policy.ts";
import { isWanted } from "../../observe/objects.ts";
import type { Observed } from "../../observe/observed.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import { type Action, deleteAction } from "../common/decision.ts";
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
  // A policy that a password makes needless stays until every server has that password.
  const isOpen = pods.some(({ server, isRunning }) => isRunning && !server?.passwordHashes.length);
  const keepsPolicy = isWanted("networkPolicy", observed) || (isOpen && spec.auth?.secret && !spec.networkPolicy);
  return [
    ...(isWanted("pdb", observed) ? applyIfChanged(observed, "pdb", pdbOf(redkey, spec)) : deleteAction(objects.pdb)),
    ...applyIfChanged(observed, "service", service),
    ...writeConfigFile(observed, template, conf),
    ...(keepsPolicy ? [] : deleteAction(objects.networkPolicy)),
  ];
}

/** Only its spec counts here, so that this never fights over labels with a revision that is half applied. */
export function ensurePdb(observed: Observed): Action[] {
  const { redkey, spec, objects } = observed;
  if (redkey.spec?.pdb?.enabled === false) return deleteAction(objects.pdb);
  if (objects.statefulSet === undefined || !isWanted("pdb", observed)) return [];
  // What a webhook has made of the revision's own write stands.
  if (objects.pdb && applyIfChanged(observed, "pdb", pdbOf(redkey, spec)).length === 0) return [];
  const manifest = pdbOf(redkey, { ...spec, labels: undefined, annotations: undefined });
  return covers(objects.pdb as unknown as Json, { spec: manifest.spec })
    ? []
    : applyIfChanged(observed, "pdb", manifest);
}
