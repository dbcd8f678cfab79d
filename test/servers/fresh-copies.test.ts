/** After a full copy, a replica's append-only file has its earlier keys until it has been written anew. */
import { describe } from "vitest";
import { plan } from "../../src/modules/redkey/topology/plan.ts";
import { allSlots, attachReplica, engines, infoOf, test } from "./fixtures.ts";

const keys = 1000;

/** With the primary's pod asked to leave. */
async function nextStep(cluster) {
  const pods = (await cluster.views()).map((node, ordinal) => ({
    ...cluster.server(ordinal).pod,
    ...{ isRunning: true, isDeparting: ordinal === 0, node },
  }));
  return plan({ primaries: 1, replicasPerPrimary: 1, isEphemeral: false }, { size: 2, pods, stillMs: 60_000 }).step;
}

describe.concurrent.each(engines)("a replica on a volume on %s", (engine) => {
  test("takes over only once a restart would bring its keys back", async ({ start, expect }) => {
    // Valkey makes a copy that it has received on disk its file's new base, and then has nothing to rewrite.
    const settings = { appendonly: "yes", "repl-diskless-load": engine === "valkey" ? "swapdb" : "disabled" };
    const cluster = await start([engine, engine], { settings });
    await cluster.form([allSlots]);
    await cluster.call(0, "DEBUG", "POPULATE", keys);
    await cluster.call(1, "CONFIG", "SET", "rdb-key-save-delay", 1_000_000);
    await attachReplica(cluster, 1, 0);
    await cluster.until("the primary to know its replica", async () =>
      (await cluster.view(0)).members.some(({ primaryId }) => primaryId !== undefined),
    );

    expect(await nextStep(cluster)).toMatchObject({ do: "wait", message: expect.stringContaining("append-only") });

    await cluster.call(1, "CONFIG", "SET", "rdb-key-save-delay", 0, "appendonly", "no");
    await cluster.call(1, "CONFIG", "SET", "appendonly", "yes");
    await cluster.until("the failover", async () => (await nextStep(cluster)).do === "failover");
    await cluster.execute(await nextStep(cluster));
    await cluster.until("the new primary", async () => (await infoOf(cluster, 1)).role === "master");
    await cluster.call(1, "CLUSTER", "SAVECONFIG");
    await cluster.server(1).kill();
    await cluster.server(1).start();
    expect(await cluster.call(1, "DBSIZE")).toBe(keys);
  });
});
