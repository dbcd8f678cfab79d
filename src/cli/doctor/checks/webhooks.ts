/** A round trip through each webhook: a dry run that the API server must pass to Keelson, and Keelson must refuse. */
import { messageOf } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ApiError, UnavailableError } from "../../../kube/errors.ts";
import { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from "../../../kube/objects/kinds.ts";
import { addedHook } from "../../../modules/migrations/commands.ts";
import { probeAnswer } from "../../../runtime/webhook/probe.ts";
import { type Finding, fail, ok, skip } from "./finding.ts";
import type { Install } from "./install.ts";
import { type Hook, probeFor } from "./webhook-probes.ts";

const paths = ["/migration-gate", "/inject", "/crd-guard", "/redkey-eviction"];
const reach =
  "See to the failures above. If there are none, let the API server reach the pods' webhook port, or set the chart's hostNetwork";

/** With `andOrphans`, also our webhooks that no install answers for. */
export async function checkWebhooks(
  client: Client,
  installs: readonly Install[],
  andOrphans: boolean,
): Promise<Finding[]> {
  const kinds = [MutatingWebhookConfiguration, ValidatingWebhookConfiguration];
  const configurations = (await Promise.all(kinds.map((kind) => client.list(kind)))).flat();
  const keptBy = ({ flags }: Install): string[] => flags?.webhookConfigurations?.map(({ name }) => name) ?? [];
  const missing = installs
    .flatMap(keptBy)
    .filter((name) => !configurations.some(({ metadata }) => metadata.name === name))
    .map((name) =>
      fail(`configuration ${name} is gone, so nothing calls its webhook`, "Restore it, as helm upgrade does"),
    );
  const trips = configurations.flatMap(({ metadata: { name }, webhooks = [] }) =>
    webhooks.flatMap((hook) => {
      // It is a copy of another of the gate's webhooks, for pods that no probe can stand in for.
      if (hook.name === addedHook) return [];
      const { service, url = "" } = hook.clientConfig;
      const path = paths.find((one) => (service ? service.path === one : url.endsWith(one)));
      const owners = installs.filter((one) => one.namespace === service?.namespace || keptBy(one).includes(name));
      const isOurs = owners.length > 0 || (andOrphans && hook.name.endsWith(".keelson.dev"));
      return path && isOurs ? [roundTrip(client, `${hook.name} of ${name}`, hook, path, owners)] : [];
    }),
  );
  return [...missing, ...(await Promise.all(trips))];
}

async function roundTrip(
  client: Client,
  title: string,
  hook: Hook,
  path: string,
  owners: readonly Install[],
): Promise<Finding> {
  let isSent = false;
  try {
    const send = await probeFor(client, hook, path, owners);
    if (typeof send === "string") return skip(`${title}: ${send}`);
    isSent = true;
    await send();
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof UnavailableError)) throw error;
    const said = messageOf(error);
    if (said.includes(probeAnswer)) return ok(`${title} answers`);
    const cause = said.split(`failed calling webhook "${hook.name}": `)[1];
    if (cause !== undefined) return fail(`${title} cannot be called, so what it selects is refused: ${cause}`, reach);
    // A probe is no valid object, but validation comes only after the webhooks that mutate.
    const wasPassedOver = isSent && error instanceof ApiError && error.code === 422 && path !== "/crd-guard";
    if (!wasPassedOver) return skip(`${title}: ${said}`);
  }
  return fail(`${title} gave no answer, and the API server went on without it`, reach);
}
