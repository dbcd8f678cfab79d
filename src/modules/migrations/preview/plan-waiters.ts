/** For `keelson plan`: the workloads that have no migration, and wait for another's. */
import type { Client } from "../../../kube/client/client.ts";
import { intendsToWait } from "../api/annotations/opt-in-mistakes.ts";
import { awaitedBy, templateOf, type Waiter } from "../api/annotations/wait-for.ts";
import type { GateMode } from "../api/gate.ts";
import type { Report } from "../api/report.ts";
import { profileOf, refText, type Workload } from "../api/workload.ts";
import { findAwaitedBy } from "../observe/awaited.ts";
import { liveReader } from "../observe/object-reader.ts";
import { waiterKinds } from "../observe/watched.ts";
import { waiterReport } from "../wait-for/report.ts";

export interface Waiting {
  readonly waiter: Waiter;
  /** As `deployment/NAME`. */
  readonly awaited: readonly string[];
  /** Absent for a workload with a migration of its own, which has its own report. */
  readonly report: Report | undefined;
}

/** Those of a namespace that `isConcerned` picks. */
export async function waitingIn(
  client: Client,
  namespace: string | undefined,
  gate: GateMode | undefined,
  isConcerned: (waiter: Waiter, awaited: readonly string[]) => boolean,
): Promise<Waiting[]> {
  const reader = liveReader(client);
  const lists = await Promise.all(waiterKinds.map((kind) => reader.list<Waiter>({ ...kind, namespace })));
  const found: Waiting[] = [];
  for (const waiter of lists.flatMap((list) => list ?? [])) {
    const refs = awaitedBy(templateOf(waiter));
    const awaited = refs.map(refText);
    const hasOwn =
      waiter.apiVersion === "apps/v1" && waiter.kind !== "DaemonSet" && profileOf(waiter as Workload) !== undefined;
    if (!(hasOwn ? refs.length > 0 : intendsToWait(waiter)) || !isConcerned(waiter, awaited)) continue;
    const timed = hasOwn
      ? undefined
      : waiterReport(waiter, await findAwaitedBy(waiter, refs, reader), gate, Date.now());
    found.push({ waiter, awaited, report: timed?.report });
  }
  return found;
}
