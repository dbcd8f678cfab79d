import { type LabelSelector, type Labels, matchesSelector } from "../../../formats/selector.ts";
import type { Container, PodAffinityTerm, PodSpec } from "../../../kube/objects/kinds.ts";
import type { MigrationOptions } from "../api/annotations/options.ts";
import { InvalidAnnotation } from "../api/errors.ts";
import { migrationContainer } from "../api/job-metadata.ts";
import type { Profile } from "../api/profile.ts";
import type { Workload } from "../api/workload.ts";
import { claimNamesOf, withReadOnlyClaims } from "./volume-claims.ts";

export interface PodInputs {
  readonly workload: Workload;
  readonly profile: Profile;
  readonly options: MigrationOptions;
  readonly tracked: Container;
}

/** The spec of the Job's pod: the workload's own, without probes, ports and whatever else only a server needs. */
export function jobPodSpec(inputs: PodInputs): PodSpec {
  const { workload, options, tracked } = inputs;
  const { spec, metadata } = workload.spec.template;
  const initContainers = initContainersOf(inputs);
  const containers = [migrationContainerOf(inputs)];
  const usesClaims = [...initContainers, ...containers].some(({ resources }) => resources?.claims?.length);
  const pod: PodSpec = {
    restartPolicy: "Never",
    serviceAccountName: options.serviceAccount ?? spec.serviceAccountName ?? spec.serviceAccount,
    enableServiceLinks: spec.enableServiceLinks,
    automountServiceAccountToken: spec.automountServiceAccountToken,
    initContainers: orNone(initContainers),
    containers,
    volumes: orNone(mergeBy("name", spec.volumes, options.volumes)),
    imagePullSecrets: spec.imagePullSecrets,
    securityContext: spec.securityContext,
    // These two change what a security context means: root in a user namespace is not root on the node.
    hostUsers: spec.hostUsers,
    os: spec.os,
    nodeSelector: spec.nodeSelector,
    tolerations: spec.tolerations,
    affinity: withoutSelfAffinity(spec.affinity, metadata?.labels, workload.metadata.namespace),
    dnsPolicy: spec.dnsPolicy,
    dnsConfig: spec.dnsConfig,
    hostAliases: spec.hostAliases,
    priorityClassName: spec.priorityClassName,
    runtimeClassName: spec.runtimeClassName,
    // The API server fills in the default scheduler. Dropping it gives a manifest from a file the same hash.
    schedulerName: spec.schedulerName === "default-scheduler" ? undefined : spec.schedulerName,
    resources: asksForResources(options) ? undefined : spec.resources,
    resourceClaims: usesClaims ? spec.resourceClaims : undefined,
  };
  return renameReferences(withReadOnlyClaims(pod, inputs), tracked.name) as PodSpec;
}

/** With `logTail`, the kubelet copies the end of a failed container's output into the pod's status. */
export function withLogTail(pod: PodSpec, logTail: boolean): PodSpec {
  const set = (container: Container): Container => ({
    ...container,
    terminationMessagePolicy: logTail ? "FallbackToLogsOnError" : "File",
  });
  const { containers, initContainers } = pod;
  return {
    ...pod,
    containers: containers.map(set),
    ...(initContainers && { initContainers: initContainers.map(set) }),
  };
}

/** Kubernetes refuses a pod whose containers ask for more than its pod-level resources, so those are then dropped. */
function asksForResources({ resources, sidecars, initContainers }: MigrationOptions): boolean {
  const asked = [resources, ...[...sidecars, ...initContainers].map((extra) => extra.resources)];
  return asked.some((one) => Object.keys({ ...one?.requests, ...one?.limits }).length > 0);
}

function migrationContainerOf({ workload, profile, options, tracked }: PodInputs): Container {
  const { image, command, args } = options.overrides;
  const env = mergeBy("name", tracked.env, options.env);
  if (options.timeout !== undefined && !env.some(({ name }) => name === "OPENFGA_TIMEOUT")) {
    env.push({ name: "OPENFGA_TIMEOUT", value: options.timeout });
  }
  // Arguments without a command go to the container's own command, unless the image is another.
  const inherited = image === undefined ? tracked.command : undefined;
  return {
    name: migrationContainer,
    image: image ?? tracked.image,
    imagePullPolicy: tracked.imagePullPolicy,
    ...(profile.name === "openfga" ? { args: ["migrate"] } : { command: command ?? inherited, args }),
    workingDir: tracked.workingDir,
    env: orNone(env),
    envFrom: tracked.envFrom,
    resources: options.resources ?? tracked.resources,
    volumeMounts: orNone(mergeBy("mountPath", tracked.volumeMounts, options.volumeMounts)),
    volumeDevices: orNone(tracked.volumeDevices?.filter(({ name }) => claimNamesOf(workload).includes(name))),
    securityContext: tracked.securityContext,
  };
}

/** Init containers come before sidecars, which may need their output; extra ones come last, and may need a sidecar. */
function initContainersOf({ workload, profile, options, tracked }: PodInputs): Container[] {
  const { initContainers = [], containers } = workload.spec.template.spec;
  const others = containers.filter((container) => container !== tracked);
  const unknown = options.excluded.find((name) => ![...initContainers, ...others].some((one) => one.name === name));
  if (unknown !== undefined) {
    const problem = `the pod template has no container ${JSON.stringify(unknown)} that could be left out`;
    throw new InvalidAnnotation("keelson.dev/migration-exclude-containers", problem);
  }
  // A worker on the app's own image would run new code against the old schema.
  const sidecars = others.filter(({ image }) => profile.name === "openfga" || image !== tracked.image);
  const inherited = [...initContainers, ...sidecars.map(asSidecar)].filter(
    ({ name }) => !options.excluded.includes(name),
  );
  if (inherited.some(({ name }) => name === migrationContainer)) {
    const problem = `list the pod template's container "${migrationContainer}" here; the Job needs that name`;
    throw new InvalidAnnotation("keelson.dev/migration-exclude-containers", problem);
  }
  const taken = new Set([migrationContainer]);
  const extras = { "migration-sidecars": options.sidecars, "migration-init-containers": options.initContainers };
  for (const [key, list] of Object.entries(extras)) {
    for (const [index, { name, image }] of list.entries()) {
      const problem = taken.has(name) ? `the Job already has a container "${name}"` : `[${index}].image is required`;
      if (taken.has(name) || !image) throw new InvalidAnnotation(`${profile.prefix}/${key}`, problem);
      taken.add(name);
    }
  }
  return mergeBy("name", inherited, [...options.sidecars.map(asSidecar), ...options.initContainers]).map(adaptForJob);
}

function asSidecar(container: Container): Container {
  return { ...container, restartPolicy: "Always" };
}

function adaptForJob(container: Container): Container {
  const { readinessProbe, startupProbe, ports, restartPolicy } = container;
  // The kubelet starts the next container when a sidecar has started, not when it is ready.
  const waitUntilReady = restartPolicy === "Always" && readinessProbe !== undefined;
  const fromReadiness = { ...readinessProbe, periodSeconds: 2, failureThreshold: 150, successThreshold: undefined };
  return {
    ...container,
    startupProbe: startupProbe ?? (waitUntilReady ? fromReadiness : undefined),
    ports: ports?.map((port) => ({ ...port, hostPort: undefined, hostIP: undefined })),
    resizePolicy: undefined,
  };
}

/** Terms about the app's own pods would keep the Job off every node that the app is on, or wait for a held pod. */
function withoutSelfAffinity(
  affinity: PodSpec["affinity"],
  labels: Labels | undefined,
  namespace = "",
): PodSpec["affinity"] {
  const isAboutOthers = ({ labelSelector, namespaces, namespaceSelector }: PodAffinityTerm): boolean => {
    const elsewhere = namespaceSelector === undefined && namespaces?.length && !namespaces.includes(namespace);
    return (
      Boolean(elsewhere) || labelSelector === undefined || !matchesSelector(labelSelector as LabelSelector, labels)
    );
  };
  type Rules = NonNullable<PodSpec["affinity"]>["podAffinity"];
  const keep = (rules: Rules): Rules => {
    const required = orNone(rules?.requiredDuringSchedulingIgnoredDuringExecution?.filter(isAboutOthers));
    const preferred = orNone(
      rules?.preferredDuringSchedulingIgnoredDuringExecution?.filter((term) => isAboutOthers(term.podAffinityTerm)),
    );
    if (required === undefined && preferred === undefined) return undefined;
    return {
      requiredDuringSchedulingIgnoredDuringExecution: required,
      preferredDuringSchedulingIgnoredDuringExecution: preferred,
    };
  };
  const { nodeAffinity, podAffinity, podAntiAffinity } = affinity ?? {};
  const kept = { nodeAffinity, podAffinity: keep(podAffinity), podAntiAffinity: keep(podAntiAffinity) };
  return Object.values(kept).some((rules) => rules !== undefined) ? kept : undefined;
}

/** Points `resourceFieldRef`s that name the tracked container at the Job's container, which has another name. */
function renameReferences(value: unknown, tracked: string, field = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => renameReferences(item, tracked));
  if (typeof value !== "object" || value === null) return value;
  if (field === "resourceFieldRef" && "containerName" in value && value.containerName === tracked) {
    return { ...value, containerName: migrationContainer };
  }
  const entries = Object.entries(value).filter(([, child]) => child !== undefined);
  return Object.fromEntries(entries.map(([key, child]) => [key, renameReferences(child, tracked, key)]));
}

/** An extra item takes the place of the one with the same key; the rest are appended. */
function mergeBy<T>(key: keyof T, base: readonly T[] | undefined, extras: readonly T[]): T[] {
  const replaced = (base ?? []).map((item) => extras.find((extra) => extra[key] === item[key]) ?? item);
  return [...replaced, ...extras.filter((extra) => !replaced.includes(extra))];
}

function orNone<T>(items: readonly T[] | undefined): readonly T[] | undefined {
  return items?.length ? items : undefined;
}
