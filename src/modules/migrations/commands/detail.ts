/** What the page of one workload shows in `keelson ui`. */
import { Pod } from "../../../kube/objects/kinds.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import {
  type DetailContext,
  MissingError,
  type Readable,
  readable,
  type Unreadable,
  unreadableOf,
  valueOr,
} from "../../../runtime/status/detail.ts";
import type { Health } from "../../../runtime/status/health.ts";
import { awaitedBy, templateOf } from "../api/annotations/wait-for.ts";
import { isHeld } from "../api/gate.ts";
import { withoutQuotedOutput } from "../api/quoted-output.ts";
import type { HistoryEntry } from "../api/stored.ts";
import { isManaged, podQuery, refText, type Workload } from "../api/workload.ts";
import { runEntryOf } from "../history/entries.ts";
import { historyIn } from "../history/inheritance.ts";
import type { Observed } from "../observe/observe.ts";
import {
  Deployments,
  kindOf,
  MigrationConfigMaps,
  MigrationJobs,
  StatefulSets,
  waitOnlyKinds,
} from "../observe/watched.ts";
import { listWaitingKindHealth, listWorkloadHealth } from "../preview/health.ts";
import { observeLive, statusOf } from "../preview/status.ts";
import type { Target } from "./inspect.ts";
import { type RunLog, readRunLog } from "./run-log.ts";

export interface TimelineEntry extends Pick<HistoryEntry, "version" | "image" | "start" | "message" | "retriedBy"> {
  readonly outcome: HistoryEntry["outcome"] | "Running" | "Pending";
  readonly isAfterCommand: boolean;
  readonly end?: string;
  readonly attempts?: number;
}

export interface WorkloadMigrations {
  readonly wanted: string | undefined;
  readonly migrated: { readonly version: string; readonly at: string } | undefined;
  readonly advice: readonly string[];
  /** The newest first. A string says why the history cannot be used. */
  readonly timeline: readonly TimelineEntry[] | string;
  readonly log: RunLog;
}

export interface HeldPod {
  readonly name: string;
  readonly image: string | undefined;
  readonly since: string;
}

export interface WorkloadDetail {
  readonly namespace: string;
  readonly health: Health;
  readonly pods: { readonly ready: number; readonly wanted: number };
  /** Absent if the workload only waits for others. */
  readonly migrations: WorkloadMigrations | undefined;
  readonly heldPods: Readable<readonly HeldPod[]>;
  readonly waitsFor: readonly { readonly kind: string; readonly name: string }[];
  readonly waiters: readonly { readonly kind: string; readonly name: string; readonly health: Health }[];
  /** The kinds in which there may be more waiters. */
  readonly unreadableWaiters: readonly Unreadable[];
}

export async function readWorkloadDetail(context: DetailContext, target: Target): Promise<WorkloadDetail> {
  const { client, watch } = context;
  const { kind, namespace, name } = target;
  const title = `${kind} ${keyOf(target)}`;
  for (const watched of [Deployments, StatefulSets, MigrationJobs, MigrationConfigMaps, Pod, ...waitOnlyKinds])
    watch({ ...watched, namespace });
  const workload = await client.get(kindOf(target), { namespace, name });
  if (workload === undefined) throw new MissingError(`There is no ${title}.`);

  const nowMs = Date.now();
  const [own, others, observed, heldPods] = await Promise.all([
    listWorkloadHealth(client, kindOf(target), namespace, nowMs),
    Promise.all([
      readable(listWorkloadHealth(client, kind === "Deployment" ? StatefulSets : Deployments, namespace, nowMs)),
      ...waitOnlyKinds.map((one) => readable(listWaitingKindHealth(client, one, namespace, nowMs))),
    ]),
    isManaged(workload) ? observeLive(client, workload) : undefined,
    readable(listHeldPods(context, workload)),
  ]);
  const health = own.find(({ object }) => object.metadata.name === name)?.health;
  if (health === undefined) throw new MissingError(`${title} has no migration, and waits for none.`);
  const waiters = [...own, ...others.flatMap((read) => valueOr(read, []))].filter(({ object, waitsFor }) =>
    (waitsFor ?? awaitedBy(templateOf(object as Workload)).map(refText)).includes(refText(target)),
  );
  return {
    namespace,
    health: withoutOutput(health),
    pods: { ready: workload.status?.readyReplicas ?? 0, wanted: workload.spec.replicas ?? 1 },
    migrations: observed && (await migrationsOf(context, observed, nowMs)),
    heldPods,
    waitsFor: awaitedBy(workload.spec.template),
    waiters: waiters.map((one) => ({
      kind: one.object.kind,
      name: one.object.metadata.name,
      health: withoutOutput(one.health),
    })),
    unreadableWaiters: unreadableOf(others),
  };
}

function withoutOutput(health: Health): Health {
  return { ...health, message: withoutQuotedOutput(health.message) };
}

async function listHeldPods({ client }: DetailContext, workload: Workload): Promise<HeldPod[]> {
  const pods = await client.list(Pod, podQuery(workload));
  return pods.filter(isHeld).map(({ metadata, spec }) => ({
    name: metadata.name,
    image: spec.containers[0]?.image,
    since: metadata.creationTimestamp,
  }));
}

async function migrationsOf(context: DetailContext, observed: Observed, nowMs: number): Promise<WorkloadMigrations> {
  const { state } = observed;
  const { phase, version, migrated, advice, unheld } = statusOf(observed, nowMs);
  const job = observed.job?.ownership === "foreign" ? undefined : observed.job;
  if (phase === "Running") context.poll();
  const ended = historyIn(state).map(
    ({ version, image, start, end, outcome, attempts, message, retriedBy, after }): TimelineEntry => ({
      ...{ version, image, start, end, outcome, attempts, retriedBy },
      isAfterCommand: after !== undefined,
      message: message && withoutQuotedOutput(message),
    }),
  );
  const run = job && runEntryOf(job);
  const isUnrecorded = run !== undefined && !historyIn(state).some(({ jobUid }) => jobUid === run.jobUid);
  if (run !== undefined && isUnrecorded) {
    const { version, image, start, after } = run;
    const outcome = phase === "Running" ? phase : "Pending";
    ended.push({ version, image, start, outcome, isAfterCommand: after !== undefined });
  }
  return {
    wanted: version,
    migrated,
    advice: [...(unheld === undefined ? [] : [`new pods are not held: ${unheld}`]), ...advice],
    timeline: state.is === "unusable" ? state.why : ended.toReversed(),
    log: await readRunLog(context.client, job),
  };
}
