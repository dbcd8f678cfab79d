/** What a sink remembers of writing to one object. Losing it costs a few requests, no more. */
import type { ObjectRef } from "../../../kube/objects.ts";
import { backoffMs } from "../../../kube/timing.ts";
import type { Fight, FightRules } from "../../../runtime/targets/backoff.ts";
import type { Stored, Watch } from "../cluster.ts";
import type { Intent } from "../decide/object.ts";
import type { Wish } from "../decide/table.ts";
import type { Request } from "../status/write-trouble.ts";

export interface Memory {
  /** Of the last reply. A cache that has not come this far is not used. */
  version?: string;
  mustRead?: boolean;
  isWriting?: boolean;
  sparesLeaves?: boolean;
  /** Our last write left the object in step with this. Its echo then needs no decision. */
  inStepWith?: Pick<Intent, "wanted" | "revision">;
  fight?: Fight;
  request?: Request;
  /** The object that the reconcile in progress has read. A refusal may quote it. */
  live?: Stored;
  /** When a value that the server does not keep is next sent again, and how often it has been. */
  unmet?: { readonly dueMs: number; readonly retries: number };
}

/** For a reconcile that has left the object without one of its row's values. */
export function nextUnmet({ unmet }: Memory, hasRetried: boolean, nowMs: number): NonNullable<Memory["unmet"]> {
  if (unmet !== undefined && !hasRetried) return unmet;
  const retries = unmet === undefined ? 0 : unmet.retries + 1;
  return { retries, dueMs: nowMs + backoffMs({ minMs: 2000, maxMs: 300_000 }, retries) };
}

export const fightRules: FightRules = {
  windowMs: 10_000,
  maxWrites: 20,
  maxWritesOfAnyCause: 20,
  firstHoldMs: 10_000,
  longestHoldMs: 300_000,
};

export function cached({ informer }: Watch, ref: ObjectRef, { version, mustRead }: Memory): Stored | undefined {
  const isCurrent = !mustRead && (version === undefined || informer.hasReached(version));
  return isCurrent ? (informer.store.get(ref) as Stored | undefined) : undefined;
}

export function isInStep(
  { metadata }: Stored,
  wish: Wish | undefined,
  { inStepWith, version }: Memory,
  revision: string | undefined,
): boolean {
  if (inStepWith === undefined || wish === undefined || wish.changed !== undefined) return false;
  return metadata.resourceVersion === version && inStepWith.wanted === wish.wanted && inStepWith.revision === revision;
}
