import * as z from "zod/mini";
import {
  condition,
  described,
  int64,
  labelSelector,
  listedByType,
  optional,
} from "../../../kube/objects/custom-kind.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { patchTypes } from "./patch-types.ts";

const apiVersion = optional("Such as v1 or apps/v1. Needed.", z.string());
const kind = optional("Such as ConfigMap. Needed.", z.string());

const target = z.strictObject({
  apiVersion,
  kind,
  namespace: optional(
    "A name, or * for every namespace. Absent means every namespace too, but then a value from a Secret stays in the Secret's namespace. It does not narrow a cluster-scoped kind.",
    z.string(),
  ),
  name: optional("Absent means every name.", z.string()),
  labelSelector: optional("Labels that a target must have.", labelSelector),
  annotationSelector: optional("Annotations that a target must have, written as a label selector.", labelSelector),
});

const source = z.strictObject({
  apiVersion,
  kind,
  namespace: optional("A template whose dot is the target. Needed for namespaced kinds.", z.string()),
  name: optional("A template whose dot is the target. Needed.", z.string()),
  fieldPath: optional("A JSONPath without braces. Its first match takes the object's place.", z.string()),
});

const entry = z.strictObject({
  targetObjectRef: optional("The objects to patch. All that is given must match. Needed.", target),
  sourceObjectRefs: optional("Objects for the template to read, one each.", z.array(source), {
    "x-kubernetes-list-type": "atomic",
  }),
  patchTemplate: optional(
    "A Go template that yields YAML or JSON. Its dot is a list: the target, then the sources. Needed.",
    z.string(),
  ),
  patchType: optional(
    "Absent means a strategic merge.",
    z.enum(Object.keys(patchTypes) as (keyof typeof patchTypes)[]),
  ),
});

const spec = z.strictObject({
  serviceAccountRef: optional(
    "The account as which targets and sources are read and written. It cannot be changed.",
    z.strictObject({ name: optional("In the Patch's namespace. Absent means default.", z.string()) }),
    { default: { name: "default" } },
  ),
  patches: optional("Entries by name. Those that share a target run in name order.", z.record(z.string(), entry)),
  deletionPolicy: optional(
    "Revert records what each write changes, and undoes it once it is no longer asked for. Absent means Retain.",
    z.enum(["Retain", "Revert"]),
  ),
  suspend: optional("True stops all writes to targets.", z.boolean()),
});

const counts = z.strictObject({
  matched: optional("Targets selected.", int64),
  inSync: optional("Targets that need no write.", int64),
  failed: optional("Targets that could not be brought in sync.", int64),
});

const status = z.strictObject({
  observedGeneration: optional("The generation that this status is about.", int64),
  conditions: optional("Ready, and either ReconcileSuccess or ReconcileError.", z.array(condition), listedByType),
  summary: optional("Counts for each entry.", z.record(z.string(), counts)),
  patchStatuses: optional(
    "For each entry, up to 20 failing targets by NAMESPACE/NAME. The key reconciler stands for the whole entry.",
    z.record(z.string(), z.record(z.string(), z.array(condition))),
  ),
});

function accountIn(object: "self" | "oldSelf"): string {
  const name = `${object}.spec.serviceAccountRef.name`;
  return `(has(${object}.spec) && has(${name}) && ${name} != '' ? ${name} : 'default')`;
}

// The rule is at the root, so that removing the spec and adding another does not bypass it.
const accountIsKept = {
  rule: `${accountIn("self")} == ${accountIn("oldSelf")}`,
  message: ".spec.serviceAccountRef is immutable after creation",
};

export const patchSchema = described(
  "Keeps changes applied to objects that something else owns.",
  z.strictObject({ spec: optional("What to patch, and how.", spec), status: optional("How it stands.", status) }),
  { "x-kubernetes-validations": [accountIsKept] },
);

export type PatchObject = KubeObject & z.infer<typeof patchSchema>;
export type EntrySpec = z.infer<typeof entry>;
export type PatchStatus = z.infer<typeof status>;
