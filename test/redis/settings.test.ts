import { createHash } from "node:crypto";
import { describe } from "vitest";
import { awkwardPassword } from "../support/redkey/redis-cluster.ts";
import { engines, test } from "./fixtures.ts";

const settings = { "cluster-enabled": "no" };
const hash = (password: string): string => createHash("sha256").update(password).digest("hex");

async function authOf(clusterClient, pod, session) {
  const { passwordHashes, masterauth } = (await clusterClient.observe([pod], session)).get(pod.name).state;
  return { passwordHashes, masterauth };
}

describe.concurrent.each(engines)("%s", (engine) => {
  test("auth is turned on, rotated and turned off over one connection", async ({ start, expect }) => {
    const { clusterClient, servers, session: plain } = await start([engine], { settings });
    const pod = servers[0]?.pod ?? expect.unreachable();
    const [old, next] = ["old", awkwardPassword];
    const session = { ...plain, passwords: [next, old, undefined] };
    const reach = async (...passwords: (string | undefined)[]): Promise<unknown> =>
      (await clusterClient.observe([pod], { ...plain, passwords })).get(pod.name);
    const refusal = new Error(`pod ${pod.name} accepts none of the known passwords`);

    expect(await reach(next)).toMatchObject({ node: undefined, password: undefined });
    expect(await authOf(clusterClient, pod, session)).toEqual({ passwordHashes: [], masterauth: "" });

    await clusterClient.run({ do: "addPassword", pod, password: old }, session);
    expect(await reach(undefined)).toEqual(refusal);
    expect(await reach(undefined, next, old)).toMatchObject({ password: old });

    await clusterClient.run({ do: "addPassword", pod, password: next }, session);
    await clusterClient.run({ do: "setMasterauth", pod, password: next }, session);
    expect(await authOf(clusterClient, pod, session)).toEqual({
      passwordHashes: [hash(old), hash(next)],
      masterauth: next,
    });
    expect(await reach(next, old)).toMatchObject({ password: next });

    await clusterClient.run({ do: "setRequirepass", pod, password: next }, session);
    expect(await reach(old)).toEqual(refusal);

    await clusterClient.run({ do: "setMasterauth", pod, password: undefined }, session);
    await clusterClient.run({ do: "setRequirepass", pod, password: undefined }, session);
    expect(await authOf(clusterClient, pod, session)).toEqual({ passwordHashes: [], masterauth: "" });
    expect(await reach(next)).toMatchObject({ node: undefined, password: undefined });
  });

  test.for(["old", undefined])("going back to %s drops a password added since", async (password, { start, expect }) => {
    const cluster = await start([engine], { settings, password });
    const { pod } = cluster.server(0);
    const session = { ...cluster.session, passwords: ["abandoned", password] };
    await cluster.clusterClient.run({ do: "addPassword", pod, password: "abandoned" }, session);

    await cluster.clusterClient.run({ do: "setRequirepass", pod, password }, session);

    expect((await authOf(cluster.clusterClient, pod, session)).passwordHashes).toEqual(
      password ? [hash(password)] : [],
    );
  });

  test("directives are set all together or not at all", async ({ start, expect }) => {
    const cluster = await start([engine], { settings });
    const set = (directive: string, value: string): Promise<unknown> =>
      cluster.clusterClient.configSet(
        cluster.server(0).pod,
        [
          ["maxmemory", "64mb"],
          [directive, value],
        ],
        cluster.session,
      );

    for (const directive of ["databases", "dir"])
      expect(await set(directive, "4")).toMatchObject({ is: "needs-restart", directive });
    expect(await set("no-such-directive", "4")).toMatchObject({ is: "rejected", directive: "no-such-directive" });
    expect(await set("maxmemory-policy", "sometimes")).toEqual({
      is: "rejected",
      directive: "maxmemory-policy",
      message: expect.stringContaining("must be one of"),
    });
    expect(await set("maxmemory", "1mb")).toMatchObject({ is: "rejected", directive: "maxmemory" });
    expect(await cluster.call(0, "CONFIG", "GET", "maxmemory")).toEqual(["maxmemory", "0"]);

    expect(await set("save", "900 1 300 10")).toEqual({ is: "applied" });
    expect(await cluster.call(0, "CONFIG", "GET", "maxmemory")).toEqual(["maxmemory", `${64 * 2 ** 20}`]);
  });
});
