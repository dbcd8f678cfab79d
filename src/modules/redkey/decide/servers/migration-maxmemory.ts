/**
 * The keys of a full server need a little more than its maxmemory while they arrive in another. So the target of a move
 * is given more for as long as the step lasts, out of the room that is kept for a fork.
 */

import type { Observed, ReachablePod } from "../../observe/observed.ts";
import { maxmemoryFor, memoryLimitOf, sharesOf } from "../../redis-conf/memory.ts";
import type { NodeStep } from "../../topology/model/types.ts";
import { type Action, serverAction } from "../common/decision.ts";
import { liveConf } from "../objects/config-map.ts";

/** A slot that is half moved has to be finished, even if clients have taken the headroom of the move itself. */
const factors = { move: 1.25, finishSlots: 1.5 } as const;

export function raiseTargetMaxmemory(observed: Observed, step: NodeStep): Action[] {
  if (step.do !== "move" && step.do !== "finishSlots") return [];
  const moves = step.do === "move" ? step.moves : [step];
  const conf = liveConf(observed) ?? "";
  const usedBy = (uid: string): number => observed.reachable.find((pod) => pod.uid === uid)?.server.usedBytes ?? 0;
  return observed.reachable.flatMap((pod) => {
    const sources = moves.filter(({ to }) => to.uid === pod.uid).map(({ from }) => usedBy(from.uid));
    const { evicts, usedBytes, maxBytes } = pod.server;
    const isTight = sources.length > 0 && sources.reduce((sum, bytes) => sum + bytes, usedBytes) > 0.8 * maxBytes;
    const raisedBytes = raised(pod, conf, factors[step.do]);
    if (!isTight || evicts || maxBytes === 0 || !Number.isFinite(raisedBytes) || raisedBytes <= maxBytes) return [];
    return [serverAction({ do: "configure", pod, pairs: [["maxmemory", String(raisedBytes)]] })];
  });
}

/** The maxmemory that a server with headroom is to have now; `undefined` if it has none. */
export function maxmemoryAfterRaise(pod: ReachablePod, conf: string): number | undefined {
  const { maxBytes } = pod.server;
  if (!Object.values(factors).some((factor) => maxBytes === raised(pod, conf, factor))) return undefined;
  return pod.node?.runningMigrations ? maxBytes : maxmemoryFor(conf, memoryLimitOf(pod.object.spec));
}

function raised({ object }: ReachablePod, conf: string, factor: number): number {
  const limitBytes = memoryLimitOf(object.spec);
  const ceilingBytes = limitBytes === undefined ? Number.POSITIVE_INFINITY : sharesOf(limitBytes).ceilingBytes;
  return Math.floor(Math.min(maxmemoryFor(conf, limitBytes) * factor, ceilingBytes));
}
