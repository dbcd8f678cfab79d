/** Applies the plan for one native object. */

import type { JsonObject } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { managedFieldsForPatch } from "../../../kube/objects/managed-fields.ts";
import { managedFieldsAfterHandBack } from "../../../runtime/target-writes/field-managers.ts";
import type { LiveObject } from "../api/objects.ts";
import type { Ownership } from "../api/ownership.ts";
import { readAnnotation } from "../api/ownership-annotation.ts";
import { fieldManager } from "../cluster/cluster.ts";
import type { Plan } from "../decide/plan.ts";
import { withServerChanges } from "../decide/server-changes.ts";
import { createObject } from "./create.ts";
import { Requests, type WriteContext } from "./requests.ts";
import { updateObject } from "./update.ts";

/** The object and our ownership of it, after a plan has been applied. */
interface Applied {
  readonly object?: LiveObject;
  readonly ownership?: Ownership;
}

export async function applyPlan(plan: Plan, context: WriteContext): Promise<Applied> {
  const { live } = context;
  const requests = new Requests(context);
  if (plan.do === "create")
    return finishWrite(plan.object, await createObject(plan, requests), plan.ownership, requests);
  if (plan.do === "delete" && live !== undefined) return deleteObject(live, plan.object, requests);
  if (plan.do !== "keep" || live === undefined) return { object: live };
  const { object, ownership } = await updateObject(live, plan, requests);
  return finishWrite(plan.object, object, ownership, requests);
}

async function deleteObject(live: LiveObject, withoutFinalizers: JsonObject, requests: Requests): Promise<Applied> {
  const { cluster, resource, beforeWrite, afterWrite } = requests.context;
  const reply = await requests.patch(live, mergePatchBetween(live, withoutFinalizers));
  if (reply.metadata.deletionTimestamp !== undefined) return {};
  beforeWrite("delete");
  await cluster.delete(resource, reply);
  afterWrite();
  return {};
}

/**
 * Hands the written fields back to their field managers. Then corrects the annotation with what only the reply shows: a
 * new object's UID, and the values that the server stored.
 */
async function finishWrite(
  sent: JsonObject,
  firstReply: LiveObject,
  planned: Ownership | undefined,
  requests: Requests,
): Promise<Applied> {
  const { cluster, resource, ownerships, rules, ref, live, wanted, beforeWrite } = requests.context;
  const { ownerKey } = ownerships;
  // An annotation without a UID means that the reply to the create was lost, so compare with the whole row.
  const missedReply = live !== undefined && planned?.created && readAnnotation(live, ownerKey)?.uid === undefined;
  const baseline = missedReply ? { ...wanted, status: sent.status } : sent;
  const ownership =
    planned && wanted && requests.hasWritten
      ? withServerChanges(planned, wanted, baseline, firstReply, rules)
      : planned;

  let reply = firstReply;
  const handBack = async (before?: LiveObject): Promise<void> => {
    const entries = ownership?.created ? undefined : managedFieldsAfterHandBack(reply, fieldManager, before);
    if (entries !== undefined)
      reply = await requests.patch(reply, { metadata: { managedFields: managedFieldsForPatch(entries) } });
  };
  // With no ownership left there is no later reconcile, so retry here. Conflicts are likely: a workload's own
  // controller writes right after us.
  await retryingConflicts(ownership ? 1 : 10, async (isRepeat) => {
    const current = isRepeat ? await cluster.get(resource, ref) : reply;
    if (current === undefined || current.metadata.uid !== reply.metadata.uid) return;
    reply = current;
    await handBack(live);
  });

  const annotation = ownership && requests.hasWritten ? await ownerships.prepare(reply, ownership) : undefined;
  if (annotation !== undefined && reply.metadata.annotations?.[ownerKey] !== annotation) {
    beforeWrite("patch");
    reply = requests.wrote(await cluster.annotate(resource, reply, { [ownerKey]: annotation }));
    await handBack();
  }
  return { object: reply, ownership };
}
