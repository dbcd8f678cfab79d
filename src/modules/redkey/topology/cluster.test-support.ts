import type { Observed } from "./contract.ts";
import { SimulatedServer } from "./server.test-support.ts";

export interface Traits {
  readonly seed: number;
  readonly keepsClaims: boolean;
  readonly movesAtomically: boolean;
  readonly demotesWhenDrained: boolean;
  readonly gossipsBans: boolean;
}

interface Pod {
  readonly uid: string;
  readonly server: SimulatedServer;
  phase: "pending" | "starting" | "running";
}

/** Work that servers finish by themselves, some ticks later. */
interface Task {
  readonly migrating: readonly SimulatedServer[];
  readonly finish: () => void;
}

/** A StatefulSet of servers. Nothing spreads between them except in `tick`, and there only by chance. */
export class SimulatedCluster {
  readonly traits: Traits;
  readonly pods: Pod[] = [];
  tasks: Task[] = [];
  now = 0;
  slotsMoved = 0;
  readonly #claims = new Map<number, SimulatedServer>();
  #serial = 0;
  #random: number;

  constructor(traits: Traits) {
    this.traits = traits;
    this.#random = traits.seed;
  }

  get servers(): SimulatedServer[] {
    return this.pods.map(({ server }) => server);
  }

  /** A whole number from 0 up to, but not including, `limit`. */
  roll(limit: number): number {
    this.#random = (Math.imul(this.#random, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.#random / 2 ** 32) * limit);
  }

  next(): number {
    return ++this.#serial;
  }

  resize(size: number): void {
    this.pods.splice(size);
    while (this.pods.length < size) {
      const server = this.#claims.get(this.pods.length) ?? new SimulatedServer(`id-${this.next()}`);
      if (this.traits.keepsClaims) this.#claims.set(this.pods.length, server);
      server.ip = `ip-${this.next()}`;
      server.isSynced = false;
      server.bans.clear();
      server.handshakes.clear();
      this.pods.push({ uid: `uid-${this.next()}`, server, phase: "pending" });
    }
  }

  /** Every pod comes back on its claim, at a new address. */
  restart(): void {
    const size = this.pods.length;
    this.tasks = [];
    this.resize(0);
    this.resize(size);
  }

  observe(): Observed {
    const pods = this.pods.map(({ uid, server, phase }, ordinal) => ({
      ordinal,
      name: `db-${ordinal}`,
      uid,
      ip: phase === "pending" ? undefined : server.ip,
      host: `host-${ordinal % 3}`,
      isTerminating: false,
      node:
        phase === "running"
          ? server.view(this.tasks.filter(({ migrating }) => migrating.includes(server)).length)
          : undefined,
    }));
    return { size: pods.length, pods };
  }

  tick(): void {
    this.now++;
    for (const pod of this.pods) if (this.roll(2)) pod.phase = pod.phase === "pending" ? "starting" : "running";
    const due = this.tasks.filter(() => this.roll(2));
    this.tasks = this.tasks.filter((task) => !due.includes(task));
    for (const task of due) task.finish();

    const running = this.pods.filter(({ phase }) => phase === "running").map(({ server }) => server);
    const byIp = new Map(running.map((server) => [server.ip, server]));
    for (const server of running) {
      for (const [id, until] of server.bans) if (until <= this.now) server.bans.delete(id);
      this.#shakeHands(server, byIp);
      for (const [id, { ip }] of [...server.known]) {
        const peer = byIp.get(ip);
        if (peer?.id === id && this.roll(4) === 0) this.#ping(server, peer);
      }
      this.#sync(server, byIp);
    }
  }

  #shakeHands(server: SimulatedServer, byIp: ReadonlyMap<string, SimulatedServer>): void {
    for (const ip of [...server.handshakes].filter(() => this.roll(2))) {
      server.handshakes.delete(ip);
      const peer = byIp.get(ip);
      if (!peer) continue;
      server.learn(peer.id, ip);
      if (!peer.known.has(server.id)) peer.handshakes.add(server.ip);
    }
  }

  #ping(a: SimulatedServer, b: SimulatedServer): void {
    this.#deliver(a, b);
    this.#deliver(b, a);
  }

  #deliver(sender: SimulatedServer, listener: SimulatedServer): void {
    listener.hear(sender, this.traits.demotesWhenDrained);
    if (!this.traits.gossipsBans || !listener.known.has(sender.id)) return;
    for (const [id, until] of sender.bans) {
      if (id !== listener.id && id !== listener.primaryId) listener.forget(id, until);
    }
  }

  #sync(replica: SimulatedServer, byIp: ReadonlyMap<string, SimulatedServer>): void {
    if (!replica.primaryId) return;
    const primary = byIp.get(replica.known.get(replica.primaryId)?.ip ?? "");
    replica.isSynced = primary !== undefined && !primary.primaryId && (replica.isSynced || this.roll(3) === 0);
    if (primary && replica.isSynced) replica.keys = new Set(primary.keys);
  }
}
