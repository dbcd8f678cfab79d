import { fitName } from "../../formats/names.ts";
import type { Deployment } from "../../kube/kinds.ts";
import { component, generic, openfga, type Profile, partOf } from "./profile.ts";

export type Workload = Deployment;

export interface ChildNames {
  readonly job: string;
  readonly record: string;
  readonly state: string;
}

/** Fixed names: the Job's is the lock that keeps two migrations of one workload from overlapping. */
export function childNames({ metadata }: { readonly metadata: { readonly name: string } }): ChildNames {
  const stem = metadata.name;
  return {
    job: fitName(`${stem}-migrate`, 63),
    record: fitName(`${stem}-migration-status`, 253),
    state: fitName(`${stem}-migration-state`, 253),
  };
}

/** The profile under which the workload has opted in, if it has. */
export function profileOf(workload: Workload): Profile | undefined {
  if (workload.spec.template.metadata?.annotations?.["keelson.dev/migration-enabled"] === "true") return generic;
  const { labels = {}, annotations = {} } = workload.metadata;
  const isOpenfga = labels[partOf] === "openfga" && labels[component] === "authorization-controller";
  return isOpenfga && annotations["openfga.dev/migration-enabled"] === "true" ? openfga : undefined;
}
