/** The OLM bundle, a file-based catalog of it, and what installs it. */
import manifest from "../../package.json" with { type: "json" };
import { readManifests } from "../../src/cli/input/files.ts";
import { inRepository } from "../common/paths.ts";
import {
  type Binding,
  csvName,
  csvOf,
  ofKind,
  ownedKinds,
  type Role,
  relatedImages,
} from "./cluster-service-version.ts";
import type { Images } from "./image-reference.ts";
import { documents, everyModule, namespace, namespaceObject, type Rendered, render } from "./render.ts";

const channel = "stable";
const examples = ["per-namespace/patch.yaml", "config-deployment/operator.yaml", "redkey/cache.yaml"];

export const bundleLabels = Object.fromEntries(
  Object.entries({
    "mediatype.v1": "registry+v1",
    "manifests.v1": "manifests/",
    "metadata.v1": "metadata/",
    "package.v1": "keelson",
    "channels.v1": channel,
    "channel.default.v1": channel,
  }).map(([key, value]) => [`operators.operatorframework.io.bundle.${key}`, value]),
);

/** OLM gives a certificate only to a Deployment with a webhook, and views need one; so `/inject` is declared for Patches. */
export function olmValues(images: Images): object {
  const inject = { rules: [{ apiGroups: ["redhatcop.redhat.io"], resources: ["patches"] }] };
  return { ...everyModule(images), inject, webhook: { certs: "secret" } };
}

/** The files of the bundle and the catalog, by path. Their images are named after the operator's. */
export async function olmFiles(
  images: Images,
  bundleImage: string,
  signal?: AbortSignal,
): Promise<Record<string, string>> {
  const [crds, rendered] = [
    await render("keelson-crds", {}, signal),
    await render("keelson", olmValues(images), signal),
  ];
  const outside = unsupportedByOlm(rendered);
  const objects = rendered.filter((object) => !outside.includes(object));
  const bound = ofKind<Binding>(objects, "ClusterRoleBinding").map(({ roleRef }) => roleRef.name);
  const unbound = ofKind(objects, "ClusterRole").filter(({ metadata }) => !bound.includes(metadata.name));
  const samples = await readManifests(examples.map((path) => inRepository(`examples/${path}`)));
  const asRun = samples.map(({ object }) =>
    object.kind === "Redkey" ? { ...object, spec: { ...(object.spec as object), image: undefined } } : object,
  );
  const manifests = [csvOf(objects, images, asRun), ...crds, ...unbound].map((object) => [
    `bundle/manifests/${object.metadata.name}.${object.kind.toLowerCase()}.yaml`,
    documents([object]),
  ]);
  const catalog = [
    "FROM quay.io/operator-framework/opm:latest",
    "COPY catalog /configs",
    "LABEL operators.operatorframework.io.index.configs.v1=/configs",
    'ENTRYPOINT ["/bin/opm"]',
    'CMD ["serve", "/configs"]',
  ];
  return {
    ...Object.fromEntries(manifests),
    "bundle/metadata/annotations.yaml": documents([{ annotations: bundleLabels }]),
    "catalog/keelson/catalog.yaml": documents(catalogOf(images, bundleImage)),
    "catalog.Dockerfile": `${catalog.join("\n")}\n`,
    "policies.yaml": documents([namespaceObject, ...outside]),
    "subscription.yaml": documents(subscriptionTo(`${images.operator.repository}-catalog:${manifest.version}`)),
  };
}

/**
 * A bundle can hold no admission policy, and a ClusterServiceVersion no aggregated role. OLM would also widen a Role to
 * the whole cluster, which one for Secrets must not be.
 */
function unsupportedByOlm(objects: readonly Rendered[]): Rendered[] {
  const roles = [
    ...ofKind<Role>(objects, "ClusterRole").filter(({ rules }) => rules === undefined),
    ...ofKind<Role>(objects, "Role").filter(({ rules }) => JSON.stringify(rules).includes('"secrets"')),
  ];
  const bindings = ofKind<Binding>(objects, "ClusterRoleBinding", "RoleBinding").filter(({ roleRef }) =>
    roles.some(({ kind, metadata }) => kind === roleRef.kind && metadata.name === roleRef.name),
  );
  return [...ofKind(objects, "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"), ...roles, ...bindings];
}

function catalogOf(images: Images, image: string): object[] {
  const { version } = manifest;
  const properties = [
    ...ownedKinds.map(({ group, kind, version }) => ({ type: "olm.gvk", value: { group, kind, version } })),
    { type: "olm.package", value: { packageName: "keelson", version } },
  ];
  const related = [{ name: "bundle", image }, ...relatedImages(images)];
  return [
    { schema: "olm.package", name: "keelson", defaultChannel: channel, description: manifest.description },
    {
      schema: "olm.channel",
      name: channel,
      package: "keelson",
      entries: [{ name: csvName, skipRange: `<${version}` }],
    },
    { schema: "olm.bundle", name: csvName, package: "keelson", image, properties, relatedImages: related },
  ];
}

function subscriptionTo(image: string): object[] {
  const object = (version: string, kind: string, spec: object): object => ({
    apiVersion: `operators.coreos.com/${version}`,
    kind,
    metadata: { name: "keelson", namespace },
    spec,
  });
  const grpcPodConfig = { securityContextConfig: "restricted" };
  return [
    namespaceObject,
    object("v1alpha1", "CatalogSource", { sourceType: "grpc", displayName: "Keelson", image, grpcPodConfig }),
    object("v1", "OperatorGroup", {}),
    object("v1alpha1", "Subscription", { name: "keelson", channel, source: "keelson", sourceNamespace: namespace }),
  ];
}
