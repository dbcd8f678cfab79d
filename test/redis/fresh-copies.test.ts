/** After a full copy, a replica's append-only file has its earlier keys until it has been written anew. */

import { describe } from "vitest";
import { allSlots, attachReplica, engines, infoOf, nextStep, test, untilPrimaryKnowsReplica } from "./fixtures.ts";

const keys = 1000;
/** The primary's pod is being drained. */
const draining = { replicasPerPrimary: 1, isEphemeral: false, drainedOrdinal: 0 };

describe.concurrent.each(engines)("a replica on a volume on %s", (engine) => {
  test("takes over only once a restart would bring its keys back", async ({ start, expect }) => {
    // Valkey makes a copy that it has received on disk its file's new base, and then has nothing to rewrite.
    const settings = { appendonly: "yes", "repl-diskless-load": engine === "valkey" ? "swapdb" : "disabled" };
    const cluster = await start([engine, engine], { settings });
    await cluster.form([allSlots]);
    await cluster.call(0, "DEBUG", "POPULATE", keys);
    await cluster.call(1, "CONFIG", "SET", "rdb-key-save-delay", 1_000_000);
    await attachReplica(cluster, 1, 0);
    await untilPrimaryKnowsReplica(cluster);

    expect(await nextStep(cluster, 1, draining)).toMatchObject({
      do: "wait",
      message: expect.stringContaining("append-only"),
    });

    await cluster.call(1, "CONFIG", "SET", "rdb-key-save-delay", 0, "appendonly", "no");
    await cluster.call(1, "CONFIG", "SET", "appendonly", "yes");
    await cluster.until("the failover", async () => (await nextStep(cluster, 1, draining)).do === "failover");
    await cluster.execute(await nextStep(cluster, 1, draining));
    await cluster.until("the new primary", async () => (await infoOf(cluster, 1)).role === "master");
    await cluster.call(1, "CLUSTER", "SAVECONFIG");
    await cluster.server(1).restart();
    expect(await cluster.call(1, "DBSIZE")).toBe(keys);
  });
});
