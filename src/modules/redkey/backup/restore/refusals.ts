/** What a server's refusal of a write means for a restore. No message names a key. */
import { BlockedError } from "../../api/blocked-error.ts";
import { unquoted } from "../../redis/protocol/replies.ts";
import type { PodRef } from "../../topology/model/types.ts";

const transient =
  /^(MOVED|ASK|REDIRECT|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|READONLY|LOADING|NOREPLICAS|BUSY|MISCONF|NOAUTH)\b/;

export function refusalOf({ name }: PodRef, reply: string): Error {
  if (reply.startsWith("OOM")) return insufficientMemory(`pod ${name} has reached its maxmemory`);
  const state = transient.exec(reply)?.[0];
  if (state !== undefined) return new Error(`pod ${name} takes no writes for the restore at present (${state})`);
  if (/payload version/i.test(reply)) {
    const fix = "give it an image of the backup's engine that is no older";
    return new BlockedError("IncompatibleServers", `pod ${name} cannot read the backup's RDB version; ${fix}`);
  }
  const fix = /bulk length/i.test(reply)
    ? "raise proto-max-bulk-len in config"
    : /Bad data format/i.test(reply)
      ? "give it an image with the engine and the modules of the servers that were backed up"
      : "check that RESTORE, SET, SETNX and MSETNX are neither renamed nor denied";
  return new BlockedError("RestoreRefused", `pod ${name} refused a key of the backup (${unquoted(reply)}); ${fix}`);
}

export function insufficientMemory(problem: string): BlockedError {
  const fix = "give the servers more memory, or the Redkey more primaries";
  return new BlockedError("InsufficientMemory", `the backup does not fit: ${problem}; ${fix}`);
}
