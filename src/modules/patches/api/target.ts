/** Which objects an entry is about, and how one of them is named. */
import { type LabelSelector, matchesSelector } from "../../../formats/selector.ts";
import { type Kind, type KubeObject, keyOf, type ObjectRef } from "../../../kube/objects/object.ts";

export interface Targets extends Kind {
  /** Absent for every namespace. */
  readonly namespace?: string;
  /** The entry asks for every namespace with `*`, and has not merely left the namespace out. */
  readonly everyNamespace?: boolean;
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

/** The one object that it is about, if it names one. That object ought to exist. */
export function namedTarget(
  { apiVersion, kind, namespace, name }: Targets,
  namespaced: boolean,
): TargetRef | undefined {
  if (name === undefined || (namespaced && namespace === undefined)) return undefined;
  return { apiVersion, kind, namespace: namespaced ? namespace : undefined, name };
}

/** What to list. Objects of one name are few, and one that is spared by a selector must be told from one that is missing. */
export function candidateQuery({
  namespace,
  name,
  labelSelector,
}: Targets): Pick<Targets, "namespace" | "name" | "labelSelector"> {
  return name === undefined ? { namespace, labelSelector } : { namespace, name };
}

/** Whether an object that `candidateQuery` lists is worth reading. `selects` decides on what is read. */
export function nominates({ name, annotationSelector = {} }: Targets, { metadata }: KubeObject): boolean {
  return name !== undefined || matchesSelector(annotationSelector, metadata.annotations);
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
