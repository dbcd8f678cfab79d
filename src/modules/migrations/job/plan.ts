/** Builds the Job that a workload asks for, from the workload alone. */
import { hashJson } from "../../../formats/hash.ts";
import type { Labels } from "../../../formats/selector.ts";
import type { Container, Job } from "../../../kube/objects/kinds.ts";
import type { Manifest } from "../../../kube/objects/object.ts";
import { serviceAccountUsername } from "../../../kube/rbac/access-review.ts";
import { type MigrationOptions, readOptions } from "../api/annotations/options.ts";
import { InvalidAnnotation } from "../api/errors.ts";
import {
  afterKey,
  genericIdentity,
  type Identity,
  identityAnnotations,
  idKey,
  openfgaIdentity,
  versionOf,
} from "../api/identity.ts";
import { stepsKey } from "../api/job-metadata.ts";
import { ownerAnnotations } from "../api/ownership.ts";
import { type Profile, profileKey } from "../api/profile.ts";
import type { JobSettings } from "../api/settings.ts";
import { childNames, profileOf, type Workload } from "../api/workload.ts";
import { withAppMetadata } from "./downward-api.ts";
import { jobPodSpec, type PodInputs, withLogTail } from "./pod-spec.ts";

/** What one Job runs: a migration, or its after-command. */
export interface Run {
  readonly identity: Identity;
  /** The id of the after-command, if that is what runs. */
  readonly after: string | undefined;
  readonly job: Manifest<Job>;
  readonly templateHash: string;
}

export interface ValidPlan extends Run {
  readonly is: "valid";
  readonly profile: Profile;
  readonly options: MigrationOptions;
  /** The name of the tracked container, and its image. */
  readonly container: string;
  readonly image: string;
  readonly afterRun: Run | undefined;
}

/** `off` if the workload has not opted in, and `invalid` if one of its annotations is wrong. */
export type Plan =
  { readonly is: "off" } | { readonly is: "invalid"; readonly profile: Profile; readonly problem: string } | ValidPlan;

const defaultPodAnnotations = {
  "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
  "karpenter.sh/do-not-disrupt": "true",
};

/** Where Argo CD tracks by label, it would prune a Job that has the label and no owner. */
const notPruned = {
  "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
  "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
};

export function planFor(workload: Workload, settings: JobSettings): Plan {
  const profile = profileOf(workload);
  if (profile === undefined || workload.metadata.deletionTimestamp !== undefined) return { is: "off" };
  try {
    const options = readOptions(workload, profile);
    return validPlan({ workload, profile, options, tracked: trackedContainer(workload, profile, options) }, settings);
  } catch (error) {
    if (!(error instanceof InvalidAnnotation)) throw error;
    return { is: "invalid", profile, problem: error.message };
  }
}

function trackedContainer(workload: Workload, profile: Profile, options: MigrationOptions): Container {
  const { containers } = workload.spec.template.spec;
  const fallback = profile.name === "openfga" ? "openfga" : containers.length === 1 ? containers[0]?.name : undefined;
  const name = options.containerName ?? fallback;
  const tracked = containers.find((container) => container.name === name);
  if (tracked !== undefined) return tracked;
  const cause =
    name === undefined ? "the pod has several containers" : `the pod has no container ${JSON.stringify(name)}`;
  const choices = containers.map((container) => container.name).join(", ");
  throw new InvalidAnnotation(`${profile.prefix}/container-name`, `${cause}; name one of: ${choices}`);
}

function validPlan(inputs: PodInputs, settings: JobSettings): ValidPlan {
  const { workload, profile, options, tracked } = inputs;
  const image = tracked.image ?? "";
  const identity =
    profile.name === "openfga"
      ? openfgaIdentity(versionOf(image), options.trigger)
      : genericIdentity(image, options.overrides, options.trigger);
  const migration = runOf(inputs, identity, undefined, settings);
  const account = migration.job.spec.template.spec.serviceAccountName ?? "default";
  if (serviceAccountUsername({ namespace: workload.metadata.namespace ?? "", name: account }) === settings.self) {
    const problem = "a migration may not run under Keelson's own ServiceAccount; name another";
    throw new InvalidAnnotation(`${profile.prefix}/migration-service-account`, problem);
  }
  const { after } = options;
  const afterInputs = after && { ...inputs, options: { ...options, overrides: after } };
  const afterRun = afterInputs && runOf(afterInputs, identity, hashJson([identity.id, after], 16), settings);
  return { is: "valid", profile, options, container: tracked.name, image, ...migration, afterRun };
}

function runOf(inputs: PodInputs, identity: Identity, after: string | undefined, settings: JobSettings): Run {
  const { workload, profile, options } = inputs;
  const { spec, annotations: forVolumes } = withAppMetadata(jobPodSpec(inputs), inputs);
  const labels = { ...withoutOurKeys(options.labels), ...profile.labels };
  const annotations = withoutOurKeys(options.annotations);
  const template = {
    metadata: { labels, annotations: { ...defaultPodAnnotations, ...annotations, ...forVolumes } },
    spec,
  };
  // The hash covers nothing from the operator's flags, so that the command line computes the same one.
  const templateHash = hashJson(template, 16);
  const steps = options.initContainers.filter((one) => one.restartPolicy !== "Always").map(({ name }) => name);
  const job: Manifest<Job> = {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: {
      name: childNames(workload).job,
      namespace: workload.metadata.namespace,
      labels: { ...labels, [profileKey]: profile.name, [idKey]: identity.id },
      annotations: {
        ...("app.kubernetes.io/instance" in labels && notPruned),
        ...annotations,
        ...identityAnnotations(profile, identity),
        ...ownerAnnotations(workload),
        ...(after && { [afterKey]: after }),
        [`${profile.prefix}/pod-template-hash`]: templateHash,
        [stepsKey]: steps.join(","),
      },
    },
    spec: {
      backoffLimit: options.backoffLimit ?? settings.backoffLimit,
      activeDeadlineSeconds: (options.deadlineSeconds ?? settings.activeDeadlineSeconds) || undefined,
      // The default starts a replacement while the pod that it replaces is still running.
      podReplacementPolicy: "Failed",
      template: { ...template, spec: withLogTail(spec, settings.logTail === true) },
    },
  };
  return { identity, after, job, templateHash };
}

/** With these prefixes, a user's key could fake a Job's identity, or make the gate hold the migration's own pod. */
function withoutOurKeys(entries: Labels): Labels {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => !/^(keelson|openfga)\.dev\//.test(key)));
}
