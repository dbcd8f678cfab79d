/** Takes the active revision one step on: auth, then objects, then size, then pods. The first thing amiss is dealt with. */
import type { JsonObject } from "../../formats/json.ts";
import { syncAuth } from "./auth.ts";
import { directionOf, sizeOf } from "./change.ts";
import { hasSmallTemplate } from "./claims.ts";
import { Halt } from "./halt.ts";
import { configProblem, redisConf, withAuthLines } from "./objects/conf.ts";
import { askForGracefulExit, type ConfigChange, pendingChange, reload } from "./reload.ts";
import { beginUpgrade, mayWipe, replacePods } from "./replace.ts";
import { reshape, waitingForPods } from "./reshape.ts";
import { finished, isCaughtUp, isRunning, type Progress, type Turn, type Wanted } from "./turn.ts";
import { ConfigMaps } from "./watched.ts";
import {
  claimNames,
  hasTemplate,
  orphansOf,
  replaceStuckPods,
  sizeForNew,
  writeConfigFile,
  writeServiceAndBudget,
  writeStatefulSet,
} from "./workload.ts";

export async function advance(turn: Turn, wanted: Wanted): Promise<Progress & { overlapEndsMs?: number }> {
  const problem = configProblem(turn.spec.redisConfig ?? "", turn.spec);
  if (problem !== undefined) throw new Halt("InvalidSpec", `config: ${problem}`);
  await claimNames(turn);
  const overlapEndsMs = await syncAuth(turn, wanted.password);
  return { ...(await advanceServers(turn, wanted)), overlapEndsMs };
}

async function advanceServers(turn: Turn, wanted: Wanted): Promise<Progress> {
  const { spec, before, isApplied, active, owned, sight } = turn;
  const { template } = wanted;
  const file = owned.get(ConfigMaps)?.data?.["redis.conf"];
  const hasServers = [...orphansOf(turn), ...sight.pods].some(isRunning);
  // With no server to disturb, or leave to replace them all, the objects simply follow the spec.
  const isFree = isApplied || active.status?.wipes !== undefined || active.status?.upgrade !== undefined || !hasServers;
  const change = isFree ? ({ is: "none" } as const) : pendingChange(turn, file);
  const replacing = isFree ? undefined : await beginReplacing(turn, template, change);
  if (replacing !== undefined) return replacing;

  await writeServiceAndBudget(turn);
  await writeConfigFile(turn, wanted, file === undefined || change.is === "none" ? redisConf(spec) : file);
  const unsettled = await settleStatefulSet(turn, template);
  if (unsettled !== undefined) return unsettled;
  await replaceStuckPods(turn);
  await askForGracefulExit(turn);

  const keepsShape =
    before !== undefined &&
    directionOf(before, spec) === undefined &&
    sight.statefulSet?.spec.replicas === sizeOf(spec);
  if (!isFree && keepsShape && change.is === "none") return finished;
  if (change.is !== "live") return reshape(turn, template);
  const reloadOrReplace = async (): Promise<Progress | undefined> => {
    const immutable = await reload(turn, change.pairs, () => writeConfigFile(turn, wanted, redisConf(spec)));
    return immutable === undefined
      ? undefined
      : replacePods(turn, template, `a running server cannot change ${immutable}`);
  };
  // At once, as a higher limit may be what the next step needs; and at the end, for servers that have started since.
  const isNew = withAuthLines(file ?? "") !== redisConf(spec) || active.status?.status === "Error";
  const progress =
    (isNew && sight.silence === undefined ? await reloadOrReplace() : undefined) ?? (await reshape(turn, template));
  return progress.is === "done" ? ((await reloadOrReplace()) ?? progress) : progress;
}

async function beginReplacing(turn: Turn, template: JsonObject, change: ConfigChange): Promise<Progress | undefined> {
  const { spec, before, sight, abandoned } = turn;
  if (sight.statefulSet === undefined) return undefined;
  if (before?.primaries !== spec.primaries && mayWipe(turn))
    return replacePods(turn, template, "the number of primaries changes");
  if (!hasTemplate(sight.statefulSet, template)) return replacePods(turn, template, "the pod template changes");
  if (change.is === "restart")
    return replacePods(turn, template, `a running server cannot take the change of ${change.directives.join(", ")}`);
  const isMixed = sight.views.some(({ isOutdated, isRunning }) => isOutdated && isRunning);
  return isMixed && abandoned.some(({ status }) => status?.upgrade) ? beginUpgrade(turn, template) : undefined;
}

/** Resolves to nothing once it is as the revision says, owns its pods, and has none left that is to be wiped. */
async function settleStatefulSet(turn: Turn, template: JsonObject): Promise<Progress | undefined> {
  const { spec, before, isApplied, active, owned, sight } = turn;
  const { statefulSet, pods } = sight;
  const wipes = isApplied ? undefined : active.status?.wipes;
  const doomed = pods.filter(({ metadata }) => wipes?.includes(metadata.uid));
  const isFastScale = wipes !== undefined && before !== undefined && before.primaries !== spec.primaries;
  const waiting = waitingForPods(turn);
  const { status } = waiting;
  if (statefulSet?.metadata.deletionTimestamp !== undefined || (statefulSet && isFastScale && doomed.length > 0)) {
    await owned.delete(statefulSet, "Foreground");
    return { ...waiting, substatus: "DeletingStatefulSet" };
  }
  if (statefulSet === undefined) {
    await writeStatefulSet(turn, template, sizeForNew(turn));
    return { is: "acted", status, substatus: isFastScale ? "RecreatingCluster" : waiting.substatus };
  }
  if (hasSmallTemplate(statefulSet, spec)) {
    await owned.delete(statefulSet, "Orphan");
    return { is: "acted", status, substatus: "DeletingStatefulSet" };
  }
  if (await writeStatefulSet(turn, template, statefulSet.spec.replicas ?? 0))
    return isApplied ? { ...waiting, substatus: "" } : waiting;
  // A pod that is deleted before the StatefulSet has caught up comes back with the old template.
  if (orphansOf(turn).some(isRunning) || (!isApplied && !isCaughtUp(statefulSet))) return waiting;
  for (const pod of doomed) await owned.delete(pod);
  return doomed.length > 0 ? waiting : undefined;
}
