/** What a change in how a CRD's versions are converted, stored or served would do to its objects. */
import { sameJson } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { change } from "../api/change.ts";
import {
  type Crd,
  servedVersionsOf,
  storageVersionOf,
  storedVersionsOf,
  type Version,
  versionOf,
  webhookAddressOf,
  webhookOf,
} from "../api/crd.ts";
import { describeRequestError, isRequestError, WebhookError } from "../api/errors.ts";
import { type CheckResult, type Finding, type Unverified, unverifiedIn } from "../api/finding.ts";
import { conversionChangesIn } from "../diff/conversion-changes.ts";
import { firstObject, type ObjectLister, objectLister } from "../observe/objects.ts";
import { ConversionLosses } from "./losses.ts";
import { type CrdWithConverter, compareReads, compareWrites } from "./round-trip.ts";
import { type PageWithViews, pagesWithViews, withoutManagedFields } from "./views.ts";
import { type CallOptions, converterOf, Service } from "./webhook.ts";

export interface ConversionOptions extends CallOptions {
  /** Also allows sending objects to a webhook URL that the cluster does not use yet. */
  readonly usesServerValidation?: boolean;
  /** The Services that come with the new CRDs, as `namespace/name`, or `/name` for any namespace. */
  readonly services?: readonly string[];
}

const nothing: CheckResult = { findings: [], unverified: [] };

export function comesWithRelease(crd: Crd, { services = [] }: ConversionOptions): boolean {
  const service = webhookOf(crd)?.clientConfig?.service;
  return service !== undefined && [keyOf(service), `/${service.name}`].some((key) => services.includes(key));
}

/** `list` may give the objects from elsewhere than the cluster. Only writes are then compared, and not reads. */
export async function checkConversion(
  client: Client,
  live: Crd | undefined,
  next: Crd,
  differences: readonly Finding[],
  options: ConversionOptions,
  list?: ObjectLister,
): Promise<CheckResult> {
  const changes = live ? conversionChangesIn(live, next, differences) : [];
  if (live ? changes.length === 0 : next.spec.versions.length === 1) return nothing;
  const service = await serviceOf(client, next, options);
  if (service === "missing") return missingService(live, next, options);
  if (live === undefined) return nothing;

  const earlier = await serviceOf(client, live, options);
  const sideOf = (crd: Crd, found: typeof earlier): CrdWithConverter => ({
    crd,
    converter: converterOf(client, crd, options, found === "missing" ? undefined : found?.spec.externalName),
  });
  const [from, to] = [sideOf(live, earlier), sideOf(next, service)];
  const leavesCluster = Boolean(webhookOf(next)?.clientConfig?.url ?? service?.spec.externalName);
  const isTrusted =
    options.usesServerValidation || !leavesCluster || sameJson(webhookAddressOf(live), webhookAddressOf(next));
  const isRerouted = changes.some(({ rule }) => rule === "conversion-changed");
  const losses = new ConversionLosses(next);
  try {
    if (isRerouted && !list && !options.isInCluster) await to.converter.probe();
    const asked = isTrusted ? to : { ...to, converter: { ...to.converter, convert: refuseToSend } };
    return await compareAll(client, from, asked, isRerouted, losses, list);
  } catch (error) {
    if (!(error instanceof WebhookError)) throw error;
    const where = { crd: next.metadata.name, version: "", path: "" };
    const message = `its conversion webhook ${error.message}, so what it will make of the objects is unknown`;
    return { findings: losses.findings(), unverified: [{ ...where, rule: "webhook-unreachable", message }] };
  } finally {
    for (const { converter } of [from, to]) converter.close();
  }
}

/** A file under review could name any URL, so objects are not sent to a new one by default. */
async function refuseToSend(): Promise<never> {
  throw new WebhookError("has a new address, to which only --server-validate sends objects");
}

/** `undefined` if the CRD names none, or it cannot be looked up. */
async function serviceOf(client: Client, crd: Crd, options: CallOptions): Promise<Service | "missing" | undefined> {
  const service = webhookOf(crd)?.clientConfig?.service;
  if (service === undefined || options.isInCluster) return undefined;
  return client.get(Service, service).then((found) => found ?? "missing", ignoring(403));
}

function missingService(live: Crd | undefined, next: Crd, options: ConversionOptions): CheckResult {
  const where = { crd: next.metadata.name, version: "" };
  const name = keyOf(webhookOf(next)?.clientConfig?.service ?? { name: "" });
  const problem = `its conversion webhook's Service ${name} does not exist`;
  if (comesWithRelease(next, options)) {
    const message = `${problem} yet, so what it will make of the objects is unknown`;
    return { findings: [], unverified: live ? [{ ...where, path: "", rule: "webhook-unreachable", message }] : [] };
  }
  const message = `${problem}, and is not in the input; correct the name, or give the whole release as the input`;
  // A new CRD has no objects to cut off, and is usually installed before its operator.
  const finding = change("webhook-unreachable", message, { severity: live ? "error" : "warn" });
  return { findings: [{ ...finding, ...where }], unverified: [] };
}

async function compareAll(
  client: Client,
  live: CrdWithConverter,
  next: CrdWithConverter,
  isRerouted: boolean,
  losses: ConversionLosses,
  list: ObjectLister | undefined,
): Promise<CheckResult> {
  const unverified: Unverified[] = [];
  const addUnverified = (version: string, message: string): number =>
    unverified.push(unverifiedIn(next.crd.metadata.name, version, message));
  const onPartial = ({ name }: Version): number =>
    addUnverified(
      name,
      "shows only some of the objects under today's webhook, so how it will show them cannot be compared",
    );
  const kept = live.crd.spec.versions.filter(({ name }) => versionOf(next.crd, name));
  for (const version of kept.filter(({ name }) => storedVersionsOf(live.crd).includes(name))) {
    const others = kept.filter((one) => isRerouted && one !== version && one.served);
    try {
      if (version.served) {
        const pages = list?.(version.name) ?? pagesWithViews(client, live.crd, version, others, onPartial);
        for await (const { items, views = [] } of pages as AsyncIterable<PageWithViews>) {
          const stored = { version, objects: items.map(withoutManagedFields) };
          await compareWrites(live, next, stored, losses);
          for (const view of views) await compareReads(next, stored, view.version, view.objects, losses);
        }
      } else if (
        (isRerouted || !isServedAgain(live.crd, next.crd, version)) &&
        (await hasObjects(client, live.crd, list))
      )
        addUnverified(version.name, "may hold objects, but is not served, so their conversion cannot be tried");
    } catch (error) {
      if (!isRequestError(error)) throw error;
      addUnverified(
        version.name,
        `cannot be listed, so the conversion of its objects cannot be tried: ${describeRequestError(error)}`,
      );
    }
  }
  return { findings: losses.findings(), unverified };
}

/** Whether objects stored in this version will be readable and writable with no more conversion than before. */
function isServedAgain(live: Crd, next: Crd, { name }: Version): boolean {
  return (
    versionOf(next, name)?.served === true && [name, storageVersionOf(live).name].includes(storageVersionOf(next).name)
  );
}

async function hasObjects(client: Client, live: Crd, list: ObjectLister | undefined): Promise<boolean> {
  const [served] = servedVersionsOf(live);
  if (served === undefined) return true;
  return (await firstObject(list ?? objectLister(client, live, { metadataOnly: true }), served.name)) !== undefined;
}
