/** The writes that bring a Redkey's other objects to what a revision says. */

import { covers, type Json, type JsonObject } from "../../../../formats/json.ts";
import type { PodSpec } from "../../../../kube/objects/kinds.ts";
import { budgetOf, serviceOf } from "../../manifests/manifests.ts";
import { networkPolicyOf } from "../../manifests/network-policy.ts";
import { isWanted } from "../../observe/objects.ts";
import type { Observation } from "../../observe/observed.ts";
import { servingOrdinal } from "../../observe/pods.ts";
import { type Action, deleting } from "../common/decision.ts";
import { ensure, rendered } from "./apply.ts";
import { writeConfigFile } from "./config-map.ts";

export function writeNetworkPolicy(observation: Observation, template: JsonObject): Action[] {
  const { redkey, spec, site } = observation;
  if (!isWanted("networkPolicy", observation)) return [];
  return ensure(observation, "networkPolicy", networkPolicyOf(redkey, spec, template.spec as unknown as PodSpec, site));
}

/** `conf` is the text that the file is to have. */
export function writeObjects(observation: Observation, template: JsonObject, conf: string): Action[] {
  const { redkey, spec, objects, pods } = observation;
  const service = rendered(() => serviceOf(redkey, spec, servingOrdinal(observation)));
  // A policy that a password makes needless stays until every server has that password.
  const isOpen = pods.some(({ server, isRunning }) => isRunning && !server?.passwordHashes.length);
  const keepsPolicy = isWanted("networkPolicy", observation) || (isOpen && spec.auth?.secret && !spec.networkPolicy);
  return [
    ...(isWanted("budget", observation)
      ? ensure(observation, "budget", budgetOf(redkey, spec))
      : deleting(objects.budget)),
    ...ensure(observation, "service", service),
    ...writeConfigFile(observation, template, conf),
    ...(keepsPolicy ? [] : deleting(objects.networkPolicy)),
  ];
}

/** Only its spec counts here, so that this never fights over labels with a revision that is half applied. */
export function missingBudget(observation: Observation): Action[] {
  const { redkey, spec, objects } = observation;
  if (redkey.spec?.pdb?.enabled === false) return deleting(objects.budget);
  if (objects.statefulSet === undefined || !isWanted("budget", observation)) return [];
  // What a webhook has made of the revision's own write stands.
  if (objects.budget && ensure(observation, "budget", budgetOf(redkey, spec)).length === 0) return [];
  const manifest = budgetOf(redkey, { ...spec, labels: undefined, annotations: undefined });
  return covers(objects.budget as unknown as Json, { spec: manifest.spec })
    ? []
    : ensure(observation, "budget", manifest);
}
