/** Runs the planner for `mode: replication`, and turns its next step into a decision. */

import type { Pod } from "../../../../kube/objects/kinds.ts";
import { clientPort, replicaLabel } from "../../api/names.ts";
import type { Observed } from "../../observe/observed.ts";
import { serverStartOf, servingOrdinal } from "../../observe/pods.ts";
import { valueIn } from "../../redis-conf/change.ts";
import { replicationConfig, syncGateOpeningConfig } from "../../redis-conf/managed-lines.ts";
import type { Stage as PlanStage, PodRef } from "../../topology/model/types.ts";
import {
  detachedPort,
  type GroupPod,
  type GroupServer,
  type GroupStep,
  type Release,
  type ReplicaLabel,
  type ReplicationGroup,
} from "../../topology/replication/group.ts";
import { planReplication } from "../../topology/replication/plan.ts";
import {
  type Action,
  type Decision,
  deleteAction,
  finished,
  optional,
  patchMetadataAction,
  resizeAction,
  serverAction,
} from "../common/decision.ts";
import { decisionToWait, stageOf, substatuses, waitingForPods } from "../common/progress.ts";
import { isDurable, podsToRecreate } from "../common/spec-change.ts";
import { liveConf } from "../kubernetes/config-map.ts";
import { selectPod } from "../kubernetes/owned-objects.ts";

/** How often the former primary's clients are disconnected while nodes may still send new ones there. */
const dropEveryMs = 100;

export function decideReplication(observed: Observed, group: ReplicationGroup): Decision {
  const step = planReplication(group);
  const decision = decisionForStep(observed, step, group);
  if (!group.isSwitching) return decision;
  // A client that stays on a replica gets READONLY for ever, and few reconnect for that.
  const former = observed.reachable.filter(
    ({ ordinal, object }) => ordinal !== group.servingOrdinal && object.metadata.labels?.[replicaLabel] !== "readable",
  );
  const drops = optional(former.map((pod) => serverAction({ do: "dropClients", pod })));
  return { ...decision, actions: [...drops, ...decision.actions], dueMs: observed.nowMs + dropEveryMs };
}

function decisionForStep(observed: Observed, step: GroupStep, group: ReplicationGroup): Decision {
  const stage = stages[step.do];
  const stageFields = { ...stageOf(observed, stage), ...(group.upgrade && { substatus: substatuses[stage] }) };
  const acted = (...actions: Action[]): Decision => ({ is: "acted", ...stageFields, actions, isPlanned: true });
  const objectOf = ({ uid }: { uid: string }): Pod[] =>
    observed.pods.flatMap((pod) => (pod.uid === uid ? [pod.object] : []));
  const label = (pod: GroupPod, value: ReplicaLabel | undefined): Action[] =>
    objectOf(pod).map((object) => patchMetadataAction(object, { labels: { [replicaLabel]: value ?? null } }));
  const release = ({ unlabel, unfence }: Release = { unlabel: [], unfence: undefined }): Action[] => [
    ...unlabel.flatMap((pod) => label(pod, undefined)),
    ...(unfence ? [setFence(unfence, false, observed)] : []),
  ];
  switch (step.do) {
    case "done":
      return observed.isApplied || observed.pods.every(({ isReady }) => isReady)
        ? finished
        : { ...waitingForPods(observed), isPlanned: true };
    case "wait":
      return decisionToWait(observed, step, stageFields);
    case "resize":
      return acted(...release(step.release), ...resizeAction(observed, step.size));
    case "replace":
      return acted(...release(step.release), ...objectOf(step.pod).flatMap((object) => deleteAction(object)));
    case "follow":
      return acted(
        ...step.pods.flatMap((pod) => [
          serverAction({ do: "follow", pod, host: step.primary.ip, port: clientPort }),
          ...(pod.server.replication ? [] : [serverAction({ do: "dropClients", pod })]),
        ]),
      );
    case "detach":
      return acted(
        ...step.pods.map((pod) => serverAction({ do: "follow", pod, host: "127.0.0.1", port: detachedPort })),
      );
    case "fence":
      return acted(setFence(step.pod, true, observed));
    case "label": {
      // The operator may have been away while a former primary's clients should have been disconnected.
      const joining = observed.reachable.filter(({ uid }) =>
        step.labels.some(([pod, value]) => pod.uid === uid && value === "readable"),
      );
      return acted(
        ...joining.map((pod) => serverAction({ do: "dropClients", pod })),
        ...step.labels.flatMap(([pod, value]) => label(pod, value)),
        ...release({ unlabel: [], unfence: step.unfence }),
      );
    }
    case "switchOver": {
      const actions = [setFence(step.to, true, observed), serverAction(step), ...selectPod(observed, step.to.name)];
      return { ...acted(...actions), receivers: [step.to.uid] };
    }
    case "promote":
      return {
        ...acted(...promote(step.pod, observed)),
        receivers: [step.pod.uid],
        loss: lossInPromotion(step.pod, observed),
      };
  }
}

const stages: Readonly<Record<GroupStep["do"], PlanStage>> = {
  done: "verifying",
  wait: "pods",
  resize: "pods",
  replace: "recycling",
  follow: "attaching",
  label: "attaching",
  fence: "attaching",
  detach: "failingOver",
  switchOver: "failingOver",
  promote: "failingOver",
};

/** The Service comes first: it is the record of which server is the primary. */
function promote(pod: GroupServer, observed: Observed): Action[] {
  const lost = observed.pods.find(({ ordinal }) => ordinal === servingOrdinal(observed) && ordinal !== pod.ordinal);
  const message = `${pod.name} takes over from ${observed.redkey.metadata.name}-${servingOrdinal(observed)}`;
  const isMove = pod.ordinal !== servingOrdinal(observed);
  const notice = { type: "Warning", reason: "TakingOver", message } as const;
  const opening = pod.server.isSyncGated ? syncGateOpeningConfig(liveConf(observed) ?? "") : [];
  return [
    ...(isMove ? selectPod(observed, pod.name) : []),
    ...(opening.length > 0 ? [serverAction({ do: "configure", pod, pairs: opening })] : []),
    setFence(pod, true, observed),
    serverAction({ do: "promote", pod }),
    ...(isMove && pod.server.replication ? [{ do: "recordEvent", notice } as const] : []),
    // Keelson cannot reach it to disconnect its clients, so its kubelet is asked to stop it.
    ...(lost?.isRunning && !lost.server ? optional([{ do: "delete", object: lost.object, graceSeconds: 1 }]) : []),
  ];
}

function setFence(pod: PodRef, isUp: boolean, observed: Observed): Action {
  const conf = observed.spec.redisConfig ?? "";
  const needed = Math.max(Number(isUp), Number(valueIn(conf, "min-replicas-to-write") ?? 0));
  return serverAction({
    do: "configure",
    pod,
    pairs: [...replicationConfig(conf), ["min-replicas-to-write", `${needed}`]],
  });
}

/** Reports the loss if an empty server becomes the primary of a Redkey in memory that had keys. */
function lossInPromotion({ name, server }: GroupServer, observed: Observed): string | undefined {
  const { spec, previousSpec, isApplied, pods } = observed;
  const running = isApplied ? spec : previousSpec;
  const hasRestarted = server.isSyncGated || server.replication?.downSeconds === -1;
  if (!running || isDurable(running) || podsToRecreate(observed) || !hasRestarted || server.keys > 0) return undefined;
  const started = pods.flatMap((pod) => (pod.name === name ? [serverStartOf(pod.object)] : []));
  return `${name} has restarted with no copy elsewhere, so its keys from before ${started} are lost`;
}
