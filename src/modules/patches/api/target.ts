/** Which objects an entry selects, and how one of them is identified. */
import { type LabelSelector, matchesSelector } from "../../../formats/selector.ts";
import { type Kind, type KubeObject, keyOf, type ObjectRef } from "../../../kube/objects/object.ts";

export interface TargetSelector extends Kind {
  /** Absent for every namespace. */
  readonly namespace?: string;
  /** The entry asks for every namespace with `*`, and has not merely left the namespace out. */
  readonly everyNamespace?: boolean;
  readonly name?: string;
  readonly labelSelector?: LabelSelector;
  readonly annotationSelector?: LabelSelector;
}

export type TargetRef = Kind & ObjectRef;

/** Whether the entry's kind, namespace and name match `ref`. A `ref` with no namespace is cluster-scoped. */
export function matchesRef({ apiVersion, kind, namespace, name }: TargetSelector, ref: TargetRef): boolean {
  return (
    apiVersion === ref.apiVersion &&
    kind === ref.kind &&
    (name === undefined || name === ref.name) &&
    (namespace === undefined || ref.namespace === undefined || namespace === ref.namespace)
  );
}

/** The object that the selector names, if it names exactly one. It is a failure if that object does not exist. */
export function namedTarget(
  { apiVersion, kind, namespace, name }: TargetSelector,
  namespaced: boolean,
): TargetRef | undefined {
  if (name === undefined || (namespaced && namespace === undefined)) return undefined;
  return { apiVersion, kind, namespace: namespaced ? namespace : undefined, name };
}

/** What to list or watch. With a name, labels are ignored, to tell a missing object from one that they exclude. */
export function candidateQuery(targets: TargetSelector): Pick<TargetSelector, "namespace" | "name" | "labelSelector"> {
  const { namespace, name, labelSelector } = targets;
  return name === undefined ? { namespace, labelSelector } : { namespace, name };
}

/** Whether an object that `candidateQuery` lists is worth reading in full. `selects` then decides on the full object. */
export function isCandidate({ name, annotationSelector = {} }: TargetSelector, { metadata }: KubeObject): boolean {
  return name !== undefined || matchesSelector(annotationSelector, metadata.annotations);
}

export function selects(
  { labelSelector = {}, annotationSelector = {} }: TargetSelector,
  { metadata }: KubeObject,
): boolean {
  return matchesSelector(labelSelector, metadata.labels) && matchesSelector(annotationSelector, metadata.annotations);
}

export function targetRefOf({ apiVersion, kind, metadata }: KubeObject): TargetRef {
  return { apiVersion, kind, namespace: metadata.namespace, name: metadata.name };
}

export function targetId({ apiVersion, kind, namespace = "", name }: TargetRef): string {
  return `${apiVersion} ${kind} ${namespace}/${name}`;
}

export function describeTarget(ref: TargetRef): string {
  return `${ref.kind} ${keyOf(ref)}`;
}
