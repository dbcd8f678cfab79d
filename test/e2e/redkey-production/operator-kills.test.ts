import { describe, expect, test } from "vitest";
import { operatorDeaths, superviseOperator } from "../../support/redkey/faults.ts";
import { withRedkey } from "../../support/redkey/redkey-operator.ts";

const users = [{ name: "app", passwordSecret: "app", rules: "~* +@all -@admin" }];

describe.concurrent("an operator that is killed at random steps", () => {
  test.for([
    ["a cluster", { primaries: 2, replicasPerPrimary: 1, upgradeStrategy: "Failover" }, {}],
    ["a standalone server", { mode: "standalone", primaries: 1 }, { mode: "replication", replicasPerPrimary: 1 }],
  ])("gives %s TLS, a user and outside access under writes", async ([, spec, change], t) => {
    const redkey = await withRedkey(t, "leaderElection.enabled=false,logLevel=debug");
    await redkey.storeSecret("app", { password: "of the app" });
    await redkey.createUnderWrites(spec);
    await superviseOperator(redkey, "atRandom");

    await redkey.change({ ...change, tls: {}, users });
    await redkey.useSettings({ username: "app", password: "of the app", tls: await redkey.issuedTls() });
    await redkey.change({ externalAccess: {}, version: "2" });

    expect(await redkey.readBackOnceWriting()).toMatchObject({ lost: 0 });
    expect(Object.values((await redkey.ready()).nodes).some(({ address }) => address)).toBe(true);
    expect(await operatorDeaths(redkey)).toBeGreaterThan(0);
  });
});
