import { BlockedError } from "../../api/blocked-error.ts";
import { ErrorReply } from "../protocol/connection.ts";
import type { NodeClient } from "../protocol/node-client.ts";

/** A dump ends in two bytes of format version and eight of checksum. */
const footerBytes = 10;
const crc64Polynomial = 0x95ac9329ac4bc9b5n;

/**
 * Throws if the target would refuse the source's keys, as an older server or the other engine may. Finding that out
 * from MIGRATE is too late: clients may by then have written to the open slot on both ends.
 */
export async function checkDumpFormat(source: NodeClient, target: NodeClient): Promise<void> {
  const [written, read] = await Promise.all([formatOf(source), formatOf(target)]);
  if (written === undefined || read === undefined || written === read) return;
  // Restoring no functions changes nothing, but has the format checked as a key's would be.
  const [reply] = await target.tryWrite([["FUNCTION", "RESTORE", emptyDump(written), "APPEND"]]);
  if (!(reply instanceof ErrorReply && /version/i.test(reply.text))) return;
  const problem = `pod ${target.pod.name} cannot read the keys of pod ${source.pod.name} (RDB version ${written})`;
  throw new BlockedError("IncompatibleServers", `${problem}; give it an image of the same engine that is no older`);
}

async function formatOf(client: NodeClient): Promise<number | undefined> {
  const [dump] = await client.tryRead([["FUNCTION", "DUMP"]]);
  return Buffer.isBuffer(dump) && dump.length >= footerBytes ? dump.readUInt16LE(dump.length - footerBytes) : undefined;
}

function emptyDump(version: number): Buffer {
  const dump = Buffer.alloc(footerBytes);
  dump.writeUInt16LE(version);
  let crc = 0n;
  for (const byte of dump.subarray(0, 2)) {
    crc ^= BigInt(byte);
    for (let bit = 0; bit < 8; bit += 1) crc = (crc >> 1n) ^ (crc & 1n ? crc64Polynomial : 0n);
  }
  dump.writeBigUInt64LE(crc, 2);
  return dump;
}
