/** Small manifests for the tests of `keelson plan`. None names a namespace unless it has to. */
import type { JsonObject } from "../../../src/formats/json.ts";

const rbac = "rbac.authorization.k8s.io";

export function object(apiVersion: string, kind: string, name: string, rest: JsonObject = {}): JsonObject {
  return { apiVersion, kind, ...rest, metadata: { name, ...(rest.metadata as JsonObject) } };
}

export function configMap(name: string, data: JsonObject = {}, labels?: JsonObject): JsonObject {
  return object("v1", "ConfigMap", name, { data, metadata: labels ? { labels } : {} });
}

export function secret(name: string, stringData: JsonObject): JsonObject {
  return object("v1", "Secret", name, { stringData });
}

export interface DeploymentOptions {
  readonly image?: string;
  readonly replicas?: number;
  /** Of the pod template, without `keelson.dev/migration-`. */
  readonly migration?: Readonly<Record<string, string>>;
  readonly container?: JsonObject;
}

export function deployment(name: string, options: DeploymentOptions = {}): JsonObject {
  const { image = "app:1", replicas = 0, migration = {}, container } = options;
  const annotations = Object.entries(migration).map(([key, value]) => [`keelson.dev/migration-${key}`, value]);
  const metadata = {
    labels: { app: name },
    ...(annotations.length > 0 && { annotations: Object.fromEntries(annotations) }),
  };
  const template = {
    metadata,
    spec: { terminationGracePeriodSeconds: 0, containers: [{ name: "app", image, ...container }] },
  };
  return object("apps/v1", "Deployment", name, {
    spec: { replicas, selector: { matchLabels: { app: name } }, template },
  });
}

/** An install of Keelson with the label that the chart gives it under this name. */
export function install(name: string, modules: string, replicas: number): JsonObject {
  const container = { args: ["run", `--modules=${modules}`] };
  const metadata = { name, labels: { "app.kubernetes.io/name": name } };
  return { ...deployment(name, { image: "keelson:1", replicas, container }), metadata };
}

/** A ServiceAccount that may do anything with these resources in its namespace. */
export function account(
  name: string,
  namespace: string,
  resources = ["configmaps", "secrets", "deployments"],
): JsonObject[] {
  const roleRef = { apiGroup: rbac, kind: "Role", name };
  return [
    object("v1", "ServiceAccount", name),
    object(`${rbac}/v1`, "Role", name, { rules: [{ apiGroups: ["*"], resources, verbs: ["*"] }] }),
    object(`${rbac}/v1`, "RoleBinding", name, { roleRef, subjects: [{ kind: "ServiceAccount", name, namespace }] }),
  ];
}

export function ref(namespace: string, kind: string, name?: string, more: JsonObject = {}): JsonObject {
  const apiVersions: Readonly<Record<string, string>> = { Deployment: "apps/v1", Redkey: "redkey.inditex.dev/v1beta1" };
  return { apiVersion: apiVersions[kind] ?? "v1", kind, namespace, ...(name && { name }), ...more };
}

/** It runs as the account `writer`. */
export function patch(
  name: string,
  target: JsonObject,
  template: string,
  sources: JsonObject[] = [],
  more: JsonObject = {},
): JsonObject {
  const entry = { targetObjectRef: target, sourceObjectRefs: sources, patchTemplate: template };
  const spec = { serviceAccountRef: { name: "writer" }, patches: { entry }, ...more };
  return object("redhatcop.redhat.io/v1alpha1", "Patch", name, { spec });
}

/** Operators are cluster-scoped, so its name starts with the namespace. It runs as the account `writer`. */
export function operator(namespace: string, name: string, controller: JsonObject, more: JsonObject = {}): JsonObject {
  return object("dcontroller.io/v1alpha1", "Operator", `${namespace}-${name}`, {
    metadata: { labels: { scenario: namespace } },
    spec: { serviceAccountRef: { namespace, name: "writer" }, controllers: [{ name, ...controller }], ...more },
  });
}

/** A controller that gives each ConfigMap labelled `role: from` a copy named `NAME-to`, which is labelled `role: to`. */
export function copier(namespace: string, from: string, to: string): JsonObject {
  const metadata = { namespace, name: { "@concat": ["$.metadata.name", `-${to}`] }, labels: { role: to } };
  return {
    sources: [{ apiGroup: "", kind: "ConfigMap", namespace, labelSelector: { matchLabels: { role: from } } }],
    pipeline: [{ "@project": { metadata, data: "$.data" } }],
    target: { apiGroup: "", kind: "ConfigMap" },
  };
}

/** Its group is named after the namespace. `fields` are those of its spec. */
export function widgetCrd(namespace: string, fields: JsonObject): JsonObject {
  const group = `${namespace}.example.com`;
  const openAPIV3Schema = { type: "object", properties: { spec: { type: "object", properties: fields } } };
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }];
  const spec = { group, scope: "Namespaced", names: { kind: "Widget", plural: "widgets" }, versions };
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `widgets.${group}`, { spec });
}

export function widget(namespace: string, name: string, spec: JsonObject): JsonObject {
  return object(`${namespace}.example.com/v1`, "Widget", name, { spec });
}

export function redkey(name: string, spec: JsonObject): JsonObject {
  return object("redkey.inditex.dev/v1beta1", "Redkey", name, { spec });
}

export function asYaml(objects: readonly object[]): string {
  return objects.map((one) => `${JSON.stringify(one)}\n`).join("---\n");
}
