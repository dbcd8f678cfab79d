import { describe } from "vitest";
import type { NodeRef, NodeStep } from "../../src/modules/redkey/topology/model/types.ts";
import { callsOf, test } from "./fixtures.ts";

function stepsFor(node: NodeRef, other: NodeRef): NodeStep[] {
  return [
    { do: "meet", node, others: [other] },
    { do: "meet", node: other, others: [node] },
    { do: "addSlots", assignments: [{ node, slots: [[0, 1]] }] },
    { do: "replicate", pairs: [{ node, primary: other }] },
    { do: "failover", node },
    { do: "finishSlots", from: other, to: node, slots: [0] },
    { do: "forget", nodes: [node], ids: [other.id] },
    { do: "reset", nodes: [node] },
    { do: "move", moves: [{ from: node, to: other, slots: [[0, 1]] }] },
    { do: "move", moves: [{ from: other, to: node, slots: [[0, 1]] }] },
    { do: "stabilize", nodes: [node], slots: [0] },
  ];
}

describe.concurrent("safety checks", () => {
  test("no step touches a pod that was replaced", async ({ start, expect }) => {
    const cluster = await start(["valkey", "valkey"]);
    const clusterClient = cluster.newClusterClient({
      confirm: async ({ ordinal }) => {
        if (ordinal === 0) throw new Error("it has another UID");
      },
    });

    for (const step of stepsFor(cluster.node(0), cluster.node(1)))
      await expect(clusterClient.execute(step, cluster.session, 0), step.do).rejects.toThrow("another UID");
    await expect(
      clusterClient.run({ do: "setRequirepass", pod: cluster.node(0), password: "new" }, cluster.session),
    ).rejects.toThrow("another UID");

    expect(await callsOf(cluster, 0, "cluster|reset")).toBe(0);
  });

  test("no step touches another node at the same address", async ({ start, expect }) => {
    const cluster = await start(["valkey", "valkey"]);
    await cluster.call(0, "CLUSTER", "RESET", "HARD");

    for (const step of stepsFor(cluster.node(0), cluster.node(1)))
      await expect(cluster.execute(step), step.do).rejects.toThrow("pod valkey-0 no longer runs node");
  });

  test("an operator that has lost leadership can read, but changes nothing", async ({ start, expect }) => {
    const cluster = await start(["valkey", "valkey"]);
    const clusterClient = cluster.newClusterClient({
      beforeWrite: () => {
        throw new Error("no longer the leader");
      },
    });
    const [node, other] = [cluster.node(0), cluster.node(1)];
    const before = await cluster.nodeStates();

    for (const step of stepsFor(node, other).filter((one) => one.do !== "move" && one.do !== "stabilize"))
      await expect(clusterClient.execute(step, cluster.session, 0), step.do).rejects.toThrow("leader");
    await expect(clusterClient.configSet(node, [["maxmemory", "1gb"]], cluster.session)).rejects.toThrow("leader");

    expect((await clusterClient.observe([node], cluster.session)).get(node.name)).toMatchObject({
      node: { members: before[0]?.members, maxmemoryBytes: 0 },
    });
  });
});

describe.concurrent("observing", () => {
  test("a dead or silent server is an error of its own, until it is back", async ({ start, expect }) => {
    const cluster = await start(["valkey", "valkey", "valkey"]);
    const pods = cluster.servers.map(({ pod }) => pod);
    await cluster.server(0).kill();
    cluster.server(1).signal("SIGSTOP");

    const reached = await cluster.clusterClient.observe(pods, { ...cluster.session, commandTimeoutMs: 3000 });

    expect(`${reached.get("valkey-0")}`).toContain("cannot reach pod valkey-0");
    expect(`${reached.get("valkey-1")}`).toContain("no reply within 3000 ms");
    expect(reached.get("valkey-2")).toMatchObject({ node: { id: cluster.node(2).id } });
    await cluster.server(0).start();
    cluster.server(1).signal("SIGCONT");
    expect((await cluster.nodeStates()).map(({ id }) => id)).toEqual(
      pods.map(({ ordinal }) => cluster.node(ordinal).id),
    );
  });

  test("aborting ends a wait for a silent server", async ({ start, expect }) => {
    const cluster = await start(["valkey"]);
    const controller = new AbortController();
    cluster.server(0).signal("SIGSTOP");

    const session = { ...cluster.session, commandTimeoutMs: 600_000, signal: controller.signal };
    const observing = cluster.clusterClient.observe([cluster.node(0)], session);
    setImmediate(() => controller.abort(new Error("shutting down")));

    await expect(observing).rejects.toThrow("shutting down");
  });

  test("a connection is kept while its pod is listed, and no longer", async ({ start, expect }) => {
    const cluster = await start(["valkey"]);
    const clients = async (): Promise<string[]> =>
      `${await cluster.call(0, "CLIENT", "LIST")}`.match(/^id=\d+/gm) ?? [];
    const before = await clients();

    await cluster.nodeStates();
    expect(await clients()).toEqual(before);
    await cluster.clusterClient.observe([], cluster.session);

    await cluster.until("only the test's connection", async () => (await clients()).length === 1);
  });
});
