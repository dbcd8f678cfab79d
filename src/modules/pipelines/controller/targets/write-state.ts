/** What is remembered between reconciles of one object. Losing it costs only a few extra requests. */
import type { ObjectRef } from "../../../../kube/objects/object.ts";
import type { WriteBackoff, WriteBackoffRules } from "../../../../runtime/targets/write-backoff.ts";
import type { LiveObject } from "../../api/objects.ts";
import type { Watch } from "../../cluster/cluster.ts";
import type { Intent } from "../../decide/object.ts";
import type { DesiredObject } from "../../decide/rows/row-table.ts";
import type { Request } from "./write-failures.ts";

export interface WriteState {
  /** The `resourceVersion` of the last reply. A cache that is older than this is not used. */
  version?: string;
  mustRead?: boolean;
  isWriting?: boolean;
  keepsStaleFields?: boolean;
  /** What our last write achieved. The watch event for that write then needs no new decision. */
  inStepWith?: Pick<Intent, "wanted" | "revision">;
  backoff?: WriteBackoff;
  request?: Request;
  /** The object that the current reconcile has read. An error from the server may quote it. */
  live?: LiveObject;
}

export const writeBackoffRules: WriteBackoffRules = {
  windowMs: 10_000,
  maxWrites: 20,
  maxWritesOfAnyCause: 20,
  firstHoldMs: 10_000,
  longestHoldMs: 300_000,
};

export function cached({ informer }: Watch, ref: ObjectRef, { version, mustRead }: WriteState): LiveObject | undefined {
  const isCurrent = !mustRead && (version === undefined || informer.hasReached(version));
  return isCurrent ? (informer.store.get(ref) as LiveObject | undefined) : undefined;
}

export function isInStep(
  { metadata }: LiveObject,
  desired: DesiredObject | undefined,
  { inStepWith, version }: WriteState,
  revision: string | undefined,
): boolean {
  if (inStepWith === undefined || desired === undefined || desired.changed !== undefined) return false;
  return (
    metadata.resourceVersion === version && inStepWith.wanted === desired.wanted && inStepWith.revision === revision
  );
}
