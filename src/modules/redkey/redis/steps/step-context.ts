import type { Log } from "../../../../runtime/log.ts";
import type { NodeRef } from "../../topology/model/types.ts";
import type { NodeClient } from "../protocol/node-client.ts";

/** The dependencies of one cluster step. */
export interface StepContext {
  readonly port: number;
  readonly log: Log;
  readonly signal: AbortSignal;
  /** Resolves once the pod has been read live and the server on that connection has shown the expected ID. */
  verifiedClient(node: NodeRef): Promise<NodeClient>;
  isPastDeadline(): boolean;
}

/** Like `Promise.all`, but it waits for all even when one fails, so that no command outlives its step. */
export async function allAfterSettling<T>(work: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
