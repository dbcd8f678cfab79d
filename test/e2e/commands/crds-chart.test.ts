/** What removes or replaces Keelson's CRDs, and so needs a cluster to itself. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { commandsFor } from "../../../tools/cluster/commands.ts";
import { startLocalCluster } from "../../../tools/cluster/local.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { attempt, progress, run } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import { lastRelease } from "../../../tools/release/guard.ts";
import { parseReference } from "../../../tools/release/image-reference.ts";
import { installFiles } from "../../../tools/release/render.ts";
import { keelson, LoggingProcess, onLoopback } from "../../support/common/processes.ts";

const [scratch, cluster] = [await mkdtemp(join(tmpdir(), "crds-chart-")), await startLocalCluster("control-plane")];
afterAll(() => Promise.all([cluster.stop(), rm(scratch, { recursive: true })]));
const { kubectl, helm } = await commandsFor(cluster.kubeconfig);
const env = { KUBECONFIG: cluster.kubeconfig };
const get = async (...args) => JSON.parse(await kubectl(["get", ...args, "-o=json"]));
const customObjects = async () => (await get("patches,operators,redkeys", "-A")).items;
const crdsChart = (...more) => helm(["upgrade", "--install", "keelson-crds", "charts/keelson-crds", ...more]);

async function applyExamples(root) {
  await kubectl(["wait", "--for=condition=Established", "crds", "--all"]);
  const setting = ["given", "rbac", "patch"].map((name) => `cluster-setting/${name}.yaml`);
  for (const file of [...setting, "service-health/operator.yaml", "redkey/cache.yaml", "alembic/deployment.yaml"])
    await kubectl(["apply", "-f", join(root, "examples", file)]);
}

test("custom objects outlast both charts and a CRD that is switched off, and a reinstall finds them", async () => {
  const operator = ["keelson", "charts/keelson", "--set=clusterWide=true,patches.enabled=true,redkey.enabled=true"];
  await crdsChart();
  await applyExamples(inRepository("."));
  const before = await customObjects();
  expect(before).toHaveLength(3);

  for (const step of [
    () => helm(["install", ...operator]),
    () => crdsChart("--set=redkey.enabled=false"),
    () => helm(["uninstall", "keelson", "keelson-crds", "--wait"]),
    () => crdsChart(),
    () => helm(["install", ...operator]),
    () => helm(["uninstall", "keelson"]),
  ]) {
    await step();
    expect(await customObjects()).toEqual(before);
  }
});

/** The folder of a build of the last release, or this build where there has been none. */
async function earlierBuild() {
  const root = inRepository(".");
  const tag = await lastRelease(root).catch(({ message }) => progress(message));
  if (tag === undefined) {
    progress("No earlier release is tagged here, so this build stands in for it.");
    return root;
  }
  await run("git", ["archive", "-o", join(scratch, "release.tar"), tag], { cwd: root });
  await run("tar", ["-xf", "release.tar"], { cwd: scratch });
  await run("npm", ["ci", "--include=dev"], { cwd: scratch });
  return scratch;
}

test("the last release's operator serves its own examples on these CRDs", async (t) => {
  const root = await earlierBuild();
  await crdsChart();
  await applyExamples(root);
  const operator = new LoggingProcess([process.execPath, join(root, "dist/main.js"), "run", ...onLoopback], env);
  t.onTestFinished(() => operator.kill());

  await kubectl(["wait", "--for=condition=Ready", "patches,operators", "--all", "-A", "--timeout=60s"]);
  await until("the Redkey's servers and the migration", () =>
    kubectl(["get", "statefulset/cache", "job/alembic-app-migrate"]),
  );
  expect((await get("redkeyconfigs")).items).toMatchObject([{ spec: { primaries: 3 } }]);

  await kubectl(["delete", "patches,operators,redkeys", "--all", "-A"]);
});

test("install.yaml applies to an empty cluster by either kind of apply, and doctor notices its CRDs changing", async () => {
  const images = {
    operator: parseReference("localhost/keelson:1", ""),
    redis: parseReference("localhost/redis:8", ""),
  };
  const { "install.yaml": input, "crds.yaml": crds } = await installFiles(images);
  for (const mode of [[], ["--server-side"]]) {
    await kubectl(["delete", "--ignore-not-found", "-f", "-"], { input: crds });
    for (const _ of ["install", "again"]) await kubectl(["apply", ...mode, "--validate=strict", "-f", "-"], { input });
    const { items } = await get("crds");
    expect(items).toHaveLength(5);
    for (const { spec } of items) expect(Buffer.byteLength(JSON.stringify(spec))).toBeLessThan(262_144);
  }

  const path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/suspend";
  await kubectl(["patch", "crd/operators.dcontroller.io", "--type=json", "-p", `[{"op":"remove","path":"${path}"}]`]);
  await kubectl(["delete", "crd/redkeys.redkey.inditex.dev"]);
  const { stdout } = await attempt(keelson[0], [keelson[1], "doctor"], { env });
  expect(stdout).toMatch(/fail +crds +operators\S+ is older .* would drop spec.suspend/);
  expect(stdout).toMatch(/fail +crds +redkeys\S+ is not installed/);
  expect(stdout).toMatch(/ok +crds +patches/);
});
