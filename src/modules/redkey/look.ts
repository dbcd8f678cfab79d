import { messageOf } from "../../formats/text.ts";
import type { Pod, StatefulSet } from "../../kube/kinds.ts";
import type { Cache } from "../../runtime/cache.ts";
import type { Fleet, Session } from "./nodes/fleet.ts";
import type { PodRef } from "./topology/contract.ts";
import { isCaughtUp, isRunning, ordinalOf, type Sight } from "./turn.ts";
import { byOwner, Pods } from "./watched.ts";

const hopeless = /^(ErrImage(Never)?Pull|ImagePullBackOff|InvalidImageName|(Create|Run)Container\w*Error)$/;

/** Asks every server. A pod is ours by its owner's UID, never by its labels alone. */
export async function look(
  statefulSet: StatefulSet | undefined,
  cache: Cache,
  fleet: Fleet,
  session: Session,
): Promise<Sight> {
  const own = statefulSet === undefined ? [] : cache.byIndex<Pod>(Pods, byOwner, statefulSet.metadata.uid);
  const pods = own.sort((left, right) => ordinalOf(left) - ordinalOf(right));
  const refs = pods.flatMap((pod): PodRef[] => {
    const { name, uid } = pod.metadata;
    // A pod that has stopped keeps its address in its status, though another may have it by now.
    return pod.status?.podIP && isRunning(pod) ? [{ name, uid, ordinal: ordinalOf(pod), ip: pod.status.podIP }] : [];
  });
  const answers = await fleet.observe(refs, session);
  const reached = refs.flatMap((ref) => {
    const answer = answers.get(ref.name);
    return answer === undefined || answer instanceof Error ? [] : [{ ...ref, ...answer }];
  });
  const views = pods.map((pod) => ({
    name: pod.metadata.name,
    uid: pod.metadata.uid,
    ordinal: ordinalOf(pod),
    ip: pod.status?.podIP,
    host: pod.spec.nodeName,
    isTerminating: pod.metadata.deletionTimestamp !== undefined,
    isRunning: isRunning(pod),
    isOutdated:
      isCaughtUp(statefulSet) &&
      pod.metadata.labels?.["controller-revision-hash"] !== statefulSet?.status?.updateRevision,
    node: reached.find(({ uid }) => uid === pod.metadata.uid)?.node,
  }));
  const silent = pods.find(({ metadata }) => !reached.some(({ uid }) => uid === metadata.uid));
  return {
    statefulSet,
    pods,
    views,
    reached,
    silence: silent && `${silent.metadata.name}: ${whySilent(silent, answers.get(silent.metadata.name))}`,
    failure: pods.flatMap((pod, index) => (views[index]?.isOutdated ? [] : (whyFailing(pod) ?? [])))[0],
  };
}

function whySilent({ status }: Pod, answer: unknown): string {
  if (answer instanceof Error) return messageOf(answer);
  const waiting = status?.containerStatuses?.find(({ state }) => state?.waiting)?.state?.waiting?.reason;
  return waiting ?? status?.conditions?.find(({ status: holds }) => holds === "False")?.reason ?? "it has not started";
}

function whyFailing({ metadata, status }: Pod): string | undefined {
  if (metadata.deletionTimestamp !== undefined) return undefined;
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  for (const { name, state, lastState, restartCount } of containers) {
    const { reason = "", message = reason } = state?.waiting ?? {};
    const exitCode = (state?.terminated ?? lastState?.terminated)?.exitCode;
    const isCrashing = reason === "CrashLoopBackOff" || (state?.terminated?.exitCode && restartCount > 0);
    if (isCrashing) return `container ${name} of ${metadata.name} keeps exiting with code ${exitCode}; see its log`;
    if (hopeless.test(reason)) return `container ${name} of ${metadata.name} cannot start: ${message}`;
  }
  return undefined;
}
