/** Complete manifests for server-side apply. Those that take an override throw if it is malformed. */
import type { Json, JsonObject } from "../../../formats/json.ts";
import type { Labels } from "../../../formats/selector.ts";
import type { StatefulSet } from "../../../kube/objects/kinds.ts";
import { controlledBy, type OwnerReference } from "../../../kube/objects/object.ts";
import { specDefaults } from "../api/defaults.ts";
import type { Redkey } from "../api/kind.ts";
import { confKey, dataVolume, evictableLabel, pdbName } from "../api/names.ts";
import { isEphemeral } from "../api/revision-spec.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { baseLabels, labelsAndAnnotations } from "./labels.ts";
import { itemsAt, listAt, nodeAt, type OverrideNode, overrideOf, patchedSpec, without } from "./override.ts";

export type OwnedMetadata = {
  readonly name: string;
  readonly namespace: string | undefined;
  readonly labels: Labels;
  readonly annotations: Labels;
  // Unlike the interface itself, a mapped type counts as JSON.
  readonly ownerReferences: readonly Readonly<OwnerReference>[];
};

export function metadataOf(owner: Redkey, spec: RevisionSpec, name: string, override?: OverrideNode): OwnedMetadata {
  return {
    name,
    namespace: owner.metadata.namespace,
    ...labelsAndAnnotations(owner.metadata.name, spec, override),
    ownerReferences: [controlledBy(owner)],
  };
}

/** `podTemplate` is used as it is. What a StatefulSet cannot change is taken from `live`, if there is one. */
export function statefulSetOf(
  owner: Redkey,
  spec: RevisionSpec,
  podTemplate: JsonObject,
  size: number,
  live: StatefulSet | undefined,
): JsonObject {
  const { name } = owner.metadata;
  const override = overrideOf(spec, "statefulSet");
  const fresh = {
    podManagementPolicy: "Parallel",
    // Even with deletePVC, so that scaling or deleting the StatefulSet by hand deletes no PVC.
    ...(!isEphemeral(spec) && {
      persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain", whenScaled: "Retain" },
    }),
  };
  const merged = patchedSpec("statefulSet", fresh, without(nodeAt(override, "spec").fields, "template"));
  const pvcs = live
    ? ((live.spec.volumeClaimTemplates ?? []) as unknown as readonly Json[])
    : pvcTemplatesOf(owner, spec, listAt(merged, "volumeClaimTemplates"), podTemplate);
  return {
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata: metadataOf(owner, spec, name, override),
    spec: {
      // Pods are found by their ordinals, which must start at 0.
      ...without(merged.fields, "ordinals", "volumeClaimTemplates"),
      ...(live && { podManagementPolicy: live.spec.podManagementPolicy }),
      replicas: size,
      serviceName: name,
      selector: { matchLabels: baseLabels(name) },
      updateStrategy: { type: "OnDelete" },
      template: podTemplate,
      ...(pvcs.length > 0 && { volumeClaimTemplates: pvcs }),
    },
  };
}

/** The override's PVC templates, plus the default one if the pods would otherwise mount a missing volume. */
function pvcTemplatesOf(
  owner: Redkey,
  spec: RevisionSpec,
  given: OverrideNode[],
  podTemplate: JsonObject,
): JsonObject[] {
  const theirs = given.map(({ fields }) => fields);
  const isMounted = listAt(nodeAt({ path: "the pod template", fields: podTemplate }, "spec"), "containers")
    .flatMap((container) => itemsAt(container, "volumeMounts"))
    .some((mount) => mount.name === dataVolume);
  const isProvided = given.some((pvc) => nodeAt(pvc, "metadata").fields.name === dataVolume);
  if (isEphemeral(spec) || isProvided || (given.length > 0 && !isMounted)) return theirs;
  const ours = {
    metadata: { name: dataVolume, ...labelsAndAnnotations(owner.metadata.name, spec) },
    spec: {
      accessModes: owner.spec?.accessModes ?? specDefaults.accessModes,
      resources: { requests: { storage: spec.storage } },
      ...(spec.storageClassName ? { storageClassName: spec.storageClassName } : {}),
    },
  };
  return [ours, ...theirs];
}

export function configMapOf(owner: Redkey, spec: RevisionSpec, conf: string, podFiles: Labels = {}): JsonObject {
  const metadata = metadataOf(owner, spec, owner.metadata.name);
  return { apiVersion: "v1", kind: "ConfigMap", metadata, data: { [confKey]: conf, ...podFiles } };
}

/** Refuses every eviction, also while the operator is down, except that of a pod with the `evictable` label. */
export function pdbOf(owner: Redkey, spec: RevisionSpec): JsonObject {
  const { name } = owner.metadata;
  const matchExpressions = [{ key: evictableLabel, operator: "DoesNotExist" }];
  return {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: metadataOf(owner, spec, pdbName(name)),
    spec: { selector: { matchLabels: baseLabels(name), matchExpressions }, maxUnavailable: 0 },
  };
}
