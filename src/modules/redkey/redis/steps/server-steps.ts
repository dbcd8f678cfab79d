/** Commands that need no cluster: settings, passwords, TLS, and replication between servers. */
import { pause } from "../../../../kube/async/timing.ts";
import type { AclUser } from "../../redis-conf/users.ts";
import type { PodRef } from "../../topology/model/types.ts";
import { fieldsInInfo } from "../protocol/info.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import type { ConfigPairs } from "./config-set.ts";
import { addPassword, setMasterauth, setRequirepass } from "./passwords.ts";
import { loadCertificate, switchTls } from "./tls.ts";
import { checkRules } from "./users.ts";

export type ServerStep = { readonly pod: PodRef } & (
  | { readonly do: "configure"; readonly pairs: ConfigPairs }
  | { readonly do: "snapshot"; readonly save: string | undefined }
  | { readonly do: "addPassword" | "setMasterauth" | "setRequirepass"; readonly password: string | undefined }
  /** Does nothing while the server's volume does not have these files yet. */
  | { readonly do: "loadCertificate"; readonly pairs: ConfigPairs; readonly isTls: boolean }
  /** Turns TLS on or off on its port, and ends every connection that was made before. */
  | { readonly do: "switchTls"; readonly isOn: boolean }
  /** Changes nothing. Throws `BlockedError` if the server would refuse a rule. */
  | { readonly do: "checkRules"; readonly users: readonly AclUser[] }
  /** All or nothing, so that a server never announces half of an address. */
  | { readonly do: "announce"; readonly pairs: ConfigPairs }
  /** Drops its keys for those of the server at that address. */
  | { readonly do: "follow"; readonly host: string; readonly port: number }
  | { readonly do: "promote" }
  /** Holds writes until its replica `to` has them all, and then swaps roles with it. */
  | { readonly do: "switchOver"; readonly to: PodRef }
  /** So that clients look the Service up again. */
  | { readonly do: "dropClients" }
);

/** The longest time for which FAILOVER pauses writes. */
const switchOverMs = 5000;

/** `clientOf` gives a client for another server that the step involves. */
export async function runServerStep(
  step: ServerStep,
  client: NodeClient,
  port: number,
  clientOf: (pod: PodRef) => Promise<NodeClient>,
): Promise<unknown> {
  switch (step.do) {
    case "configure":
      // One at a time, since Redis 6 takes no more.
      return client.write(step.pairs.map((pair) => ["CONFIG", "SET", ...pair]));
    case "snapshot":
      if (step.save !== undefined) await client.write([["CONFIG", "SET", "save", step.save]]);
      // It is refused during a rewrite, and is then asked for again. A scheduled one would not show in INFO.
      return client.write([["BGSAVE"]], /save already in progress/);
    case "addPassword":
      return addPassword(client, step.password ?? "");
    case "setMasterauth":
      return setMasterauth(client, step.password);
    case "setRequirepass":
      return setRequirepass(client, step.password);
    case "loadCertificate":
      return loadCertificate(client, step.pairs, step.isTls);
    case "switchTls":
      return switchTls(client, step.isOn, port);
    case "checkRules":
      return checkRules(client, step.users);
    case "announce":
      return client.write([["CONFIG", "SET", ...step.pairs.flat()]]);
    case "follow":
      return client.write([["REPLICAOF", step.host, step.port]]);
    case "promote":
      await client.tryWrite([["FAILOVER", "ABORT"]]);
      return client.write([["REPLICAOF", "NO", "ONE"]]);
    case "switchOver":
      return switchOver(client, await clientOf(step.to), port);
    case "dropClients":
      return client.tryWrite(["normal", "pubsub"].map((type) => ["CLIENT", "KILL", "TYPE", type]));
  }
}

/** Throws unless the two have swapped roles. */
async function switchOver(primary: NodeClient, replica: NodeClient, port: number): Promise<void> {
  await primary.write([["FAILOVER", "TO", replica.pod.ip, port, "TIMEOUT", switchOverMs]], /already in progress/);
  for (const endMs = performance.now() + 2 * switchOverMs; performance.now() < endMs; ) {
    // Writes are paused until the replica reports its offset, which it does unasked only once a second.
    replica.connection.tell(["REPLCONF", "GETACK", "*"]);
    const fields = fieldsInInfo(await primary.info("replication"));
    if (fields.get("master_failover_state") === "no-failover" && fields.get("master_link_status") !== "down") break;
    await pause(5, primary.session.signal);
  }
  if (fieldsInInfo(await replica.info("replication")).get("role") !== "master")
    throw new Error(`pod ${replica.pod.name} did not catch up with pod ${primary.pod.name} in time to take over`);
}
