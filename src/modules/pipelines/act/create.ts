import type { JsonObject } from "../../../formats/json.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import type { ObjectRef } from "../../../kube/objects/object.ts";
import type { LiveObject } from "../api/objects.ts";
import { withOwnership } from "../decide/fields/ownership-metadata.ts";
import type { Plan } from "../decide/plan.ts";
import { mainOf, type Requests } from "./requests.ts";

export async function createObject(plan: Plan & { do: "create" }, requests: Requests): Promise<LiveObject> {
  const { cluster, resource, ownerships, ref, beforeWrite } = requests.context;
  const manifest = manifestOf(plan.object, resource, ref);
  const annotation = await ownerships.prepare(manifest, plan.ownership);
  const object = withOwnership(manifest, ownerships.ownerKey, annotation) as LiveObject;
  if (ownerships.hasLostAnnotation) {
    beforeWrite("create", undefined, true);
    ownerships.assertAnnotated(await cluster.create(resource, object, { dryRun: true }), annotation);
  }
  beforeWrite("create");
  const reply = requests.wrote(await cluster.create(resource, object));
  ownerships.assertAnnotated(reply, annotation);
  return plan.object.status === undefined ? reply : requests.patchStatus(reply, plan.object);
}

/** A row as an object that can be created. */
export function manifestOf(row: JsonObject, resource: FoundResource, ref: ObjectRef): LiveObject {
  const { apiVersion, kind } = resource;
  const metadata = { ...(row.metadata as JsonObject), ...ref };
  return { ...mainOf(row, resource), apiVersion, kind, metadata } as unknown as LiveObject;
}
