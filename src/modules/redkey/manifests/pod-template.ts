/** Renders a revision's pod template. Any change to the output restarts users' pods at their next upgrade. */
import { hashText } from "../../../formats/hash.ts";
import { isJsonObject, type JsonObject, sameJson } from "../../../formats/json.ts";
import { compareQuantities } from "../../../formats/quantity.ts";
import type { PodTemplate } from "../../../kube/objects/kinds.ts";
import { checksumAnnotation } from "../api/kind.ts";
import { dataFolder, dataVolume, scratchFolder, serverContainer, servingCondition } from "../api/names.ts";
import { isEphemeral } from "../api/revision-spec.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { labelsAndAnnotations } from "./labels.ts";
import { itemsAt, listAt, nodeAt, type OverrideNode, overrideOf, patchedSpec, without } from "./override.ts";
import {
  defaultMounts,
  defaultServerContainer,
  defaultVolumes,
  hostAntiAffinity,
  securityContextOf,
  zoneSpreadConstraints,
} from "./pod-spec.ts";
import { withServerCommand } from "./server-command.ts";
import { stopGraceSeconds, stopHook } from "./stop-hook.ts";
import { hasTemplateHash, withTemplateHash } from "./template-hash.ts";

export interface OperatorEnvironment {
  readonly defaultImage: string;
  readonly isOpenShift: boolean;
  /** Where Keelson itself connects from, as the peers of a NetworkPolicy. */
  readonly operatorPeers?: readonly JsonObject[];
}

const scratchVolume = "scratch";

/** Throws if the override is malformed, naming the field. */
export function podTemplateOf(name: string, spec: RevisionSpec, environment: OperatorEnvironment): JsonObject {
  const image = spec.image || environment.defaultImage;
  const override = nodeAt(overrideOf(spec, "statefulSet"), "spec", "template");
  const asked = nodeAt(override, "spec");
  const server = defaultServerContainer(spec, image);
  const fresh = {
    automountServiceAccountToken: false,
    securityContext: securityContextOf(environment.isOpenShift),
    ...(!("podAntiAffinity" in nodeAt(asked, "affinity").fields) && { affinity: hostAntiAffinity(name) }),
    ...(!("topologySpreadConstraints" in asked.fields) && { topologySpreadConstraints: zoneSpreadConstraints(name) }),
    containers: [server],
    volumes: defaultVolumes(name, spec),
  };
  const patch = { template: without(override.fields, "metadata") };
  const pod = nodeAt(patchedSpec("statefulSet", { template: { spec: fresh } }, patch), "template", "spec");
  const { labels, annotations } = labelsAndAnnotations(name, spec, override);
  return {
    metadata: { labels, annotations: { ...annotations, [checksumAnnotation]: checksumOf(spec, image) } },
    spec: withRequiredFields(pod, server, name, spec),
  };
}

export function checksumOf({ version = "", redisConfig = "" }: RevisionSpec, image: string): string {
  return hashText([image, version, redisConfig].join("\0"), 16);
}

/** `template`, which was made for `before`, with the labels and annotations of `after`. */
export function relabelled(template: JsonObject, name: string, before: RevisionSpec, after: RevisionSpec): JsonObject {
  const [old, wanted] = [before, after].map((spec) =>
    labelsAndAnnotations(name, spec, nodeAt(overrideOf(spec, "statefulSet"), "spec", "template")),
  );
  if (sameJson(old, wanted)) return template;
  const { metadata } = template as unknown as PodTemplate;
  const changed = (key: "labels" | "annotations"): JsonObject => ({
    ...without(metadata?.[key] ?? {}, ...Object.keys(old?.[key] ?? {})),
    ...wanted?.[key],
  });
  const checksum = { [checksumAnnotation]: metadata?.annotations?.[checksumAnnotation] };
  const result = {
    ...template,
    metadata: { labels: changed("labels"), annotations: { ...changed("annotations"), ...checksum } },
  };
  return hasTemplateHash(template) ? withTemplateHash(result) : result;
}

/**
 * Whether the user's edit calls for new pods. `config` can often be changed live, and labels and annotations always.
 * Both sides are rendered by this release, so a new built-in template or default image never counts.
 */
export function affectsPods(before: RevisionSpec, after: RevisionSpec): boolean {
  const outcomeOf = (spec: RevisionSpec): unknown => {
    try {
      const template = podTemplateOf(
        "",
        { ...spec, redisConfig: "", labels: {}, annotations: {} },
        { defaultImage: "", isOpenShift: false },
      );
      // An explicit grace period counts even if it equals the default, since older pods have another default.
      const asked = nodeAt(overrideOf(spec, "statefulSet"), "spec", "template", "spec").fields;
      return { template, graceSeconds: asked.terminationGracePeriodSeconds };
    } catch {
      // Counts as a change, so the caller renders the template again and reports the error.
      return undefined;
    }
  };
  const template = outcomeOf(after);
  return template === undefined || !isEquivalent(outcomeOf(before), template);
}

/** Redkey Operator's revisions have been through Go's types, which respell quantities and add empty fields. */
function isEquivalent(left: unknown, right: unknown, key = "", isQuantity = key === "sizeLimit"): boolean {
  if (Array.isArray(left) && Array.isArray(right))
    return left.length === right.length && left.every((item, index) => isEquivalent(item, right[index]));
  // An empty selector selects everything, and a missing one nothing.
  const isEmpty = (value: unknown): boolean => value === undefined || value === null;
  if (key.endsWith("Selector") && isEmpty(left) !== isEmpty(right)) return false;
  const [one, other] = [left ?? {}, right ?? {}];
  if (isJsonObject(one) && isJsonObject(other)) {
    const holdsQuantities = key === "limits" || key === "requests" || undefined;
    return Object.keys({ ...one, ...other }).every((name) =>
      isEquivalent(one[name], other[name], name, holdsQuantities),
    );
  }
  return left === right || (isQuantity && compareQuantities(String(left), String(right)) === 0);
}

/** Puts back what the operator depends on, whatever the override changed. */
function withRequiredFields(pod: OverrideNode, fresh: JsonObject, name: string, spec: RevisionSpec): JsonObject {
  const containers = listAt(pod, "containers");
  const server = containers.find(({ fields }) => fields.name === serverContainer) ?? { path: pod.path, fields: fresh };
  const mounts = withRequiredMounts(server, spec);
  // The container's own /tmp is better while it can be written, since a drain stops at a pod with an emptyDir.
  const needsScratch =
    nodeAt(server, "securityContext").fields.readOnlyRootFilesystem === true &&
    !mounts.some(({ mountPath }) => mountPath === scratchFolder);
  const volumes = [...defaultVolumes(name, spec), ...(needsScratch ? [{ name: scratchVolume, emptyDir: {} }] : [])];
  const taken = [...volumes.map((volume) => volume.name), ...(isEphemeral(spec) ? [] : [dataVolume])];
  const keepsScratch = needsScratch || mounts.some(({ mountPath }) => mountPath === scratchFolder);
  const gates = itemsAt(pod, "readinessGates").filter(({ conditionType }) => conditionType !== servingCondition);
  const lifecycle = nodeAt(server, "lifecycle").fields;
  const getsStopHook = isEphemeral(spec) && lifecycle.preStop === undefined;
  return {
    ...(getsStopHook && { terminationGracePeriodSeconds: stopGraceSeconds }),
    ...pod.fields,
    readinessGates: [{ conditionType: servingCondition }, ...gates],
    containers: [
      {
        ...withServerCommand(
          { path: server.path, fields: { image: fresh.image, ...server.fields } },
          spec,
          keepsScratch,
        ),
        ...probesWithOneHandler(server),
        ...(getsStopHook && { lifecycle: { ...lifecycle, preStop: stopHook } }),
        volumeMounts: [...mounts, ...(needsScratch ? [{ name: scratchVolume, mountPath: scratchFolder }] : [])],
      },
      ...containers.map(({ fields }) => fields).filter((container) => container.name !== serverContainer),
    ],
    volumes: [...volumes, ...itemsAt(pod, "volumes").filter((volume) => !taken.includes(volume.name))],
  };
}

/** The data folder may be on any PVC, since an override may bring its own PVC templates. */
function withRequiredMounts(server: OverrideNode, spec: RevisionSpec): JsonObject[] {
  const pvcs = listAt(nodeAt(overrideOf(spec, "statefulSet"), "spec"), "volumeClaimTemplates");
  const pvcNames = [dataVolume, ...pvcs.map((pvc) => nodeAt(pvc, "metadata").fields.name)];
  const given = itemsAt(server, "volumeMounts");
  const data = given.find(({ name, mountPath }) => mountPath === dataFolder && pvcNames.includes(name));
  const guarded = defaultMounts(spec).map((mount) => (mount.mountPath === dataFolder ? (data ?? mount) : mount));
  return [...guarded, ...given.filter(({ mountPath }) => !guarded.some((mount) => mount.mountPath === mountPath))];
}

/** A merge leaves our handler beside the user's, and a probe may have only one. */
function probesWithOneHandler(server: OverrideNode): JsonObject {
  return Object.fromEntries(
    ["startupProbe", "livenessProbe", "readinessProbe"].flatMap((key) => {
      const probe = nodeAt(server, key).fields;
      return probe.exec || probe.httpGet || probe.grpc ? [[key, without(probe, "tcpSocket")]] : [];
    }),
  );
}
