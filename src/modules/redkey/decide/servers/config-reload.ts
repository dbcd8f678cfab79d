/** Changes to redis.conf, and whether servers can take them while they run. */
import type { JsonObject } from "../../../../formats/json.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observed } from "../../observe/observed.ts";
import type { ConfigPairs } from "../../redis/steps/config-set.ts";
import { type ConfigChange, configChange } from "../../redis-conf/change.ts";
import { redisConf, withAuthLines } from "../../redis-conf/conf.ts";
import type { Action } from "../common/decision.ts";
import { liveConf, writeConfigFile } from "../kubernetes/config-map.ts";

export function keepsConfig(previousSpec: RevisionSpec, after: RevisionSpec): boolean {
  return configChange(redisConf(previousSpec), redisConf(after)).is === "none";
}

/** Compares with both the ConfigMap and the last applied spec, since an interrupted reload may have changed either. */
export function pendingChange(observed: Observed): ConfigChange {
  const { spec, previousSpec, abandoned, history } = observed;
  if (history.immutableDirective !== undefined) return { is: "restart", directives: [history.immutableDirective] };
  // An undone upgrade needs no reload: its config reached only its new pods, which are now outdated.
  const isUndone =
    previousSpec !== undefined &&
    abandoned.length > 0 &&
    [{ spec, status: undefined }, ...abandoned].every(
      (one) => one.status?.upgrade || keepsConfig(previousSpec, one.spec),
    );
  if (isUndone) return { is: "none" };
  const file = liveConf(observed);
  const changes = [file && withAuthLines(file), previousSpec && redisConf(previousSpec)].flatMap((text) =>
    text === undefined ? [] : [configChange(text, redisConf(spec))],
  );
  const pairs = new Map(changes.flatMap((change) => (change.is === "live" ? change.pairs : [])));
  return (
    changes.find(({ is }) => is === "restart") ?? (pairs.size > 0 ? { is: "live", pairs: [...pairs] } : { is: "none" })
  );
}

/** Reloads the servers that have not had the change, including any that restarted. It waits until every pod answers. */
export function reload(observed: Observed, template: JsonObject, pairs: ConfigPairs): Action[] {
  const { spec, pods, reachable, history } = observed;
  // A replica first, if there is one: a mistake does the least harm there.
  const pending = reachable
    .filter(({ server }) => !history.reloaded.has(server.runId))
    .sort((left, right) => Number(!left.server.replication) - Number(!right.server.replication));
  if (pending.length === 0 || reachable.length < pods.length) return [];
  return [{ do: "reload", pods: pending, pairs, file: writeConfigFile(observed, template, redisConf(spec)) }];
}
