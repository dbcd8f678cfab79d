/** The eviction webhook as the chart installs it, served by a replica that does not lead. */
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Deployment, Lease, Pod, ValidatingWebhookConfiguration } from "../../../src/kube/objects/kinds.ts";
import { controlledBy } from "../../../src/kube/objects/object.ts";
import { missingRules } from "../../../src/kube/rbac/access-review.ts";
import { clusterLabel, componentLabel, Redkey } from "../../../src/modules/redkey/api/kind.ts";
import { evictableLabel, evictionRequestedAnnotation } from "../../../src/modules/redkey/api/names.ts";
import { nodeRules } from "../../../src/modules/redkey/api/rbac.ts";
import { leaseName } from "../../../src/runtime/manager/leader-election.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { attempt, run } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import { commit as previousCommit } from "../../../tools/release/previous.ts";
import {
  access,
  admin,
  cli,
  helm,
  kind,
  newNamespace,
  scratchFolder,
  tokenOf,
  writeKubeconfig,
} from "../../support/cluster/cluster.ts";
import { keelson, LoggingProcess, onLoopback } from "../../support/common/processes.ts";
import { newProxy } from "../../support/runtime/runtime.ts";

const PodDisruptionBudget = kind("policy/v1", "PodDisruptionBudget");
const onlyRedkey = "--set=replicaCount=0,migrations.enabled=false,redkey.enabled=true";

async function install(t, ...flags) {
  const namespace = await newNamespace(t);
  await helm(["install", "keelson", "charts/keelson", "-n", namespace, onlyRedkey, ...flags]);
  t.onTestFinished(() => helm(["uninstall", "keelson", "-n", namespace]));
  return namespace;
}

/** Runs the Deployment's own arguments under its account. No controller runs, since another holds the Lease. */
async function serve(t, namespace, timeoutSeconds = 30) {
  const { args } = (await admin.get(Deployment, { namespace, name: "keelson" })).spec.template.spec.containers[0];
  const scope = args.includes("--watch-all-namespaces") ? "all" : [namespace];
  await admin.create(Lease, {
    metadata: { namespace, name: leaseName("redkey", scope) },
    spec: {
      holderIdentity: "another",
      leaseDurationSeconds: 3600,
      renewTime: new Date().toISOString().replace("Z", "000Z"),
    },
  });
  const proxy = await newProxy(t);
  const kubeconfig = await writeKubeconfig(t, proxy.access, { token: await tokenOf(namespace, "keelson") });
  const local = [`--kubeconfig=${kubeconfig}`, ...onLoopback, "--webhook-bind-address=127.0.0.1:0"];
  const operator = new LoggingProcess([...keelson, ...args, ...local], { POD_NAMESPACE: namespace });
  t.onTestFinished(() => operator.kill());
  const { port } = await operator.logged("listening", { server: "webhook" });
  // With no node there is no Service to call. The caBundle stays the one that the operator wrote.
  const name = `keelson.${namespace}.redkey-eviction`;
  const [hook] = (await admin.get(ValidatingWebhookConfiguration, { name })).webhooks;
  const clientConfig = { service: null, url: `https://localhost:${port}${hook.clientConfig.service.path}` };
  // An install for the whole cluster would also answer for the pods of other tests.
  const namespaceSelector = scope === "all" ? { matchLabels: { "kubernetes.io/metadata.name": namespace } } : undefined;
  // On a busy machine the chart's short timeout would let evictions through that are to be refused.
  const webhooks = [{ name: hook.name, clientConfig, namespaceSelector, timeoutSeconds }];
  await admin.patch(ValidatingWebhookConfiguration, { name }, "strategic", { webhooks });

  const { evict, known, requested, redkey, pod } = objectsIn(namespace);
  await redkey("cache");
  await pod("first");
  await known("first");
  return { namespace, operator, proxy, evict, known, requested, redkey, pod };
}

function objectsIn(namespace) {
  const evict = (name, deleteOptions?, query?) =>
    admin
      .request({
        method: "POST",
        action: "evict a pod",
        path: `/api/v1/namespaces/${namespace}/pods/${name}/eviction`,
        query,
        body: { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name }, deleteOptions },
      })
      .then(
        () => "evicted",
        ({ code, message }) => `${code} ${message}`,
      );
  return {
    evict,
    known: (name) =>
      until(`the webhook to know ${name}`, async () => (await evict(name, {}, { dryRun: "All" })).includes("Keelson")),
    requested: async (name) =>
      (await admin.get(Pod, { namespace, name })).metadata.annotations?.[evictionRequestedAnnotation],
    /** Its PodDisruptionBudget selects no pod, so an eviction that the webhook allows goes through. */
    async redkey(name, pdb = "own") {
      const redkey = await admin.create(Redkey, { metadata: { namespace, name }, spec: { primaries: 1 } });
      const ownerReferences = pdb === "own" ? [controlledBy(redkey)] : [];
      const metadata = { namespace, name: `${name}-pdb`, labels: { [componentLabel]: "redis" }, ownerReferences };
      if (pdb !== "none") await admin.create(PodDisruptionBudget, { metadata, spec: { maxUnavailable: 0 } });
    },
    async pod(name, { phase = "Running", labels = {}, ...more } = {}) {
      const all = { [clusterLabel]: "cache", [componentLabel]: "redis", ...labels };
      const metadata = { namespace, name, labels: all, ...more };
      const spec = { containers: [{ name: "redis", image: "localhost/none:1" }] };
      await until("the namespace to admit pods", () => admin.create(Pod, { metadata, spec }, { dryRun: true }));
      await admin.create(Pod, { metadata, spec });
      return admin.patch(Pod, metadata, "merge", { status: { phase } }, { subresource: "status" });
    },
  };
}

const refusal = /^429 .*Keelson is moving the keys of pod/;

describe.concurrent("the eviction webhook", () => {
  test.for(["clusterWide=false", "clusterWide=true"])(
    "with %s an eviction is recorded and refused until the pod is evictable",
    async (values, t) => {
      const { namespace, evict, requested, operator } = await serve(t, await install(t, `--set=${values}`));
      const beforeMs = Date.now();

      const answer = await evict("first");
      expect(answer).toMatch(refusal);
      expect(answer).toContain(`keelson redkey status cache -n ${namespace}`);
      expect(Date.parse(await requested("first"))).toBeGreaterThanOrEqual(beforeMs);
      expect(await missingRules(admin, nodeRules, undefined, { namespace, name: "keelson" })).toEqual([]);

      const labels = { [evictableLabel]: "true" };
      await admin.patch(Pod, { namespace, name: "first" }, "merge", { metadata: { labels } });
      await until("the eviction", async () => (await evict("first")) === "evicted");
      expect(operator.lines("leading")).toEqual([]);
    },
  );

  test("a request is renewed after 30 s and no sooner, and never by a dry run", async (t) => {
    const { evict, requested, pod, known } = await serve(t, await install(t));
    const ago = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();

    expect(await evict("first", {}, { dryRun: "All" })).toMatch(/^429 .*would move/);
    expect(await evict("first", { dryRun: ["All"] })).toMatch(/^429 .*would move/);
    expect(await requested("first")).toBeUndefined();
    // The first time is a little ahead, as from another replica's clock.
    for (const [name, time, isKept] of [
      ["recent", ago(-20), true],
      ["old", ago(31), false],
      ["future", ago(-3600), false],
      ["unreadable", "soon", false],
    ]) {
      await pod(name, { annotations: { [evictionRequestedAnnotation]: time } });
      await known(name);
      expect(await evict(name)).toMatch(refusal);
      expect([name, (await requested(name)) === time]).toEqual([name, isKept]);
    }
  });

  test("every other eviction is allowed, at no request to the API server", async (t) => {
    const { namespace, evict, pod, redkey, known, proxy } = await serve(t, await install(t));
    await redkey("bare", "none");
    await redkey("taken", "foreign");
    await redkey("last");
    const others = {
      pending: { phase: "Pending" },
      succeeded: { phase: "Succeeded" },
      failed: { phase: "Failed" },
      terminating: { finalizers: ["example.com/hold"] },
      evictable: { labels: { [evictableLabel]: "true" } },
      agent: { labels: { [componentLabel]: "robin" } },
      stranger: { labels: { [componentLabel]: undefined, [clusterLabel]: undefined } },
      orphan: { labels: { [clusterLabel]: "gone" } },
      bare: { labels: { [clusterLabel]: "bare" } },
      taken: { labels: { [clusterLabel]: "taken" } },
    };
    for (const [name, shape] of Object.entries(others)) await pod(name, shape);
    await admin.delete(Pod, { namespace, name: "terminating" });
    const { metadata } = await pod("last", { labels: { [clusterLabel]: "last" } });
    await known("last");

    for (const name of Object.keys(others)) expect([name, await evict(name)]).toEqual([name, "evicted"]);
    expect(await evict("missing")).toMatch(/^404 /);
    expect(await evict("last", { preconditions: { uid: "another" } })).toMatch(/^409 /);
    expect(proxy.seen.filter(({ path }) => path.includes("/pods/"))).toEqual([]);
    expect(await evict("last", { preconditions: { uid: metadata.uid } })).toMatch(refusal);
  });

  test("if its write fails or hangs, or it is down, the PodDisruptionBudget decides", async (t) => {
    const { evict, pod, known, proxy, operator } = await serve(t, await install(t), 3);
    for (const name of ["second", "third"]) await pod(name);
    await known("third");

    proxy.rule = ({ path }) => (path.includes("/pods/first") ? { status: 403 } : undefined);
    expect(await evict("first")).toBe("evicted");
    await operator.logged("could not record a request to evict a Redkey's pod");
    proxy.rule = ({ path }) => (path.includes("/pods/second") ? { delayMs: 20_000 } : undefined);
    expect(await evict("second")).toBe("evicted");
    await operator.kill();
    expect(await evict("third")).toBe("evicted");
  });

  test("an install is not asked about pods outside its namespaces", async (t) => {
    const { operator, evict } = await serve(t, await install(t));
    const elsewhere = objectsIn(await install(t));
    await elsewhere.redkey("cache");
    await elsewhere.pod("first");
    const { port } = await operator.logged("listening", { server: "metrics" });
    const reviews = async () =>
      /^controller_runtime_webhook_requests_total.* (\d+)$/m.exec(
        await (await fetch(`http://127.0.0.1:${port}/metrics`)).text(),
      )[1];
    const before = Number(await reviews());

    expect(await elsewhere.evict("first")).toBe("evicted");
    expect(await evict("first")).toMatch(refusal);
    expect(Number(await reviews())).toBe(before + 1);
  });

  test("where the gate is left out for lack of a certificate, Redkeys are still served", async (t) => {
    const namespace = await install(t, "--set=migrations.enabled=true");
    const { args } = (await admin.get(Deployment, { namespace, name: "keelson" })).spec.template.spec.containers[0];
    const kubeconfig = await writeKubeconfig(t, access, { token: await tokenOf(namespace, "keelson") });
    const forbidden = [`--kubeconfig=${kubeconfig}`, "--webhook-configurations=validating/not-granted"];
    const local = [...onLoopback, "--webhook-bind-address=127.0.0.1:0"];
    const operator = new LoggingProcess([...keelson, ...args, ...forbidden, ...local], { POD_NAMESPACE: namespace });
    t.onTestFinished(() => operator.kill());

    expect((await operator.logged("ready")).modules).toEqual(["migrations", "redkey"]);
  });

  test("an upgrade from 0.1.0 with --reuse-values turns it on", async (t) => {
    const [namespace, folder] = [await newNamespace(t), await scratchFolder(t)];
    const archive = ["archive", `--output=${join(folder, "chart.tar")}`, previousCommit, "charts/keelson"];
    const { code } = await attempt("git", archive, { cwd: inRepository(".") });
    t.skip(code !== 0, "the chart of 0.1.0 comes from the history, so this needs a full clone");
    await run("tar", ["-xf", "chart.tar"], { cwd: folder });
    await helm(["install", "keelson", join(folder, "charts/keelson"), "-n", namespace, onlyRedkey]);
    t.onTestFinished(() => helm(["uninstall", "keelson", "-n", namespace]));
    await helm(["upgrade", "keelson", "charts/keelson", "-n", namespace, "--reuse-values"]);

    expect(await (await serve(t, namespace)).evict("first")).toMatch(refusal);
  });
});

test("doctor probes the webhook without evicting a pod, and fails if the API server skips the webhook", async (t) => {
  const { namespace, operator, pod, requested } = await serve(t, await install(t));
  const checks = async () =>
    JSON.parse((await cli(["doctor", "-n", namespace, "-o=json"])).stdout).filter(({ check }) => check === "webhook");
  expect(await checks()).toMatchObject([{ result: "ok", message: expect.stringContaining("redkey-eviction") }]);

  await operator.kill();
  const passedOver = [{ result: "fail", message: expect.stringContaining("went on without it") }];
  expect(await checks()).toMatchObject(passedOver);
  await pod("keelson-probe");
  expect(await checks()).toMatchObject(passedOver);
  expect(await requested("keelson-probe")).toBeUndefined();
  expect((await admin.get(Pod, { namespace, name: "keelson-probe" })).metadata.deletionTimestamp).toBeUndefined();
});
