/** What a sink remembers of writing to one object. Losing it costs a few requests, no more. */
import type { ObjectRef } from "../../../../kube/objects/object.ts";
import type { WriteBackoff, WriteBackoffRules } from "../../../../runtime/targets/write-backoff.ts";
import type { LiveObject } from "../../api/objects.ts";
import type { Watch } from "../../cluster/cluster.ts";
import type { Intent } from "../../decide/object.ts";
import type { DesiredObject } from "../../decide/rows/row-table.ts";
import type { Request } from "./write-failures.ts";

export interface WriteState {
  /** Of the last reply. A cache that has not come this far is not used. */
  version?: string;
  mustRead?: boolean;
  isWriting?: boolean;
  keepsStaleFields?: boolean;
  /** Our last write left the object in step with this. Its echo then needs no decision. */
  inStepWith?: Pick<Intent, "wanted" | "revision">;
  backoff?: WriteBackoff;
  request?: Request;
  /** The object that the reconcile in progress has read. A refusal may quote it. */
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
