/** The commands that load a certificate, and turn TLS on or off. */

import { protocolConfig } from "../../redis-conf/tls.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import type { Command } from "../protocol/resp.ts";
import type { ConfigPairs } from "./config-set.ts";

const filesUnreadable = /Unable to update TLS configuration/;

/** A server reads the files only while it uses TLS for something. One in plain text is made to, for one batch. */
export async function loadCertificate(client: NodeClient, pairs: ConfigPairs, isTls: boolean): Promise<void> {
  const load: Command = ["CONFIG", "SET", ...pairs.flat()];
  const commands: Command[] = isTls
    ? [load]
    : [
        [...load, "tls-replication", "yes"],
        ["CONFIG", "SET", "tls-replication", "no"],
      ];
  await client.write(commands, filesUnreadable);
}

/** The nodes of a cluster make new links by themselves, once each has heard of the other's change. */
export async function switchTls(client: NodeClient, isOn: boolean, port: number): Promise<void> {
  await client.write([
    ["CONFIG", "SET", ...protocolConfig(isOn, port).flat()],
    ...["normal", "pubsub", "master", "replica"].map((type): Command => ["CLIENT", "KILL", "TYPE", type]),
  ]);
  client.connection.close();
}
