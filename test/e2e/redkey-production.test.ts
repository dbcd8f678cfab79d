/** One pass through the features for production. `npm run test:e2e -- redkey` tests each of them in depth. */

import { describe, expect, test } from "vitest";
import { cli, cluster } from "../support/cluster/cluster.ts";
import { ObjectStore } from "../support/redkey/object-store.ts";
import { RedkeyFixture } from "../support/redkey/redkey-fixture.ts";
import { withRedkey } from "../support/redkey/redkey-operator.ts";

describe.concurrent("a Redkey for production", () => {
  test.beforeEach(({ skip }) => skip(cluster.withoutWorkloads !== undefined, cluster.withoutWorkloads));

  test("becomes a primary with a replica, takes TLS, a user and outside access under writes, and is restored", async (t) => {
    const redkey = await withRedkey(t);
    const s3 = await (await ObjectStore.start(redkey)).settingsFor(redkey);
    await redkey.storeSecret("app", { password: "of the app" });
    await redkey.createUnderWrites({ mode: "standalone", primaries: 1 });

    const users = [{ name: "app", passwordSecret: "app", rules: "~* +@all -@admin" }];
    await redkey.change({ mode: "replication", replicasPerPrimary: 1, tls: {}, users, backups: { s3 } });
    await redkey.useSettings({ username: "app", password: "of the app", tls: await redkey.issuedTls() });
    await redkey.change({ externalAccess: {} });
    expect(await redkey.readBackOnceWriting()).toMatchObject({ lost: 0 });
    expect(Object.values((await redkey.ready()).nodes).filter(({ address }) => address)).toHaveLength(1);

    const readFrom = await redkey.markWrites();
    const { stdout } = await cli(["redkey", "backup", "cache", "-n", redkey.namespace, "-o=json"]);
    const copy = new RedkeyFixture(redkey.namespace, "copy");
    await copy.create({ mode: "standalone", primaries: 1, restoreFrom: { backup: JSON.parse(stdout).name } });
    expect((await copy.ready()).restore.keys).toBeGreaterThan(100);
    expect(await readFrom(copy)).toMatchObject({ lost: 0 });
  });
});
