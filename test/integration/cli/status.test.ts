import { spawn } from "node:child_process";
import { get } from "node:https";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { Deployment } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import {
  access,
  admin,
  cli,
  cluster,
  grant,
  helm,
  kubectl,
  newAccount,
  newNamespace,
  tokenOf,
  writeKubeconfig,
} from "../../support/cluster/cluster.ts";
import { endMigration, migrate } from "../../support/cluster/fake-kubelet.ts";
import { underChartRole } from "../../support/cluster/operator-under-role.ts";
import { keelson, startOperator } from "../../support/common/processes.ts";
import { App, upstreamRules } from "../../support/migrations/app.ts";

const status = async (namespace, ...args) => {
  const result = await cli(["status", "-n", namespace, ...args]);
  if (result.code === 2) throw new Error(result.stderr);
  return result;
};
// Operators belong to no namespace, so those of other tests show too.
const workloads = async (namespace) =>
  JSON.parse((await status(namespace, "-o=json")).stdout).filter(({ module }) => module === "migrations");

describe.concurrent("keelson status", () => {
  test("a failed migration is stuck, with its output as plain text, and the metric agrees", async (t) => {
    const { namespace, app, operator } = await underChartRole(t, ["--backoff-limit=0", "--migration-log-tail"]);
    await app.apply();
    await app.reaches("JobStarting");
    expect(await workloads(namespace)).toMatchObject([{ name: "app", state: "Progressing" }]);

    await endMigration(app, 3, "\u001b[2Jno such table");
    await app.reaches("MigrationJobFailed");

    const { code, stdout } = await status(namespace);
    expect(code).toBe(1);
    expect(stdout).toMatch(/migrations +deployment\/app +Stuck +MigrationJobFailed\n/);
    expect(stdout).toMatch(/Why: .*no such table.*Do: .*keelson migration retry deployment\/app/s);
    expect(stdout).not.toContain("\u001b");
    const series = `keelson_object_state{kind="Deployment",namespace="${namespace}",name="app",state="Stuck"`;
    await until("the metric", async () => (await (await operator.get("metrics", "/metrics")).text()).includes(series));
  });

  test("a success is not shown for an image that the operator has not seen", async (t) => {
    const { namespace, app, operator } = await underChartRole(t);
    await app.apply();
    await migrate(app, "1");
    expect(await workloads(namespace)).toMatchObject([{ state: "Ready" }]);
    await operator.kill("SIGTERM");

    await app.apply({ version: "2" });

    expect(await workloads(namespace)).toMatchObject([
      { state: "Progressing", reason: "AwaitingOperator", fix: expect.stringContaining("keelson doctor") },
    ]);
  });

  test("--watch prints each change, and the end of an object", async (t) => {
    const { namespace, app } = await underChartRole(t);
    const [node, main] = keelson;
    const child = spawn(node, [main, "status", "-w", "-n", namespace, "--kubeconfig", cluster.kubeconfig]);
    t.onTestFinished(() => child.kill());
    let output = "";
    child.stdout.on("data", (chunk) => {
      output += chunk;
    });
    const prints = (state) => until(`app to be ${state}`, () => output.includes(`deployment/app: ${state}`));

    await app.apply();
    await prints("Progressing");
    await migrate(app, "1");
    await prints("Ready");
    await admin.delete(Deployment, app.ref(""));
    await prints("Gone");

    expect(output.match(/deployment\/app: Ready/g)).toHaveLength(1);
  });

  test("it shows what the user may read and names the rest; with no access at all it fails", async (t) => {
    const namespace = await newNamespace(t);
    await new App(namespace).apply();
    const reads = { group: "", resource: "pods", verbs: ["list"] };
    const as = async (name, rules) => {
      const kubeconfig = await writeKubeconfig(t, access, { token: await newAccount(namespace, name, rules) });
      return cli(["status", "-n", namespace, "--kubeconfig", kubeconfig]);
    };

    expect(await as("developer", [...upstreamRules, reads])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("deployment/app"),
      stderr: expect.stringMatching(/Not shown: .*redkeys/),
    });
    expect(await as("stranger", [reads])).toMatchObject({ code: 2, stderr: expect.stringContaining("forbidden") });
  });
});

describe.concurrent("keelson doctor", () => {
  const findings = async (namespace, wanted) =>
    JSON.parse((await cli(["doctor", "-n", namespace, "-o=json"])).stdout).filter(({ check }) => check === wanted);
  const install = (namespace) =>
    helm(["install", "keelson", "charts/keelson", "-n", namespace, "--set=leaderElection.enabled=false"]);

  test("with nothing installed it fails, and says what to do", async (t) => {
    expect(await cli(["doctor", "-n", await newNamespace(t)])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^ok +version +Kubernetes v1.*\nfail +operator +no Deployment .*\n +Do: Install/),
    });
  });

  test("it names the RBAC rules that the operator has lost", async (t) => {
    const namespace = await newNamespace(t);
    await install(namespace);
    await until("the RBAC rules", async () => (await findings(namespace, "rights"))[0].result === "ok");

    await kubectl(["delete", "rolebindings", "--all", "-n", namespace]);
    await grant(
      namespace,
      "keelson",
      upstreamRules.filter(({ resource }) => resource !== "jobs"),
    );

    const { message } = await until("a failure", async () =>
      (await findings(namespace, "rights")).find(({ result }) => result === "fail"),
    );
    expect(message).toMatch(/may not .*create.* jobs/);
    expect(message).not.toContain("configmaps");
  });

  test("a replaced operator is a failure for as long as it runs on the same objects", async (t) => {
    const namespace = await newNamespace(t);
    await install(namespace);
    const image = "--image=example.com/openfga-operator:1";
    await kubectl(["create", "deployment", "theirs", "-n", namespace, image]);
    const conflict = async () => (await findings(namespace, "upstream")).find(({ result }) => result === "fail");

    const { message, fix } = await conflict();
    expect(message).toBe(
      `OpenFGA's operator runs as ${namespace}/theirs, and ${namespace}/keelson serves the same objects`,
    );

    await kubectl(fix.split("kubectl ")[1].split(" "));
    await until("no conflict", async () => (await conflict()) === undefined);
  });
});

test.concurrent("secure metrics go only to an account that may get /metrics", async (t) => {
  const namespace = await newNamespace(t);
  const metrics = { enabled: true, secure: true, readers: [{ name: "prometheus", namespace }] };
  const input = JSON.stringify({ replicaCount: 0, metrics });
  await helm(["install", "keelson", "charts/keelson", "-n", namespace, "-f", "-"], { input });
  for (const name of ["prometheus", "other"]) await kubectl(["create", "serviceaccount", name, "-n", namespace]);
  const kubeconfig = await writeKubeconfig(t, access, { token: await tokenOf(namespace, "keelson") });
  const operator = startOperator(kubeconfig, namespace, "--metrics-secure");
  t.onTestFinished(() => operator.kill());
  const { port } = await operator.logged("listening", { server: "metrics" });
  const scrape = (token) =>
    new Promise((resolve, reject) => {
      const headers = token ? { authorization: `Bearer ${token}` } : {};
      get(`https://127.0.0.1:${port}/metrics`, { headers, rejectUnauthorized: false }, async (response) =>
        resolve([response.statusCode, (await text(response)).includes("keelson_build_info")]),
      ).on("error", reject);
    });

  const tokens = [undefined, "nonsense", await tokenOf(namespace, "other"), await tokenOf(namespace, "prometheus")];
  expect(await Promise.all(tokens.map(scrape))).toEqual([
    [401, false],
    [401, false],
    [403, false],
    [200, true],
  ]);
});
