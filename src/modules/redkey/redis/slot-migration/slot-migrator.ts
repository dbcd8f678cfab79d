import { pause } from "../../../../kube/async/timing.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { hasSlot, slotsIn } from "../../topology/model/slots.ts";
import type { Move } from "../../topology/model/types.ts";
import type { ClusterNodes } from "../protocol/cluster-nodes.ts";
import { copyLibraries } from "../steps/function-libraries.ts";
import { allAfterSettling, type StepContext } from "../steps/step-context.ts";
import { type AtomicCommands, atomicCommandsOf } from "./atomic-commands.ts";
import { type Attempts, moveAtomically } from "./atomic-move.ts";
import { endpointsOf, type MoveEndpoints, movePipelined } from "./pipelined-move.ts";

interface Route extends MoveEndpoints {
  readonly slots: readonly number[];
  /** Set only if both nodes support the same commands, and these would not replace the target's function libraries. */
  readonly atomicCommands: AtomicCommands | undefined;
}

const maxAtomicAttempts = 3;
const retryDelayMs = 200;
const gossipDelayMs = 20;
/** Enough for 30 s. With the default node timeout, any two nodes ping each other within 8. */
const maxEarlyStarts = 150;

/** Moves slots atomically where both nodes can, and falls back to MIGRATE after repeated failures. */
export class SlotMigrator {
  readonly #attempts = new Map<string, Attempts>();

  /** Resolves to the number of slots that were seen to change hands. */
  async move(moves: readonly Move[], context: StepContext): Promise<number> {
    let waiting = await withLibraries(await allAfterSettling(moves.map((move) => routeOf(move, context))), context);
    const wanted = new Set(waiting.map(routeKey));
    for (const key of this.#attempts.keys()) if (!wanted.has(key)) this.#attempts.delete(key);
    let moved = 0;
    do {
      const round: Route[] = [];
      for (const route of waiting) if (round.every((other) => canOverlap(route, other))) round.push(route);
      waiting = waiting.filter((route) => !round.includes(route));
      for (const count of await allAfterSettling(round.map((route) => this.#moveRoute(route, context)))) moved += count;
    } while (waiting.length > 0 && !context.isPastDeadline());
    return moved;
  }

  async #moveRoute(route: Route, context: StepContext): Promise<number> {
    const { source, target, atomicCommands } = route;
    let moved = 0;
    do {
      const [ofSource, ofTarget] = await Promise.all([source.clusterNodes(), target.clusterNodes()]);
      const left = route.slots.filter(
        (slot) => hasSlot(ofSource.self.slots, slot) && !hasSlot(ofTarget.self.slots, slot),
      );
      if (left.length === 0) {
        this.#attempts.delete(routeKey(route));
        break;
      }
      if (!knowEachOther(ofSource, ofTarget, left)) {
        await pause(gossipDelayMs, context.signal);
        continue;
      }
      const attempts = this.#attemptsAt(route, left);
      if (atomicCommands === undefined || attempts.failures >= maxAtomicAttempts) {
        await this.#checkDatabases(route);
        const count = await movePipelined(route, left, context);
        if (count === left.length) this.#attempts.delete(routeKey(route));
        return moved + count;
      }
      const outcome = await moveAtomically(atomicCommands, route, left, attempts, context);
      if (outcome.is === "succeeded") {
        const { self } = await target.clusterNodes();
        moved += left.filter((slot) => hasSlot(self.slots, slot)).length;
      } else if (outcome.is === "failed") {
        countFailure(attempts, route, outcome.message, context);
        await pause(retryDelayMs, context.signal);
      }
    } while (!context.isPastDeadline());
    return moved;
  }

  /** The pipelined path moves database 0 alone, and a source drops its keys in every database when it loses a slot. */
  async #checkDatabases(route: Route): Promise<void> {
    if ((await route.source.otherDatabases()).length === 0) return;
    // So that the next step tries the atomic path again.
    this.#attempts.delete(routeKey(route));
    const problem = `pod ${route.from.name} has keys outside database 0, which only an atomic migration can move`;
    const obstacle = route.atomicCommands === undefined ? "does not support the same kind" : "has failed to take one";
    throw new BlockedError("SeveralDatabases", `${problem}, and pod ${route.to.name} ${obstacle}`);
  }

  /** The remaining slots of a partly moved range keep that range's count of failures. */
  #attemptsAt(route: Route, left: readonly number[]): Attempts {
    const known = this.#attempts.get(routeKey(route));
    if (known !== undefined && left.some((slot) => known.slots.has(slot))) return known;
    const fresh = { slots: new Set(left), failures: 0, earlyStarts: 0, pendingId: undefined };
    this.#attempts.set(routeKey(route), fresh);
    return fresh;
  }
}

async function routeOf({ from, to, slots }: Move, context: StepContext): Promise<Route> {
  const endpoints = await endpointsOf(from, to, context);
  const [ofSource, ofTarget] = await Promise.all([
    atomicCommandsOf(endpoints.source),
    atomicCommandsOf(endpoints.target),
  ]);
  return { ...endpoints, slots: slotsIn(slots), atomicCommands: ofSource === ofTarget ? ofSource : undefined };
}

/** Each target gets the libraries of all its sources at once, so that none of them is taken for a stale one. */
async function withLibraries(routes: readonly Route[], context: StepContext): Promise<Route[]> {
  const conflicting = new Set<Route>();
  for (const target of new Set(routes.map((route) => route.target))) {
    const incoming = routes.filter((route) => route.target === target);
    const conflictingSources = await copyLibraries(
      target,
      incoming.map(({ source }) => source),
      context,
    );
    for (const route of incoming) if (conflictingSources.has(route.source)) conflicting.add(route);
  }
  return routes.map((route) =>
    conflicting.has(route) && route.atomicCommands?.replacesLibraries ? { ...route, atomicCommands: undefined } : route,
  );
}

function countFailure(attempts: Attempts, { from, to }: Route, reason: string, { log }: StepContext): void {
  // Redis nodes authenticate with a secret spread by gossip, which nodes that have just met may not share yet.
  if (reason.includes("invalid internal password") && attempts.earlyStarts < maxEarlyStarts) {
    attempts.earlyStarts += 1;
    return;
  }
  attempts.failures += 1;
  const fields = { from: from.name, to: to.name, attempt: attempts.failures, reason };
  if (attempts.failures < maxAtomicAttempts) log.warn(fields, "atomic slot migration failed");
  else log.warn(fields, "atomic slot migration failed again; moving these slots key by key");
}

function routeKey({ from, to }: Route): string {
  return `${from.id} ${to.id}`;
}

/**
 * A source runs one move at a time and is not a target meanwhile. Receiving a slot raises its epoch, which could win
 * back a slot that it just gave away. Also, two nodes that MIGRATE to each other block each other.
 */
function canOverlap(left: Route, right: Route): boolean {
  if (left.from.id === right.from.id || left.from.id === right.to.id || left.to.id === right.from.id) return false;
  return (
    left.to.id !== right.to.id || [left, right].every(({ atomicCommands }) => atomicCommands?.sharesTargets ?? true)
  );
}

/** Whether gossip has told each that the other is a primary, and the target whose slots these are. */
function knowEachOther(ofSource: ClusterNodes, ofTarget: ClusterNodes, slots: readonly number[]): boolean {
  const target = ofSource.members.find(({ id }) => id === ofTarget.self.id);
  const source = ofTarget.members.find(({ id }) => id === ofSource.self.id);
  if (!target?.flags.includes("master") || !source?.flags.includes("master")) return false;
  return slots.every((slot) => hasSlot(source.slots, slot));
}
