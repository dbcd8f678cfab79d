/** The Job that the operator would create, for `keelson migration render`. */

import { valueAt } from "../../../formats/field-path.ts";
import { type JsonObject, withoutNulls } from "../../../formats/json.ts";
import { type Shapes, shapeProblem } from "../../../formats/shape.ts";
import type { Job } from "../../../kube/objects/kinds.ts";
import type { Manifest } from "../../../kube/objects/object.ts";
import { podShapes } from "../api/annotations/pod-shapes.generated.ts";
import { awaitedBy } from "../api/annotations/wait-for.ts";
import type { JobSettings } from "../api/settings.ts";
import { profileOf, refText, titleOf, type Workload, type WorkloadRef } from "../api/workload.ts";
import { planFor } from "../job/plan.ts";
import { adviceFor } from "../observe/advice.ts";

const shapes: Shapes = {
  ...podShapes,
  Workload: {
    "metadata.name!": "string",
    "metadata.annotations": "string{}",
    "spec.selector!": "LabelSelector",
    "spec.volumeClaimTemplates": "any{}[]",
    "spec.template.metadata.labels": "string{}",
    "spec.template.metadata.annotations": "string{}",
    "spec.template.spec.containers!": "Container[]",
    "spec.template.spec.initContainers": "Container[]",
    "spec.template.spec.volumes": "Volume[]",
    "spec.template.spec.affinity": "Affinity",
  },
};

/** Checks, in a manifest that no API server has seen, the fields that a Job is built from. */
function workloadFrom(manifest: JsonObject, origin: string): Workload {
  const whole = withoutNulls(manifest);
  const paths = Object.keys(shapes.Workload ?? {}).map((path) => path.replace("!", ""));
  const fields = Object.fromEntries(paths.map((path) => [path, valueAt(whole, path.split("."))]));
  const problem = shapeProblem(shapes, "Workload", fields as JsonObject);
  if (problem !== undefined) throw new Error(`${origin}: ${problem}`);
  return whole as unknown as Workload;
}

export function renderJob(workload: Workload, settings: JobSettings): Manifest<Job> {
  const plan = planFor(workload, settings);
  if (plan.is === "off") throw notOptedInError(workload, adviceFor(workload, plan));
  if (plan.is === "invalid") throw new Error(`${titleOf(workload)}: ${plan.problem}`);
  return plan.job;
}

export function notOptedInError(workload: Workload, advice: readonly string[]): Error {
  if (workload.metadata.deletionTimestamp !== undefined) return new Error(`${titleOf(workload)} is being deleted`);
  const awaited = awaitedBy(workload.spec.template).map(refText).join(", ");
  if (awaited !== "")
    return new Error(
      `${titleOf(workload)} has no migration of its own: it waits for ${awaited}, as keelson status shows`,
    );
  const fix = advice[0] ?? 'annotate its pod template with keelson.dev/migration-enabled: "true"';
  return new Error(`${titleOf(workload)} has not opted in to migrations: ${fix}`);
}

/** A manifest from a file, and where it was read. */
export interface SourceManifest {
  readonly object: JsonObject;
  readonly origin: string;
}

/**
 * The Jobs of those workloads that have opted in, or of `only`. It is empty if the manifests have no such workload. If
 * none has opted in, the error for the first says how to.
 */
export function renderFromManifests(
  manifests: readonly SourceManifest[],
  { only, namespace }: { readonly only?: WorkloadRef; readonly namespace?: string },
  settings: JobSettings,
): Manifest<Job>[] {
  const workloads = manifests
    .filter(
      ({ object }) => object.apiVersion === "apps/v1" && ["Deployment", "StatefulSet"].includes(String(object.kind)),
    )
    .map(({ object, origin }) => workloadFrom(object, origin))
    .map((workload) => ({ ...workload, metadata: { namespace, ...workload.metadata } }))
    .filter(({ kind, metadata }) => only === undefined || (kind === only.kind && metadata.name === only.name));
  const managed = workloads.filter(profileOf);
  return (managed.length > 0 ? managed : workloads.slice(0, 1)).map((workload) => renderJob(workload, settings));
}
