import { X509Certificate } from "node:crypto";
import { describe, expect, test } from "vitest";
import { until } from "../../../tools/common/wait.ts";
import { serverImages } from "../../../tools/image/redis.ts";
import { cli } from "../../support/cluster/cluster.ts";
import { clientPair, newAuthority, serverFiles } from "../../support/redkey/certificates.ts";
import { killable, killOperator, signalServer, superviseOperator } from "../../support/redkey/faults.ts";
import { roundTrip, startRedisPy } from "../../support/redkey/redis-py.ts";
import { conditionOf } from "../../support/redkey/redkey-fixture.ts";
import { withRedkey } from "../../support/redkey/redkey-operator.ts";

const dayMs = 86_400_000;
/** The fingerprint of the certificate that each server presents. */
const presented = (python, client) =>
  python(
    client,
    `sorted({__import__("hashlib").sha256(node.redis_connection.connection_pool.get_connection()._sock.getpeercert(True)).hexdigest() for node in client.get_nodes()})`,
  );
const fingerprintOf = (files) => new X509Certificate(files["tls.crt"]).fingerprint256.replaceAll(":", "").toLowerCase();

describe.concurrent("TLS", () => {
  test.for(["valkey", "redis8", "redis7"])(
    "goes on and off on a running cluster of %s, under writes",
    async (engine, t) => {
      const redkey = await withRedkey(t);
      await superviseOperator(redkey);
      const authority = await newAuthority();
      await redkey.storeSecret("cache-tls", await serverFiles(authority, redkey));
      const spec = { image: serverImages[engine], primaries: 2, replicasPerPrimary: 1, upgradeStrategy: "Failover" };
      await redkey.createUnderWrites(spec);
      const python = await startRedisPy(redkey);
      const client = {
        host: `cache.${redkey.namespace}.svc.cluster.local`,
        isCluster: true,
        tls: { ca: authority.cert },
      };

      const tls = { secretName: "cache-tls" };
      const plan = await cli(["redkey", "plan", "-f", "-"], JSON.stringify(redkey.manifest({ ...spec, tls })));
      expect(plan).toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/replace 4 pods.*turn TLS on, live.*No key is lost/s),
      });
      await redkey.edit({ tls });
      await redkey.untilCondition("TlsReady", "False", "ReplacingPods");
      await redkey.untilStatus("switching", (status) => conditionOf(status, "TlsReady").reason !== "ReplacingPods");
      await killOperator(redkey);
      await redkey.ready();
      await redkey.useTls(client.tls);

      expect(await redkey.readBackOnceWriting()).toMatchObject({ lost: 0 });
      expect(await python(client, roundTrip)).toBe(100);
      expect(await python({ ...client, tls: undefined }, roundTrip)).toMatch(/cannot be connected|Connection/);
      expect(await python({ ...client, tls: { ca: (await newAuthority()).cert } }, roundTrip)).toMatch(
        /CERTIFICATE_VERIFY_FAILED/,
      );
      await redkey.untilCondition("RedirectsVerifiable", "True");
      // Every link of the bus was made after the servers had stopped listening in plain text.
      for (const ordinal of [0, 1, 2, 3]) {
        const log = await redkey.kubectl("logs", `cache-${ordinal}`);
        expect(log.match(/Address updated for node/g).length).toBeGreaterThanOrEqual(3);
      }

      await redkey.change({ primaries: 3 });
      await redkey.expectIntact(3, 1);
      expect(await python(client, roundTrip)).toBe(100);

      await redkey.edit({ tls: null, primaries: 2 });
      await redkey.untilCondition("TlsReady", "False", "ReplacingPods");
      await redkey.useTls(undefined);
      await redkey.ready();
      await redkey.expectIntact(2, 1);
      expect(await python({ ...client, tls: undefined }, roundTrip)).toBe(100);
      await until(
        "the copy of the key to go",
        async () => !(await redkey.names("secrets")).includes("secret/cache-tls-conf"),
      );
    },
  );

  test("takes a renewal and a new authority with no restart, and a bad certificate reaches no server", async (t) => {
    const redkey = await withRedkey(t);
    const [first, second] = [await newAuthority(), await newAuthority()];
    // It expires while the servers have it, as when a renewal has failed for too long.
    const expiresMs = Date.now() + 45_000;
    await redkey.storeSecret("cache-tls", await serverFiles(first, redkey, { lifetimeMs: 45_000 }));
    await redkey.create({
      primaries: 2,
      replicasPerPrimary: 1,
      override: killable,
      tls: { secretName: "cache-tls", clientCertificates: true },
    });
    const python = await startRedisPy(redkey);
    await redkey.untilStatus("expired", () => Date.now() > expiresMs);
    await redkey.kubectl("rollout", "restart", "deployment/keelson");
    await redkey.untilError("InvalidCertificate: Secret cache-tls: tls.crt expired");
    await redkey.kubectl("rollout", "status", "deployment/keelson");

    const renew = async (files, tls) => {
      await redkey.storeSecret("cache-tls", files);
      const client = { host: `cache.${redkey.namespace}.svc.cluster.local`, isCluster: true, tls };
      await t.expect
        .poll(() => presented(python, client), { timeout: 120_000, interval: 1000 })
        .toEqual([fingerprintOf(files)]);
      await redkey.untilCondition("TlsReady", "True");
      return client;
    };
    const old = await renew(await serverFiles(first, redkey), { ca: first.cert, ...(await clientPair(first)) });
    await redkey.ready();
    await redkey.useTls(old.tls);
    await redkey.startWriter();
    const podIdentities = await redkey.podIdentities();
    expect(await python({ ...old, tls: { ca: first.cert } }, roundTrip)).toMatch(/cannot be connected|certificate/i);

    const good = await serverFiles(second, redkey);
    const client = await renew(good, { ca: second.cert, ...(await clientPair(second)) });
    await redkey.useTls(client.tls);
    const withOldPair = { ...client, tls: { ...old.tls, ca: second.cert } };
    await t.expect
      .poll(() => python(withOldPair, roundTrip), { timeout: 60_000 })
      .toMatch(/cannot be connected|unknown ca/i);

    const expired = await serverFiles(second, redkey, { startMs: Date.now() - 2 * dayMs });
    for (const [files, cause] of [
      [expired, "tls.crt expired"],
      [{ ...good, "tls.key": expired["tls.key"] }, "tls.key does not belong"],
      [{ ...good, "tls.crt": "nonsense" }, "tls.crt is missing, or holds no certificate"],
    ]) {
      await redkey.storeSecret("cache-tls", files);
      await redkey.untilError(`InvalidCertificate: Secret cache-tls: ${cause}`);
    }
    expect(await redkey.podIdentities()).toEqual(podIdentities);
    await signalServer(redkey, 3, "-KILL");
    await until("the restart", async () => (await redkey.podIdentities())[3] !== podIdentities[3]);
    await t.expect.poll(() => presented(python, client), { timeout: 60_000 }).toEqual([fingerprintOf(good)]);

    await redkey.storeSecret("cache-tls", good);
    await redkey.untilHealed(2, 1);
    expect(await redkey.readBackOnceWriting()).toMatchObject({ lost: 0 });
    const told =
      (await redkey.kubectl("get", "cm,rk,rkc,events", "-o=yaml")) +
      (await redkey.kubectl("logs", "deployment/keelson"));
    expect(told).not.toContain(good["tls.key"].split("\n")[1]);
  });

  test("with a certificate for the Service's name alone, clients that verify that name follow redirects", async (t) => {
    const redkey = await withRedkey(t);
    const [authority, servername] = [await newAuthority(), `cache.${redkey.namespace}.svc`];
    await redkey.storeSecret("cache-tls", await serverFiles(authority, redkey, { hosts: [servername] }));
    await redkey.useTls({ ca: authority.cert, servername });
    await redkey.createUnderWrites({ primaries: 2, tls: { secretName: "cache-tls" } });

    await redkey.change({ primaries: 3 });

    await redkey.expectIntact(3, 0);
    expect((await redkey.untilCondition("RedirectsVerifiable", "False")).message).toContain(`*.${servername}`);
  });

  test("that Keelson issues goes on for a standalone server, and keeps its authority through zero", async (t) => {
    const redkey = await withRedkey(t);
    await redkey.createUnderWrites({ mode: "standalone", primaries: 1, image: serverImages.redis8 });
    const python = await startRedisPy(redkey);

    await redkey.change({ tls: { clientCertificates: true } });
    const client = { host: "cache", isCluster: false, tls: await redkey.issuedTls() };
    await redkey.useTls(client.tls);
    expect(await redkey.readBackOnceWriting()).toMatchObject({ lost: 0 });
    expect(await python(client, roundTrip)).toBe(100);

    await redkey.change({ primaries: 0 });
    await redkey.change({ primaries: 1 });
    await t.expect.poll(() => python(client, roundTrip), { timeout: 60_000 }).toBe(100);
  });
});
