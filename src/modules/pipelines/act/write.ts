/** Carries out the plan for one native object. Every write is on condition that the object is as it was read. */
import type { JsonObject } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import { asPatch } from "../../../kube/objects/managed-fields.ts";
import type { ObjectRef } from "../../../kube/objects/object.ts";
import { managedFieldsAfterHandBack } from "../../../runtime/targets/field-managers.ts";
import type { Claim, ClaimedLeaf } from "../api/ownership.ts";
import { marked, markOn, markText } from "../api/ownership-annotation.ts";
import { type Cluster, fieldManager, type Stored } from "../cluster/cluster.ts";
import { idOf, isEmpty, isPlain } from "../decide/fields/split.ts";
import type { Plan, Rules } from "../decide/plan.ts";
import { asStored } from "../decide/server-changes.ts";
import type { Claims } from "./ownership-store.ts";

export interface Writing {
  readonly cluster: Cluster;
  readonly resource: FoundResource;
  readonly claims: Claims;
  readonly rules: Rules;
  readonly ref: ObjectRef;
  readonly live: Stored | undefined;
  /** As `live` has it. */
  readonly claim: Claim | undefined;
  readonly wanted: JsonObject | undefined;
  /** Called before each request, with what it needs the right to. It may throw to stop it. */
  readonly beforeWrite: (verb: string, subresource?: "status", isDryRun?: boolean) => void;
  /** A deletion has no reply. */
  readonly afterWrite: (reply?: Stored) => void;
}

/** Resolves to the object as that leaves it, and our claim on it. */
export async function carryOut(plan: Plan, writing: Writing): Promise<{ object?: Stored; claim?: Claim }> {
  const { cluster, resource, claims, rules, ref, live, wanted, beforeWrite, afterWrite } = writing;
  const { markKey } = claims;
  let hasWritten = false;
  const wrote = (reply: Stored): Stored => {
    hasWritten = true;
    afterWrite(reply);
    return reply;
  };
  const send = async (object: Stored, patch: JsonObject, subresource?: "status"): Promise<Stored> => {
    if (isEmpty(patch)) return object;
    beforeWrite("patch", subresource);
    return wrote(await cluster.patch(resource, object, patch, { subresource }));
  };
  const sendStatus = async (object: Stored, next: JsonObject): Promise<Stored> =>
    resource.hasStatus ? send(object, mergePatchBetween(statusOf(object), statusOf(next)), "status") : object;
  const sendMain = async (object: Stored, before: Stored, next: JsonObject, claim?: Claim): Promise<Stored> => {
    const text = claim && (await claims.prepare(before, claim));
    const whole = marked(next, markKey, text);
    const stored = await send(object, mergePatchBetween(mainOf(before, resource), mainOf(whole, resource)));
    if (text !== undefined) claims.assertMarked(stored, text);
    return stored;
  };

  let reply: Stored;
  let claim = "claim" in plan ? plan.claim : undefined;
  if (plan.do === "create") {
    const object = manifestOf(plan.object, resource, ref);
    const text = await claims.prepare(object, plan.claim);
    const whole = marked(object, markKey, text) as Stored;
    if (claims.hasLostMark) {
      beforeWrite("create", undefined, true);
      claims.assertMarked(await cluster.create(resource, whole, { dryRun: true }), text);
    }
    beforeWrite("create");
    reply = wrote(await cluster.create(resource, whole));
    claims.assertMarked(reply, text);
    if (plan.object.status !== undefined) reply = await sendStatus(reply, plan.object);
  } else if (plan.do === "delete" && live !== undefined) {
    reply = await send(live, mergePatchBetween(live, plan.object));
    if (reply.metadata.deletionTimestamp !== undefined) return {};
    beforeWrite("delete");
    await cluster.delete(resource, reply);
    afterWrite();
    return {};
  } else if (plan.do === "keep" && live !== undefined) {
    // What is written to another's object can be given back only if the mark is stored with it.
    const isUnmarked = writing.claim === undefined || live.metadata.labels?.[markKey] === undefined;
    const isCompleted = claim !== undefined && mayGainDefaults(claim, writing.claim);
    if (claim && wanted && (isUnmarked || isCompleted)) {
      beforeWrite("patch", undefined, true);
      const text = isUnmarked ? markText(live, claim, { leaves: [] }) : undefined;
      const trial = text === undefined ? plan.object : marked(plan.object, markKey, text);
      const patch = mergePatchBetween(mainOf(live, resource), mainOf(trial, resource));
      const rehearsed = await cluster.patch(resource, live, patch, { dryRun: true });
      if (text !== undefined) claims.assertMarked(rehearsed, text);
      const status = resource.hasStatus ? plan.object.status : rehearsed.status;
      if (isCompleted) claim = asStored(claim, wanted, plan.object, { ...(rehearsed as JsonObject), status }, rules);
    }
    // The annotation must name each field of the status that is ours, whichever of the two writes is the last to land.
    const ahead = resource.hasStatus && claim ? withLeavingStatus(claim, writing.claim) : undefined;
    reply = ahead
      ? await sendStatus(await sendMain(live, live, plan.object, ahead), plan.object)
      : await sendMain(await sendStatus(live, plan.object), live, plan.object, claim);
  } else {
    return { object: live };
  }

  // Only the reply tells a new object's UID, and how the server spells our values.
  // With no UID in the annotation, the reply to the object's creation was never seen.
  const isFirstReply = live !== undefined && claim?.created && markOn(live, markKey)?.uid === undefined;
  if (claim && wanted && hasWritten)
    claim = asStored(
      claim,
      wanted,
      isFirstReply ? { ...wanted, status: plan.object.status } : plan.object,
      reply,
      rules,
    );
  const handBack = async (before?: Stored): Promise<void> => {
    const entries = claim?.created ? undefined : managedFieldsAfterHandBack(reply, fieldManager, before);
    if (entries !== undefined) reply = await send(reply, { metadata: { managedFields: asPatch(entries) } });
  };
  // With no claim left, no later reconcile would make up for a conflict, and a workload's controller writes at once.
  await retryingConflicts(claim ? 1 : 10, async (isRepeat) => {
    const current = isRepeat ? await cluster.get(resource, ref) : reply;
    if (current === undefined || current.metadata.uid !== reply.metadata.uid) return;
    reply = current;
    await handBack(live);
  });
  const text = claim && hasWritten ? await claims.prepare(reply, claim) : undefined;
  if (text !== undefined && reply.metadata.annotations?.[markKey] !== text) {
    beforeWrite("patch");
    reply = wrote(await cluster.annotate(resource, reply, { [markKey]: text }));
    await handBack();
  }
  return { object: reply, claim };
}

/** A row as an object that can be created. */
export function manifestOf(row: JsonObject, resource: FoundResource, ref: ObjectRef): Stored {
  const { apiVersion, kind } = resource;
  const metadata = { ...(row.metadata as JsonObject), ...ref };
  return { ...mainOf(row, resource), apiVersion, kind, metadata } as unknown as Stored;
}

/**
 * Whether the write brings a field that the server may complete or spell in its own way. A dry run then finds that out
 * first, since an annotation that is corrected afterwards may never be, and the field could not be told for ours.
 */
function mayGainDefaults(next: Claim, before: Claim | undefined): boolean {
  if (next.leaves.every(isPlain)) return false;
  const digests = new Map(before?.leaves.map(({ path, digest }) => [idOf(path), digest]));
  return next.leaves.some(
    (leaf) =>
      !isPlain(leaf) &&
      leaf.path[0] !== "status" &&
      (next.created ? !digests.has(idOf(leaf.path)) : digests.get(idOf(leaf.path)) !== leaf.digest),
  );
}

/** If `next` claims new fields of the status: `next` with those that it gives up, too. */
function withLeavingStatus(next: Claim, before: Claim | undefined): Claim | undefined {
  const only = (one: Claim | undefined, other: Claim | undefined): ClaimedLeaf[] => {
    const ofStatus = (claim: Claim | undefined): ClaimedLeaf[] =>
      claim?.leaves.filter(({ path }) => path[0] === "status") ?? [];
    const shared = new Set(ofStatus(other).map(({ path }) => idOf(path)));
    return ofStatus(one).filter(({ path }) => !shared.has(idOf(path)));
  };
  return only(next, before).length === 0 ? undefined : { ...next, leaves: [...only(before, next), ...next.leaves] };
}

function mainOf(object: JsonObject, { hasStatus }: FoundResource): JsonObject {
  // Field managers are much of an object, and no plan changes them.
  const metadata = { ...(object.metadata as JsonObject), managedFields: undefined };
  return { ...object, metadata, ...(hasStatus && { status: undefined }) };
}

function statusOf({ status }: JsonObject): JsonObject {
  return status === undefined ? {} : { status };
}
