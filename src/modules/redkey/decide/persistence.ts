/**
 * A server starts from the file that its config names, and starts empty if that one has not been written. So it changes
 * between append-only file and snapshots while it runs, and redis.conf follows only once the new file is whole.
 */
import { redisConf, valueIn } from "../objects/conf.ts";
import { isAppendOnly, takesSnapshots } from "../objects/data-files.ts";
import { isEphemeral } from "../objects/revision-spec.ts";
import type { Observation, Reachable } from "../observe/observation.ts";
import { type Action, acting, type Decision, onServer, sameStage } from "./decision.ts";
import { liveConf } from "./objects.ts";
import { holdsAllKeys } from "./servers.ts";

export function switchPersistence(observation: Observation): Decision | undefined {
  const { spec, isApplied, reachable, pods } = observation;
  const [conf, file] = [redisConf(spec), liveConf(observation)];
  if (isEphemeral(spec) || file === undefined || !pods.some(({ isRunning }) => isRunning)) return undefined;
  const wanted = isAppendOnly(conf);
  // An append-only file that someone has turned on by hand does no harm.
  const behind = reachable.filter(({ server }) => server.isAppendOnly !== wanted && (wanted || !isApplied));
  const switching = acting(
    observation,
    behind.filter(({ isLoading }) => !isLoading).flatMap((pod) => switchTo(conf, pod)),
  );
  if (switching !== undefined || isAppendOnly(file) === wanted) return switching;

  const waiting = { is: "waiting", ...sameStage(observation), actions: [], reason: "SwitchingPersistence" } as const;
  if (!holdsAllKeys(observation)) return { ...waiting, message: "Waiting for every primary to answer" };
  const busy = reachable.find(
    ({ server }) => server.diskFailure ?? (wanted ? server.isRewriting : server.isSnapshotting),
  );
  const work = busy?.server.diskFailure ?? (wanted ? "write its append-only file" : "save its snapshot");
  return busy && { ...waiting, message: `Waiting for ${busy.name} to ${work}` };
}

function switchTo(conf: string, pod: Reachable): Action[] {
  if (isAppendOnly(conf)) return [onServer({ do: "configure", pod, pairs: [["appendonly", "yes"]] })];
  const save = valueIn(conf, "save");
  const pairs = [...(save === undefined ? [] : [["save", save] as const]), ["appendonly", "no"] as const];
  return [
    onServer({ do: "configure", pod, pairs }),
    ...(takesSnapshots(conf) ? [onServer({ do: "snapshot", pod })] : []),
  ];
}
