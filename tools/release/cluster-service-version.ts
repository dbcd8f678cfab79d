/** Converts the chart's objects to an OLM ClusterServiceVersion. */
import manifest from "../../package.json" with { type: "json" };
import { customKinds } from "../../src/cli/manifests/custom-kinds.ts";
import { openApiSchemaOf } from "../../src/kube/objects/custom-kind-crd.ts";
import type { Deployment, WebhookConfiguration } from "../../src/kube/objects/kinds.ts";
import { groupOf } from "../../src/kube/objects/object.ts";
import { architectures } from "../image/multi-arch.ts";
import type { Images } from "./image-reference.ts";
import { namespace, type Rendered } from "./render.ts";

export const csvName = `keelson.v${manifest.version}`;
const certificateFolder = "/tmp/k8s-webhook-server/serving-certs";

export interface Role extends Rendered {
  readonly rules?: readonly object[];
}

export interface Binding extends Rendered {
  readonly roleRef: { readonly kind: string; readonly name: string };
  readonly subjects: readonly { readonly name: string }[];
}

export function ofKind<T = Rendered>(objects: readonly Rendered[], ...kinds: string[]): T[] {
  return objects.filter(({ kind }) => kinds.includes(kind)) as T[];
}

export const ownedKinds = Object.values(customKinds)
  .flat()
  .map((custom) => {
    const { apiVersion, kind, plural } = custom.resource;
    const [group, version] = [groupOf(custom.resource), apiVersion.split("/")[1]];
    return { group, version, kind, name: `${plural}.${group}`, description: openApiSchemaOf(custom).description };
  });

export function relatedImages({ operator, redis }: Images): object[] {
  return [
    { name: "keelson", image: operator.text },
    { name: "redis", image: redis.text },
  ];
}

export function csvOf(objects: readonly Rendered[], images: Images, examples: readonly object[]): Rendered {
  const isPinned = images.operator.digest !== undefined && images.redis.digest !== undefined;
  const unsupported = ["fips-compliant", "tls-profiles", "token-auth-aws", "token-auth-azure", "token-auth-gcp"];
  const features = {
    disconnected: isPinned,
    "proxy-aware": true,
    ...Object.fromEntries(unsupported.map((one) => [one, false])),
  };
  const platforms = ["os.linux", ...architectures.map((one) => `arch.${one}`)];
  const deployments = ofKind<Deployment>(objects, "Deployment");
  const csv = {
    apiVersion: "operators.coreos.com/v1alpha1",
    kind: "ClusterServiceVersion",
    metadata: {
      name: csvName,
      labels: Object.fromEntries(platforms.map((mark) => [`operatorframework.io/${mark}`, "supported"])),
      annotations: {
        "alm-examples": JSON.stringify(examples, undefined, 2),
        capabilities: "Seamless Upgrades",
        categories: "Integration & Delivery,Database",
        containerImage: images.operator.text,
        description: manifest.description,
        "olm.skipRange": `<${manifest.version}`,
        "operatorframework.io/suggested-namespace": namespace,
        "operators.operatorframework.io/internal-objects": '["redkeyconfigs.redkey.inditex.dev"]',
        ...Object.fromEntries(
          Object.entries(features).map(([name, has]) => [`features.operators.openshift.io/${name}`, `${has}`]),
        ),
      },
    },
    spec: {
      displayName: "Keelson",
      description: `${manifest.description}.\n\nApply policies.yaml of the same release first. Without it, whoever may create a Patch or an Operator can act as any ServiceAccount that it can name.`,
      version: manifest.version,
      minKubeVersion: "1.30.0",
      maturity: "alpha",
      provider: { name: "Keelson" },
      keywords: ["gitops", "migrations", "patches", "redis", "valkey"],
      installModes: ["OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"].map((type) => ({
        type,
        supported: type === "AllNamespaces",
      })),
      customresourcedefinitions: {
        owned: ownedKinds.map(({ group: _, ...owned }) => ({ ...owned, displayName: owned.kind })),
      },
      install: {
        strategy: "deployment",
        spec: {
          clusterPermissions: permissionsOf(objects, "ClusterRole"),
          permissions: permissionsOf(objects, "Role"),
          deployments: deployments.map(deploymentOf),
        },
      },
      webhookdefinitions: ofKind<WebhookConfiguration>(
        objects,
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
      ).flatMap((one) => webhooksOf(one, deployments)),
      relatedImages: relatedImages(images),
    },
  };
  return csv;
}

function permissionsOf(objects: readonly Rendered[], kind: string): object[] {
  const roles = ofKind<Role>(objects, kind);
  const byAccount = new Map<string, object[]>();
  for (const { roleRef, subjects } of ofKind<Binding>(objects, `${kind}Binding`)) {
    const { rules = [] } = roles.find(({ metadata }) => metadata.name === roleRef.name) ?? {};
    for (const { name } of subjects) byAccount.set(name, [...(byAccount.get(name) ?? []), ...rules]);
  }
  return [...byAccount].map(([serviceAccountName, rules]) => ({ serviceAccountName, rules }));
}

/** OLM mounts a certificate of its own, and chooses the namespace. */
function deploymentOf({ metadata, spec }: Deployment): object {
  const containers = spec.template.spec.containers.map(({ args = [], ...container }) => ({
    ...container,
    volumeMounts: undefined,
    // OLM names the webhooks' configurations itself, and undoes changes to them.
    args: args
      .filter((arg) => !arg.startsWith("--migration-gate-configuration="))
      .map((arg) =>
        arg
          .replace(/^(--webhook-cert-dir=).*/, `$1${certificateFolder}`)
          .replace(`=${namespace}/`, () => "=$(POD_NAMESPACE)/"),
      ),
  }));
  const template = { ...spec.template, spec: { ...spec.template.spec, containers, volumes: undefined } };
  return { name: metadata.name, label: metadata.labels, spec: { ...spec, template } };
}

function webhooksOf({ kind, webhooks = [] }: WebhookConfiguration, deployments: readonly Deployment[]): object[] {
  return webhooks.map(({ name, clientConfig: { service }, matchConditions, namespaceSelector: _, ...hook }) => {
    const deployment = deployments.find(({ metadata }) => `${metadata.name}-webhook` === service?.name);
    const ports = deployment?.spec.template.spec.containers[0]?.ports;
    return {
      ...hook,
      type: kind.replace("WebhookConfiguration", "AdmissionWebhook"),
      generateName: name,
      deploymentName: deployment?.metadata.name,
      webhookPath: service?.path,
      containerPort: 443,
      targetPort: ports?.find((port) => port.name === "webhook")?.containerPort,
      // OLM has no match conditions, and without them an outage would hold up objects that ask for nothing.
      failurePolicy: matchConditions ? "Ignore" : hook.failurePolicy,
    };
  });
}
