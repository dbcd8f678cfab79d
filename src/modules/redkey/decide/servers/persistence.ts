/**
 * Switches between AOF and RDB persistence. A server starts empty if the file that redis.conf names does not exist. So
 * the new kind is enabled live, redis.conf changes once the new file is complete, and the old kind is disabled last.
 */
import type { JsonObject } from "../../../../formats/json.ts";
import { isEphemeral } from "../../api/revision-spec.ts";
import type { Observed, ReachablePod } from "../../observe/observed.ts";
import { valueIn } from "../../redis-conf/change.ts";
import { redisConf } from "../../redis-conf/conf.ts";
import { isAppendOnly, takesSnapshots } from "../../redis-conf/data-files.ts";
import { type Action, currentStage, type Decision, decisionToAct, serverAction } from "../common/decision.ts";
import { holdsAllKeys } from "../common/planner-input.ts";
import { liveConf, writeConfigFile } from "../kubernetes/config-map.ts";

type Kind = "append-only file" | "snapshot" | "none";

/** Redis's default for `save`. */
const defaultSavePoints = "3600 1 300 100 60 10000";

export function switchPersistence(observed: Observed, template: JsonObject): Decision | undefined {
  const { spec, isApplied, reachable, pods, history } = observed;
  const [conf, file] = [redisConf(spec), liveConf(observed)];
  if (isEphemeral(spec) || file === undefined || !pods.some(({ isRunning }) => isRunning)) return undefined;
  const wanted = kindIn(conf);
  const loaded = reachable.filter(({ isLoading }) => !isLoading);
  if (kindIn(file) === wanted) {
    // An append-only file that someone has turned on by hand does no harm.
    const needless = isApplied || isAppendOnly(conf) ? [] : loaded.filter(({ server }) => server.isAppendOnly);
    // After a restore of etcd, redis.conf may expect a snapshot that these servers no longer write.
    const unsaved = isApplied && wanted === "snapshot" ? loaded.filter(({ server }) => server.config.save === "") : [];
    return decisionToAct(observed, [
      ...needless.map((pod) => setAppendOnly(pod, "no")),
      ...unsaved.map((pod): Action => ({ do: "snapshot", pod, save: valueIn(conf, "save") ?? defaultSavePoints })),
    ]);
  }

  const save = valueIn(conf, "save") ?? (takesSnapshots(file) ? undefined : defaultSavePoints);
  const starts = loaded.flatMap((pod): Action[] => {
    if (wanted === "append-only file") return pod.server.isAppendOnly ? [] : [setAppendOnly(pod, "yes")];
    return wanted === "snapshot" && !history.snapshotted.has(pod.server.runId) ? [{ do: "snapshot", pod, save }] : [];
  });
  const lines = isAppendOnly(conf)
    ? "appendonly yes\n"
    : `appendonly no\n${save === undefined ? "" : `save ""\n${save && `save ${save}\n`}`}`;
  return (
    decisionToAct(observed, starts) ??
    awaitFiles(observed, wanted) ??
    decisionToAct(observed, writeConfigFile(observed, template, `${file}${lines}`))
  );
}

function setAppendOnly(pod: ReachablePod, value: "yes" | "no"): Action {
  return serverAction({ do: "configure", pod, pairs: [["appendonly", value]] });
}

function kindIn(conf: string): Kind {
  return isAppendOnly(conf) ? "append-only file" : takesSnapshots(conf) ? "snapshot" : "none";
}

function awaitFiles(observed: Observed, kind: Kind): Decision | undefined {
  const waiting = { is: "waiting", ...currentStage(observed), actions: [], reason: "SwitchingPersistence" } as const;
  if (kind === "none") return undefined;
  if (!holdsAllKeys(observed)) return { ...waiting, message: "Waiting for every primary to answer" };
  const busy = observed.reachable.find(
    ({ server }) => server.diskFailure !== undefined || server.isRewriting || server.isSnapshotting,
  );
  return (
    busy && { ...waiting, message: `Waiting for ${busy.name} to ${busy.server.diskFailure ?? `write its ${kind}`}` }
  );
}
