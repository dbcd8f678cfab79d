/** Makes the downward API show the Job the labels and annotations of the app's pods, not those of its own pod. */
import type { Labels } from "../../../formats/selector.ts";
import type { Container, EnvVar, PodSpec, Volume } from "../../../kube/objects/kinds.ts";
import { isStatefulSet, type Workload } from "../api/workload.ts";
import type { PodInputs } from "./pod-spec.ts";

type Files = NonNullable<Volume["downwardAPI"]>;

/** Variables get literal values. A downward API file can only name a field, so its value is put in an annotation. */
export function withAppMetadata(pod: PodSpec, inputs: PodInputs): { spec: PodSpec; annotations: Labels } {
  const annotations: Record<string, string> = {};
  const variable = (one: EnvVar): EnvVar => {
    const value = appValue(one.valueFrom?.fieldRef?.fieldPath, inputs);
    // Kubernetes expands $(NAME) in a value that is written out, and reads $$ as $.
    return value === undefined ? one : { name: one.name, value: value.replaceAll("$", () => "$$") };
  };
  const container = (one: Container): Container => (one.env ? { ...one, env: one.env.map(variable) } : one);
  const files = <T extends Files>(source: T): T => {
    const items = source.items?.map((item) => {
      const value = appValue(item.fieldRef?.fieldPath, inputs);
      if (value === undefined) return item;
      const key = `keelson.dev/app-field-${Object.keys(annotations).length}`;
      annotations[key] = value;
      return { ...item, fieldRef: { ...item.fieldRef, fieldPath: `metadata.annotations['${key}']` } };
    });
    return items ? { ...source, items } : source;
  };
  const volume = (one: Volume): Volume => {
    if (one.downwardAPI) return { ...one, downwardAPI: files(one.downwardAPI) };
    const sources = one.projected?.sources?.map((source) =>
      source.downwardAPI ? { downwardAPI: files(source.downwardAPI) } : source,
    );
    return sources ? { ...one, projected: { ...one.projected, sources } } : one;
  };
  const spec = {
    ...pod,
    containers: pod.containers.map(container),
    ...(pod.initContainers && { initContainers: pod.initContainers.map(container) }),
    ...(pod.volumes && { volumes: pod.volumes.map(volume) }),
  };
  return { spec, annotations };
}

/** Absent for other fields, and for a key that the template lacks, which a webhook may add to the Job's pod. */
function appValue(fieldPath: string | undefined, { workload, profile }: PodInputs): string | undefined {
  const [, field, key] = /^metadata\.(labels|annotations)(?:\['(.*)'\])?$/.exec(fieldPath ?? "") ?? [];
  if (field === undefined) return undefined;
  const entries = field === "labels" ? appLabels(workload) : (workload.spec.template.metadata?.annotations ?? {});
  if (key === undefined) {
    const names = Object.keys(entries).sort();
    return names.map((name) => `${name}=${JSON.stringify(entries[name])}`).join("\n");
  }
  if (Object.hasOwn(entries, key)) return entries[key];
  return field === "labels" && Object.hasOwn(profile.labels, key) ? "" : undefined;
}

/** For a StatefulSet, these include the per-replica labels of its first replica. */
function appLabels(workload: Workload): Labels {
  const labels = workload.spec.template.metadata?.labels ?? {};
  if (!isStatefulSet(workload)) return labels;
  const ordinal = String(workload.spec.ordinals?.start ?? 0);
  return {
    ...labels,
    "apps.kubernetes.io/pod-index": ordinal,
    "statefulset.kubernetes.io/pod-name": `${workload.metadata.name}-${ordinal}`,
  };
}
