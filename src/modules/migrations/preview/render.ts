import type { JsonObject } from "../../../formats/json.ts";
import { type Shapes, shapeProblem, withoutNulls } from "../../../formats/shape.ts";
import type { Job } from "../../../kube/objects/kinds.ts";
import type { Manifest } from "../../../kube/objects/object.ts";
import { podShapes } from "../api/annotations/pod-shapes.generated.ts";
import type { Workload } from "../api/workload.ts";
import { type JobSettings, planFor } from "../job/plan.ts";
import { adviceFor } from "../observe/advice.ts";
import { notOptedInError, titleOf } from "./status.ts";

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
export function workloadFrom(manifest: JsonObject, origin: string): Workload {
  const whole = withoutNulls(manifest);
  const paths = Object.keys(shapes.Workload ?? {}).map((path) => path.replace("!", ""));
  const at = (path: string): unknown =>
    path.split(".").reduce<unknown>((parent, key) => (parent as JsonObject | undefined)?.[key], whole);
  const problem = shapeProblem(
    shapes,
    "Workload",
    Object.fromEntries(paths.map((path) => [path, at(path)])) as JsonObject,
  );
  if (problem !== undefined) throw new Error(`${origin}: ${problem}`);
  return whole as unknown as Workload;
}

/** The Job that the operator would make. */
export function renderJob(workload: Workload, settings: JobSettings): Manifest<Job> {
  const plan = planFor(workload, settings);
  if (plan.is === "off") throw notOptedInError(workload, adviceFor(workload, plan));
  if (plan.is === "invalid") throw new Error(`${titleOf(workload)}: ${plan.problem}`);
  return plan.job;
}
