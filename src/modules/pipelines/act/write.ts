/** Carries out the plan for one native object. Every write is on condition that the object is as it was read. */
import type { JsonObject } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import type { FoundResource } from "../../../kube/discovery.ts";
import type { ObjectRef } from "../../../kube/objects.ts";
import { marked, markText, maxMarkBytes } from "../api/ownership.ts";
import type { Cluster, Stored } from "../cluster.ts";
import { isEmpty } from "../decide/leaves.ts";
import { asStored, type Claim, coarsened, type Digest, type Plan } from "../decide/plan.ts";

export interface Writing {
  readonly cluster: Cluster;
  readonly resource: FoundResource;
  readonly markKey: string;
  readonly digest: Digest;
  readonly ref: ObjectRef;
  readonly live: Stored | undefined;
  readonly wanted: JsonObject | undefined;
  /** Called before each request, with what it needs the right to. It may throw to stop it. */
  readonly beforeWrite: (verb: string, subresource?: "status") => void;
  readonly afterWrite: (reply: Stored) => void;
}

/** Resolves to the claim in full and its mark, if the mark could not hold all of it. */
export async function carryOut(plan: Plan, writing: Writing): Promise<{ claim: Claim; mark: string } | undefined> {
  const { cluster, resource, markKey, digest, ref, live, wanted = {}, beforeWrite, afterWrite } = writing;
  let hasWritten = false;
  const wrote = (reply: Stored): Stored => {
    hasWritten = true;
    afterWrite(reply);
    return reply;
  };
  const send = async (object: Stored, patch: JsonObject, subresource?: "status"): Promise<Stored> => {
    if (isEmpty(patch)) return object;
    beforeWrite("patch", subresource);
    return wrote(await cluster.patch(resource, object, patch, subresource));
  };
  const markFor = (object: Stored, claim: Claim): { text: string; isWhole: boolean } => {
    const deepest = claim.leaves.reduce((depth, { path }) => Math.max(depth, path.length), 0);
    let text = markText(object, claim);
    const isWhole = Buffer.byteLength(text) <= maxMarkBytes;
    for (let depth = deepest - 1; depth >= 0 && Buffer.byteLength(text) > maxMarkBytes; depth -= 1)
      text = markText(object, coarsened(claim, wanted, depth, digest));
    return { text, isWhole };
  };
  const sendStatus = (object: Stored, next: JsonObject): Promise<Stored> =>
    resource.hasStatus
      ? send(object, mergePatchBetween(statusOf(object), statusOf(next)), "status")
      : Promise.resolve(object);
  const mainOf = (object: JsonObject): JsonObject => (resource.hasStatus ? { ...object, status: undefined } : object);

  let reply: Stored;
  if (plan.do === "create") {
    const { apiVersion, kind } = resource;
    const object = {
      ...mainOf(plan.object),
      apiVersion,
      kind,
      metadata: { ...(plan.object.metadata as JsonObject), ...ref },
    } as unknown as Stored;
    beforeWrite("create");
    reply = wrote(await cluster.create(resource, marked(object, markKey, markFor(object, plan.claim).text) as Stored));
    if (plan.object.status !== undefined) reply = await sendStatus(reply, plan.object);
  } else if (plan.do === "delete" && live !== undefined) {
    reply = await send(live, mergePatchBetween(live, plan.object));
    if (reply.metadata.deletionTimestamp !== undefined) return undefined;
    beforeWrite("delete");
    await cluster.delete(resource, reply);
    return undefined;
  } else if (plan.do === "keep" && live !== undefined) {
    // The status goes first: once the mark has changed, nothing says which parts of it were ours.
    const next = marked(plan.object, markKey, plan.claim && markFor(live, plan.claim).text);
    reply = await send(await sendStatus(live, plan.object), mergePatchBetween(mainOf(live), mainOf(next)));
  } else {
    return undefined;
  }
  if (plan.claim === undefined) return undefined;

  // Only the reply tells a new object's UID, and how the server spells our values.
  const claim = hasWritten ? asStored(plan.claim, wanted, reply, digest) : plan.claim;
  const { text, isWhole } = markFor(reply, claim);
  if (reply.metadata.annotations?.[markKey] !== text) {
    beforeWrite("patch");
    wrote(await cluster.annotate(resource, reply, { [markKey]: text }));
  }
  return isWhole ? undefined : { claim, mark: text };
}

function statusOf({ status }: JsonObject): JsonObject {
  return status === undefined ? {} : { status };
}
