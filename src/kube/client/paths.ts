/** The URL paths and query parameters of the Kubernetes API. */
import { type LabelSelector, selectorText } from "../../formats/selector.ts";
import { groupOf, type Kind, type Resource } from "../objects/object.ts";
import type { ApiRequest } from "../transport/api.ts";

/** Which objects of a kind, and how much of each. */
export interface Query {
  /** Absent means every namespace. */
  readonly namespace?: string;
  readonly name?: string;
  readonly labelSelector?: LabelSelector;
  /** As the API takes it, such as `spec.nodeName=`. Never build one from a user's text. */
  readonly fieldSelector?: string;
  readonly metadataOnly?: boolean;
}

/** Names can come from users' templates: one must never turn into another path. */
function segment(text: string): string {
  if (text === "" || text === "." || text === ".." || /[/%]/.test(text)) {
    throw new Error(`${JSON.stringify(text)} cannot name anything in the Kubernetes API`);
  }
  return encodeURIComponent(text);
}

export function versionPath(kind: Kind): string {
  const group = groupOf(kind);
  if (group === "") return `/api/${segment(kind.apiVersion)}`;
  return `/apis/${segment(group)}/${segment(kind.apiVersion.slice(group.length + 1))}`;
}

export function resourcePath(resource: Resource, namespace: string | undefined, ...rest: string[]): string {
  const scope = resource.namespaced && namespace ? ["namespaces", namespace] : [];
  return [versionPath(resource), ...[...scope, resource.plural, ...rest].map(segment)].join("/");
}

/** What a list and a watch of `query` have in common. */
export function collectionRequest(verb: "list" | "watch", resource: Resource, query: Query): ApiRequest {
  const form = verb === "list" ? "PartialObjectMetadataList" : "PartialObjectMetadata";
  const where = resource.namespaced && query.namespace ? ` in namespace ${query.namespace}` : "";
  const byName = query.name === undefined ? undefined : `metadata.name=${query.name.replace(/[\\,=]/g, "\\$&")}`;
  return {
    method: "GET",
    action: `${verb} ${resource.plural}${where}`,
    path: resourcePath(resource, query.namespace),
    accept: query.metadataOnly ? `application/json;as=${form};g=meta.k8s.io;v=v1,application/json` : undefined,
    query: {
      labelSelector: query.labelSelector && selectorText(query.labelSelector),
      fieldSelector: [byName, query.fieldSelector].filter(Boolean).join(",") || undefined,
    },
  };
}
