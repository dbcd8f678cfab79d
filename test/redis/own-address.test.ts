import { Cluster } from "iovalkey";
import { describe } from "vitest";
import type { RedisCluster } from "../support/redkey/redis-cluster.ts";
import { allSlots, callsOf, converge, engines, executeStep, nextStep, test } from "./fixtures.ts";

/** As in a pod, the servers are not told their addresses. */
const settings = { "cluster-announce-ip": "", appendonly: "yes" };

/** Through a client that goes wherever CLUSTER SLOTS sends it. */
async function clusterGet(cluster: RedisCluster, key: string): Promise<string | null> {
  const { ip } = cluster.node(0);
  if (!`${await cluster.call(0, "CLUSTER", "SLOTS")}`.includes(`,${ip},`))
    throw new Error("the server does not give clients its address");
  const client = new Cluster([{ host: ip, port: cluster.port }], { clusterRetryStrategy: () => null });
  try {
    return await client.get(key);
  } finally {
    client.disconnect();
  }
}

describe.concurrent.each(engines)("a cluster of one %s server", (engine) => {
  test("gives clients its address from the start", async ({ start, expect }) => {
    const cluster = await start([engine], { settings });

    await converge(cluster, 1);

    expect(await clusterGet(cluster, "key")).toBeNull();
    expect((await cluster.nodeState(0)).members).toMatchObject([{ ip: cluster.node(0).ip }]);
  });

  test("gives clients its new address after each restart", async ({ start, expect }) => {
    const cluster = await start([engine], { settings });
    await cluster.form([allSlots]);
    await cluster.call(0, "SET", "key", "value");
    await cluster.call(0, "CLUSTER", "MEET", cluster.node(0).ip, cluster.port);
    await cluster.until("it to know its address", async () => {
      const { members } = await cluster.nodeState(0);
      return members.length === 1 && members[0]?.ip !== "";
    });

    for (const _ of [1, 2]) {
      await cluster.call(0, "CLUSTER", "SAVECONFIG");
      await cluster.server(0).kill();
      cluster.server(0).reschedule();
      await cluster.server(0).start();
      await converge(cluster, 1);

      expect(await clusterGet(cluster, "key")).toBe("value");
    }
  });

  test("can be scaled out after it has met itself", async ({ start, expect }) => {
    const cluster = await start([engine, engine], { settings });
    await cluster.call(0, "CLUSTER", "ADDSLOTSRANGE", 0, 16_383);
    await executeStep(cluster, { do: "meet", node: cluster.node(0), others: [cluster.node(0)] });
    await cluster.until("it to know its address", async () =>
      (await cluster.nodeState(0)).members.every(({ ip }) => ip),
    );

    await converge(cluster, 2);

    for (const { members } of await cluster.nodeStates())
      expect(members.map(({ ip }) => ip).sort()).toEqual([cluster.node(0).ip, cluster.node(1).ip].sort());
  });
});

test("a lone server that is set to give clients another address is left alone", async ({ start, expect }) => {
  const cluster = await start(["valkey"], { settings: { ...settings, "cluster-announce-client-ipv4": "127.0.0.9" } });
  await cluster.form([allSlots]);

  expect(await nextStep(cluster, 1)).toEqual({ do: "done" });
  expect(await callsOf(cluster, 0, "cluster|meet")).toBe(0);
});
