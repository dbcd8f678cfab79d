import { intersectRanges } from "../model/slots.ts";
import type { ObservedCluster } from "../model/types.ts";
import { nodeTimeoutTicks, SimulatedServer } from "./server.test-support.ts";

const tickMs = 250;

export interface Behaviour {
  readonly seed: number;
  readonly keepsPvcs: boolean;
  readonly movesAtomically: boolean;
  readonly demotesWhenDrained: boolean;
  readonly gossipsBans: boolean;
}

interface Pod {
  readonly uid: string;
  readonly server: SimulatedServer;
  readonly template: number;
  /** Absent while no host has room for it. */
  host: string | undefined;
  phase: "pending" | "starting" | "running";
}

/** Work that servers finish by themselves, some ticks later. */
interface Task {
  readonly migrating: readonly SimulatedServer[];
  readonly finish: () => void;
}

/** A StatefulSet of servers. Nothing spreads between them except in `tick`, and there only by chance. */
export class SimulatedCluster {
  readonly behaviours: Behaviour;
  readonly pods: Pod[] = [];
  tasks: Task[] = [];
  now = 0;
  slotsMoved = 0;
  /** What new pods are made from. */
  template = 0;
  hostOf = (ordinal: number): string | undefined => `host-${ordinal % 3}`;
  /** The hosts that are being drained. */
  readonly cordoned = new Set<string | undefined>();
  /** By ordinal, the hosts of the local volumes. */
  readonly volumeHosts = new Map<number, string | undefined>();
  /** Of each server that starts from now on. */
  maxKeys = 0;
  #lastChange = { mark: "", since: 0 };
  readonly #pvcs = new Map<number, SimulatedServer>();
  #serial = 0;
  #random: number;

  constructor(behaviours: Behaviour) {
    this.behaviours = behaviours;
    this.#random = behaviours.seed;
  }

  get servers(): SimulatedServer[] {
    return this.pods.map(({ server }) => server);
  }

  /** A whole number from 0 up to, but not including, `limit`. */
  randomBelow(limit: number): number {
    this.#random = (Math.imul(this.#random, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.#random / 2 ** 32) * limit);
  }

  next(): number {
    return ++this.#serial;
  }

  resize(size: number): void {
    this.pods.splice(size);
    while (this.pods.length < size) this.replace(this.pods.length);
  }

  /** A new pod at a new address, on the old one's PVC if PVCs are kept. */
  replace(ordinal: number): void {
    const old = this.pods[ordinal]?.server;
    this.tasks = this.tasks.filter(({ migrating }) => !old || !migrating.includes(old));
    const server = this.#pvcs.get(ordinal) ?? new SimulatedServer(`id-${this.next()}`);
    if (this.behaviours.keepsPvcs) this.#pvcs.set(ordinal, server);
    server.ip = `ip-${this.next()}`;
    server.maxKeys = this.maxKeys;
    server.isSynced = false;
    if (server.copy === "followed") server.copy = "doubtful";
    server.bans.clear();
    server.handshakes.clear();
    const { template } = this;
    this.pods[ordinal] = { uid: `uid-${this.next()}`, server, template, host: this.hostOf(ordinal), phase: "pending" };
  }

  /** Its container restarts at the same address with no keys and a closed sync gate. */
  restartInPlace(ordinal: number, keepsId: boolean): void {
    const pod = this.pods[ordinal];
    if (pod === undefined) return;
    const server = keepsId ? pod.server : new SimulatedServer(`id-${this.next()}`);
    Object.assign(server, { ip: pod.server.ip, keys: new Set(), isSynced: false, copy: "none", isSyncGated: true });
    this.pods[ordinal] = { ...pod, server };
  }

  /** Every pod comes back on its PVC, at a new address. */
  restart(): void {
    const size = this.pods.length;
    this.tasks = [];
    this.resize(0);
    this.resize(size);
  }

  observe(): ObservedCluster {
    const pods = this.pods.map(({ uid, server, phase, template, host }, ordinal) => ({
      ordinal,
      name: `db-${ordinal}`,
      uid,
      ip: phase === "pending" ? undefined : server.ip,
      host,
      isTerminating: false,
      isRunning: phase === "running",
      isOutdated: template !== this.template,
      isBlockedByVolume: host === undefined && this.volumeHosts.has(ordinal),
      isBeingDrained: host !== undefined && this.cordoned.has(host),
      node:
        phase === "running"
          ? server.nodeState(this.tasks.filter(({ migrating }) => migrating.includes(server)).length)
          : undefined,
    }));
    const mark = JSON.stringify(pods.map(({ uid, node }) => [uid, node?.members[0], node?.members.length]));
    if (mark !== this.#lastChange.mark) this.#lastChange = { mark, since: this.now };
    return { size: pods.length, pods, unchangedMs: (this.now - this.#lastChange.since) * tickMs };
  }

  tick(): void {
    this.now++;
    for (const [ordinal, pod] of this.pods.entries()) {
      pod.host ??= this.hostOf(ordinal);
      if (this.randomBelow(2) && pod.host !== undefined) pod.phase = pod.phase === "pending" ? "starting" : "running";
    }
    const due = this.tasks.filter(() => this.randomBelow(2));
    this.tasks = this.tasks.filter((task) => !due.includes(task));
    for (const task of due) task.finish();

    const running = this.pods.filter(({ phase }) => phase === "running").map(({ server }) => server);
    const byIp = new Map(running.map((server) => [server.ip, server]));
    for (const server of running) {
      for (const [id, until] of server.bans) if (until <= this.now) server.bans.delete(id);
      this.#shakeHands(server, byIp);
      for (const [id, peerEntry] of [...server.known]) {
        const peer = byIp.get(peerEntry.ip);
        peerEntry.silentTicks = peer?.id === id ? 0 : (peerEntry.silentTicks ?? 0) + 1;
        if (peer?.id === id && this.randomBelow(4) === 0) this.#ping(server, peer);
      }
      this.#sync(server, byIp);
      this.#elect(server, running);
    }
  }

  /** It takes the votes of most slot owners, and the first replica of a shard to ask gets them. */
  #elect(replica: SimulatedServer, running: readonly SimulatedServer[]): void {
    const { primaryId = "", known, copy } = replica;
    const { slots = [], silentTicks = 0 } = known.get(primaryId) ?? {};
    if (slots.length === 0 || silentTicks < nodeTimeoutTicks || copy !== "followed" || this.randomBelow(2)) return;
    const owners = [...known.values()].filter((peerEntry) => peerEntry.slots.length > 0);
    const voters = running.filter(
      (voter) => voter.slots.length > 0 && (voter.known.get(primaryId)?.silentTicks ?? 0) >= nodeTimeoutTicks,
    );
    const isTaken = running.some((other) => intersectRanges(other.slots, slots).length > 0);
    if (voters.length * 2 > owners.length && !isTaken) replica.promote(this.next());
  }

  #shakeHands(server: SimulatedServer, byIp: ReadonlyMap<string, SimulatedServer>): void {
    for (const ip of [...server.handshakes].filter(() => this.randomBelow(2))) {
      server.handshakes.delete(ip);
      const peer = byIp.get(ip);
      if (!peer) continue;
      peer.ownIp = ip;
      if (peer === server) continue;
      server.learn(peer.id, ip);
      if (!peer.known.has(server.id)) peer.handshakes.add(server.ip);
    }
  }

  #ping(a: SimulatedServer, b: SimulatedServer): void {
    this.#deliver(a, b);
    this.#deliver(b, a);
  }

  #deliver(sender: SimulatedServer, listener: SimulatedServer): void {
    listener.receiveGossip(sender, this.behaviours.demotesWhenDrained);
    if (!this.behaviours.gossipsBans || !listener.known.has(sender.id)) return;
    for (const [id, until] of sender.bans) {
      if (until > this.now && id !== listener.id && id !== listener.primaryId) listener.forget(id, until);
    }
  }

  #sync(replica: SimulatedServer, byIp: ReadonlyMap<string, SimulatedServer>): void {
    if (!replica.primaryId) return;
    const primary = byIp.get(replica.known.get(replica.primaryId)?.ip ?? "");
    const isFed = primary?.id === replica.primaryId && !primary.primaryId && !primary.isSyncGated;
    replica.isSynced = isFed && (replica.isSynced || this.randomBelow(3) === 0);
    if (primary && replica.isSynced) Object.assign(replica, { keys: new Set(primary.keys), copy: "followed" });
  }
}
