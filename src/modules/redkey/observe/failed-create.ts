/** Reads why a StatefulSet cannot create a pod or a PVC, which it reports only in its Events. */
import type { Client } from "../../../kube/client/client.ts";
import { Event, type Pod, type StatefulSet } from "../../../kube/objects/kinds.ts";
import { missingPods } from "./pods.ts";

/** The latest such message about a pod that is still missing. */
export async function readFailedCreate(
  statefulSet: StatefulSet | undefined,
  pods: readonly Pod[],
  client: Client,
): Promise<string | undefined> {
  const missing = missingPods(statefulSet, pods);
  if (statefulSet === undefined || missing.length === 0) return undefined;
  const { namespace, uid } = statefulSet.metadata;
  const fieldSelector = `involvedObject.uid=${uid},reason=FailedCreate`;
  // A failure to read Events must not stop the reconcile.
  const events = await client.list(Event, { namespace, fieldSelector }).catch(() => []);
  const [latest] = events
    .filter(({ message }) => missing.some((name) => message?.includes(` Pod ${name} `)))
    .toSorted((left, right) => (right.lastTimestamp ?? "").localeCompare(left.lastTimestamp ?? ""));
  return latest?.message?.replace("(combined from similar events): ", "");
}
