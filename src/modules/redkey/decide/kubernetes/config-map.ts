/** The redis.conf in the ConfigMap: the built-in and the user's lines, then the managed lines, then the password. */
import type { JsonObject } from "../../../../formats/json.ts";
import type { PodTemplate } from "../../../../kube/objects/kinds.ts";
import { authVolume, confKey, tlsVolume } from "../../api/names.ts";
import { configMapOf } from "../../manifests/manifests.ts";
import { hasVolume } from "../../manifests/pod-spec.ts";
import type { Observed } from "../../observe/observed.ts";
import { authConf, passwordInConf, withAuthLines } from "../../redis-conf/conf.ts";
import { withManagedLines, withoutManagedLines } from "../../redis-conf/managed-lines.ts";
import { memoryLimitOf } from "../../redis-conf/memory.ts";
import { announceFiles } from "../common/addresses.ts";
import { type Action, type Apply, patchAction } from "../common/decision.ts";
import { podSpecsOf } from "../common/mounts.ts";
import { applyIfChanged } from "./apply.ts";

/** The file that the servers start from, without its managed lines and its password. */
export function liveConf({ objects }: Observed): string | undefined {
  const file = objects.configMap?.data?.[confKey];
  return file === undefined ? undefined : withoutManagedLines(withAuthLines(file, ""));
}

export function writeConfigFile(observed: Observed, template: JsonObject, conf: string): Apply[] {
  const { redkey, spec, password } = observed;
  const text = fileText(observed, template as unknown as PodTemplate, conf, password as string | undefined);
  return applyIfChanged(observed, "configMap", configMapOf(redkey, spec, text, announceFiles(observed)));
}

/** Adds the managed lines to a file that an earlier release wrote, while the revision is blocked. */
export function ensureManagedLines(observed: Observed): Action[] {
  const { configMap, statefulSet } = observed.objects;
  const file = configMap?.data?.[confKey];
  if (configMap === undefined || statefulSet === undefined || file === undefined || hasManagedLines(file)) return [];
  const text = fileText(observed, statefulSet.spec.template, file, passwordInConf(file));
  return hasManagedLines(text) ? [patchAction(configMap, { data: { [confKey]: text } })] : [];
}

/** While any pod does not mount the auth Secret, the password has to stay in the file. */
function fileText(observed: Observed, template: PodTemplate, conf: string, password: string | undefined): string {
  const readers = [template, ...podSpecsOf(observed)];
  const inline = password === undefined ? "" : authConf(password);
  const guarded = withManagedLines(withAuthLines(conf, ""), observed.spec, {
    name: observed.redkey.metadata.name,
    limitBytes: memoryLimitOf(template.spec),
    isHandingOver: isHandingOver(observed),
    hasTls: readers.some((reader) => hasVolume(reader, tlsVolume)),
  });
  return withAuthLines(guarded, readers.every(mountsAuthFile) ? undefined : inline);
}

function isHandingOver({ spec, isApplied, active, objects, pods }: Observed): boolean {
  const isAbout =
    pods.some(({ isBeingDrained }) => isBeingDrained) || (!isApplied && active.status?.upgrade !== undefined);
  return spec.mode === "standalone" && (isAbout || (objects.statefulSet?.spec.replicas ?? 0) > 1);
}

function hasManagedLines(file: string): boolean {
  return withoutManagedLines(file) !== file;
}

/** False for pods that Redkey Operator created. */
export function mountsAuthFile(pod: Pick<PodTemplate, "spec">): boolean {
  return hasVolume(pod, authVolume);
}
