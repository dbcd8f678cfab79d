/** Applies the plan for one native object. Updates and deletes fail if the object has changed since it was read. */
import type { JsonObject } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import { asPatch } from "../../../kube/objects/managed-fields.ts";
import type { ObjectRef } from "../../../kube/objects/object.ts";
import { managedFieldsAfterHandBack } from "../../../runtime/targets/field-managers.ts";
import type { LiveObject } from "../api/objects.ts";
import type { OwnedField, Ownership } from "../api/ownership.ts";
import { formatAnnotation, readAnnotation } from "../api/ownership-annotation.ts";
import { type Cluster, fieldManager } from "../cluster/cluster.ts";
import { withOwnership } from "../decide/fields/ownership-metadata.ts";
import { isEmpty, isStoredAsSent, pathId } from "../decide/fields/split.ts";
import type { Plan, Rules } from "../decide/plan.ts";
import { withServerChanges } from "../decide/server-changes.ts";
import type { OwnershipStore } from "./ownership-store.ts";

export interface WriteContext {
  readonly cluster: Cluster;
  readonly resource: FoundResource;
  readonly ownerships: OwnershipStore;
  readonly rules: Rules;
  readonly ref: ObjectRef;
  readonly live: LiveObject | undefined;
  /** The ownership that `live` records. */
  readonly ownership: Ownership | undefined;
  readonly wanted: JsonObject | undefined;
  /** Called before each request, with its RBAC verb. Throw to prevent the request. */
  readonly beforeWrite: (verb: string, subresource?: "status", isDryRun?: boolean) => void;
  /** A deletion has no reply. */
  readonly afterWrite: (reply?: LiveObject) => void;
}

/** Resolves to the object and our ownership of it, as they are afterwards. */
export async function applyPlan(
  plan: Plan,
  context: WriteContext,
): Promise<{ object?: LiveObject; ownership?: Ownership }> {
  const { cluster, resource, ownerships, rules, ref, live, wanted, beforeWrite, afterWrite } = context;
  const { ownerKey } = ownerships;
  let hasWritten = false;
  const wrote = (reply: LiveObject): LiveObject => {
    hasWritten = true;
    afterWrite(reply);
    return reply;
  };
  const send = async (object: LiveObject, patch: JsonObject, subresource?: "status"): Promise<LiveObject> => {
    if (isEmpty(patch)) return object;
    beforeWrite("patch", subresource);
    return wrote(await cluster.patch(resource, object, patch, { subresource }));
  };
  const sendStatus = async (object: LiveObject, next: JsonObject): Promise<LiveObject> =>
    resource.hasStatus ? send(object, mergePatchBetween(statusOf(object), statusOf(next)), "status") : object;
  const sendMain = async (
    object: LiveObject,
    before: LiveObject,
    next: JsonObject,
    ownership?: Ownership,
  ): Promise<LiveObject> => {
    const text = ownership && (await ownerships.prepare(before, ownership));
    const whole = withOwnership(next, ownerKey, text);
    const stored = await send(object, mergePatchBetween(mainOf(before, resource), mainOf(whole, resource)));
    if (text !== undefined) ownerships.assertAnnotated(stored, text);
    return stored;
  };

  let reply: LiveObject;
  let ownership = "ownership" in plan ? plan.ownership : undefined;
  if (plan.do === "create") {
    const object = manifestOf(plan.object, resource, ref);
    const text = await ownerships.prepare(object, plan.ownership);
    const whole = withOwnership(object, ownerKey, text) as LiveObject;
    if (ownerships.hasLostAnnotation) {
      beforeWrite("create", undefined, true);
      ownerships.assertAnnotated(await cluster.create(resource, whole, { dryRun: true }), text);
    }
    beforeWrite("create");
    reply = wrote(await cluster.create(resource, whole));
    ownerships.assertAnnotated(reply, text);
    if (plan.object.status !== undefined) reply = await sendStatus(reply, plan.object);
  } else if (plan.do === "delete" && live !== undefined) {
    reply = await send(live, mergePatchBetween(live, plan.object));
    if (reply.metadata.deletionTimestamp !== undefined) return {};
    beforeWrite("delete");
    await cluster.delete(resource, reply);
    afterWrite();
    return {};
  } else if (plan.do === "keep" && live !== undefined) {
    // Fields can be reverted only if the annotation is stored with them, so check in a dry run that it would be.
    const isUnlabelled = context.ownership === undefined || live.metadata.labels?.[ownerKey] === undefined;
    const mayBeDefaulted = ownership !== undefined && mayGainDefaults(ownership, context.ownership);
    if (ownership && wanted && (isUnlabelled || mayBeDefaulted)) {
      beforeWrite("patch", undefined, true);
      const text = isUnlabelled ? formatAnnotation(live, ownership, { leaves: [] }) : undefined;
      const dryRunObject = text === undefined ? plan.object : withOwnership(plan.object, ownerKey, text);
      const patch = mergePatchBetween(mainOf(live, resource), mainOf(dryRunObject, resource));
      const dryRunReply = await cluster.patch(resource, live, patch, { dryRun: true });
      if (text !== undefined) ownerships.assertAnnotated(dryRunReply, text);
      const status = resource.hasStatus ? plan.object.status : dryRunReply.status;
      if (mayBeDefaulted)
        ownership = withServerChanges(
          ownership,
          wanted,
          plan.object,
          { ...(dryRunReply as JsonObject), status },
          rules,
        );
    }
    // The annotation must list every status field that we own at all times, even if only one of the two writes lands.
    const withBothStatuses =
      resource.hasStatus && ownership ? withOldStatusFields(ownership, context.ownership) : undefined;
    reply = withBothStatuses
      ? await sendStatus(await sendMain(live, live, plan.object, withBothStatuses), plan.object)
      : await sendMain(await sendStatus(live, plan.object), live, plan.object, ownership);
  } else {
    return { object: live };
  }

  // Only the reply has a new object's UID and the values that the server stored. An annotation without a UID means that
  // the reply to the create was lost.
  const isFirstReply = live !== undefined && ownership?.created && readAnnotation(live, ownerKey)?.uid === undefined;
  if (ownership && wanted && hasWritten)
    ownership = withServerChanges(
      ownership,
      wanted,
      isFirstReply ? { ...wanted, status: plan.object.status } : plan.object,
      reply,
      rules,
    );
  const handBack = async (before?: LiveObject): Promise<void> => {
    const entries = ownership?.created ? undefined : managedFieldsAfterHandBack(reply, fieldManager, before);
    if (entries !== undefined) reply = await send(reply, { metadata: { managedFields: asPatch(entries) } });
  };
  // With no ownership left there is no later reconcile, so retry here. Conflicts are likely: a workload's own
  // controller writes right after us.
  await retryingConflicts(ownership ? 1 : 10, async (isRepeat) => {
    const current = isRepeat ? await cluster.get(resource, ref) : reply;
    if (current === undefined || current.metadata.uid !== reply.metadata.uid) return;
    reply = current;
    await handBack(live);
  });
  const text = ownership && hasWritten ? await ownerships.prepare(reply, ownership) : undefined;
  if (text !== undefined && reply.metadata.annotations?.[ownerKey] !== text) {
    beforeWrite("patch");
    reply = wrote(await cluster.annotate(resource, reply, { [ownerKey]: text }));
    await handBack();
  }
  return { object: reply, ownership };
}

/** A row as an object that can be created. */
export function manifestOf(row: JsonObject, resource: FoundResource, ref: ObjectRef): LiveObject {
  const { apiVersion, kind } = resource;
  const metadata = { ...(row.metadata as JsonObject), ...ref };
  return { ...mainOf(row, resource), apiVersion, kind, metadata } as unknown as LiveObject;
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

function mainOf(object: JsonObject, { hasStatus }: FoundResource): JsonObject {
  // `managedFields` is large and no plan changes it, so leave it out of the diff.
  const metadata = { ...(object.metadata as JsonObject), managedFields: undefined };
  return { ...object, metadata, ...(hasStatus && { status: undefined }) };
}

function statusOf({ status }: JsonObject): JsonObject {
  return status === undefined ? {} : { status };
}
