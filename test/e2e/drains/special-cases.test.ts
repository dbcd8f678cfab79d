/** Every Redkey feels a cordon, so the tests that need none run together first, and the drain after them. */

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { until } from "../../../tools/common/wait.ts";
import { helm, newNamespace } from "../../support/cluster/cluster.ts";
import { cordon, drain, evict, nodeNames, uncordon } from "../../support/cluster/nodes.ts";
import { countFilled, fill } from "../../support/redkey/keys.ts";
import { installForRedkeys, redkeyIn } from "../../support/redkey/redkey-operator.ts";

const namespace = await newNamespace({ onTestFinished: afterAll });
beforeAll(() => installForRedkeys(namespace));
afterAll(() => helm(["uninstall", "keelson", "-n", namespace]));

describe.concurrent("with no node cordoned", () => {
  test("an eviction that is asked for once is refused, and the pod is then replaced with no key lost", async (t) => {
    const redkey = redkeyIn(t, namespace, "once");
    await redkey.createUnderWrites({ primaries: 1 });
    const [uid] = await redkey.uids();

    expect(await evict(namespace, "once-0")).toBe(429);
    await until("the pod to be replaced", async () => !(await redkey.uids()).includes(uid));
    await redkey.untilHealed(1, 0);
    expect(await redkey.readBackOnceWriting()).toMatchObject({ lost: 0 });
  });

  test.for(["cluster", "standalone"])("a full %s server is evicted with every key", async (mode, t) => {
    const redkey = redkeyIn(t, namespace, `full-${mode}`);
    await redkey.create({
      primaries: 1,
      mode,
      resources: { requests: { memory: "16Mi" }, limits: { memory: "96Mi" } },
    });
    await redkey.ready();
    const [[uid], taken] = [await redkey.uids(), await fill(redkey, 1000)];
    expect(taken.length).toBeLessThan(1000);

    await until("the eviction", async () => (await evict(namespace, `${redkey.name}-0`)) === "evicted", {
      everyMs: 1000,
    });
    await until("its keys to be handed back", async () => {
      const [first, ...others] = await redkey.uids();
      return first !== undefined && first !== uid && others.length === 0 && (await redkey.cli(0, "dbsize")) !== "0";
    });
    expect(await countFilled(redkey, taken)).toBe(taken.length);
  });

  test("pdb.enabled: false lets an eviction through at once", async (t) => {
    const redkey = redkeyIn(t, namespace, "unguarded");
    await redkey.create({ primaries: 1, pdb: { enabled: false } });
    await redkey.ready();
    expect(await redkey.names("pdb")).toEqual([]);
    expect(await evict(namespace, "unguarded-0")).toBe("evicted");
  });

  test("a replica that must share its primary's node makes ReplicasSpread false, and the Redkey stays Healthy", async (t) => {
    const redkey = redkeyIn(t, namespace, "crowded");
    const nodeSelector = { "kubernetes.io/hostname": nodeNames[1] };
    const override = { statefulSet: { spec: { template: { spec: { nodeSelector } } } } };
    await redkey.create({ primaries: 1, replicasPerPrimary: 1, override });
    await redkey.untilHealed(1, 1);
    expect(await redkey.replicasBesidePrimary()).toEqual(["crowded-1"]);
    expect((await redkey.untilCondition("ReplicasSpread", "False")).message).toContain("crowded-1");
  });
});

describe("a drain", () => {
  test("with no room elsewhere waits, the status says why, and it ends once there is room", async (t) => {
    const redkey = redkeyIn(t, namespace, "cornered");
    t.onTestFinished(() => uncordon(...nodeNames));
    await redkey.createUnderWrites({ primaries: 1 });
    const [pod] = await redkey.pods();
    const others = nodeNames.filter((node) => node !== pod.spec.nodeName);

    await cordon(...others);
    const draining = drain(pod.spec.nodeName, { selector: redkey.selector });
    const waiting = await Promise.race([
      redkey.untilCondition("Evacuating", "True", "WaitingForRoom"),
      draining.then(() => expect.unreachable("the drain ended although the keys had nowhere to go")),
    ]);
    expect(waiting.message).toMatch(/0\/3 nodes are available.*unschedulable/);
    expect(await redkey.uids()).toContain(pod.metadata.uid);

    await uncordon(others[0]);
    await draining;
    await redkey.untilHealed(1, 0);
    expect(await redkey.placement()).toEqual({ "cornered-0": others[0] });
    expect(await redkey.readBackOnceWriting()).toMatchObject({ lost: 0 });
  });
});
