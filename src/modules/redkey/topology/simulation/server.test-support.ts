import assert from "node:assert/strict";
import { hasSlot, intersectRanges, mergeRanges, subtractRanges } from "../model/slots.ts";
import type { Member, NodeState, OpenSlot, Replication, SlotRange } from "../model/types.ts";

/** What one server believes of another. */
export interface PeerEntry {
  ip: string;
  primaryId: string | undefined;
  epoch: number;
  slots: readonly SlotRange[];
  /** For how many ticks it has not answered. */
  silentTicks?: number;
}

export const nodeTimeoutTicks = 5;

/** One server and its disk. A command throws where the real one would answer with an error. */
export class SimulatedServer implements PeerEntry {
  readonly id: string;
  ip = "";
  /** The address at which it was last met. */
  ownIp = "";
  primaryId: string | undefined;
  epoch = 0;
  slots: readonly SlotRange[] = [];
  /** A key is named by its slot. */
  keys = new Set<number>();
  /** In keys; 0 for no limit. */
  maxKeys = 0;
  isSyncGated = false;
  isSynced = false;
  copy: Replication["copy"] = "none";
  readonly known = new Map<string, PeerEntry>();
  readonly handshakes = new Set<string>();
  /** Forgotten IDs, and the tick at which each ban ends. */
  readonly bans = new Map<string, number>();
  readonly open = new Map<number, Pick<OpenSlot, "state" | "peerId">>();

  constructor(id: string) {
    this.id = id;
  }

  addSlots(slots: readonly SlotRange[]): void {
    const taken = mergeRanges([this, ...this.known.values()].flatMap((node) => node.slots));
    assert.deepEqual(intersectRanges(slots, taken), [], "ADDSLOTS: slot is busy");
    assert(!this.primaryId, "ADDSLOTS: on a replica");
    this.slots = mergeRanges([...this.slots, ...slots]);
  }

  /** Takes them whoever it believes to own them. */
  claim(slots: readonly SlotRange[], epoch: number): void {
    for (const node of this.known.values()) node.slots = subtractRanges(node.slots, slots);
    this.addSlots(slots);
    this.epoch = epoch;
  }

  /** With the slots that it believes its primary to have. */
  promote(epoch: number, ceded: readonly SlotRange[] = []): void {
    const primary = this.known.get(this.primaryId ?? "");
    assert(primary, "FAILOVER: not a replica of a known primary");
    Object.assign(this, { primaryId: undefined, slots: subtractRanges(primary.slots, ceded), epoch });
    primary.slots = [];
  }

  replicate(id: string): void {
    const primary = this.known.get(id);
    assert(primary && !primary.primaryId, "REPLICATE: not a known primary");
    assert(this.primaryId || (this.slots.length === 0 && this.keys.size === 0), "REPLICATE: not empty");
    this.follow(id);
  }

  forget(id: string, untilTick: number): void {
    assert(id !== this.id && id !== this.primaryId, "FORGET: itself or its primary");
    if (this.known.delete(id)) this.bans.set(id, untilTick);
  }

  reset(id: string): void {
    assert(this.slots.length === 0 && (this.primaryId || this.keys.size === 0), "RESET: holds slots or keys");
    Object.assign(this, { id, epoch: 0, primaryId: undefined, isSynced: false });
    for (const held of [this.keys, this.known, this.handshakes, this.open]) held.clear();
  }

  learn(id: string, ip: string): void {
    const peerEntry = this.known.get(id);
    if (peerEntry) peerEntry.ip = ip;
    else this.known.set(id, { ip, primaryId: undefined, epoch: 0, slots: [] });
  }

  /** A packet counts only if its sender is known. A slot changes hands only by a claim with a higher epoch. */
  receiveGossip(sender: SimulatedServer, demotesWhenDrained: boolean): void {
    const peerEntry = this.known.get(sender.id);
    if (!peerEntry) return;
    const wasOfMyShard = peerEntry.primaryId === (this.primaryId ?? this.id);
    Object.assign(peerEntry, { ip: sender.ip, primaryId: sender.primaryId, epoch: sender.epoch });
    if (sender.primaryId) peerEntry.slots = [];
    for (const [id, { ip }] of sender.known) {
      if (id !== this.id && !this.known.has(id) && !this.bans.has(id)) this.learn(id, ip);
    }
    if (subtractRanges(sender.slots, peerEntry.slots).length === 0) return;

    const leader = this.primaryId ? this.known.get(this.primaryId) : this;
    const hadSlots = Boolean(leader?.slots.length);
    let won = sender.slots;
    for (const rival of [this, ...this.known.values()].filter((node) => node !== peerEntry)) {
      if (rival.epoch < sender.epoch) rival.slots = subtractRanges(rival.slots, sender.slots);
      else won = subtractRanges(won, rival.slots);
    }
    peerEntry.slots = mergeRanges([...peerEntry.slots, ...won]);
    if (hadSlots && leader?.slots.length === 0 && (wasOfMyShard || demotesWhenDrained)) this.follow(sender.id);
    if (!this.primaryId) this.keys = new Set([...this.keys].filter((key) => !hasSlot(won, key)));
  }

  follow(id: string): void {
    this.primaryId = id;
    this.isSynced = false;
    this.copy = "none";
    this.keys.clear();
    this.open.clear();
  }

  nodeState(runningMigrations: number): NodeState {
    const greeting = { primaryId: undefined, epoch: 0, isConnected: false, slots: [], flags: ["handshake"] };
    return {
      id: this.id,
      members: [
        { ...entryOf(this.id, this, ["myself"]), ip: this.ownIp },
        ...[...this.known].map(([id, peerEntry]) => entryOf(id, peerEntry, [])),
        ...[...this.handshakes].map((ip) => ({ ...greeting, id: `handshake-${ip}`, ip })),
      ],
      openSlots: [...this.open].map(([slot, marker]) => ({ slot, ...marker, keys: this.keys.has(slot) ? 1 : 0 })),
      straySlots: this.primaryId ? [] : [...this.keys].filter((key) => !hasSlot(this.slots, key)),
      keys: this.keys.size,
      usedBytes: this.keys.size,
      maxmemoryBytes: this.maxKeys,
      isSyncGated: this.isSyncGated,
      replication: this.primaryId ? { isSynced: this.isSynced, offset: 0, copy: this.copy } : undefined,
      runningMigrations,
      moves: "pipelined",
    };
  }
}

function entryOf(
  id: string,
  { ip, primaryId, epoch, slots, silentTicks = 0 }: PeerEntry,
  own: readonly string[],
): Member {
  const flags = [...own, primaryId ? "slave" : "master", ...(silentTicks >= nodeTimeoutTicks ? ["fail?"] : [])];
  return { id, ip, primaryId, epoch, slots, isConnected: silentTicks === 0, flags };
}
