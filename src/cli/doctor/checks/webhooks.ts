/** Checks that the API server reaches each webhook, by sending a dry run that Keelson refuses with a known message. */
import { messageOf } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ApiError, UnavailableError } from "../../../kube/errors.ts";
import { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from "../../../kube/objects/kinds.ts";
import { canProbeGate } from "../../../modules/migrations/commands.ts";
import { probeAnswer } from "../../../runtime/webhook/probe.ts";
import { type Finding, fail, ok, skip } from "./finding.ts";
import type { Install } from "./install.ts";
import { probeFor, type Webhook, webhookPaths } from "./webhook-probes.ts";

const connectivityFix =
  "See to the failures above. If there are none, let the API server reach the pods' webhook port, or set the chart's hostNetwork";

/** With `includeOrphans`, also checks Keelson's webhooks that belong to no install. */
export async function checkWebhooks(
  client: Client,
  installs: readonly Install[],
  includeOrphans: boolean,
): Promise<Finding[]> {
  const kinds = [MutatingWebhookConfiguration, ValidatingWebhookConfiguration];
  const configurations = (await Promise.all(kinds.map((kind) => client.list(kind)))).flat();
  const configurationsOf = ({ flags }: Install): string[] =>
    flags?.webhookConfigurations?.map(({ name }) => name) ?? [];
  const missing = installs
    .flatMap(configurationsOf)
    .filter((name) => !configurations.some(({ metadata }) => metadata.name === name))
    .map((name) =>
      fail(`configuration ${name} is gone, so nothing calls its webhook`, "Restore it, as helm upgrade does"),
    );
  const results = configurations.flatMap(({ metadata: { name }, webhooks = [] }) =>
    webhooks.flatMap((webhook) => {
      if (!canProbeGate(webhook)) return [];
      const { service, url = "" } = webhook.clientConfig;
      const path = webhookPaths.find((one) => (service ? service.path === one : url.endsWith(one)));
      const owners = installs.filter(
        (one) => one.namespace === service?.namespace || configurationsOf(one).includes(name),
      );
      const isOurs = owners.length > 0 || (includeOrphans && webhook.name.endsWith(".keelson.dev"));
      return path && isOurs ? [probeWebhook(client, `${webhook.name} of ${name}`, webhook, path, owners)] : [];
    }),
  );
  return [...missing, ...(await Promise.all(results))];
}

async function probeWebhook(
  client: Client,
  title: string,
  webhook: Webhook,
  path: string,
  owners: readonly Install[],
): Promise<Finding> {
  let isSent = false;
  try {
    const send = await probeFor(client, webhook, path, owners);
    if (typeof send === "string") return skip(`${title}: ${send}`);
    isSent = true;
    await send();
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof UnavailableError)) throw error;
    const message = messageOf(error);
    if (message.includes(probeAnswer)) return ok(`${title} answers`);
    const cause = message.split(`failed calling webhook "${webhook.name}": `)[1];
    if (cause !== undefined)
      return fail(`${title} cannot be called, so what it selects is refused: ${cause}`, connectivityFix);
    // A probe is an invalid object, and validation runs after the mutating webhooks, so a 422 means that none answered.
    const wasBypassed = isSent && error instanceof ApiError && error.code === 422 && path !== "/crd-guard";
    if (!wasBypassed) return skip(`${title}: ${message}`);
  }
  return fail(`${title} gave no answer, and the API server went on without it`, connectivityFix);
}
