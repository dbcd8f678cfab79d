import * as z from "zod/mini";
import type { Json } from "../../../formats/json.ts";
import { condition, described, int64, labelSelector, optional } from "../../../kube/objects/custom-kind.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";

function schemaless(description: string): z.ZodMiniOptional<z.ZodMiniType<Json>> {
  return optional(description, z.any() as z.ZodMiniType<Json>, { "x-kubernetes-preserve-unknown-fields": true });
}

const kindFields = {
  apiGroup: optional('Absent means a view of this Operator, and "" the core group.', z.string()),
  version: optional("Absent means the preferred version.", z.string()),
  kind: described("A native kind may be in any case, or its plural.", z.string()),
};

const source = z.strictObject({
  ...kindFields,
  as: optional("Its name in a join and as a stream, in place of its kind.", z.string()),
  type: optional("Watcher (the default), Periodic, OneShot, or Lister, which runs as a Watcher.", z.string()),
  namespace: optional("Absent means all.", z.string()),
  labelSelector: optional("Labels that its objects must have.", labelSelector, { "x-kubernetes-map-type": "atomic" }),
  predicate: schemaless("Which updates count, such as GenerationChanged. Creations and deletions always do."),
  parameters: schemaless("For Periodic, period: a duration, by default 5m."),
});

const target = z.strictObject({
  ...kindFields,
  type: optional("Updater (the default) creates objects. Patcher adds to others'.", z.string()),
  retractDelay: optional(
    "How long an object outlives its last row. Absent means 2s for a native Patcher, else 0.",
    z.string(),
  ),
  createWhen: schemaless("An expression over the row. An Updater creates the object only once it holds."),
  takeOver: optional(
    "True lets an Updater write to an object that it did not create. That is given back, and never deleted.",
    z.boolean(),
  ),
  recreate: optional("True lets an Updater delete and create its object to change an immutable field.", z.boolean()),
  retain: optional(
    "True keeps an Updater's objects when they lose their rows. Absent means true for PersistentVolumeClaims, PersistentVolumes, Namespaces, CRDs and Redkeys.",
    z.boolean(),
  ),
});

const ignored = optional("Has no effect.", z.boolean());

const controller = z.strictObject({
  name: described("Unique within the Operator.", z.string()),
  sources: described("What it reads; at least one.", z.array(source)),
  pipeline: schemaless("Its stages."),
  target: optional("What it writes, in the classic and legacy dialects.", target),
  targets: optional("What it writes, in the successor dialect. Each has the fields of target.", z.array(target)),
  type: optional("Has no effect.", z.enum(["Incremental", "StateOfTheWorld"])),
  options: optional(
    "Have no effect.",
    z.strictObject({ disableIncrementalizer: ignored, disableReconciler: ignored, disableDistincter: ignored }),
  ),
  sql: schemaless("Refused; write a pipeline."),
  circuit: schemaless("Refused; write a pipeline."),
});

const spec = z.strictObject({
  controllers: described(
    "Each sends its sources through a pipeline into its targets.",
    z.array(controller).check(z.minLength(1), z.maxLength(255)),
  ),
  serviceAccountRef: optional(
    "The account as which it reads and writes. Absent means the install's default account.",
    z.strictObject({ namespace: described("Its namespace.", z.string()), name: described("Its name.", z.string()) }),
  ),
  suspend: optional("True stops all its controllers.", z.boolean()),
  deletionPolicy: optional(
    "Delete retracts what loses its row through an edit, or when the Operator is deleted. Absent means Orphan, which keeps it.",
    z.enum(["Orphan", "Delete"]),
  ),
});

const conditions = optional("Ready.", z.array(condition));
const lastErrors = optional("Up to ten of the errors that still hold.", z.array(z.string()));
const written = z.strictObject({
  controller: z.string(),
  apiGroup: z.string(),
  kind: z.string(),
  namespaces: z.optional(z.array(z.string())),
  orphaned: z.optional(z.int()),
  kept: z.optional(z.boolean()),
  retain: z.optional(z.boolean()),
});

const status = z.strictObject({
  observedGeneration: optional("The generation that this status is about.", int64),
  conditions,
  lastErrors,
  controllers: optional(
    "How each controller stands.",
    z.array(z.strictObject({ name: z.string(), conditions, lastErrors })),
  ),
  orphaned: optional("Objects that have lost their rows and were kept. keelson pipeline prune removes them.", z.int()),
  written: optional(
    "The native kinds that each controller may have written, with the number of its orphans and its target's retain; kept, if it was removed under Orphan; and their namespaces, if its account cannot watch all.",
    z.array(written),
  ),
});

export const operatorSchema = described(
  "Controllers written as pipelines, which keep objects in step with other objects.",
  z.strictObject({ spec: described("What it does.", spec), status: optional("How it stands.", status) }),
);

export type OperatorObject = KubeObject & z.infer<typeof operatorSchema>;
export type OperatorSpec = z.infer<typeof spec>;
export type ControllerSpec = z.infer<typeof controller>;
export type SourceSpec = z.infer<typeof source>;
export type TargetSpec = z.infer<typeof target>;
export type OperatorStatus = z.infer<typeof status>;
export type WrittenKind = z.infer<typeof written>;
