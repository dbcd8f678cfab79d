/**
 * A ReplicaSet whose pods were refused while Keelson was down waits twice as long before each new attempt, up to 17
 * minutes. Any change to it makes it try at once.
 */
import { ignoring } from "../../../kube/errors.ts";
import { ReplicaSet } from "../../../kube/objects/kinds.ts";
import { controllerOf } from "../../../kube/objects/object.ts";
import { type Controller, defineController, type ReconcileContext } from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import type { Condition } from "../../../runtime/status/conditions.ts";
import { refusedPodsCondition } from "../api/conditions.ts";
import { podQuery, type Workload } from "../api/workload.ts";
import { Deployments } from "../observe/watched.ts";

const everyMs = 10_000;

export function refusedPodsController(): Controller {
  return defineController({ name: "migration-refused-pods", for: Deployments, reconcile });
}

async function reconcile(deployment: Workload, { client }: ReconcileContext): Promise<ReconcileResult> {
  if (refusedPodsCondition(deployment) === undefined) return done();
  for (const replicaSet of await client.list(ReplicaSet, podQuery(deployment))) {
    const refusal =
      controllerOf(replicaSet)?.uid === deployment.metadata.uid ? refusedPodsCondition(replicaSet) : undefined;
    if (refusal === undefined || isRecent(refusal, Date.now())) continue;
    const patch = { status: { conditions: [{ type: refusal.type, $patch: "delete" }] } };
    await client
      .patch(ReplicaSet, replicaSet.metadata, "strategic", patch, { subresource: "status" })
      .catch(ignoring(403, 404));
  }
  return done(everyMs / 2);
}

/** A recent refusal is about to be retried anyway, and answering each one at once would make a loop. */
function isRecent({ lastTransitionTime }: Condition, nowMs: number): boolean {
  return nowMs - Date.parse(lastTransitionTime) < everyMs;
}
