/** Restores a value that is too large to hold in memory, by streaming it from the bucket into one RESTORE. */
import type { Socket } from "node:net";
import { Deadline, orAbort } from "../../../../kube/async/timing.ts";
import type { NodeClient } from "../../redis/protocol/node-client.ts";
import { Crc64, footerBytes, writeFooter } from "../../redis/slot-migration/dump-format.ts";
import type { Entry } from "../rdb/entry.ts";
import { busyServerMs } from "../servers/server-info.ts";
import { chunksOf } from "../transfer/chunks.ts";
import type { Transfer } from "../transfer/transfer.ts";
import { refusalOf } from "./refusals.ts";

export interface LargeValue extends Pick<Entry, "database" | "expiresAtMs" | "valueOffset" | "valueBytes"> {
  readonly key: Buffer;
  readonly prefix: Buffer;
  readonly rdbVersion: number;
}

/** Copies what outlives the scanner's buffers. */
export function largeValueOf(entry: Entry, rdbVersion: number): LargeValue {
  const { database, expiresAtMs, valueOffset, valueBytes } = entry;
  const key = Buffer.from(entry.key.subarray(entry.keyStart, entry.keyEnd));
  const prefix = Buffer.from(entry.bytes.subarray(entry.prefixStart, entry.prefixEnd));
  return { database, expiresAtMs, valueOffset, valueBytes, key, prefix, rdbVersion };
}

/** It uses the connection up. A command that is cut short has no effect. */
export async function restoreLargeValue(
  client: NodeClient,
  { database, expiresAtMs = 0, valueBytes, key, prefix, rdbVersion }: LargeValue,
  contents: AsyncIterable<Buffer>,
  transfer: Transfer,
): Promise<void> {
  if (database !== 0) await client.read([["SELECT", database]]);
  const [exists] = await client.tryRead([["EXISTS", key]], busyServerMs);
  if (exists === 1) return;
  const socket = client.connection.detach();
  const lost = new Error(
    `the connection to pod ${client.pod.name} was lost while it took ${valueBytes} bytes of one key`,
  );
  const deadline = new Deadline(transfer.signal, busyServerMs, () => lost);
  const send = async (...parts: (string | Buffer)[]): Promise<void> => {
    for (const part of parts) {
      deadline.restart();
      if (await orAbort(written(socket, part), deadline.signal)) throw lost;
    }
  };
  try {
    const time = `${expiresAtMs}`;
    const dumpBytes = prefix.length + valueBytes + footerBytes;
    await send(
      `*5\r\n$7\r\nRESTORE\r\n$${key.length}\r\n`,
      key,
      `\r\n$${time.length}\r\n${time}\r\n$${dumpBytes}\r\n`,
      prefix,
    );
    const crc = new Crc64().update(prefix);
    let left = valueBytes;
    for await (const chunk of contents) {
      left -= chunk.length;
      // Bytes beyond the announced length would be read as commands.
      if (left < 0) break;
      crc.update(chunk);
      await send(chunk);
    }
    if (left !== 0) throw new Error("the endpoint did not send the part of a file that was asked for");
    const footer = Buffer.alloc(footerBytes);
    writeFooter(footer, 0, rdbVersion, crc);
    transfer.beforeWrite();
    await send(footer, "\r\n$6\r\nABSTTL\r\n");
  } finally {
    deadline.end();
  }
  const reply = await readLine(socket).catch(() => undefined);
  if (reply === undefined) throw lost;
  if (reply !== "+OK" && !reply.startsWith("-BUSYKEY")) throw refusalOf(client.pod, reply.slice(1));
}

/** Resolves to the error, if there is one. */
function written(socket: Socket, part: string | Buffer): Promise<Error | null | undefined> {
  return new Promise((resolve) => socket.write(part, resolve));
}

async function readLine(socket: Socket): Promise<string | undefined> {
  let text = "";
  for await (const chunk of chunksOf(socket, busyServerMs)) {
    text += chunk.toString("latin1");
    if (text.includes("\r\n")) return text.slice(0, text.indexOf("\r\n"));
  }
  return undefined;
}
