import { describe, expect, test } from "vitest";
import { serverImages } from "../../../tools/image/redis.ts";
import { whileOperatorIsDown } from "../../support/redkey/faults.ts";
import { roundTrip, startRedisPy } from "../../support/redkey/redis-py.ts";
import { withRedkey } from "../../support/redkey/redkey-operator.ts";

const app = { name: "app", passwordSecret: "app", rules: "~* &* +@all" };
const signIn = { username: "app", password: "of the app" };
const addressesOf = (status) =>
  Object.values(status.nodes).flatMap(({ address }) =>
    address ? [{ host: address.split(":")[0], port: Number(address.split(":")[1]) }] : [],
  );

describe.concurrent("externalAccess", () => {
  test.for([
    ["valkey", undefined],
    ["redis8", { clientCertificates: true }],
    ["redis7", undefined],
  ])("to a running cluster of %s with tls %j gives redirects that work from outside", async ([engine, tls], t) => {
    const redkey = await withRedkey(t);
    await redkey.storeSecret("app", { password: signIn.password });
    await redkey.create({
      image: serverImages[engine],
      primaries: 2,
      replicasPerPrimary: 1,
      upgradeStrategy: "Failover",
      users: [app],
      tls,
    });
    await redkey.ready();
    if (tls) await redkey.useTls(await redkey.issuedTls());
    await redkey.useSettings(signIn);
    await redkey.startWriter();
    const python = await startRedisPy(redkey, { isOutside: true });

    await redkey.change({ externalAccess: { type: "NodePort" } });
    [redkey.username, redkey.password] = [signIn.username, signIn.password];
    const expectRedirects = async (count) => {
      const addresses = addressesOf(await redkey.ready());
      const client = { ...addresses[0], isCluster: true, ...signIn, tls: redkey.tls };
      expect(await python(client, roundTrip)).toBe(100);
      // A server lists a new replica only once that has reported an offset.
      await t.expect
        .poll(() => python(client, "sorted(node.name for node in client.get_nodes())"), { timeout: 60_000 })
        .toEqual(addresses.map(({ host, port }) => `${host}:${port}`).sort());
      expect([addresses.length, addresses.every(({ port }) => port >= 30_000)]).toEqual([count, true]);
      expect(await python({ ...client, username: undefined, password: undefined }, roundTrip)).toMatch(
        /Authentication|authenticated/i,
      );
    };
    await expectRedirects(4);
    const exposed = JSON.parse(await redkey.kubectl("get", "svc", "-o=json")).items.flatMap(({ spec }) =>
      spec.ports.filter(({ nodePort }) => nodePort),
    );
    expect(exposed.map(({ targetPort }) => targetPort)).toEqual(Array(4).fill(6379));

    // Only Keelson knows the default user's password, so it must not lose that with the Secret.
    await whileOperatorIsDown(redkey, () =>
      redkey.kubectl("delete", "secret", "cache-auth-conf", "cache-tls-conf", "--ignore-not-found"),
    );
    await redkey.change({ primaries: 3 });
    await redkey.expectIntact(3, 1);
    await expectRedirects(6);

    await redkey.change({ primaries: 2 });
    await redkey.change({ externalAccess: null });
    expect(await redkey.names("svc")).toEqual(["service/cache"]);
    await redkey.expectIntact(2, 1);
  });

  test("in replication mode is one Service that follows the primary", async (t) => {
    const redkey = await withRedkey(t);
    redkey.password = "of the default user";
    const auth = await redkey.storePassword(redkey.password);
    await redkey.create({
      mode: "replication",
      primaries: 1,
      replicasPerPrimary: 1,
      auth,
      tls: {},
      externalAccess: {},
    });
    const [address] = addressesOf(await redkey.ready());
    const python = await startRedisPy(redkey, { isOutside: true });
    const client = { ...address, isCluster: false, password: redkey.password, tls: await redkey.issuedTls() };
    expect(await python(client, roundTrip)).toBe(100);

    await redkey.change({ version: "2" });

    expect(await python(client, "[client.role()[0], client.get('py-7')]")).toEqual(["master", "7"]);
  });
});
