/** Finds out, before anything is written, what will fail. A dry run is this and no more. */
import { isJsonObject, type Json } from "../../../formats/json.ts";
import { inParallel } from "../../../kube/async/parallel.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ApiError, hasCode, ignoring } from "../../../kube/errors.ts";
import { groupOf, type KubeObject, type Resource } from "../../../kube/objects/object.ts";
import { describeRule, missingRules } from "../../../kube/rbac/access-review.ts";
import { type AbsentChild, absentChildrenOf } from "../act/backup/children.ts";
import { Rewriter } from "../act/restore/object-writer.ts";
import { rehearseStage } from "../act/restore/stage.ts";
import { Crd, hasWebhook, manifestOf, schemaOf, storageOf, type Version } from "../api/crd.ts";
import { refusalText } from "../api/errors.ts";
import { pathText } from "../api/path.ts";
import { childOf, empty } from "../api/schema.ts";
import { stagingFor } from "../api/staging.ts";
import type { Backup } from "../backup/format.ts";
import { isWellFormed } from "../backup/well-formed.ts";
import { Failures } from "../decide/restore/failures.ts";
import { controllersIn, runningControllersOf } from "../observe/controllers.ts";
import { asJson, hasOwnStatus, type Item, isAwaiting, nameOf, type Target } from "../observe/restore.ts";
import { addBack } from "../schema/missing-fields.ts";
import { readUnder } from "../schema/prune.ts";
import { conforms } from "../schema/validate.ts";

export interface PreflightOptions {
  readonly addsFields: boolean;
  readonly allowsInvalid: boolean;
  readonly allowsRace: boolean;
}

export interface Preflight {
  readonly failures: Failures;
  /** The version that each CRD's objects are written through, where it is not the real one. */
  readonly stagings: ReadonlyMap<Target, Version | undefined>;
}

const Namespace: Resource<KubeObject> = {
  apiVersion: "v1",
  kind: "Namespace",
  plural: "namespaces",
  namespaced: false,
};

/** Throws if nothing should be written at all. */
export async function preflight(
  client: Client,
  backup: Backup,
  targets: readonly Target[],
  items: readonly Item[],
  options: PreflightOptions,
): Promise<Preflight> {
  refusePruning(items, options.addsFields);
  const failures = new Failures(items, !options.allowsRace);
  const invalid = new Set<Item>();
  const rehearse = rehearsal(client, options.addsFields);
  await inParallel(items, async (item) => {
    const refusal = await rehearse(item).catch((error: unknown) => ({
      text: refusalText(error),
      isRule: isRule(error),
    }));
    if (refusal === undefined) return;
    const { target, action, saved } = item;
    // With a conversion webhook the types stay in force.
    const canRelax =
      refusal.isRule && target && (!hasWebhook(target.crd) || isWellFormed(asJson(saved), target.version));
    if (canRelax && (options.allowsInvalid || target.isNew || action === "resume")) invalid.add(item);
    else failures.add(item, `${refusal.text}${canRelax ? "; --allow-invalid brings it back as it was" : ""}`);
  });

  const stagings = new Map<Target, Version | undefined>();
  for (const target of targets) {
    const own = items.filter((item) => item.target === target && !failures.has(item));
    const due = own.filter(({ action }) => action === "create");
    if (target.live === undefined) await client.create(Crd, manifestOf(target.crd), { dryRun: true });
    const staging = stagingFor(target.live ?? target.crd, target.version, {
      takesStatus: due.some(hasOwnStatus),
      takesInvalid: own.some((item) => invalid.has(item)) || (target.live === undefined && due.length > 0),
      hasObjects: target.objects.size > 0,
    });
    try {
      if (staging) await rehearseStage(client, target, staging);
      stagings.set(target, staging);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      for (const item of own.filter((one) => invalid.has(one)))
        failures.add(item, `it breaks a rule of its CRD, which cannot be relaxed: ${refusalText(error)}`);
    }
  }
  if (options.allowsRace) return { failures, stagings };
  const absent = await absentChildrenOf(client, backup, items);
  for (const target of targets) {
    const due = items.filter((item) => item.target === target && item.action === "create" && !failures.has(item));
    await refuseRace(client, target, stagings.get(target), due, absent);
  }
  return { failures, stagings };
}

interface Refusal {
  readonly text: string;
  /** It is the CRD's schema that refuses. */
  readonly isRule: boolean;
}

/** An admission policy answers 422 too, with causes that have no reason. */
function isRule(error: unknown): boolean {
  return hasCode(error, 422) && error.causes.some((one) => isJsonObject(one) && /^FieldValue/.test(String(one.reason)));
}

/** Tries an item's first write as a dry run on the server. For a missing CRD it checks what can be checked without one. */
function rehearsal(client: Client, addsFields: boolean): (item: Item) => Promise<Refusal | undefined> {
  const rewriter = new Rewriter(client, new Map(), true);
  const obstacles = new Map<string, Promise<string | undefined>>();
  return async (item) => {
    const { target, resource, action, live, saved } = item;
    if (action === "omit") return undefined;
    if (live?.metadata.deletionTimestamp) throw new Error("it is being deleted; run this again once it is gone");
    if (action === "create") {
      const key = [resource.apiVersion, resource.kind, saved.metadata.namespace].join();
      if (!obstacles.has(key)) obstacles.set(key, obstacleIn(client, resource, saved.metadata.namespace));
      const text = await obstacles.get(key);
      if (text !== undefined) return { text, isRule: false };
    }
    if (target && target.live === undefined) {
      if (isWellFormed(asJson(saved), target.version)) return undefined;
      return { text: "a value has another type than its CRD declares, or a list repeats a key", isRule: true };
    }
    if (action === "create") await rewriter.create(item);
    else if (action === "resume" || isAwaiting(item)) await rewriter.finish(item);
    if (action === "keep" && addsFields && target) await rewriter.addFields(item, target);
    // The server does not look at the status of an object that it is asked to create.
    if (action !== "create" || target === undefined || !hasOwnStatus(item)) return undefined;
    const schema = schemaOf(target.version);
    const status = readUnder(asJson(saved), schema).value.status as Json;
    const isValid = conforms(status, childOf(schema, "status") ?? empty) !== false;
    return isValid ? undefined : { text: "its status breaks a rule of its CRD", isRule: true };
  };
}

async function obstacleIn(client: Client, resource: Resource, name: string | undefined): Promise<string | undefined> {
  const right = { group: groupOf(resource), resource: resource.plural, verbs: ["create", "patch"] };
  const [lacking] = await missingRules(client, [right], name);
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

/** A server would take such an object, and silently drop the very data that was to be restored. */
function refusePruning(items: readonly Item[], addsFields: boolean): void {
  const losses = items.flatMap((item) => {
    const { target, saved, live, action } = item;
    const isUntouched = action === "omit" || (action === "keep" && !addsFields);
    if (isUntouched || target === undefined || target.crd.spec.preserveUnknownFields) return [];
    const { crd, version } = target;
    const written = live ? addBack(asJson(live), asJson(saved), schemaOf(version)).value : asJson(saved);
    const versions = hasWebhook(crd) ? [version] : [...new Set([version, storageOf(crd)])];
    return versions
      .flatMap((one) => readUnder(written, schemaOf(one)).pruned)
      .map((path) => `${nameOf(item)} ${pathText(path)}`);
  });
  if (losses.length === 0) return;
  const more = losses.length > 5 ? ` and ${losses.length - 5} more` : "";
  throw new Error(
    `nothing was restored, as the live schema would prune ${losses.slice(0, 5).join(", ")}${more}; first apply a CRD that declares them`,
  );
}

/** These cannot arrive with an object: children that the backup lacks, references to its new UID, and at times its status. */
async function refuseRace(
  client: Client,
  target: Target,
  staging: Version | undefined,
  due: readonly Item[],
  absent: ReadonlyMap<Item, AbsentChild>,
): Promise<void> {
  const late = (staging ?? target.version).subresources?.status ? due.filter(hasOwnStatus) : [];
  const exposed = [
    ...due.filter((item) => absent.has(item)),
    ...late,
    ...due.filter(({ children }) => children.length > 0),
  ];
  if (exposed[0] === undefined) return;
  const related = exposed.flatMap((item) => [item, ...item.children]).map(({ saved }) => saved);
  // The backup tells who the controller was. If even the CRD is gone, that is no sign that it still runs.
  const ofAbsent = exposed.flatMap((item) => absent.get(item)?.controllers ?? []);
  const named = target.isNew
    ? []
    : [...new Set([...controllersIn([...related, ...target.objects.values()]), ...ofAbsent])];
  const namespaces = new Set(exposed.map(({ saved }) => saved.metadata.namespace));
  const running = await runningControllersOf(client, target.crd, namespaces);
  if (named.length + running.length === 0) return;
  const child = absent.get(exposed[0]);
  const gap = child
    ? `its child ${child.name} is back, which this backup lacks`
    : late.length > 0
      ? "its status is back"
      : "its children are linked to it";
  const first = child ? "restore the children's backup first, or " : "";
  throw new Error(
    `nothing was restored, as its controller (${[...named, ...running].join(", ")}) could act on ${nameOf(exposed[0])} before ${gap}, and provision it afresh; ${first}stop the controller, then run this with --allow-race`,
  );
}
