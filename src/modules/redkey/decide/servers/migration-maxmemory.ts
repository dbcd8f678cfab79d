/**
 * Raises the target's maxmemory during a slot migration, since arriving keys need more memory than they had at the
 * source. The extra comes out of the memory that is reserved for a fork.
 */

import type { Observed, ReachablePod } from "../../observe/observed.ts";
import { maxmemoryFor, memoryLimitOf, sharesOf } from "../../redis-conf/memory.ts";
import type { NodeStep } from "../../topology/model/types.ts";
import { type Action, serverAction } from "../common/decision.ts";
import { liveConf } from "../kubernetes/config-map.ts";

/** Higher for `finishSlots`: a half-moved slot must be finished even if clients have filled the first increase. */
const factors = { move: 1.25, finishSlots: 1.5 } as const;
/** The target's maxmemory is raised if it and the sources together use more than this share of it. */
const raiseAboveShare = 0.8;

export function raiseTargetMaxmemory(observed: Observed, step: NodeStep): Action[] {
  if (step.do !== "move" && step.do !== "finishSlots") return [];
  const moves = step.do === "move" ? step.moves : [step];
  const conf = liveConf(observed) ?? "";
  const usedBy = (uid: string): number => observed.reachable.find((pod) => pod.uid === uid)?.server.usedBytes ?? 0;
  return observed.reachable.flatMap((pod) => {
    const sources = moves.filter(({ to }) => to.uid === pod.uid).map(({ from }) => usedBy(from.uid));
    const { evicts, usedBytes, maxmemoryBytes } = pod.server;
    const isTight =
      sources.length > 0 && sources.reduce((sum, bytes) => sum + bytes, usedBytes) > raiseAboveShare * maxmemoryBytes;
    const raisedBytes = raised(pod, conf, factors[step.do]);
    if (!isTight || evicts || maxmemoryBytes === 0 || !Number.isFinite(raisedBytes) || raisedBytes <= maxmemoryBytes)
      return [];
    return [serverAction({ do: "configure", pod, pairs: [["maxmemory", String(raisedBytes)]] })];
  });
}

/** For a server whose maxmemory was raised: the value that it should have now. Otherwise `undefined`. */
export function maxmemoryAfterRaise(pod: ReachablePod, conf: string): number | undefined {
  const { maxmemoryBytes } = pod.server;
  if (!Object.values(factors).some((factor) => maxmemoryBytes === raised(pod, conf, factor))) return undefined;
  return pod.node?.runningMigrations ? maxmemoryBytes : maxmemoryFor(conf, memoryLimitOf(pod.object.spec));
}

function raised({ object }: ReachablePod, conf: string, factor: number): number {
  const limitBytes = memoryLimitOf(object.spec);
  const ceilingBytes = limitBytes === undefined ? Number.POSITIVE_INFINITY : sharesOf(limitBytes).ceilingBytes;
  return Math.floor(Math.min(maxmemoryFor(conf, limitBytes) * factor, ceilingBytes));
}
