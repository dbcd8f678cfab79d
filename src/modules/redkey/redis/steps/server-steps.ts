/** Commands that need no cluster: settings, passwords, and replication between standalone servers. */
import { pause } from "../../../../kube/async/timing.ts";
import type { PodRef } from "../../topology/model/types.ts";
import { fieldsInInfo } from "../protocol/info.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import type { ConfigPairs } from "./config-set.ts";
import { addPassword, setMasterauth, setRequirepass } from "./passwords.ts";

export type ServerStep = { readonly pod: PodRef } & (
  | { readonly do: "configure"; readonly pairs: ConfigPairs }
  | { readonly do: "snapshot"; readonly save: string | undefined }
  | { readonly do: "addPassword" | "setMasterauth" | "setRequirepass"; readonly password: string | undefined }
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

export async function runServerStep(step: ServerStep, client: NodeClient, port: number): Promise<unknown> {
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
    case "follow":
      return client.write([["REPLICAOF", step.host, step.port]]);
    case "promote":
      await client.tryWrite([["FAILOVER", "ABORT"]]);
      return client.write([["REPLICAOF", "NO", "ONE"]]);
    case "switchOver":
      await client.write([["FAILOVER", "TO", step.to.ip, port, "TIMEOUT", switchOverMs]], /already in progress/);
      return awaitSwitchOver(client);
    case "dropClients":
      return client.tryWrite(["normal", "pubsub"].map((type) => ["CLIENT", "KILL", "TYPE", type]));
  }
}

async function awaitSwitchOver(client: NodeClient): Promise<void> {
  for (const endMs = performance.now() + 2 * switchOverMs; performance.now() < endMs; ) {
    const fields = fieldsInInfo(await client.info("replication"));
    if (fields.get("master_failover_state") === "no-failover" && fields.get("master_link_status") !== "down") return;
    await pause(20, client.session.signal);
  }
}
