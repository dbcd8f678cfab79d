/** What a client reads before it asks for objects: the version, discovery and OpenAPI. */
import manifest from "../../../../../package.json" with { type: "json" };
import type { JsonObject } from "../../../../formats/json.ts";
import { type View, viewVersion } from "../store.ts";

const verbs = ["create", "delete", "get", "list", "patch", "update", "watch"];
/** The Kubernetes release whose conventions are followed; clients parse this and may compare it. */
const release = { major: "1", minor: "34", gitVersion: `v1.34.0+keelson-${manifest.version}` };
/** kubectl reads a file of `kind: List` only from a server that has some resource in `v1`. */
const coreResources = {
  apiVersion: "v1",
  kind: "APIResourceList",
  groupVersion: "v1",
  resources: [{ name: "namespaces", singularName: "", namespaced: false, kind: "Namespace", verbs: ["get"] }],
};

export function documentAt(path: string, views: readonly View[]): JsonObject | undefined {
  const groups = [...new Set(views.map(({ group }) => group))].sort();
  if (path === "/version") return release;
  if (path === "/api") return { kind: "APIVersions", versions: ["v1"] };
  if (path === "/api/v1") return coreResources;
  if (path === "/apis") return { apiVersion: "v1", kind: "APIGroupList", groups: groups.map(apiGroup) };
  if (path === "/openapi/v3") {
    const paths = groups.map((group) => `apis/${group}/${viewVersion}`);
    return { paths: Object.fromEntries(paths.map((one) => [one, { serverRelativeURL: `/openapi/v3/${one}` }])) };
  }
  // When an object is missing, kubectl gets its namespace, and reports that instead if it is missing too.
  const namespace = /^\/api\/v1\/namespaces\/([^/]+)$/.exec(path)?.[1];
  if (namespace !== undefined) {
    return { apiVersion: "v1", kind: "Namespace", metadata: { name: decodeURIComponent(namespace) } };
  }
  for (const group of groups) {
    const members = (): View[] => views.filter((view) => view.group === group);
    if (path === `/apis/${group}`) return { apiVersion: "v1", kind: "APIGroup", ...apiGroup(group) };
    if (path === `/apis/${group}/${viewVersion}`) return resourceList(group, members());
    if (path === `/openapi/v3/apis/${group}/${viewVersion}`) return openApi(members());
  }
  return undefined;
}

export function resourceName({ kind }: Pick<View, "kind">): string {
  return kind.toLowerCase();
}

function apiGroup(name: string): JsonObject {
  const version = { groupVersion: `${name}/${viewVersion}`, version: viewVersion };
  return { name, versions: [version], preferredVersion: version };
}

function resourceList(group: string, views: readonly View[]): JsonObject {
  const resources = views.map((view) => {
    const name = resourceName(view);
    return { name, singularName: name, namespaced: true, kind: view.kind, verbs };
  });
  return { apiVersion: "v1", kind: "APIResourceList", groupVersion: `${group}/${viewVersion}`, resources };
}

/**
 * kubectl leaves validation to a server whose PATCH takes `fieldValidation`. Strategic merge is not listed, so that
 * `kubectl apply` computes a plain merge patch, which needs no schema.
 */
function openApi(views: readonly View[]): JsonObject {
  const marker = "x-kubernetes-group-version-kind";
  const kindOf = ({ group, kind }: View): JsonObject => ({ group, version: viewVersion, kind });
  const patchTypes = ["apply-patch+yaml", "json-patch+json", "merge-patch+json"];
  const parameter = (name: string, location: string): JsonObject => {
    return { name, in: location, required: location === "path", schema: { type: "string" } };
  };
  const patch = {
    parameters: [parameter("dryRun", "query"), parameter("fieldValidation", "query")],
    requestBody: { content: Object.fromEntries(patchTypes.map((type) => [`application/${type}`, {}])) },
    responses: { 200: { description: "OK" } },
  };
  const paths = views.map((view) => [
    `/apis/${view.group}/${viewVersion}/namespaces/{namespace}/${resourceName(view)}/{name}`,
    {
      parameters: [parameter("namespace", "path"), parameter("name", "path")],
      patch: { ...patch, [marker]: kindOf(view) },
    },
  ]);
  const schema = {
    description: "A view: it has no schema.",
    type: "object",
    "x-kubernetes-preserve-unknown-fields": true,
  };
  const schemas = views.map((view) => [view.kind, { ...schema, [marker]: [kindOf(view)] }]);
  return {
    openapi: "3.0.0",
    info: { title: "Keelson views", version: manifest.version },
    paths: Object.fromEntries(paths),
    components: { schemas: Object.fromEntries(schemas) },
  };
}
