/** Asks a server for an RDB file as a replica would, but without the commands that follow it. */
import { BlockedError } from "../../api/blocked-error.ts";
import type { NodeClient } from "../../redis/protocol/node-client.ts";
import { unquoted } from "../../redis/protocol/replies.ts";
import { type Command, encodeCommands } from "../../redis/protocol/resp.ts";
import type { RdbScanner } from "../rdb/scanner.ts";
import { chunksOf, codeOf, stallMs } from "../transfer/chunks.ts";
import type { ServerInfo } from "./server-info.ts";

/** A server sends a line feed each second while it waits for another fork to end, or saves the file to disk. */
const maxPreparationMs = 2 * 3_600_000;
const maxHeaderBytes = 1024;
const lineFeed = 10;

/** The file's bytes, each after `scanner` has read it. It uses the connection up. */
export async function* snapshotOf(
  client: NodeClient,
  { engine, version }: ServerInfo,
  scanner: RdbScanner,
): AsyncGenerator<Buffer, void> {
  const pod = `pod ${client.pod.name}`;
  // To a replica of unknown version, Valkey sends an older format, which cannot hold all its types.
  const announce: Command[] = engine === "Valkey" ? [["REPLCONF", "version", version]] : [];
  await client.tryRead(announce);
  await client.read([
    ["REPLCONF", "rdb-only", "1"],
    ["REPLCONF", "capa", "eof"],
  ]);
  const socket = client.connection.detach();
  socket.write(encodeCommands([["SYNC"]]));
  const chunks = chunksOf(socket, stallMs);
  const next = async (): Promise<Buffer> => {
    const { value } = await chunks.next().catch((cause: unknown) => {
      throw new Error(`the snapshot of ${pod} broke off (${codeOf(cause) ?? "closed"})`, { cause });
    });
    if (!value) throw new Error(`${pod} closed the connection before its snapshot ended; its log may say why`);
    return value;
  };

  try {
    const { header, rest } = await readHeader(next, pod);
    let size = 0;
    let trailer: Buffer = Buffer.alloc(0);
    for (let chunk = rest; ; chunk = await next()) {
      const count = scanner.push(chunk);
      size += count;
      yield chunk.subarray(0, count);
      trailer = chunk.subarray(count);
      if (scanner.hasEnded) break;
    }
    // A diskless snapshot is followed by the mark that announced it. One from disk is announced with its size.
    const mark = /^\$EOF:(.{40})$/.exec(header)?.[1];
    while (mark !== undefined && trailer.length < mark.length) trailer = Buffer.concat([trailer, await next()]);
    const isWhole = mark === undefined ? header === `$${size}` : trailer.toString("latin1", 0, mark.length) === mark;
    if (!isWhole) throw new Error(`the snapshot of ${pod} does not end where the server said that it would`);
  } finally {
    await chunks.return();
  }
}

async function readHeader(next: () => Promise<Buffer>, pod: string): Promise<{ header: string; rest: Buffer }> {
  const startMs = performance.now();
  let received: Buffer = Buffer.alloc(0);
  while (!received.includes("\r\n") && received.length < maxHeaderBytes) {
    if (performance.now() - startMs > maxPreparationMs) throw new Error(`${pod} does not begin its snapshot`);
    received = Buffer.concat([received, await next()]);
    while (received[0] === lineFeed) received = received.subarray(1);
  }
  const end = received.indexOf("\r\n");
  const header = received.toString("latin1", 0, Math.max(end, 0));
  if (/^-(NOPERM|ERR unknown command)/.test(header))
    throw new BlockedError("IncompatibleServers", `${pod} has SYNC renamed or denied; allow it, as a backup needs it`);
  if (header.startsWith("-")) throw new Error(`${pod} refused SYNC: ${unquoted(header.slice(1))}`);
  if (!header.startsWith("$")) throw new Error(`${pod} did not answer SYNC with a snapshot`);
  return { header, rest: received.subarray(end + 2) };
}
