/** The commands that only read: status and history. */

import type { Client } from "../../../kube/client/client.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { History } from "../api/stored.ts";
import { titleOf, type Workload, type WorkloadRef } from "../api/workload.ts";
import { historyIn } from "../history/inheritance.ts";
import type { Observed } from "../observe/observe.ts";
import { kindOf } from "../observe/watched.ts";
import { notOptedInError } from "../preview/render.ts";
import { type MigrationStatus, observeLive, statusOf } from "../preview/status.ts";
import { failureLog } from "./failure-log.ts";

/** A workload that the user has named. */
export interface Target extends WorkloadRef {
  readonly namespace: string;
}

export async function getWorkload(client: Client, { kind, namespace, name }: Target): Promise<Workload> {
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

export function withLog(client: Client, observed: Observed): StatusWithLog {
  const status = statusOf(observed, Date.now());
  return { status, readFailureLog: () => failureLog(client, observed, status) };
}

export async function migrationStatus(client: Client, target: Target): Promise<StatusWithLog> {
  return withLog(client, await observeTarget(client, target));
}

export function migrationStatuses(client: Client, workloads: readonly Workload[]): Promise<MigrationStatus[]> {
  return Promise.all(workloads.map(async (workload) => statusOf(await observeManaged(client, workload), Date.now())));
}

export async function migrationHistory(client: Client, target: Target): Promise<History> {
  const { state } = await observeTarget(client, target);
  if (state.is === "unusable") throw new Error(state.why);
  return historyIn(state);
}
