import assert from "node:assert/strict";
import { countSlots, hasSlot, mergeRanges, subtractRanges } from "../model/slots.ts";
import type { Move, NodeRef, NodeStep, SlotRange } from "../model/types.ts";
import type { SimulatedCluster } from "./cluster.test-support.ts";
import type { SimulatedServer } from "./server.test-support.ts";

type Command = () => void;

const banTicks = 12;

/** The commands that a step stands for, in order. Running only the first few is a step cut short. */
export function commandsOf(step: NodeStep, cluster: SimulatedCluster): Command[] {
  const at = (ref: NodeRef): SimulatedServer => serverAt(ref, cluster);
  switch (step.do) {
    case "meet":
      return step.others.map((other) => () => at(step.node).handshakes.add(at(other).ip));
    case "addSlots":
      return step.assignments.map((assignment) => () => at(assignment.node).addSlots(assignment.slots));
    case "claim":
      return [() => at(step.node).claim(step.slots, cluster.next())];
    case "takeOver":
      assert(
        !cluster.pods.some(
          ({ server, phase }) => server.id === step.lostId && phase === "running" && !server.isSyncGated,
        ),
        "it still runs",
      );
      return [() => at(step.node).promote(cluster.next(), step.ceded)];
    case "replicate":
      return step.pairs.map((pair) => () => at(pair.node).replicate(at(pair.primary).id));
    case "failover":
      return [() => failOver(at(step.node), cluster)];
    case "move":
      return step.moves.flatMap((move) => moveCommands(move, cluster));
    case "finishSlots":
      return step.slots.flatMap((slot) => handOff(at(step.from), at(step.to), [[slot, slot]], cluster));
    case "stabilize":
      return step.nodes.flatMap((node) => step.slots.map((slot) => () => at(node).open.delete(slot)));
    case "forget":
      return step.nodes.flatMap((node) =>
        step.ids.map((id) => () => {
          assert(!cluster.servers.some((server) => server.id === id && server.slots.length > 0), "forgot an owner");
          at(node).forget(id, cluster.now + banTicks);
        }),
      );
    case "reset":
      return step.nodes.map((node) => () => at(node).reset(`reset-${cluster.next()}`));
  }
}

function serverAt({ ordinal, uid, ip, id }: NodeRef, cluster: SimulatedCluster): SimulatedServer {
  const pod = cluster.pods[ordinal];
  assert(pod?.uid === uid && pod.server.ip === ip && pod.server.id === id, "not a current pod and address");
  return pod.server;
}

function failOver(replica: SimulatedServer, cluster: SimulatedCluster): void {
  const primary = cluster.servers.find(({ id }) => id === replica.primaryId);
  assert(primary && replica.isSynced, "FAILOVER: not a synced replica");
  assert.equal(primary.known.get(replica.id)?.primaryId, primary.id, "FAILOVER: its primary would ignore it");
  const { slots, keys } = primary;
  Object.assign(replica, { primaryId: undefined, slots, keys: new Set(keys), epoch: cluster.next() });
  const peerEntry = replica.known.get(primary.id);
  if (peerEntry) peerEntry.slots = [];
}

function moveCommands(move: Move, cluster: SimulatedCluster): Command[] {
  const [from, to] = [serverAt(move.from, cluster), serverAt(move.to, cluster)];
  assert.deepEqual(subtractRanges(move.slots, from.slots), [], "the source does not own the slots");
  assert(!to.primaryId && from.known.has(to.id) && to.known.has(from.id), "the target is not a known primary");
  if (cluster.behaviours.movesAtomically) {
    const finish = (): void => {
      for (const command of handOff(from, to, move.slots, cluster)) command();
    };
    return [() => cluster.tasks.push({ migrating: [from, to], finish })];
  }
  // Only two slots of a move are seen open, one of them with a key if there is one; the rest go at once.
  const window = [[...from.keys].find((key) => hasSlot(move.slots, key)), move.slots[0]?.[0]];
  const opened = mergeRanges(window.flatMap((slot) => (slot === undefined ? [] : [[slot, slot] as const])));
  const slots = window.filter((slot) => slot !== undefined);
  const rest = handOff(from, to, subtractRanges(move.slots, opened), cluster);
  return [
    ...slots.map((slot) => () => to.open.set(slot, { state: "importing", peerId: from.id })),
    ...slots.map((slot) => () => from.open.set(slot, { state: "migrating", peerId: to.id })),
    ...handOff(from, to, opened, cluster),
    () => {
      for (const command of rest) command();
    },
  ];
}

/** The keys, then SETSLOT NODE on the target, then on the source. */
function handOff(
  from: SimulatedServer,
  to: SimulatedServer,
  slots: readonly SlotRange[],
  cluster: SimulatedCluster,
): Command[] {
  const assign = (server: SimulatedServer): void => {
    for (const node of [server, ...server.known.values()]) node.slots = subtractRanges(node.slots, slots);
    const owner = server === to ? to : server.known.get(to.id);
    if (owner) owner.slots = mergeRanges([...owner.slots, ...slots]);
    for (const slot of server.open.keys()) if (hasSlot(slots, slot)) server.open.delete(slot);
  };
  return [
    () => {
      for (const key of from.keys) if (hasSlot(slots, key) && from.keys.delete(key)) to.keys.add(key);
    },
    () => {
      cluster.slotsMoved += countSlots(subtractRanges(slots, to.slots));
      to.epoch = cluster.next();
      assign(to);
    },
    () => {
      assign(from);
      if (from.slots.length === 0 && cluster.behaviours.demotesWhenDrained) from.follow(to.id);
    },
  ];
}
