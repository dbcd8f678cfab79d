/** The writes that bring a Redkey's objects to what a revision says. */
import { hashJson } from "../../../formats/hash.ts";
import { covers, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import type { PodSpec, PodTemplate, StatefulSet } from "../../../kube/kinds.ts";
import { controllerOf, type KubeObject } from "../../../kube/objects.ts";
import { BlockedError } from "../blocked-error.ts";
import { authConf, passwordInConf, withAuthLines } from "../objects/conf.ts";
import { withGuards, withoutGuards } from "../objects/conf-guards.ts";
import { authVolume, confKey, hashAnnotation, podNameLabel, templateAnnotation } from "../objects/layout.ts";
import { budgetOf, configMapOf, serviceOf, statefulSetOf } from "../objects/manifests.ts";
import { memoryLimitOf } from "../objects/memory.ts";
import { networkPolicyOf, wantsNetworkPolicy } from "../objects/network-policy.ts";
import type { ObjectKey } from "../observe/objects.ts";
import type { Observation, Snapshot } from "../observe/observation.ts";
import { ordinalOf } from "../observe/pods.ts";
import { sizeOf } from "./change.ts";
import { type Action, type Apply, deleting, patching } from "./decision.ts";

/** The budget follows the Redkey itself, so that it can be turned off while the revisions are stuck or paused. */
export function isWanted(key: ObjectKey, { redkey, active: { spec } }: Pick<Snapshot, "redkey" | "active">): boolean {
  if (spec.primaries === 0) return false;
  if (key === "budget") return redkey.spec?.pdb?.enabled !== false;
  return key !== "networkPolicy" || wantsNetworkPolicy(spec, redkey.status?.closedByDefault === true);
}

/** A bad override is the user's to fix. */
export function rendered<T>(render: () => T): T {
  try {
    return render();
  } catch (error) {
    throw new BlockedError("InvalidSpec", messageOf(error));
  }
}

/** Not for the Secret, whose hash would let a password be guessed. */
export function ensure({ objects, foreign, memory }: Observation, key: ObjectKey, wanted: JsonObject): Apply[] {
  const live = objects[key];
  const manifest = annotated(wanted, { [hashAnnotation]: hashJson(wanted, 16) });
  const isAsWanted =
    live !== undefined &&
    controllerOf(live) !== undefined &&
    (covers(live as unknown as Json, manifest) || memory.applied.get(key) === appliedMark(live, manifest));
  return isAsWanted || foreign[key] ? [] : [{ do: "apply", key, manifest, live }];
}

/** Equal for as long as neither the object nor the manifest that was applied to it has changed. */
export function appliedMark({ metadata }: KubeObject, manifest: JsonObject): string {
  return hashJson([metadata.uid, metadata.generation ?? metadata.resourceVersion, metadata.labels, manifest], 16);
}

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
  const manifest = budgetOf(redkey, { ...spec, labels: undefined, annotations: undefined });
  return covers(objects.budget as unknown as Json, { spec: manifest.spec })
    ? []
    : ensure(observation, "budget", manifest);
}

/** Guard lines for a file that has none, and a standalone server's selector. */
export function missingGuards(observation: Observation): Action[] {
  const { spec, objects, redkey } = observation;
  const { configMap, statefulSet, service } = objects;
  const [file, conf] = [configMap?.data?.[confKey] ?? "", liveConf(observation)];
  const actions: Action[] = [];
  if (configMap && statefulSet && conf !== undefined) {
    const text = fileText(observation, statefulSet.spec.template, conf, passwordInConf(file));
    if (hasGuards(text) && !hasGuards(file)) actions.push(patching(configMap, { data: { [confKey]: text } }));
  }
  if (spec.mode === "standalone" && service && !service.spec?.selector?.[podNameLabel])
    actions.push(...serve(observation, `${redkey.metadata.name}-${servingOrdinal(observation)}`));
  return actions;
}

export function serve({ objects: { service } }: Observation, podName: string): Action[] {
  return service ? [patching(service, { spec: { selector: { [podNameLabel]: podName } } })] : [];
}

/** Of the pod that holds a standalone server's keys. The status stands in for a Service that has been deleted. */
export function servingOrdinal({ objects, active }: Observation): number {
  const recorded = Object.entries(active.status?.nodes ?? {}).find(([, { role }]) => role === "primary")?.[0];
  return ordinalOf(objects.service?.spec?.selector?.[podNameLabel] ?? recorded ?? "") || 0;
}

/** The file that the servers start from, without its guards and its password. */
export function liveConf({ objects }: Observation): string | undefined {
  const file = objects.configMap?.data?.[confKey];
  return file === undefined ? undefined : withoutGuards(withAuthLines(file, ""));
}

export function writeConfigFile(observation: Observation, template: JsonObject, conf: string): Apply[] {
  const { redkey, spec, password } = observation;
  const text = fileText(observation, template as unknown as PodTemplate, conf, password as string | undefined);
  return ensure(observation, "configMap", configMapOf(redkey, spec, text));
}

/** While any pod is one that cannot read the Secret, the password has to stay in the file. */
function fileText(observation: Observation, template: PodTemplate, conf: string, password: string | undefined): string {
  const { spec, objects, pods, orphans } = observation;
  const readers = [
    template,
    objects.statefulSet?.spec.template ?? template,
    ...pods.map(({ object }) => object),
    ...orphans,
  ];
  const inline = password === undefined ? "" : authConf(password);
  const guarded = withGuards(withAuthLines(conf, ""), spec, memoryLimitOf(template.spec));
  return withAuthLines(guarded, readers.every(mountsAuthFile) ? undefined : inline);
}

function hasGuards(file: string): boolean {
  return withoutGuards(file) !== file;
}

/** Pods that Redkey Operator made do not. */
export function mountsAuthFile({ spec }: Pick<PodTemplate, "spec">): boolean {
  return spec.volumes?.some(({ name }) => name === authVolume) === true;
}

export function hasTemplate({ metadata, spec }: StatefulSet, template: JsonObject): boolean {
  return metadata.annotations?.[templateAnnotation] === hashJson(template, 16) || sameJson(spec.template, template);
}

export function statefulSetFor({ redkey, spec, objects }: Observation, template: JsonObject, size: number): JsonObject {
  const live = objects.statefulSet;
  const kept = live && hasTemplate(live, template) ? live.metadata.annotations?.[templateAnnotation] : undefined;
  const manifest = rendered(() => statefulSetOf(redkey, spec, template, size, live));
  return annotated(manifest, { [templateAnnotation]: kept ?? hashJson(template, 16) });
}

export function tryTemplate(observation: Observation, template: JsonObject): Action {
  return { do: "tryStatefulSet", manifest: statefulSetFor(observation, template, sizeOf(observation.spec)) };
}

function annotated(manifest: JsonObject, more: JsonObject): JsonObject {
  const metadata = manifest.metadata as JsonObject;
  return { ...manifest, metadata: { ...metadata, annotations: { ...(metadata.annotations as JsonObject), ...more } } };
}
