/** Builds, for each of Keelson's webhooks, a dry run that the webhook's rules and selectors match. */
import { type LabelSelector, type Labels, matchesSelector } from "../../../formats/selector.ts";
import type { Client } from "../../../kube/client/client.ts";
import { versionPath } from "../../../kube/client/paths.ts";
import { ignoring } from "../../../kube/errors.ts";
import { Pod, type WebhookConfiguration } from "../../../kube/objects/kinds.ts";
import type { Resource } from "../../../kube/objects/object.ts";
import { prepareGuardProbe } from "../../../modules/crds/commands.ts";
import { gateProbeAnnotations } from "../../../modules/migrations/commands.ts";
import { injectProbeAnnotations } from "../../../modules/patches/commands.ts";
import { probeEviction } from "../../../modules/redkey/commands.ts";
import { probeKey } from "../../../runtime/webhook/probe.ts";
import type { Install } from "./install.ts";

export type Webhook = NonNullable<WebhookConfiguration["webhooks"]>[number];
type Probe = () => Promise<unknown>;

export const webhookPaths = ["/migration-gate", "/inject", "/crd-guard", "/redkey-eviction"];
const probeName = "keelson-probe";

/** Resolves to a function that sends the dry run, or to the reason why there can be none. */
export async function probeFor(
  client: Client,
  webhook: Webhook,
  path: string,
  owners: readonly Install[],
): Promise<Probe | string> {
  const home = webhook.clientConfig.service?.namespace;
  const annotations = { [probeKey]: home === undefined ? path : `${path}@${home}` };
  if (path === "/crd-guard") {
    const groups = owners.flatMap(({ flags }) => flags?.crdGuardGroups ?? []);
    return (await prepareGuardProbe(client, groups, annotations)) ?? "there is no CRD that it is known to guard";
  }

  const resource = path === "/inject" ? await createdResource(client, webhook) : Pod;
  if (resource === undefined) return "the cluster serves no resource whose creation it selects";
  const namespace = resource.namespaced ? await namespaceFor(client, webhook, home) : undefined;
  if (resource.namespaced && namespace === undefined) return "it selects no namespace";
  if (path === "/redkey-eviction") return () => probeEviction(client, { namespace, name: probeName, annotations });
  const optIn = path === "/inject" ? injectProbeAnnotations : gateProbeAnnotations(webhook);
  const labels = labelsFor(webhook.objectSelector as LabelSelector | undefined);
  const metadata = { namespace, name: probeName, labels, annotations: { ...annotations, ...optIn } };
  return () => client.create(resource, { metadata }, { dryRun: true });
}

/** A resource whose creation the webhook's rules match. */
async function createdResource(client: Client, { rules = [] }: Webhook): Promise<Resource | undefined> {
  const creations = rules.filter(({ operations = [] }) => operations.includes("CREATE") || operations.includes("*"));
  for (const { apiGroups = [], apiVersions = [], resources = [] } of creations) {
    for (const group of apiGroups.map((one) => (one === "*" ? "" : one))) {
      const all = group === "" ? ["v1"] : await client.discovery.versionsOf(group);
      const selected = all.filter((one) =>
        apiVersions.some((version) => ["*", one.split("/").at(-1)].includes(version)),
      );
      for (const apiVersion of selected) {
        const served = await creatable(client, apiVersion);
        const found =
          served.find(({ plural }) => resources.includes(plural)) ??
          (resources.includes("*") ? (served.find(({ kind }) => kind === "ConfigMap") ?? served[0]) : undefined);
        if (found !== undefined) return found;
      }
    }
  }
  return undefined;
}

async function creatable(client: Client, apiVersion: string): Promise<Resource[]> {
  const request = {
    method: "GET",
    action: `discover ${apiVersion}`,
    path: versionPath({ apiVersion, kind: "" }),
  } as const;
  const { resources = [] } = ((await client.request(request).catch(ignoring(404))) ?? {}) as {
    resources?: { name: string; kind: string; namespaced: boolean; verbs: string[] }[];
  };
  return resources
    .filter(({ name, verbs }) => verbs.includes("create") && !name.includes("/"))
    .map(({ name, kind, namespaced }) => ({ apiVersion, kind, namespaced, plural: name }));
}

async function namespaceFor(client: Client, webhook: Webhook, home = "default"): Promise<string | undefined> {
  const selector = (webhook.namespaceSelector ?? {}) as LabelSelector;
  if (Object.keys(selector).length === 0) return home;
  const all = await client.list({ apiVersion: "v1", kind: "Namespace" }, { metadataOnly: true });
  return all.find(({ metadata }) => !metadata.deletionTimestamp && matchesSelector(selector, metadata.labels))?.metadata
    .name;
}

function labelsFor({ matchLabels, matchExpressions = [] }: LabelSelector = {}): Labels {
  const required = matchExpressions.filter(({ operator }) => operator === "In" || operator === "Exists");
  return { ...Object.fromEntries(required.map(({ key, values }) => [key, values?.[0] ?? ""])), ...matchLabels };
}
