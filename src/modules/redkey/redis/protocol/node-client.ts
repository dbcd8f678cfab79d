import { messageOf } from "../../../../formats/text.ts";
import type { PodRef } from "../../topology/model/types.ts";
import { type ClusterNodes, parseClusterNodes } from "./cluster-nodes.ts";
import { ErrorReply, type NodeConnection } from "./connection.ts";
import { otherDatabasesIn } from "./info.ts";
import { countOf, textOf, unquoted } from "./replies.ts";
import type { Command } from "./resp.ts";
import type { Transport } from "./socket.ts";

export interface Session {
  /** Tried in order. `undefined` is no password. */
  readonly passwords: readonly (string | undefined)[];
  /** Tried in order. Absent means plain text. */
  readonly transports?: readonly Transport[];
  readonly connectTimeoutMs: number;
  readonly commandTimeoutMs: number;
  /** How long a MEET is given to take effect before it may be sent again. */
  readonly meetWaitMs?: number;
  readonly signal: AbortSignal;
}

/** Names the pod and the command, and never a password or a key. */
export class CommandRefused extends Error {
  override readonly name = "CommandRefused";
}

/** Sends commands to one server. It never reconnects, so a check of the server's identity holds for later commands. */
export class NodeClient {
  readonly pod: PodRef;
  readonly session: Session;
  readonly connection: NodeConnection;
  readonly #beforeWrite: () => void;

  constructor(pod: PodRef, connection: NodeConnection, session: Session, beforeWrite: () => void) {
    this.pod = pod;
    this.connection = connection;
    this.session = session;
    this.#beforeWrite = beforeWrite;
  }

  opened(): Promise<void> {
    return this.#namingPodOnFailure(this.connection.opened(this.session.signal));
  }

  /** Authenticates, and resolves to the password that a new connection needs now. */
  async authenticate(): Promise<string | undefined> {
    await this.opened();
    for (const password of new Set(this.session.passwords)) {
      const command = ["AUTH", password ?? ""] as const;
      const [reply] = await this.tryRead([command]);
      if (!(reply instanceof ErrorReply)) return password;
      if (reply.text.includes("without any password configured")) return undefined;
      if (!reply.text.startsWith("WRONGPASS")) throw this.commandRefused(command, reply);
    }
    throw new Error(`pod ${this.pod.name} accepts none of the known passwords`);
  }

  async info(...sections: string[]): Promise<string> {
    return textOf((await this.read([["INFO", ...sections]]))[0]);
  }

  async clusterNodes(): Promise<ClusterNodes> {
    const [reply] = await this.read([["CLUSTER", "NODES"]]);
    return parseClusterNodes(textOf(reply));
  }

  /** The databases other than 0 that hold keys. */
  async otherDatabases(): Promise<number[]> {
    return otherDatabasesIn(await this.info("keyspace"));
  }

  /** In all databases together. */
  async keyCounts(slots: readonly number[]): Promise<number[]> {
    if (slots.length === 0) return [];
    const [inZero, outside] = await Promise.all([this.keyCountsInZero(slots), this.keyCountsOutsideZero(slots)]);
    return outside.map((count, index) => count + (inZero[index] ?? 0));
  }

  async keyCountsInZero(slots: readonly number[]): Promise<number[]> {
    return (await this.read(slots.map(countIn))).map(countOf);
  }

  async keyCountsOutsideZero(slots: readonly number[]): Promise<number[]> {
    let totals = slots.map(() => 0);
    for (const database of await this.otherDatabases()) {
      // One pipeline, so that no other command finds the connection outside database 0.
      const [, ...counts] = await this.read([["SELECT", database], ...slots.map(countIn), ["SELECT", 0]]);
      totals = totals.map((total, index) => total + countOf(counts[index]));
    }
    return totals;
  }

  /** Leaves each `ErrorReply` in its place among the replies. */
  tryRead(commands: readonly Command[], extraMs = 0): Promise<unknown[]> {
    const { commandTimeoutMs, signal } = this.session;
    return this.#namingPodOnFailure(this.connection.send(commands, commandTimeoutMs + extraMs, signal));
  }

  async tryWrite(commands: readonly Command[], extraMs = 0): Promise<unknown[]> {
    if (commands.length > 0) this.#beforeWrite();
    return this.tryRead(commands, extraMs);
  }

  async read(commands: readonly Command[]): Promise<unknown[]> {
    return this.throwOnError(commands, await this.tryRead(commands));
  }

  /** Throws for the first refusal that is not `tolerated`. The server has run the later commands all the same. */
  async write(commands: readonly Command[], tolerated?: RegExp): Promise<unknown[]> {
    return this.throwOnError(commands, await this.tryWrite(commands), tolerated);
  }

  throwOnError(commands: readonly Command[], replies: unknown[], tolerated?: RegExp): unknown[] {
    for (const [index, command] of commands.entries()) {
      const reply = replies[index];
      if (reply instanceof ErrorReply && !tolerated?.test(reply.text)) throw this.commandRefused(command, reply);
    }
    return replies;
  }

  commandRefused([name, subcommand]: Command, { text }: ErrorReply): CommandRefused {
    const what = ["ACL", "CLUSTER", "CONFIG"].includes(name) ? `${name} ${subcommand}` : name;
    return new CommandRefused(`pod ${this.pod.name} refused ${what}: ${unquoted(text)}`);
  }

  async #namingPodOnFailure<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (cause) {
      this.session.signal.throwIfAborted();
      throw new Error(`cannot reach pod ${this.pod.name} at ${this.pod.ip}: ${messageOf(cause)}`, { cause });
    }
  }
}

/** Counts keys in the selected database only. */
export function countIn(slot: number): Command {
  return ["CLUSTER", "COUNTKEYSINSLOT", slot];
}
