/** Chooses how a revision replaces pods, and records that on it. The pods go from the next turn on. */
import type { JsonObject } from "../../formats/json.ts";
import { allowsWipe, directionOf, sizeOf, strategyOf } from "./change.ts";
import { affectsPods } from "./objects/pod-template.ts";
import { type Pinned, pinFor } from "./pin.ts";
import { keepsConfig, pendingChange } from "./reload.ts";
import { reshape, waitingForPods } from "./reshape.ts";
import { isCaughtUp, isRunning, type Progress, type Turn } from "./turn.ts";
import { ConfigMaps } from "./watched.ts";
import { liveTemplateOf, tryTemplate } from "./workload.ts";

const revisionAnnotation = "keelson.dev/config-revision";

/** Only for what this revision changes: one that undoes a failed upgrade promises no wipe. */
export function mayWipe({ spec, before, sight }: Turn): boolean {
  return (
    before !== undefined &&
    (before.primaries !== spec.primaries || affectsPods(before, spec) || !keepsConfig(before, spec)) &&
    allowsWipe(before, spec) &&
    sight.reached.every(({ node }) => node?.replication === undefined)
  );
}

export async function replacePods(turn: Turn, template: JsonObject, why: string): Promise<Progress> {
  const { spec, before, sight } = turn;
  const holdsNothing =
    sight.reached.length === sight.pods.filter(isRunning).length && sight.reached.every(({ node }) => node?.keys === 0);
  const isUnformed = before === undefined && holdsNothing;
  if (mayWipe(turn) || spec.mode === "standalone" || isUnformed) return replaceAll(turn, isUnformed ? undefined : why);
  return (await scaleFirst(turn)) ?? beginUpgrade(turn, template);
}

export async function beginUpgrade(turn: Turn, template: JsonObject): Promise<Progress> {
  const { spec, owned } = turn;
  const change = pendingChange(turn, owned.get(ConfigMaps)?.data?.["redis.conf"]);
  const pinned = change.is === "none" ? { version: 1, podTemplate: template } : pinForNewConfig(turn);
  await tryTemplate(turn, pinned.podTemplate);
  const upgrade = strategyOf(spec);
  return {
    is: "acted",
    status: "Upgrading",
    substatus: upgrade === "Failover" ? "RollingUpdate" : "AddingExtraNode",
    partition: spec.primaries - 1,
    record: { pinned, upgrade },
  };
}

/** `why` is for the warning, which a cluster that has never held keys does not need. */
async function replaceAll(turn: Turn, why: string | undefined): Promise<Progress> {
  const { spec, before, sight, context, active } = turn;
  const pinned = pinFor(turn);
  await tryTemplate(turn, pinned.podTemplate);
  if (spec.ephemeral && why !== undefined) {
    const leave = spec.mode === "standalone" ? "" : ", as purgeKeysOnRebalance allows";
    const message = `Every key is about to be lost: ${why}, so revision ${spec.sequence} replaces all pods${leave}`;
    context.notify({ type: "Warning", reason: "WipingData", message, once: active.metadata.uid });
  }
  const isResized = before !== undefined && before.primaries !== spec.primaries;
  const keepsTemplate = isResized && pendingChange(turn, undefined).is === "none";
  const record = { wipes: sight.pods.map(({ metadata }) => metadata.uid), ...(!keepsTemplate && { pinned }) };
  const status = before === undefined ? "Initializing" : (directionOf(before, spec) ?? "Upgrading");
  return { is: "acted", status, substatus: isResized ? "DeletingStatefulSet" : before ? "FastUpgrading" : "", record };
}

/**
 * While all pods are alike, since an old replica may not be able to follow a new primary. If an earlier upgrade has
 * left them mixed, its template may be the very thing that needs replacing.
 */
async function scaleFirst(turn: Turn): Promise<Progress | undefined> {
  const { spec, before, sight } = turn;
  const { statefulSet, views, failure } = sight;
  if (statefulSet === undefined || before === undefined) return undefined;
  if (directionOf(before, spec) === undefined && statefulSet.spec.replicas === sizeOf(spec)) return undefined;
  if (!isCaughtUp(statefulSet)) return waitingForPods(turn);
  if (failure !== undefined || views.some(({ isOutdated }) => isOutdated)) return undefined;
  const progress = await reshape(turn, liveTemplateOf(statefulSet));
  return progress.is === "done" ? undefined : progress;
}

/** The checksum cannot tell: a pod's is of the file that it started with, whatever has been set live since. */
function pinForNewConfig(turn: Turn): Pinned {
  const { version, podTemplate } = pinFor(turn);
  const metadata = podTemplate.metadata as JsonObject;
  const annotations = { ...(metadata.annotations as JsonObject), [revisionAnnotation]: String(turn.spec.sequence) };
  return { version, podTemplate: { ...podTemplate, metadata: { ...metadata, annotations } } };
}
