import type { Socket } from "node:net";
import { orAbort } from "../../../../kube/async/timing.ts";
import type { NodeClient } from "../../redis/protocol/node-client.ts";
import type { PodRef } from "../../topology/model/types.ts";
import { Cursor } from "../rdb/cursor.ts";
import type { Entry } from "../rdb/entry.ts";
import { stringType } from "../rdb/layouts.ts";
import { busyServerMs } from "../servers/server-info.ts";
import type { Transfer } from "../transfer/transfer.ts";
import { Batch, framingBytes } from "./batch.ts";
import { refusalOf } from "./refusals.ts";

const batchBytes = 128 * 1024;
/** A longer string goes as a dump, which stays compressed. */
const maxTextBytes = 16 * 1024;
const [colon, minus, zero, lineFeed] = [58, 45, 48, 10];

/** Pipelines keys to one primary, and leaves those that exist alone. A failure ends the transfer. */
export class KeyWriter {
  readonly #pod: PodRef;
  readonly #socket: Socket;
  readonly #transfer: Transfer;
  readonly #value = new Cursor();
  readonly #unanswered: Batch[] = [];
  readonly #spareBuffers: Buffer[] = [];
  readonly #waiting: (() => void)[] = [];
  readonly #timer: NodeJS.Timeout;
  #open = new Batch(Buffer.allocUnsafe(batchBytes), 0);
  #unansweredBytes = 0;
  /** Of the oldest unanswered batch. */
  #replies = 0;
  #partialReply: Buffer | undefined;

  constructor(client: NodeClient, transfer: Transfer) {
    const { name } = client.pod;
    this.#pod = client.pod;
    this.#transfer = transfer;
    this.#timer = setTimeout(() => {
      if (this.#unanswered.length > 0) transfer.fail(new Error(`pod ${name} has stopped answering`));
    }, busyServerMs);
    this.#socket = client.connection.detach();
    this.#socket.on("data", (chunk: Buffer) => {
      try {
        this.#receive(chunk);
      } catch (error) {
        transfer.fail(error);
      }
    });
    this.#socket.once("close", () => {
      clearTimeout(this.#timer);
      transfer.fail(new Error(`the connection to pod ${name} was lost during the restore`));
    });
    this.#socket.resume();
  }

  /** The entry must be buffered. Only keys of one `group` may share a command. */
  add(entry: Entry, group: number, rdbVersion: number): void {
    const keyBytes = entry.keyEnd - entry.keyStart;
    // A key with metadata has an opcode here in place of its type.
    if (entry.bytes[entry.prefixStart] === stringType) {
      const value = this.#value;
      value.bytes = entry.bytes;
      value.position = entry.valueStart;
      value.end = entry.valueStart + entry.valueBytes;
      value.stringHeader();
      const textBytes = value.textBytes();
      if (textBytes <= maxTextBytes) {
        this.#batchFor(entry.database, keyBytes + textBytes).addString(entry, value, textBytes, group);
        return;
      }
    }
    this.#batchFor(entry.database, keyBytes + entry.dumpBytes()).addDump(entry, rdbVersion);
  }

  /** Keeps a server with `timeout` set from closing the connection while other servers get keys. */
  keepAlive(): void {
    if (this.#unanswered.length > 0) return;
    this.#batchFor(this.#open.database, 0).ping();
    this.#flush(0);
  }

  isAbove(maxUnansweredBytes: number): boolean {
    return this.#unansweredBytes > maxUnansweredBytes;
  }

  async drainTo(maxUnansweredBytes: number): Promise<void> {
    while (this.isAbove(maxUnansweredBytes))
      await orAbort(new Promise<void>((resolve) => this.#waiting.push(resolve)), this.#transfer.signal);
  }

  /** Resolves once the server has every key that was added. */
  async finish(): Promise<void> {
    while (this.#open.commands > 0 || this.#unanswered.length > 0) {
      this.#flush(0);
      await this.drainTo(0);
    }
  }

  #batchFor(database: number, bytes: number): Batch {
    if (this.#open.end + bytes + framingBytes > this.#open.bytes.length) this.#flush(bytes + framingBytes);
    this.#open.select(database);
    return this.#open;
  }

  /** Sends the open batch, and opens one with at least this much room. */
  #flush(roomBytes: number): void {
    const batch = this.#open;
    if (batch.commands > 0) {
      batch.endRun();
      this.#transfer.beforeWrite();
      if (this.#unanswered.push(batch) === 1) this.#timer.refresh();
      this.#unansweredBytes += batch.bytes.length;
      this.#socket.write(batch.bytes.subarray(0, batch.end));
    }
    const spare = roomBytes <= batchBytes ? this.#spareBuffers.pop() : undefined;
    this.#open = new Batch(spare ?? Buffer.allocUnsafe(Math.max(roomBytes, batchBytes)), batch.database);
  }

  /** Every reply to these commands is one line. */
  #receive(chunk: Buffer): void {
    const bytes = this.#partialReply === undefined ? chunk : Buffer.concat([this.#partialReply, chunk]);
    let start = 0;
    for (let at = 0; at < bytes.length; at += 1) {
      if (bytes[at] !== lineFeed) continue;
      this.#onReply(bytes, start, at - 1);
      start = at + 1;
    }
    this.#partialReply = start < bytes.length ? bytes.subarray(start) : undefined;
    this.#timer.refresh();
  }

  #onReply(bytes: Buffer, start: number, end: number): void {
    const batch = this.#unanswered[0];
    if (batch === undefined) throw new Error(`pod ${this.#pod.name} sent a reply to no command`);
    if (bytes[start] === minus) {
      const reply = bytes.toString("latin1", start + 1, end);
      if (!reply.startsWith("BUSYKEY")) throw refusalOf(this.#pod, reply);
    } else if (bytes[start] === colon && bytes[start + 1] === zero) {
      // An MSETNX sets nothing if one of its keys exists, so each is then sent alone.
      const run = batch.runs.get(this.#replies);
      if (run !== undefined)
        for (const pair of batch.pairsIn(run)) this.#batchFor(run.database, pair.length).addSetnx(pair);
    }
    this.#replies += 1;
    if (this.#replies < batch.commands) return;
    this.#replies = 0;
    this.#unanswered.shift();
    this.#unansweredBytes -= batch.bytes.length;
    if (batch.bytes.length === batchBytes && this.#spareBuffers.length < 4) this.#spareBuffers.push(batch.bytes);
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}
