/** The commands that only read: status, history, wait and render. */

import { text } from "node:stream/consumers";
import { messageOf, tailBytes } from "../../../formats/text.ts";
import { Deadline, pause } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import { resourcePath } from "../../../kube/client/paths.ts";
import { ApiError, isOutage } from "../../../kube/errors.ts";
import { type Job, Pod } from "../../../kube/objects/kinds.ts";
import { keyOf, type Manifest } from "../../../kube/objects/object.ts";
import type { Report } from "../api/report.ts";
import type { JobSettings } from "../api/settings.ts";
import type { History } from "../api/stored.ts";
import { titleOf, type Workload, type WorkloadRef } from "../api/workload.ts";
import { historyIn } from "../history/inheritance.ts";
import { cleanOutput, failedContainerOf } from "../job/failure-message.ts";
import type { Observed } from "../observe/observe.ts";
import { kindOf, listManagedWorkloads } from "../observe/watched.ts";
import { notOptedInError, renderJob } from "../preview/render.ts";
import { type MigrationStatus, observeLive, statusOf } from "../preview/status.ts";

/** A workload that the user has named. */
export interface Target extends WorkloadRef {
  readonly namespace: string;
}

async function getWorkload(client: Client, { kind, namespace, name }: Target): Promise<Workload> {
  const workload = await client.get(kindOf({ kind }), { namespace, name });
  if (workload === undefined) throw new Error(`there is no ${kind} ${keyOf({ namespace, name })}`);
  return workload;
}

/** Reads all that the operator would, and throws unless the workload has opted in. */
export async function observeTarget(client: Client, target: Target): Promise<Observed> {
  return observeManaged(client, await getWorkload(client, target));
}

async function observeManaged(client: Client, workload: Workload): Promise<Observed> {
  const observed = await observeLive(client, workload);
  if (observed === undefined) throw new Error(`${titleOf(workload)} has been deleted`);
  if (observed.plan.is === "off") throw notOptedInError(workload, observed.advice);
  return observed;
}

export interface StatusWithLog {
  readonly status: MigrationStatus;
  /** Resolves to the end of the failed container's log, or to `undefined` if nothing has failed. */
  readFailureLog(): Promise<string | undefined>;
}

function withLog(client: Client, observed: Observed): StatusWithLog {
  const status = statusOf(observed, Date.now());
  return { status, readFailureLog: () => failureLog(client, observed, status) };
}

export async function getStatus(client: Client, target: Target): Promise<StatusWithLog> {
  return withLog(client, await observeTarget(client, target));
}

export async function listStatuses(client: Client, namespace: string | undefined): Promise<MigrationStatus[]> {
  const workloads = await listManagedWorkloads(client, namespace);
  return Promise.all(workloads.map(async (workload) => statusOf(await observeManaged(client, workload), Date.now())));
}

export async function getHistory(client: Client, target: Target): Promise<History> {
  const { state } = await observeTarget(client, target);
  if (state.is === "unusable") throw new Error(state.why);
  return historyIn(state);
}

export async function renderFromCluster(client: Client, target: Target, settings: JobSettings): Promise<Manifest<Job>> {
  return renderJob(await getWorkload(client, target), settings);
}

export interface WaitOptions {
  readonly timeoutMs: number;
  /** Called whenever the phase or the message changes. */
  onProgress(line: string): void;
}

const pollMs = 1000;

/** Polls until the migration has succeeded, failed or is blocked. It rides out an outage of the API server. */
export async function waitForMigration(
  client: Client,
  target: Target,
  { timeoutMs, onProgress }: WaitOptions,
): Promise<StatusWithLog> {
  let latest = await getStatus(client, target);
  let { message } = latest.status;
  let lastLine = "";
  const deadline = new Deadline(undefined, timeoutMs, () => new Error("timed out"));
  const { signal } = deadline;
  try {
    while (latest.status.phase === "Pending" || latest.status.phase === "Running") {
      const line = `${latest.status.phase}: ${message}`;
      if (line !== lastLine) onProgress(line);
      lastLine = line;
      await pause(pollMs, signal);
      if (signal.aborted) throw new Error(`timed out waiting for ${target.kind} ${keyOf(target)}: ${message}`);
      try {
        latest = withLog(client, await observeTarget(client.with({ signal }), target));
        message = latest.status.message;
      } catch (error) {
        if (isOutage(error)) message = messageOf(error);
        else if (!signal.aborted) throw error;
      }
    }
    return latest;
  } finally {
    deadline.end();
  }
}

const logLines = 20;

/** The end of the failed container's log, read with the user's own permissions, or a line on why it cannot be read. */
async function failureLog(client: Client, { job }: Observed, { phase, reason }: Report): Promise<string | undefined> {
  const hasFailed = phase === "Failed" || reason === "PodFailed" || reason === "MigrationStuck";
  const failed = hasFailed ? failedContainerOf(job?.pods) : undefined;
  if (failed === undefined) return undefined;
  const { namespace, name } = failed.pod.metadata;
  const request = {
    method: "GET",
    action: `read the log of pod ${name}`,
    path: resourcePath(Pod, namespace, name, "log"),
    query: { container: failed.container, tailLines: logLines, limitBytes: 2 ** 20 },
  } as const;
  try {
    const log = cleanOutput(await client.stream(request, text));
    return log === "" ? `The log of pod ${name} is empty.` : `The end of its log:\n${tailBytes(log, 8192)}`;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return `Could not ${error.message}`;
  }
}
