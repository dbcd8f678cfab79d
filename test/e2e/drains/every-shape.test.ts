/** One Redkey of each shape runs under one operator, so that each node is drained only once for all of them. */

import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { serverImages } from "../../../tools/image/redis.ts";
import { helm, newNamespace } from "../../support/cluster/cluster.ts";
import { drain, evict, nodeNames, uncordon } from "../../support/cluster/nodes.ts";
import { operatorPods, whileOperatorIsDown } from "../../support/redkey/faults.ts";
import { RedkeyFixture, writerLabel } from "../../support/redkey/redkey-fixture.ts";
import { explainFailure, installForRedkeys } from "../../support/redkey/redkey-operator.ts";

const { valkey, redis7, redis8 } = serverImages;
const specs = {
  replicated: { image: redis8, primaries: 3, replicasPerPrimary: 1 },
  unreplicated: { image: valkey, primaries: 2 },
  single: { image: redis7, primaries: 1 },
  standalone: { image: valkey, primaries: 1, mode: "standalone" },
  persistent: { image: redis8, primaries: 2 },
};

const cleanUps: (() => unknown)[] = [];
const file = { onTestFinished: (cleanUp) => cleanUps.unshift(cleanUp) };
const namespace = await newNamespace(file);
const redkeys = Object.keys(specs).map((name) => new RedkeyFixture(namespace, name));
const [replicated] = redkeys;
const each = (work) => Promise.all(redkeys.map((redkey) => work(redkey, specs[redkey.name])));

beforeAll(async () => {
  await installForRedkeys(namespace);
  await each(async (redkey, spec) => {
    const storage = redkey.name === "persistent" ? await redkey.volumes(file, 12) : {};
    await redkey.createUnderWrites({ ...spec, ...storage });
  });
});

beforeEach((t) => t.onTestFinished(() => explainFailure(t, replicated)));

afterAll(async () => {
  await each((redkey) => redkey.remove());
  await helm(["uninstall", "keelson", "-n", namespace]);
  for (const cleanUp of cleanUps) await cleanUp();
});

test("pods spread evenly over the nodes, with no replica on its primary's, and ReplicasSpread is true", async () => {
  await replicated.untilCondition("ReplicasSpread", "True");
  expect(Object.values(await replicated.placement()).sort()).toEqual(nodeNames.flatMap((node) => [node, node]));
  expect(await replicated.replicasBesidePrimary()).toEqual([]);
});

test("a drain of each node in turn ends, also with Keelson's pod on it, and every shape returns with no key lost", async (t) => {
  t.onTestFinished(() => uncordon(...nodeNames));
  const allUids = async () => [
    ...(await each((redkey) => redkey.uids())).flat(),
    ...(await operatorPods(replicated)).map(({ metadata }) => metadata.uid),
  ];
  const firstUids = await allUids();

  for (const node of nodeNames) {
    await drain(node, { selector: `!${writerLabel}` });
    await uncordon(node);
    await each(async (redkey, { primaries, replicasPerPrimary = 0 }) => {
      await redkey.untilHealed(primaries, replicasPerPrimary);
      const { lost, acknowledged } = await redkey.readBackOnceWriting({ forgetLost: true });
      t.expect.soft(lost, `of ${acknowledged} keys, those that ${redkey.name} lost to the drain of ${node}`).toBe(0);
    });
  }
  expect((await allUids()).filter((uid) => firstUids.includes(uid))).toEqual([]);
});

test("every server's eviction is refused while Keelson is down", async () => {
  await whileOperatorIsDown(replicated, async () => {
    const names = (await each((redkey) => redkey.pods())).flat().map(({ metadata }) => metadata.name);
    const answers = await Promise.all(names.map(async (name) => [name, await evict(namespace, name)]));
    expect(answers).toEqual(names.map((name) => [name, 429]));
  });
});
