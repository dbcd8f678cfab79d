/** Writes down which waiting pods have been let go, so that the pods like them heal whatever comes later. */
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { ConfigMap, type DaemonSet, Pod } from "../../../kube/objects/kinds.ts";
import { waits } from "../api/annotations/wait-for.ts";
import { isHeld } from "../api/gate.ts";
import { clearanceKeysOf, imagesOf, isSameImage } from "../api/images.ts";
import { contentOf, type MigrationState, readState } from "../api/stored.ts";
import { podQuery, profileOf, type Workload } from "../api/workload.ts";
import { type Awaited, wasReleased } from "../decide/awaited.ts";
import { isTerminal } from "../job/progress.ts";
import { lacksWaiter, withWaiter } from "../status/cleared-images.ts";

function stateOf({ workload, state }: Awaited): MigrationState | undefined {
  return workload && profileOf(workload) && contentOf(readState(state, workload));
}

export async function saveClearedWaiter(
  client: Client,
  awaited: readonly Awaited[],
  clearanceKeys: string[],
): Promise<void> {
  for (const one of awaited) {
    const state = stateOf(one);
    if (state === undefined || one.state === undefined || wasReleased(clearanceKeys, one)) continue;
    const clearedWaiters = JSON.stringify(withWaiter(state, clearanceKeys));
    await client.update(ConfigMap, { ...one.state, data: { ...one.state.data, clearedWaiters } });
  }
}

/**
 * For a waiting workload that is rolled out and cleared. Its pods never passed the gate of the present state if they
 * started before the webhook existed, or before the workload that they wait for was replaced.
 */
export async function saveRunningWaiter(
  client: Client,
  waiter: Workload | DaemonSet,
  awaited: readonly Awaited[],
): Promise<void> {
  const unaware = awaited.filter((one) => {
    const state = stateOf(one);
    return state !== undefined && lacksWaiter(state, waiter.metadata.name);
  });
  if (unaware.length === 0) return;
  const pods = await client.list(Pod, podQuery(waiter as Workload)).catch(ignoring(403));
  const isRunningTemplate = (pod: Pod): boolean =>
    waits(pod) &&
    !isHeld(pod) &&
    !isTerminal(pod) &&
    imagesOf(waiter.spec.template).every((image) => imagesOf(pod).some((one) => isSameImage(one, image)));
  const running = pods?.find((pod) => isRunningTemplate(pod) && pod.metadata.deletionTimestamp === undefined);
  if (running !== undefined) await saveClearedWaiter(client, unaware, clearanceKeysOf(running));
}
