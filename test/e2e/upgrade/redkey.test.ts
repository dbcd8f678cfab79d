import { expect, test } from "vitest";
import { until } from "../../../tools/common/wait.ts";
import { newNamespace } from "../../support/cluster/cluster.ts";
import { evict } from "../../support/cluster/nodes.ts";
import { installPrevious, upgradeToCurrent } from "../../support/cluster/upgrades.ts";
import { countFilled, countKeys, createWithKeys, fill, keyCount } from "../../support/redkey/keys.ts";
import { redkeyIn } from "../../support/redkey/redkey-operator.ts";

const values = "migrations.enabled=false,redkey.enabled=true,accountPolicy=Off";

test("Redkeys of the previous release carry on with no restart, safe at once from edits, evictions and their limit", async (t) => {
  const namespace = await newNamespace(t);
  await installPrevious(t, namespace, values);
  const [sharded, single, stored] = ["sharded", "single", "stored"].map((name) => redkeyIn(t, namespace, name));
  const all = [sharded, single, stored];
  const each = (work) => Promise.all(all.map(work));
  const resources = { requests: { memory: "16Mi" }, limits: { memory: "96Mi" } };
  const volumes = { ...(await stored.volumes(t, 3)), purgeKeysOnRebalance: false, deletePVC: true };
  stored.password = "one";
  await Promise.all([
    createWithKeys(sharded, { primaries: 2, resources }),
    createWithKeys(single, { primaries: 1, mode: "standalone" }),
    createWithKeys(stored, {
      primaries: 1,
      replicasPerPrimary: 1,
      auth: await stored.storePassword("one"),
      ...volumes,
    }),
  ]);
  const podIdentities = await each((redkey) => redkey.podIdentities());

  await upgradeToCurrent(namespace, values);
  await each((redkey) => redkey.untilCondition("Writable", "True"));
  await each((redkey) => redkey.change({ annotations: { note: "a" } }));
  const taken = await fill(sharded, 4000);
  expect([taken.length < 2000, await countFilled(sharded, taken)]).toEqual([true, taken.length]);
  await sharded.script(taken.map((key) => `del ${key}`));
  expect(await each((redkey) => redkey.podIdentities())).toEqual(podIdentities);
  expect(await sharded.kubectl("get", "networkpolicies", "-o=name")).toBe("");
  expect(await stored.kubectl("get", "pvc", "-o=jsonpath={..ownerReferences[*].kind}")).toBe("Redkey Redkey");

  await each(async (redkey) => {
    const [uid] = await redkey.uids();
    expect(await evict(namespace, `${redkey.name}-0`)).toBe(429);
    await until("the eviction", async () => (await evict(namespace, `${redkey.name}-0`)) === "evicted", {
      everyMs: 1000,
    });
    await until("its successor", async () => !(await redkey.uids()).includes(uid));
  });
  await Promise.all([sharded.untilHealed(2, 0), single.untilHealed(1, 0), stored.untilHealed(1, 1)]);
  expect(await each(countKeys)).toEqual([keyCount, keyCount, keyCount]);
  expect((await each((redkey) => redkey.ready())).map(({ lastLoss }) => lastLoss)).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});
