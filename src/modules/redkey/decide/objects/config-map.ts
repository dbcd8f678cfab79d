/** The redis.conf in the ConfigMap: the user's lines, then Keelson's guards, then the password. */
import type { JsonObject } from "../../../../formats/json.ts";
import type { PodTemplate } from "../../../../kube/objects/kinds.ts";
import { authVolume, confKey } from "../../api/names.ts";
import { configMapOf } from "../../manifests/manifests.ts";
import type { Observation } from "../../observe/observed.ts";
import { authConf, passwordInConf, withAuthLines } from "../../redis-conf/conf.ts";
import { withGuards, withoutGuards } from "../../redis-conf/managed-lines.ts";
import { memoryLimitOf } from "../../redis-conf/memory.ts";
import { type Action, type Apply, patching } from "../common/decision.ts";
import { ensure } from "./apply.ts";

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

/** For a file from an earlier release, while its revision is held up. */
export function missingGuards(observation: Observation): Action[] {
  const { configMap, statefulSet } = observation.objects;
  const file = configMap?.data?.[confKey];
  if (configMap === undefined || statefulSet === undefined || file === undefined || hasGuards(file)) return [];
  const text = fileText(observation, statefulSet.spec.template, file, passwordInConf(file));
  return hasGuards(text) ? [patching(configMap, { data: { [confKey]: text } })] : [];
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
  const guarded = withGuards(withAuthLines(conf, ""), spec, memoryLimitOf(template.spec), isHandingOver(observation));
  return withAuthLines(guarded, readers.every(mountsAuthFile) ? undefined : inline);
}

function isHandingOver({ spec, isApplied, active, objects, pods }: Observation): boolean {
  const isAbout = pods.some(({ isDeparting }) => isDeparting) || (!isApplied && active.status?.upgrade !== undefined);
  return spec.mode === "standalone" && (isAbout || (objects.statefulSet?.spec.replicas ?? 0) > 1);
}

function hasGuards(file: string): boolean {
  return withoutGuards(file) !== file;
}

/** Pods that Redkey Operator made do not. */
export function mountsAuthFile({ spec }: Pick<PodTemplate, "spec">): boolean {
  return spec.volumes?.some(({ name }) => name === authVolume) === true;
}
