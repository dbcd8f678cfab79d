import type { JsonObject } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import type { LiveObject } from "../api/objects.ts";
import type { OwnedField, Ownership } from "../api/ownership.ts";
import { formatAnnotation } from "../api/ownership-annotation.ts";
import { withOwnership } from "../decide/fields/ownership-metadata.ts";
import { isStoredAsSent, pathId } from "../decide/fields/split.ts";
import type { Plan } from "../decide/plan.ts";
import { withServerChanges } from "../decide/server-changes.ts";
import { mainOf, type Requests, type WriteContext } from "./requests.ts";

export async function updateObject(
  live: LiveObject,
  plan: Plan & { do: "keep" },
  requests: Requests,
): Promise<{ object: LiveObject; ownership?: Ownership }> {
  const { resource, ownerships, ownership: before } = requests.context;
  const ownership = plan.ownership && (await checkByDryRun(live, plan.object, plan.ownership, requests.context));
  const patchMain = async (current: LiveObject, recorded: Ownership | undefined): Promise<LiveObject> => {
    const annotation = recorded && (await ownerships.prepare(live, recorded));
    const next = withOwnership(plan.object, ownerships.ownerKey, annotation);
    const reply = await requests.patch(current, mergePatchBetween(mainOf(live, resource), mainOf(next, resource)));
    if (annotation !== undefined) ownerships.assertAnnotated(reply, annotation);
    return reply;
  };
  // The annotation must list every status field that we own at all times, even if only one of the two writes lands.
  const widened = resource.hasStatus && ownership ? withOldStatusFields(ownership, before) : undefined;
  const object = widened
    ? await requests.patchStatus(await patchMain(live, widened), plan.object)
    : await patchMain(await requests.patchStatus(live, plan.object), ownership);
  return { object, ownership };
}

/**
 * Before the first write to an object, checks that the server would store the annotation: without it, fields cannot be
 * reverted. Returns `ownership` with the defaults that the server would add.
 */
async function checkByDryRun(
  live: LiveObject,
  next: JsonObject,
  ownership: Ownership,
  context: WriteContext,
): Promise<Ownership> {
  const { cluster, resource, ownerships, rules, wanted, beforeWrite } = context;
  const isUnlabelled = context.ownership === undefined || live.metadata.labels?.[ownerships.ownerKey] === undefined;
  const mayBeDefaulted = mayGainDefaults(ownership, context.ownership);
  if (wanted === undefined || !(isUnlabelled || mayBeDefaulted)) return ownership;
  beforeWrite("patch", undefined, true);
  const annotation = isUnlabelled ? formatAnnotation(live, ownership, { leaves: [] }) : undefined;
  const sent = annotation === undefined ? next : withOwnership(next, ownerships.ownerKey, annotation);
  const patch = mergePatchBetween(mainOf(live, resource), mainOf(sent, resource));
  const reply = await cluster.patch(resource, live, patch, { dryRun: true });
  if (annotation !== undefined) ownerships.assertAnnotated(reply, annotation);
  const status = resource.hasStatus ? next.status : reply.status;
  return mayBeDefaulted
    ? withServerChanges(ownership, wanted, next, { ...(reply as JsonObject), status }, rules)
    : ownership;
}

/**
 * Whether the write sets a field that the server may default or normalise. Such a write is first tried as a dry run, so
 * that the annotation is right from the start: a later correction might never land.
 */
function mayGainDefaults(next: Ownership, before: Ownership | undefined): boolean {
  if (next.fields.every(isStoredAsSent)) return false;
  const digests = new Map(before?.fields.map(({ path, digest }) => [pathId(path), digest]));
  return next.fields.some(
    (field) =>
      !isStoredAsSent(field) &&
      field.path[0] !== "status" &&
      (next.created ? !digests.has(pathId(field.path)) : digests.get(pathId(field.path)) !== field.digest),
  );
}

/** If `next` owns new status fields, returns it plus the status fields that it gives up. Otherwise `undefined`. */
function withOldStatusFields(next: Ownership, before: Ownership | undefined): Ownership | undefined {
  const only = (one: Ownership | undefined, other: Ownership | undefined): OwnedField[] => {
    const ofStatus = (ownership: Ownership | undefined): OwnedField[] =>
      ownership?.fields.filter(({ path }) => path[0] === "status") ?? [];
    const shared = new Set(ofStatus(other).map(({ path }) => pathId(path)));
    return ofStatus(one).filter(({ path }) => !shared.has(pathId(path)));
  };
  return only(next, before).length === 0 ? undefined : { ...next, fields: [...only(before, next), ...next.fields] };
}
