/** Refuses a server that cannot take a backup, before any key is written. */
import { BlockedError } from "../../api/blocked-error.ts";
import { ErrorReply } from "../../redis/protocol/connection.ts";
import type { NodeClient } from "../../redis/protocol/node-client.ts";
import { countOf } from "../../redis/protocol/replies.ts";
import { refusesRdbVersion } from "../../redis/slot-migration/dump-format.ts";
import { compareReleases, type ServerInfo } from "../servers/server-info.ts";
import type { Manifest } from "../storage/manifest.ts";

const mebibyte = 2 ** 20;

export async function checkTarget(client: NodeClient, info: ServerInfo, manifest: Manifest): Promise<void> {
  await checkEngine(client, info, manifest);
  await checkDatabases(client, info, manifest);
  await checkValueLimits(client, manifest);
}

async function checkEngine(client: NodeClient, info: ServerInfo, manifest: Manifest): Promise<void> {
  const { engine, engineVersion, rdbVersion } = manifest;
  const isOlder = info.engine === engine && compareReleases(engineVersion, info.version) > 0;
  if (!isOlder && !(await refusesRdbVersion(client, rdbVersion))) return;
  const backup = `the backup is from ${engine} ${engineVersion} (RDB version ${rdbVersion})`;
  const problem = `${backup}, which pod ${client.pod.name} with ${info.engine} ${info.version} cannot take`;
  throw new BlockedError("IncompatibleServers", `${problem}; use an image of ${engine} ${engineVersion} or later`);
}

async function checkDatabases(client: NodeClient, info: ServerInfo, { shards }: Manifest): Promise<void> {
  const highest = shards.flatMap(({ databases }) => databases).reduce((a, b) => Math.max(a, b), 0);
  if (highest === 0) return;
  const commands = [["SELECT", highest]] as const;
  const [reply] = client.throwOnError(commands, await client.tryRead(commands), /out of range|cluster mode/);
  if (!(reply instanceof ErrorReply)) return;
  const fix = info.isClustered
    ? `restore into a Redkey that is not a cluster, or on Valkey 9 or later add "cluster-databases ${highest + 1}" to config`
    : `add "databases ${highest + 1}" to config`;
  const problem = `the backup has keys in database ${highest}, which pod ${client.pod.name} lacks`;
  throw new BlockedError("SeveralDatabases", `${problem}; ${fix}`);
}

async function checkValueLimits(client: NodeClient, { shards }: Manifest): Promise<void> {
  const largest = Math.max(...shards.map(({ largestValueBytes }) => largestValueBytes));
  const lines: string[] = [];
  // The query buffer holds the rest of the command too.
  const needs = { "proto-max-bulk-len": largest, "client-query-buffer-limit": largest + mebibyte / 2 };
  for (const [directive, bytes] of Object.entries(needs)) {
    const [reply] = await client.tryRead([["CONFIG", "GET", directive]]);
    if (Array.isArray(reply) && reply.length === 2 && countOf(reply[1]) < bytes)
      lines.push(`"${directive} ${Math.ceil(bytes / mebibyte)}mb"`);
  }
  if (lines.length === 0) return;
  const problem = `the backup has a value of ${largest} bytes, which is more than pod ${client.pod.name} accepts`;
  throw new BlockedError("RestoreRefused", `${problem}; add ${lines.join(" and ")} to config`);
}
