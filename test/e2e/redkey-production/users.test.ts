import { describe, expect, test } from "vitest";
import { hashText } from "../../../src/formats/hash.ts";
import { until } from "../../../tools/common/wait.ts";
import { serverImages } from "../../../tools/image/redis.ts";
import { killable, signalServer, whileOperatorIsDown } from "../../support/redkey/faults.ts";
import { roundTrip, startRedisPy } from "../../support/redkey/redis-py.ts";
import { conditionOf } from "../../support/redkey/redkey-fixture.ts";
import { withRedkey } from "../../support/redkey/redkey-operator.ts";

const readOnly = "~* +@read +@connection +cluster";

describe.concurrent("users", () => {
  test("of a new Redkey with a misspelt rule are refused with its name, and the correction is applied", async (t) => {
    const redkey = await withRedkey(t);
    const user = { name: "reader", passwordSecret: "password", rules: "~* +@reed" };
    await redkey.storePassword("of the reader");
    await redkey.create({ mode: "standalone", primaries: 1, users: [user] });

    expect(conditionOf(await redkey.untilError("RulesRejected"), "Error").message).toContain("+@reed");
    await redkey.change({ users: [{ ...user, rules: readOnly }] });

    expect(await redkey.cli(0, "auth", "reader", "of the reader")).toBe("OK");
  });

  test.for(["valkey", "redis8", "redis7"])(
    "of %s are set, changed and removed live, and survive restarts",
    async (engine, t) => {
      const redkey = await withRedkey(t);
      redkey.password = "of the default user";
      const auth = await redkey.storePassword(redkey.password);
      await redkey.createUnderWrites({
        image: serverImages[engine],
        primaries: 2,
        replicasPerPrimary: 1,
        auth,
        override: killable,
      });
      const python = await startRedisPy(redkey);
      const podIdentities = await redkey.podIdentities();
      const [first, second] = ['first "secret"', "second secret"];
      const as = (username, password) => ({ host: "cache", isCluster: true, username, password });
      const signIn = (ordinal, password) => redkey.cli(ordinal, "auth", "reader", password);
      await redkey.storeSecret("reader", { password: first });
      await redkey.storeSecret("app", { password: "of the app" });
      const reader = { name: "reader", passwordSecret: "reader", rules: readOnly, overlapSeconds: 3600 };
      const app = { name: "app", passwordSecret: "app", rules: "~*\n+@all -@dangerous +info" };

      await redkey.change({ users: [reader, app] });
      await redkey.useSettings({ username: "app", password: "of the app" });
      expect(await python(as("app", "of the app"), roundTrip)).toBe(100);
      expect(await python(as("reader", first), "[client.get('py-7'), client.get('py-8')]")).toEqual(["7", "8"]);
      expect(await python(as("reader", first), "client.set('py-7', 0)")).toMatch(/^NoPermissionError/);

      const acl = await redkey.cliOnEveryPod("acl", "list");
      await redkey.edit({
        users: [
          { ...reader, rules: "~* +@all" },
          { ...app, rules: "~* +@reed" },
        ],
      });
      expect(conditionOf(await redkey.untilError("RulesRejected"), "Error").message).toMatch(/user app.*\+@reed/);
      expect(await redkey.cliOnEveryPod("acl", "list")).toEqual(acl);
      await redkey.change({ users: [reader, app] });

      await redkey.storeSecret("reader", { password: second });
      await t.expect
        .poll(() => redkey.cliOnEveryPod("auth", "reader", second), { timeout: 60_000 })
        .toEqual(Array(4).fill("OK"));
      expect(await signIn(0, first)).toBe("OK");
      await redkey.change({ users: [{ ...reader, overlapSeconds: 0 }, app] });
      await t.expect.poll(() => signIn(0, first), { timeout: 60_000 }).toMatch(/^WRONGPASS/);
      expect(await redkey.podIdentities()).toEqual(podIdentities);

      // Only the mounted file can give a server its users now.
      const file = () =>
        redkey
          .kubectl("exec", "cache-3", "--", "grep", "-c", '"reader" "on" "#[0-9a-f]*" "~', "/auth/auth.conf")
          .catch(String);
      await t.expect.poll(file, { timeout: 30_000 }).toMatch(/^1/);
      await whileOperatorIsDown(redkey, async () => {
        await signalServer(redkey, 3, "-KILL");
        await until("the restart", async () => (await redkey.podIdentities())[3] !== podIdentities[3]);
        expect(await until("its first answer", () => signIn(3, second))).toBe("OK");
      });
      await redkey.untilHealed(2, 1);

      const blocked = redkey
        .kubectl(
          "exec",
          "cache-0",
          "--",
          "redis-cli",
          "--user",
          "reader",
          "--pass",
          second,
          "-r",
          "-1",
          "-i",
          "0.2",
          "ping",
        )
        .catch(String);
      await t.expect.poll(() => redkey.cli(0, "client", "list"), { timeout: 30_000 }).toContain("user=reader");
      await redkey.change({ users: [app] });
      expect(await blocked).toMatch(/closed the connection|reset by peer/);
      expect(await redkey.cliOnEveryPod("acl", "users")).toEqual(Array(4).fill("app\ndefault"));

      await redkey.expectIntact(2, 1);
      const told =
        (await redkey.kubectl("get", "cm,rk,rkc,events", "-o=yaml")) +
        (await redkey.kubectl("logs", "deployment/keelson"));
      expect(told).not.toMatch(new RegExp(`of the app|second secret|${hashText(second, 64)}`));
    },
  );
});
