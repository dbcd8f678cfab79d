import type { Job } from "../../../kube/objects/kinds.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import type { KeyedMutex } from "./keyed-mutex.ts";
import type { PublishContext } from "./publish-status.ts";
import type { RefusedWriteTracker } from "./refused-write-tracker.ts";

export interface ActContext extends ReconcileContext, PublishContext {
  readonly refusals: RefusedWriteTracker;
  readonly locks: KeyedMutex;
  /** Told of a Job before it is created, and again afterwards. */
  onJob(job: Job): void;
  /** Told of a change to the Job that was accepted and not kept. */
  onReverted(key: string): void;
}
