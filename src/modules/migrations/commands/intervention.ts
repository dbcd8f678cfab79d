/** What retry, cancel, approve and release share. */

import type { Client } from "../../../kube/client/client.ts";
import { ConfigMap } from "../../../kube/objects/kinds.ts";
import { type ConfigMapData, type MigrationState, stateData, withData } from "../api/stored.ts";
import { titleOf } from "../api/workload.ts";
import type { Observed } from "../observe/observe.ts";

export interface Caller {
  readonly user: string;
  readonly nowMs: number;
}

export interface InterventionResult {
  /** False if there was nothing to which the command applies. */
  readonly isDone: boolean;
  readonly message: string;
}

export const applied = (message: string): InterventionResult => ({ isDone: true, message });
export const nothingTo = (verb: string, why: string): InterventionResult => ({
  isDone: false,
  message: `Nothing to ${verb}: ${why}.`,
});

export function storedState({ state, workload }: Observed): { found: ConfigMap; value: MigrationState } {
  if (state.is === "unusable") throw new Error(state.why);
  const { found, value } = state;
  if (found !== undefined && value !== undefined) return { found, value };
  throw new Error(`the operator has not reported on ${titleOf(workload)} yet; if this lasts, run keelson doctor`);
}

export async function changeState(client: Client, observed: Observed, changes: Partial<MigrationState>): Promise<void> {
  const { found, value } = storedState(observed);
  await updateData(client, found, stateData({ ...value, ...changes }));
}

export async function updateData(client: Client, found: ConfigMap, changes: ConfigMapData): Promise<void> {
  await client.update(ConfigMap, { ...found, data: withData(found.data, changes) });
}
