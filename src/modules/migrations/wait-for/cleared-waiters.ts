/** Lists released waiting pods in the awaited workload's state, so that their replacements always start. */
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { type DaemonSet, Pod } from "../../../kube/objects/kinds.ts";
import { updateData } from "../act/save-config-maps.ts";
import { type AwaitedWorkload, waits } from "../api/annotations/wait-for.ts";
import { isHeld } from "../api/gate.ts";
import { clearanceKeysOf, imagesOf, isSameImage, newestOfEach } from "../api/images.ts";
import type { ClearedLists } from "../api/stored.ts";
import { podQuery, type Workload } from "../api/workload.ts";
import { migrationStateOf, wasReleased } from "../decide/awaited.ts";
import { isTerminal } from "../job/progress.ts";

const maxOfEachWaiter = 5;
const maxWaiters = 200;

export async function saveClearedWaiter(
  client: Client,
  awaited: readonly AwaitedWorkload[],
  clearanceKeys: string[],
): Promise<void> {
  for (const one of awaited) {
    const state = migrationStateOf(one);
    if (state === undefined || one.state === undefined || wasReleased(clearanceKeys, one)) continue;
    await updateData(client, one.state, { clearedWaiters: JSON.stringify(withWaiter(state, clearanceKeys)) });
  }
}

/**
 * Records a running pod of a workload that is rolled out and cleared. The state lacks such pods if they started before
 * the webhook existed, or before the awaited workload was recreated.
 */
export async function saveRunningWaiter(
  client: Client,
  waiter: Workload | DaemonSet,
  awaited: readonly AwaitedWorkload[],
): Promise<void> {
  const unaware = awaited.filter((one) => {
    const state = migrationStateOf(one);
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

/** `clearedWaiters` once a pod with these keys has been released. */
export function withWaiter(
  { clearedImages = [], clearedWaiters = [] }: ClearedLists,
  clearanceKeys: readonly string[],
): string[] {
  const added = clearanceKeys.filter((one) => !clearedImages.includes(one));
  const all = [...clearedWaiters.filter((one) => !added.includes(one)), ...added];
  return newestOfEach(all, maxOfEachWaiter).slice(-maxWaiters);
}

/** Whether no revision of this workload is listed, though there is room to list one without dropping another's. */
function lacksWaiter({ clearedWaiters = [] }: ClearedLists, name: string): boolean {
  return clearedWaiters.length < maxWaiters * 0.9 && !clearedWaiters.some((one) => one.startsWith(`revision/${name}:`));
}
