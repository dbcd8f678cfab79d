/** Changes to redis.conf that servers can take while they run. */
import { Halt } from "./halt.ts";
import { configChange, redisConf, withAuthLines } from "./objects/conf.ts";
import type { Turn } from "./turn.ts";

export type ConfigChange = ReturnType<typeof configChange>;

export function keepsConfig(before: Turn["spec"], after: Turn["spec"]): boolean {
  return configChange(redisConf(before), redisConf(after)).is === "none";
}

/** From both the file and the last applied spec, since a reload may have been cut short on either side of the file. */
export function pendingChange({ spec, before, abandoned }: Turn, file: string | undefined): ConfigChange {
  // The config of an upgrade reaches only the pods that it makes, and those are outdated once it is undone.
  const isUndone =
    before !== undefined &&
    abandoned.length > 0 &&
    [{ spec, status: undefined }, ...abandoned].every((one) => one.status?.upgrade || keepsConfig(before, one.spec));
  if (isUndone) return { is: "none" };
  const wanted = redisConf(spec);
  const changes = [file && withAuthLines(file), before && redisConf(before)].flatMap((text) =>
    text === undefined ? [] : [configChange(text, wanted)],
  );
  const pairs = new Map(changes.flatMap((change) => (change.is === "live" ? change.pairs : [])));
  return (
    changes.find(({ is }) => is === "restart") ?? (pairs.size > 0 ? { is: "live", pairs: [...pairs] } : { is: "none" })
  );
}

/** One server tries it first, all or nothing. Resolves to what calls for a restart instead, if anything does. */
export async function reload(
  { fleet, session, sight }: Turn,
  pairs: readonly (readonly [string, string])[],
  writeFile: () => Promise<unknown>,
): Promise<string | undefined> {
  // A replica, if there is one: a mistake does the least harm there.
  const servers = sight.reached.toSorted(
    (left, right) => Number(!left.node?.replication) - Number(!right.node?.replication),
  );
  for (const [index, pod] of servers.entries()) {
    const answer = await fleet.configSet(pod, pairs, session);
    if (answer.is === "needs-restart" && index === 0) return answer.directive ?? "a directive";
    if (answer.is !== "applied")
      throw new Halt("ConfigRejected", `${pod.name} rejects the change of config: ${answer.message}`);
    if (index === 0) await writeFile();
  }
  return undefined;
}

/** Valkey can hand its slots to a replica when its pod is deleted. Redis refuses the setting, so it is not in the file. */
export async function askForGracefulExit({ spec, fleet, session, sight, graceful }: Turn): Promise<void> {
  if (!spec.replicasPerPrimary || setsOwnExit(spec)) return;
  const lives = new Set<string>();
  for (const pod of sight.reached) {
    const restarts = sight.pods
      .find(({ metadata }) => metadata.uid === pod.uid)
      ?.status?.containerStatuses?.map(({ restartCount }) => restartCount);
    const life = `${pod.uid} ${restarts}`;
    lives.add(life);
    if (pod.node?.moves !== "valkey-atomic" || graceful.has(life)) continue;
    await fleet.configSet(pod, [["shutdown-on-sigterm", "failover"]], session);
    graceful.add(life);
  }
  for (const life of graceful) if (!lives.has(life)) graceful.delete(life);
}

/**
 * For when all pods go at once. A primary that hands over as it exits comes back unaware of that, and takes writes until
 * it meets its heir, which has none of them. A server that does not answer must not keep the others from going.
 */
export async function askToKeepRoles({ spec, before = spec, fleet, session, sight, graceful }: Turn): Promise<void> {
  if (setsOwnExit(before)) return;
  graceful.clear();
  const able = sight.reached.filter(({ node }) => node?.moves === "valkey-atomic");
  await Promise.allSettled(able.map((pod) => fleet.configSet(pod, [["shutdown-on-sigterm", "default"]], session)));
}

function setsOwnExit({ redisConfig }: Turn["spec"]): boolean {
  return /^\s*shutdown-on-sigterm\b/im.test(redisConfig ?? "");
}
