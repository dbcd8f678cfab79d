/** Takes the active revision one step on: auth, then objects, then size, then config. The first thing amiss is dealt with. */
import type { JsonObject } from "../../formats/json.ts";
import { syncAuth } from "./auth.ts";
import { allowsWipe, directionOf, sizeOf } from "./change.ts";
import { hasSmallTemplate } from "./claims.ts";
import { Halt } from "./halt.ts";
import { configProblem, redisConf } from "./objects/conf.ts";
import { podTemplateOf } from "./objects/pod-template.ts";
import { askForGracefulExit, pendingChange, reload } from "./reload.ts";
import { reshape, wordsFor } from "./reshape.ts";
import { isRunning, type Progress, type Turn } from "./turn.ts";
import { ConfigMaps } from "./watched.ts";
import {
  claimNames,
  hasTemplate,
  orphansOf,
  rendered,
  replaceStuckPods,
  sizeForNew,
  tryTemplate,
  writeConfigFile,
  writeServiceAndBudget,
  writeStatefulSet,
} from "./workload.ts";

export function pinFor({
  redkey,
  spec,
  site,
}: Pick<Turn, "redkey" | "spec" | "site">): NonNullable<Progress["record"]>["pinned"] {
  return { version: 1, podTemplate: rendered(() => podTemplateOf(redkey.metadata.name, spec, site)) };
}

export async function advance(
  turn: Turn,
  template: JsonObject,
  password: string | undefined,
): Promise<Progress & { overlapEndsMs?: number }> {
  const problem = configProblem(turn.spec.redisConfig ?? "", turn.spec);
  if (problem !== undefined) throw new Halt("InvalidSpec", `config: ${problem}`);
  await claimNames(turn);
  const overlapEndsMs = await syncAuth(turn, password);
  return { ...(await advanceServers(turn, template)), overlapEndsMs };
}

async function advanceServers(turn: Turn, template: JsonObject): Promise<Progress> {
  const { spec, before, isApplied, active, owned, sight } = turn;
  const { statefulSet, pods } = sight;
  const wipes = isApplied ? undefined : active.status?.wipes;
  const file = owned.get(ConfigMaps)?.data?.["redis.conf"];
  const hasOrphans = orphansOf(turn).some(isRunning);
  const hasServers = hasOrphans || pods.some(isRunning);
  // With no server to disturb, or leave to replace them all, the objects simply follow the spec.
  const isFree = isApplied || wipes !== undefined || !hasServers;
  const change = isFree ? ({ is: "none" } as const) : pendingChange(turn, file);
  if (!isFree && statefulSet !== undefined) {
    const isResized = before !== undefined && before.primaries !== spec.primaries;
    if (isResized && mayWipe(turn)) return announceRestart(turn, "the number of primaries changes");
    if (!hasTemplate(statefulSet, template)) return announceRestart(turn, "the pod template changes");
    if (change.is === "restart")
      return announceRestart(turn, `a running server cannot unset ${change.directives.join(", ")}`);
  }

  await writeServiceAndBudget(turn);
  await writeConfigFile(turn, isFree || file === undefined || change.is === "none" ? redisConf(spec) : file);
  const doomed = pods.filter(({ metadata }) => wipes?.includes(metadata.uid));
  const isFastScale = wipes !== undefined && before !== undefined && before.primaries !== spec.primaries;
  const { status } = wordsFor(turn, "pods");
  if (statefulSet?.metadata.deletionTimestamp !== undefined || (statefulSet && isFastScale && doomed.length > 0)) {
    await owned.delete(statefulSet, "Foreground");
    return { is: "waiting", status, substatus: "DeletingStatefulSet", reason: "WaitingForPods" };
  }
  if (statefulSet === undefined) {
    await writeStatefulSet(turn, template, sizeForNew(turn));
    return { is: "acted", status, substatus: isFastScale ? "RecreatingCluster" : wordsFor(turn, "pods").substatus };
  }
  if (hasSmallTemplate(statefulSet, spec)) {
    await owned.delete(statefulSet, "Orphan");
    return { is: "acted", status, substatus: "DeletingStatefulSet" };
  }
  const waiting = { is: "waiting", ...wordsFor(turn, "pods"), reason: "WaitingForPods" } as const;
  if (await writeStatefulSet(turn, template, statefulSet.spec.replicas ?? 0))
    return isApplied ? { ...waiting, substatus: "" } : waiting;
  if (hasOrphans) return waiting;
  if (doomed.length > 0) {
    // Or they would come back with the old template.
    if (statefulSet.status?.observedGeneration === statefulSet.metadata.generation)
      for (const pod of doomed) await owned.delete(pod);
    return waiting;
  }
  await replaceStuckPods(turn);
  await askForGracefulExit(turn);

  const keepsShape =
    before !== undefined && directionOf(before, spec) === undefined && statefulSet.spec.replicas === sizeOf(spec);
  if (!isApplied && !isFree && keepsShape && change.is === "none")
    return { is: "done", status: "Ready", substatus: "" };
  const progress = await reshape(turn, template);
  if (progress.is !== "done" || change.is !== "live") return progress;
  const immutable = await reload(turn, change.pairs, () => writeConfigFile(turn, redisConf(spec)));
  return immutable === undefined ? progress : announceRestart(turn, `a running server cannot change ${immutable}`);
}

function mayWipe({ spec, before, sight }: Turn): boolean {
  return (
    before !== undefined &&
    allowsWipe(before, spec) &&
    sight.reached.every(({ node }) => node?.replication === undefined)
  );
}

/** Says which pods are to go, in an Event and on the revision, and leaves their going to the next turn. */
async function announceRestart(turn: Turn, why: string): Promise<Progress> {
  const { spec, before, sight, context, active } = turn;
  const holdsNothing =
    sight.reached.length === sight.pods.filter(isRunning).length && sight.reached.every(({ node }) => node?.keys === 0);
  const isUnformed = before === undefined && (!spec.ephemeral || holdsNothing);
  if (!mayWipe(turn) && spec.mode !== "standalone" && !isUnformed)
    throw new Halt(
      "UpgradeUnsupported",
      `${why}, and Keelson cannot replace the pods of a cluster that keeps its keys; undo that edit`,
    );
  await tryTemplate(
    turn,
    rendered(() => podTemplateOf(turn.redkey.metadata.name, spec, turn.site)),
  );
  if (spec.ephemeral && !isUnformed) {
    const message = `Every key is about to be lost: ${why}, so revision ${spec.sequence} replaces all pods${spec.mode === "standalone" ? "" : ", as purgeKeysOnRebalance allows"}`;
    context.notify({ type: "Warning", reason: "WipingData", message, once: active.metadata.uid });
  }
  const isResized = before !== undefined && before.primaries !== spec.primaries;
  const keepsTemplate = isResized && pendingChange(turn, undefined).is === "none";
  const record = {
    wipes: sight.pods.map(({ metadata }) => metadata.uid),
    ...(!keepsTemplate && { pinned: pinFor(turn) }),
  };
  const status = before === undefined ? "Initializing" : (directionOf(before, spec) ?? "Upgrading");
  return { is: "acted", status, substatus: isResized ? "DeletingStatefulSet" : before ? "FastUpgrading" : "", record };
}
