import { messageOf } from "../../formats/text.ts";
import { durationText } from "../../formats/time.ts";
import { Deadline, pause } from "../../kube/async/timing.ts";
import type { Client } from "../../kube/client/client.ts";
import { retryingConflicts } from "../../kube/client/conflicts.ts";
import type { ClusterChoice } from "../../kube/config/locate.ts";
import { isOutage } from "../../kube/errors.ts";
import { whoAmI } from "../../kube/rbac/access-review.ts";
import { profileOf, type Workload, type WorkloadRef } from "../../modules/migrations/api/workload.ts";
import { commands } from "../../modules/migrations/commands/intervene.ts";
import type { Observed } from "../../modules/migrations/observe/observe.ts";
import { Deployments, StatefulSets } from "../../modules/migrations/observe/watched.ts";
import { renderJob, workloadFrom } from "../../modules/migrations/preview/render.ts";
import * as migrations from "../../modules/migrations/preview/status.ts";
import { isManaged } from "../../modules/migrations/preview/workload-health.ts";
import { connected } from "../common/connected.ts";
import type { JobFlags } from "../common/job-flags.ts";
import { type Format, printData, printProgress, printTable, printText } from "../common/print.ts";
import { nameOf, readManifests } from "../input/files.ts";

export type Target = WorkloadRef;

interface Flags extends ClusterChoice {
  readonly namespace?: string;
  readonly output?: Format;
}

const kinds = { Deployment: Deployments, StatefulSet: StatefulSets };

function get(client: Client, { kind, name }: Target, namespace: string): Promise<Workload> {
  return migrations.getWorkload(client, kinds[kind], { namespace, name });
}

async function look(client: Client, target: Target, namespace: string): Promise<Observed> {
  return migrations.inspect(client, await get(client, target, namespace));
}

export async function status(target: Target | undefined, flags: Flags & { allNamespaces?: boolean }): Promise<void> {
  if (target === undefined) return list(flags);
  if (flags.allNamespaces) throw new Error("-A lists workloads; to see one, give its namespace with -n");
  await connected(flags, async (client, namespace) => {
    const observed = await look(client, target, namespace);
    const found = migrations.statusOf(observed, Date.now());
    if (flags.output) return printData(found, flags.output);
    printTable([
      ["Workload:", `${found.kind} ${found.namespace}/${found.name}`],
      ["Phase:", `${found.phase} (${found.reason})`],
      ...(found.runningSeconds === undefined ? [] : [["Running for:", durationText(found.runningSeconds)]]),
      ["Wants:", found.version ?? "unknown"],
      ["Migrated:", found.migrated ? `${found.migrated.version} at ${found.migrated.at}` : "never"],
      ...(found.clearedRevisions ? [["Cleared:", found.clearedRevisions.join(", ") || "no revision"]] : []),
      ...(found.unheld ? [["Pods:", `not held: ${found.unheld}`]] : []),
      ...found.advice.map((advice) => ["Advice:", advice]),
    ]);
    printText(`\n${found.message}`);
    await printLog(client, observed, found);
    if (found.fix) printText(`\n${found.fix}`);
  });
}

async function printLog(
  client: Client,
  observed: Observed,
  { phase, reason }: migrations.MigrationStatus,
): Promise<void> {
  const hasFailed = phase === "Failed" || reason === "PodFailed" || reason === "MigrationStuck";
  const log = hasFailed ? await migrations.failureLog(client, observed) : undefined;
  if (log !== undefined) printText(`\n${log}`);
}

async function list(flags: Flags & { allNamespaces?: boolean }): Promise<void> {
  const all = await connected(flags, async (client, namespace) => {
    const query = { namespace: flags.allNamespaces ? undefined : namespace };
    const workloads = (await Promise.all(Object.values(kinds).map((kind) => client.list(kind, query)))).flat();
    const managed = workloads.filter(isManaged);
    return Promise.all(
      managed.map(async (workload) => migrations.statusOf(await migrations.inspect(client, workload), Date.now())),
    );
  });
  if (flags.output) return printData(all, flags.output);
  if (all.length === 0) return printProgress("No workload has opted in to migrations.");
  const rows = all.map((one) => [
    one.namespace ?? "",
    `${one.kind.toLowerCase()}/${one.name}`,
    one.phase,
    one.reason,
    one.version ?? "-",
    one.migrated?.version ?? "-",
  ]);
  printTable(
    [["NAMESPACE", "WORKLOAD", "PHASE", "REASON", "WANTS", "MIGRATED"], ...rows].map((row) =>
      row.slice(flags.allNamespaces ? 0 : 1),
    ),
  );
}

export async function history(target: Target, flags: Flags): Promise<void> {
  const entries = migrations.historyOf(await connected(flags, (client, namespace) => look(client, target, namespace)));
  if (flags.output) return printData(entries, flags.output);
  if (entries.length === 0) return printProgress("No migration has ended yet.");
  const rows = entries.map(({ end, version, after, outcome, attempts, message, retriedBy }) => {
    const told = [message, retriedBy && `Retried by ${retriedBy}`].filter(Boolean).join(". ");
    return [end, after ? `${version} (after)` : version, outcome, attempts || "-", told].map((cell) =>
      String(cell ?? ""),
    );
  });
  printTable([["ENDED", "VERSION", "OUTCOME", "ATTEMPTS", "MESSAGE"], ...rows]);
}

export function wait(target: Target, flags: Flags & { timeout: number }): Promise<void> {
  return connected(flags, async (client, namespace) => {
    let observed = await look(client, target, namespace);
    let now = migrations.statusOf(observed, Date.now());
    const deadline = new Deadline(undefined, flags.timeout, () => new Error("timed out"));
    const { signal } = deadline;
    let last = "";
    const note = (line: string): void => {
      if (line !== last) printProgress(line);
      last = line;
    };
    try {
      while (now.phase === "Pending" || now.phase === "Running") {
        note(`${now.phase}: ${now.message}`);
        await pause(1000, signal);
        if (signal.aborted)
          throw new Error(`timed out waiting for ${target.kind} ${namespace}/${target.name}: ${now.message}`);
        try {
          observed = await look(client.with({ signal }), target, namespace);
          now = migrations.statusOf(observed, Date.now());
        } catch (error) {
          if (!isOutage(error) && !signal.aborted) throw error;
          if (isOutage(error)) now = { ...now, message: messageOf(error) };
        }
      }
    } finally {
      deadline.end();
    }
    printText(`${now.phase}: ${now.message}`);
    await printLog(client, observed, now);
    if (now.phase !== "Succeeded") process.exitCode = 1;
  });
}

/** The operator writes the same objects, so a write that loses to it is decided again. */
export async function steer(name: keyof typeof commands, target: Target, flags: Flags): Promise<void> {
  const { isDone, message } = await connected(flags, async (client, namespace) => {
    const user = await whoAmI(client);
    return retryingConflicts(6, async () =>
      commands[name](client, await look(client, target, namespace), { user, nowMs: Date.now() }),
    );
  });
  printText(message);
  if (!isDone) process.exitCode = 1;
}

export async function render(
  target: Target | undefined,
  flags: Flags & JobFlags & { filename?: string[] },
): Promise<void> {
  let workloads: Workload[];
  if (flags.filename !== undefined) workloads = await workloadsIn(flags.filename, target, flags.namespace);
  else if (target !== undefined)
    workloads = [await connected(flags, (client, namespace) => get(client, target, namespace))];
  else throw new Error("name a workload, as deployment/NAME, or give files with -f");
  const jobs = workloads.map((workload) => renderJob(workload, { ...flags, logTail: flags.migrationLogTail }));
  printData(jobs.length === 1 ? jobs[0] : { apiVersion: "v1", kind: "List", items: jobs }, flags.output ?? "yaml");
}

/** The target; without one, all that have opted in, or else the first, whose error says how to. */
async function workloadsIn(
  paths: readonly string[],
  target: Target | undefined,
  namespace: string | undefined,
): Promise<Workload[]> {
  const workloads = (await readManifests(paths))
    .filter(({ object }) => object.apiVersion === "apps/v1" && Object.hasOwn(kinds, String(object.kind)))
    .map(({ object, origin }) => workloadFrom(object, origin))
    .map((workload) => ({ ...workload, metadata: { namespace, ...workload.metadata } }))
    .filter(({ kind, metadata }) => target === undefined || (kind === target.kind && metadata.name === target.name));
  if (workloads.length === 0)
    throw new Error(
      `there is no apps/v1 ${target ? `${target.kind} ${target.name}` : "Deployment or StatefulSet"} in ${paths.map(nameOf).join(", ")}`,
    );
  const managed = workloads.filter(profileOf);
  return managed.length > 0 ? managed : workloads.slice(0, 1);
}
