/** Which objects an entry is about, and how one of them is named. */
import { type LabelSelector, matchesSelector } from "../../../formats/selector.ts";
import { type Kind, type KubeObject, keyOf, type ObjectRef } from "../../../kube/objects.ts";

export interface Targets extends Kind {
  readonly namespace?: string;
  readonly name?: string;
  readonly labelSelector?: LabelSelector;
  readonly annotationSelector?: LabelSelector;
}

/** One object, by the names that an entry gives it. */
export type TargetRef = Kind & ObjectRef;

/** Whether the entry's kind, namespace and name take in `ref`. A `ref` with no namespace is cluster-scoped. */
export function covers({ apiVersion, kind, namespace, name }: Targets, ref: TargetRef): boolean {
  return (
    apiVersion === ref.apiVersion &&
    kind === ref.kind &&
    (name === undefined || name === ref.name) &&
    (namespace === undefined || ref.namespace === undefined || namespace === ref.namespace)
  );
}

/** Whether it is about one object, which therefore ought to exist. */
export function namesOne({ namespace, name }: Targets, namespaced: boolean): boolean {
  return name !== undefined && (namespace !== undefined || !namespaced);
}

export function selects({ labelSelector = {}, annotationSelector = {} }: Targets, { metadata }: KubeObject): boolean {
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
