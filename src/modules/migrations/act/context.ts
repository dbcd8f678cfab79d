import type { Job } from "../../../kube/objects/kinds.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import type { KeyedMutex } from "./keyed-mutex.ts";
import type { PublishContext } from "./publish-status.ts";
import type { RefusedWriteTracker } from "./refused-write-tracker.ts";

export interface ActContext extends ReconcileContext, PublishContext {
  readonly refusals: RefusedWriteTracker;
  readonly locks: KeyedMutex;
  /** Called before a Job is created, and again with the server's answer. */
  onJob(job: Job): void;
  /** Called when a webhook has reverted a change to the Job. */
  onReverted(key: string): void;
}
