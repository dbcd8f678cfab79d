import { hashJson } from "../../formats/hash.ts";
import type { Labels } from "../../formats/selector.ts";
import type { Container, Job } from "../../kube/kinds.ts";
import { controlledBy, type Manifest } from "../../kube/objects.ts";
import { InvalidAnnotation, readWishes, type Wishes } from "./annotations.ts";
import type { GateMode } from "./gate/marks.ts";
import { genericIdentity, type Identity, identityAnnotations, openfgaIdentity, versionOf } from "./identity.ts";
import { jobPodSpec, type PodInputs } from "./job-pod.ts";
import type { Profile } from "./profile.ts";
import { childNames, profileOf, type Workload } from "./workload.ts";

/** All that a plan depends on beside the workload. */
export interface JobSettings {
  readonly backoffLimit: number;
  /** 0 is none. */
  readonly activeDeadlineSeconds: number;
  /** The operator's own user name. */
  readonly self?: string;
}

export interface Settings extends JobSettings {
  readonly ttlSecondsAfterFinished: number;
  /** Quote the end of a failed container's output. */
  readonly logTail: boolean;
  /** Absent where it is not known. */
  readonly gate?: GateMode;
}

export interface Wanted {
  readonly is: "wanted";
  readonly profile: Profile;
  readonly wishes: Wishes;
  readonly identity: Identity;
  readonly job: Manifest<Job>;
  readonly templateHash: string;
}

/** What a workload asks for, read from it alone. */
export type Plan =
  { readonly is: "off" } | { readonly is: "invalid"; readonly profile: Profile; readonly problem: string } | Wanted;

/** On a Job: those of its init containers that are part of the migration, and so must not be interrupted. */
export const stepsKey = "keelson.dev/migration-steps";

const defaultPodAnnotations = {
  "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
  "karpenter.sh/do-not-disrupt": "true",
};

export function planFor(workload: Workload, settings: JobSettings): Plan {
  const profile = profileOf(workload);
  if (profile === undefined || workload.metadata.deletionTimestamp !== undefined) return { is: "off" };
  try {
    const wishes = readWishes(workload, profile);
    return wanted({ workload, profile, wishes, tracked: trackedContainer(workload, profile, wishes) }, settings);
  } catch (error) {
    if (!(error instanceof InvalidAnnotation)) throw error;
    return { is: "invalid", profile, problem: error.message };
  }
}

function trackedContainer(workload: Workload, profile: Profile, wishes: Wishes): Container {
  const { containers } = workload.spec.template.spec;
  const fallback = profile.name === "openfga" ? "openfga" : containers.length === 1 ? containers[0]?.name : undefined;
  const name = wishes.containerName ?? fallback;
  const tracked = containers.find((container) => container.name === name);
  if (tracked !== undefined) return tracked;
  const cause =
    name === undefined ? "the pod has several containers" : `the pod has no container ${JSON.stringify(name)}`;
  const choices = containers.map((container) => container.name).join(", ");
  throw new InvalidAnnotation(`${profile.prefix}/container-name`, `${cause}; name one of: ${choices}`);
}

function wanted(inputs: PodInputs, settings: JobSettings): Wanted {
  const { workload, profile, wishes, tracked } = inputs;
  const { namespace } = workload.metadata;
  const spec = jobPodSpec(inputs);
  if (`system:serviceaccount:${namespace}:${spec.serviceAccountName ?? "default"}` === settings.self) {
    const problem = "a migration may not run under Keelson's own ServiceAccount; name another";
    throw new InvalidAnnotation(`${profile.prefix}/migration-service-account`, problem);
  }
  const image = tracked.image ?? "";
  const identity =
    profile.name === "openfga"
      ? openfgaIdentity(versionOf(image), wishes.trigger)
      : genericIdentity(image, wishes.overrides, wishes.trigger);
  const labels = { ...withoutOurKeys(wishes.labels), ...profile.labels };
  const annotations = withoutOurKeys(wishes.annotations);
  const template = { metadata: { labels, annotations: { ...defaultPodAnnotations, ...annotations } }, spec };
  const templateHash = hashJson(template, 16);
  const steps = wishes.initContainers.filter((one) => one.restartPolicy !== "Always").map(({ name }) => name);
  const job: Manifest<Job> = {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: {
      name: childNames(workload).job,
      namespace,
      labels,
      annotations: {
        ...annotations,
        ...identityAnnotations(profile, identity),
        [`${profile.prefix}/pod-template-hash`]: templateHash,
        [stepsKey]: steps.join(","),
      },
      ownerReferences: [controlledBy(workload)],
    },
    spec: {
      backoffLimit: wishes.backoffLimit ?? settings.backoffLimit,
      activeDeadlineSeconds: (wishes.deadlineSeconds ?? settings.activeDeadlineSeconds) || undefined,
      // The default starts a replacement while the pod that it replaces is still running.
      podReplacementPolicy: "Failed",
      template,
    },
  };
  return { is: "wanted", profile, wishes, identity, job, templateHash };
}

/** The hash that a release which copied fewer of a pod's fields gave the same plan's Job. */
export function earlierTemplateHash({ job }: Wanted): string {
  const { template } = job.spec;
  const { hostUsers, os, schedulerName, resources, ...spec } = template.spec;
  return hashJson({ ...template, spec }, 16);
}

/** Under these prefixes, a user's key could pass a Job off as another, or gate the migration's own pod. */
function withoutOurKeys(entries: Labels): Labels {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => !/^(keelson|openfga)\.dev\//.test(key)));
}
