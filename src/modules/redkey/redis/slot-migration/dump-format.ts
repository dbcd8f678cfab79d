import { BlockedError } from "../../api/blocked-error.ts";
import { ErrorReply } from "../protocol/connection.ts";
import type { NodeClient } from "../protocol/node-client.ts";

/** A dump ends in two bytes of format version and eight of checksum. */
export const footerBytes = 10;
const crc64Polynomial = 0x95ac9329ac4bc9b5n;

/**
 * Throws if the target would refuse the source's keys, as an older server or the other engine may. Finding that out
 * from MIGRATE is too late: clients may by then have written to the open slot on both ends.
 */
export async function checkDumpFormat(source: NodeClient, target: NodeClient): Promise<void> {
  const [written, read] = await Promise.all([formatOf(source), formatOf(target)]);
  if (written === undefined || read === undefined || written === read) return;
  if (!(await refusesRdbVersion(target, written))) return;
  const problem = `pod ${target.pod.name} cannot read the keys of pod ${source.pod.name} (RDB version ${written})`;
  throw new BlockedError("IncompatibleServers", `${problem}; give it an image of the same engine that is no older`);
}

/** Restoring no functions changes nothing, but has the format checked as a key's would be. */
export async function refusesRdbVersion(target: NodeClient, version: number): Promise<boolean> {
  const emptyDump = Buffer.alloc(footerBytes);
  writeFooter(emptyDump, 0, version, new Crc64());
  const [reply] = await target.tryWrite([["FUNCTION", "RESTORE", emptyDump, "APPEND"]]);
  return reply instanceof ErrorReply && /version/i.test(reply.text);
}

async function formatOf(client: NodeClient): Promise<number | undefined> {
  const [dump] = await client.tryRead([["FUNCTION", "DUMP"]]);
  return Buffer.isBuffer(dump) && dump.length >= footerBytes ? dump.readUInt16LE(dump.length - footerBytes) : undefined;
}

/** `crc` has been given the dump up to here. */
export function writeFooter(target: Buffer, offset: number, version: number, crc: Crc64): void {
  target.writeUInt16LE(version, offset);
  crc.update(target, offset, offset + 2);
  target.writeInt32LE(crc.low, offset + 2);
  target.writeInt32LE(crc.high, offset + 6);
}

/** The checksum of dumps and RDB files. It is kept in two halves, because a `bigint` is far slower. */
export class Crc64 {
  low = 0;
  high = 0;

  update(bytes: Uint8Array, start = 0, end = bytes.length): this {
    crcTable ??= buildCrcTable();
    const table = crcTable;
    let { low, high } = this;
    let at = start;
    const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (; at + 8 <= end; at += 8) {
      const first = low ^ words.getInt32(at, true);
      const second = high ^ words.getInt32(at + 4, true);
      low = lookUp(table, 4 * 512, first) ^ lookUp(table, 0, second);
      high = lookUp(table, 4 * 512 + 1, first) ^ lookUp(table, 1, second);
    }
    for (; at < end; at += 1) {
      const index = ((low ^ (bytes[at] as number)) & 255) * 2;
      low = ((low >>> 8) | (high << 24)) ^ (table[index] as number);
      high = (high >>> 8) ^ (table[index + 1] as number);
    }
    this.low = low;
    this.high = high;
    return this;
  }
}

let crcTable: Int32Array | undefined;

/** Row N has, for each byte, the two halves of the checksum of that byte followed by N zeros. */
function buildCrcTable(): Int32Array {
  const table = new Int32Array(8 * 512);
  for (let byte = 0; byte < 256; byte += 1) {
    let crc = BigInt(byte);
    for (let row = 0; row < 8; row += 1) {
      for (let bit = 0; bit < 8; bit += 1) crc = (crc >> 1n) ^ (crc & 1n ? crc64Polynomial : 0n);
      table.set([Number(crc & 0xffffffffn), Number(crc >> 32n)], row * 512 + byte * 2);
    }
  }
  return table;
}

/** Combines the entries for a word's four bytes, from the four rows that begin at `offset`. */
function lookUp(table: Int32Array, offset: number, word: number): number {
  return (
    (table[offset + 1536 + (word & 255) * 2] as number) ^
    (table[offset + 1024 + ((word >>> 8) & 255) * 2] as number) ^
    (table[offset + 512 + ((word >>> 16) & 255) * 2] as number) ^
    (table[offset + (word >>> 24) * 2] as number)
  );
}
