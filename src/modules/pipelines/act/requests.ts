import type { JsonObject } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import type { ObjectRef } from "../../../kube/objects/object.ts";
import type { LiveObject } from "../api/objects.ts";
import type { Ownership } from "../api/ownership.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { isEmpty } from "../decide/fields/split.ts";
import type { Rules } from "../decide/plan.ts";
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

/** Sends the requests of one plan. Each patch fails if the object has changed since it was read. */
export class Requests {
  readonly context: WriteContext;
  hasWritten = false;

  constructor(context: WriteContext) {
    this.context = context;
  }

  /** Records a successful write, and returns its reply. */
  wrote(reply: LiveObject): LiveObject {
    this.hasWritten = true;
    this.context.afterWrite(reply);
    return reply;
  }

  /** An empty patch is not sent. */
  async patch(object: LiveObject, patch: JsonObject, subresource?: "status"): Promise<LiveObject> {
    const { cluster, resource, beforeWrite } = this.context;
    if (isEmpty(patch)) return object;
    beforeWrite("patch", subresource);
    return this.wrote(await cluster.patch(resource, object, patch, { subresource }));
  }

  /** Writes the status of `next`, if the kind has a status subresource. */
  async patchStatus(object: LiveObject, next: JsonObject): Promise<LiveObject> {
    if (!this.context.resource.hasStatus) return object;
    return this.patch(object, mergePatchBetween(statusOf(object), statusOf(next)), "status");
  }
}

/** The part of an object that is written to the main resource, as opposed to the status subresource. */
export function mainOf(object: JsonObject, { hasStatus }: FoundResource): JsonObject {
  // `managedFields` is large and no plan changes it, so leave it out of the diff.
  const metadata = { ...(object.metadata as JsonObject), managedFields: undefined };
  return { ...object, metadata, ...(hasStatus && { status: undefined }) };
}

function statusOf({ status }: JsonObject): JsonObject {
  return status === undefined ? {} : { status };
}
