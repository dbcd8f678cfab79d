import { describe, expect, test } from "vitest";
import { ConfigMap, Lease } from "../../../src/kube/objects/kinds.ts";
import { leaseName } from "../../../src/runtime/manager/leader-election.ts";
import { bundle } from "../../../tools/bundle.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, adminToken, cluster, newNamespace, writeKubeconfig } from "../../support/cluster/cluster.ts";
import { LoggingProcess } from "../../support/common/processes.ts";
import { newProxy, putConfigMap } from "../../support/runtime/runtime.ts";

await bundle(inRepository("test/support/runtime/sample-operator.ts"), inRepository("build/sample-operator"));

function start(t, kubeconfig, ...args) {
  const operator = new LoggingProcess([
    process.execPath,
    inRepository("build/sample-operator/main.js"),
    kubeconfig,
    ...args,
  ]);
  t.onTestFinished(() => operator.kill());
  return operator;
}

async function leaderAndStandby(t) {
  const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
  const leader = start(
    t,
    await writeKubeconfig(t, proxy.access, { token: await adminToken() }),
    namespace,
    "first",
    "elect",
  );
  await leader.logged("leading");
  const standby = start(t, cluster.kubeconfig, namespace, "second", "elect");
  await standby.logged("waiting for the Lease");
  const lease = async () => (await admin.get(Lease, { namespace, name: leaseName("sample", [namespace]) })).spec;
  return { namespace, proxy, leader, standby, lease };
}

describe.concurrent("a process's life", () => {
  test("a leader frozen for 20 s starts no write on waking, and exits; the standby has taken over", async (t) => {
    const { namespace, proxy, leader, standby, lease } = await leaderAndStandby(t);
    await putConfigMap(namespace, "a", { tick: "" });
    await leader.logged("ticked");
    expect((await lease()).renewTime).toMatch(/\.\d{6}Z$/);

    leader.child.kill("SIGSTOP");
    const frozenMs = performance.now();
    await standby.logged("ticked");
    await until("20 s to pass", () => performance.now() - frozenMs >= 20_000);
    proxy.seen.length = 0;
    leader.child.kill("SIGCONT");

    expect(await leader.exited).toBe(2);
    expect(leader.lines("failed")[0].error).toContain("lost Lease");
    expect(proxy.seen.filter(({ isWrite }) => isWrite)).toEqual([]);
    expect(await lease()).toMatchObject({ holderIdentity: standby.lines("leading")[0].identity, leaseTransitions: 1 });
  });

  test("a leader that is throttled stops before the standby starts", async (t) => {
    const { proxy, leader, standby } = await leaderAndStandby(t);

    proxy.rule = () => ({ status: 429, headers: { "retry-after": "60" } });

    expect(await leader.exited).toBe(2);
    expect(standby.lines("leading")).toEqual([]);
  });

  test("SIGTERM turns the leader unready, drains it, and only then hands the Lease over", async (t) => {
    const { namespace, leader, standby, lease } = await leaderAndStandby(t);
    await putConfigMap(namespace, "a", { busy: "" });
    await leader.logged("reconciling", { object: `${namespace}/a` });
    expect((await standby.get("health-probe", "/readyz")).status).toBe(200);

    leader.child.kill("SIGTERM");
    await until("unreadiness", async () => (await leader.get("health-probe", "/readyz")).status === 503);
    await putConfigMap(namespace, "later");
    const draining = await lease();
    await until("a renewal while draining", async () => (await lease()).renewTime > draining.renewTime);
    expect(await lease()).toMatchObject({ holderIdentity: leader.lines("leading")[0].identity });
    leader.child.kill("SIGUSR2");

    expect(await leader.exited).toBe(0);
    await until("the handover", () => standby.lines("leading").length, { timeoutMs: 5000, everyMs: 20 });
    expect((await admin.get(ConfigMap, { namespace, name: "a" })).data.by).toBe("first");
    expect(leader.lines("reconciling").map(({ object }) => object)).not.toContain(`${namespace}/later`);
  });

  test("a standby that is stopped reconciles nothing and leaves the Lease alone", async (t) => {
    const { namespace, leader, standby, lease } = await leaderAndStandby(t);
    await putConfigMap(namespace, "a");
    await leader.logged("reconciling", { object: `${namespace}/a` });

    expect(await standby.kill("SIGTERM")).toBe(0);

    expect(standby.lines("reconciling")).toEqual([]);
    expect(await lease()).toMatchObject({ holderIdentity: leader.lines("leading")[0].identity });
  });

  test("a kill during cleanup leaves the finalizer; the restart finishes and keeps other finalizers", async (t) => {
    const ref = { namespace: await newNamespace(t), name: "a" };
    const finalizers = async () => (await admin.get(ConfigMap, ref)).metadata.finalizers;
    await admin.create(ConfigMap, { metadata: { ...ref, finalizers: ["example.com/other"] }, data: { cleanup: "" } });
    const first = start(t, cluster.kubeconfig, ref.namespace, "first", "slow-cleanup");
    expect(await first.logged("reconciling", { object: `${ref.namespace}/a` })).toMatchObject({
      finalizers: "example.com/other,keelson.dev/sample",
    });

    await admin.delete(ConfigMap, ref);
    await first.logged("cleaning up");
    await first.kill();
    expect(await finalizers()).toEqual(["example.com/other", "keelson.dev/sample"]);
    await start(t, cluster.kubeconfig, ref.namespace, "second").logged("cleaning up");

    await until("the finalizer to go", async () => (await finalizers()).length === 1);
    expect(await finalizers()).toEqual(["example.com/other"]);
  });
});
