/** Makes the plan of a restore, by finding out what would fail before anything is written. */
import { isJsonObject } from "../../../../formats/json.ts";
import { inParallel } from "../../../../kube/async/parallel.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { ApiError, hasCode, ignoring } from "../../../../kube/errors.ts";
import { Namespace } from "../../../../kube/objects/kinds.ts";
import { groupOf, type Resource } from "../../../../kube/objects/object.ts";
import { describeRule, missingRules } from "../../../../kube/rbac/access-review.ts";
import { Crd, manifestOf, type Version } from "../../api/crd.ts";
import { describeRequestError } from "../../api/errors.ts";
import type { Backup } from "../../backup/format.ts";
import { RestoreFailures } from "../../decide/restore/failures.ts";
import { contentWriteOf, type RestoreChoices, type RestorePlan } from "../../decide/restore/plan.ts";
import {
  chooseStaging,
  offlineRefusal,
  type Refusal,
  raceFor,
  reasonToSkip,
  refusePruning,
} from "../../decide/restore/preflight.ts";
import { runningControllersOf } from "../../observe/controllers.ts";
import {
  absentChildrenOf,
  isAwaitingOwners,
  type ObservedRestore,
  type RestoreCrd,
  type RestoreItem,
} from "../../observe/restore.ts";
import { dryRunAddFields, dryRunCreate, dryRunFinish, dryRunStage } from "./dry-run.ts";

/** Throws if nothing should be written at all. */
export async function planRestore(
  client: Client,
  backup: Backup,
  observed: ObservedRestore,
  choices: RestoreChoices,
): Promise<RestorePlan> {
  const { targets, items } = observed;
  refusePruning(items, choices.addsFields);

  const failures = new RestoreFailures(items, !choices.allowsRace);
  const invalid = new Set<RestoreItem>();
  const tryItem = itemChecker(client, choices.addsFields);
  await inParallel(items, async (item) => {
    const refusal = await tryItem(item).catch((error: unknown) => ({
      text: describeRequestError(error),
      isBySchema: isSchemaError(error),
    }));
    if (refusal === undefined) return;
    const reason = reasonToSkip(item, refusal, choices.allowsInvalid);
    if (reason === undefined) invalid.add(item);
    else failures.add(item, reason);
  });

  const stagings = new Map<RestoreCrd, Version | undefined>();
  for (const target of targets) {
    const own = items.filter((item) => item.target === target && !failures.has(item));
    if (target.live === undefined) await client.create(Crd, manifestOf(target.crd), { dryRun: true });
    const staging = chooseStaging(target, own, invalid);
    try {
      if (staging) await dryRunStage(client, target, staging);
      stagings.set(target, staging);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      for (const item of own.filter((one) => invalid.has(one)))
        failures.add(item, `it breaks a rule of its CRD, which cannot be relaxed: ${describeRequestError(error)}`);
    }
  }

  const plan = { targets, items, failures, stagings };
  if (!choices.allowsRace) await refuseRaces(client, backup, plan);
  return plan;
}

/** An admission policy answers 422 too, but its causes have no reason. */
function isSchemaError(error: unknown): boolean {
  return hasCode(error, 422) && error.causes.some((one) => isJsonObject(one) && /^FieldValue/.test(String(one.reason)));
}

/** Tries the writes of an object that do not depend on earlier ones. Those of a missing CRD are checked offline. */
function itemChecker(client: Client, addsFields: boolean): (item: RestoreItem) => Promise<Refusal | undefined> {
  const obstacles = new Map<string, Promise<string | undefined>>();
  return async (item) => {
    const { target, resource, action, live, saved } = item;
    if (action === "omit") return undefined;
    if (live?.metadata.deletionTimestamp) throw new Error("it is being deleted; run this again once it is gone");
    const write = contentWriteOf(item, addsFields);
    if (write === "create") {
      const key = [resource.apiVersion, resource.kind, saved.metadata.namespace].join();
      if (!obstacles.has(key)) obstacles.set(key, whyCannotCreate(client, resource, saved.metadata.namespace));
      const text = await obstacles.get(key);
      if (text !== undefined) return { text, isBySchema: false };
    }
    if (target === undefined || target.live !== undefined) {
      if (write === "create") await dryRunCreate(client, item);
      if (write === "restore-status" || isAwaitingOwners(item)) await dryRunFinish(client, item);
      if (write === "add-fields") await dryRunAddFields(client, item);
    }
    return offlineRefusal(item);
  };
}

async function whyCannotCreate(
  client: Client,
  resource: Resource,
  name: string | undefined,
): Promise<string | undefined> {
  const rule = { group: groupOf(resource), resource: resource.plural, verbs: ["create", "patch"] };
  const [lacking] = await missingRules(client, [rule], name);
  if (lacking) return `you may not ${describeRule(lacking)}`;
  if (name === undefined) return undefined;
  const isUsable = await client
    .get(Namespace, { name })
    .then((namespace) => namespace !== undefined && !namespace.metadata.deletionTimestamp)
    .catch(ignoring(403));
  return isUsable === false
    ? `the namespace ${name} is missing or being deleted; create it, and run this again`
    : undefined;
}

/** Throws if a controller could act on a restored object before the object is complete. */
async function refuseRaces(
  client: Client,
  backup: Backup,
  { targets, items, failures, stagings }: RestorePlan,
): Promise<void> {
  const absent = await absentChildrenOf(client, backup, items);
  for (const target of targets) {
    const toCreate = items.filter((item) => item.target === target && item.action === "create" && !failures.has(item));
    const race = raceFor(target, stagings.get(target), toCreate, absent);
    if (race === undefined) continue;
    const controllers = [...race.controllers, ...(await runningControllersOf(client, target.crd, race.namespaces))];
    if (controllers.length > 0)
      throw new Error(`nothing was restored, as its controller (${controllers.join(", ")}) ${race.explanation}`);
  }
}
