/** Changes to redis.conf, and whether servers can take them while they run. */
import type { JsonObject } from "../../../../formats/json.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observation } from "../../observe/observed.ts";
import type { ConfigPairs } from "../../redis/steps/config-set.ts";
import { type ConfigChange, configChange } from "../../redis-conf/change.ts";
import { redisConf, withAuthLines } from "../../redis-conf/conf.ts";
import type { Action } from "../common/decision.ts";
import { liveConf, writeConfigFile } from "../objects/config-map.ts";

export function keepsConfig(before: RevisionSpec, after: RevisionSpec): boolean {
  return configChange(redisConf(before), redisConf(after)).is === "none";
}

/** From both the file and the last applied spec, since a reload may have been cut short on either side of the file. */
export function pendingChange(observation: Observation): ConfigChange {
  const { spec, before, abandoned, memory } = observation;
  if (memory.immutableDirective !== undefined) return { is: "restart", directives: [memory.immutableDirective] };
  // The config of an upgrade reaches only the pods that it makes, and those are outdated once it is undone.
  const isUndone =
    before !== undefined &&
    abandoned.length > 0 &&
    [{ spec, status: undefined }, ...abandoned].every((one) => one.status?.upgrade || keepsConfig(before, one.spec));
  if (isUndone) return { is: "none" };
  const file = liveConf(observation);
  const changes = [file && withAuthLines(file), before && redisConf(before)].flatMap((text) =>
    text === undefined ? [] : [configChange(text, redisConf(spec))],
  );
  const pairs = new Map(changes.flatMap((change) => (change.is === "live" ? change.pairs : [])));
  return (
    changes.find(({ is }) => is === "restart") ?? (pairs.size > 0 ? { is: "live", pairs: [...pairs] } : { is: "none" })
  );
}

/** For the servers that have not had it, which a restart makes any of them. It waits until every pod answers. */
export function reload(observation: Observation, template: JsonObject, pairs: ConfigPairs): Action[] {
  const { spec, pods, reachable, memory } = observation;
  // A replica first, if there is one: a mistake does the least harm there.
  const pending = reachable
    .filter(({ server }) => !memory.reloaded.has(server.runId))
    .sort((left, right) => Number(!left.server.replication) - Number(!right.server.replication));
  if (pending.length === 0 || reachable.length < pods.length) return [];
  return [{ do: "reload", pods: pending, pairs, file: writeConfigFile(observation, template, redisConf(spec)) }];
}
