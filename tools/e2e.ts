/** Runs the end-to-end suites, one cluster at a time. Arguments that are not ours go to vitest. */
import { parseArgs } from "node:util";
import { chooseCluster, clusterOptions } from "./cluster/choose.ts";
import type { Cluster } from "./cluster/cluster.ts";
import { installCrds } from "./cluster/commands.ts";
import { allImages } from "./image/images.ts";
import { matrixImages } from "./image/redis.ts";
import { workloadImages } from "./image/workloads.ts";
import { inRepository } from "./places.ts";
import { packages } from "./programs/catalog.ts";
import { findConda, install } from "./programs/install.ts";
import { script } from "./script.ts";
import { attempt, progress, which } from "./shell.ts";

/** Why the tests of OpenFGA, the recipes and Redkey will be skipped, if they will. */
function workloadObstacle({ level }: Cluster): string | undefined {
  if (level !== "node") return "its images are built only for the node level";
  if (which("go") === undefined) return "Go is needed to build OpenFGA and golang-migrate";
  return findConda() === undefined ? "micromamba, mamba or conda is needed for MySQL, Alembic and Valkey" : undefined;
}

await script(async (signal) => {
  const options = { ...clusterOptions, testNamePattern: { type: "string", short: "t" } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const filters = [...positionals, ...(values.testNamePattern ? ["-t", values.testNamePattern] : [])];
  const vitest = async (project: string, env?: NodeJS.ProcessEnv): Promise<void> => {
    const args = ["run", "--config", "vitest.e2e.config.ts", "--project", project, ...filters];
    const { code } = await attempt(inRepository("node_modules/.bin/vitest"), args, { env, signal, show: true });
    if (code !== 0) process.exitCode = 1;
  };
  if (positionals.join() === "commands") {
    filters.shift();
    return vitest("commands");
  }

  const isMatrix = positionals.join() === "matrix";
  if (isMatrix) filters.shift();

  for (const tool of [packages.kubectl, packages.helm, packages.helm3]) await install(tool, signal);
  const { cluster, images, withoutPods } = await chooseCluster(values, signal);
  try {
    if (withoutPods !== undefined)
      throw new Error(`these tests need pods, but ${withoutPods}. Give --kubeconfig and --image`);
    await installCrds(cluster.kubeconfig, signal);
    const withoutWorkloads = workloadObstacle(cluster);
    const workloads = withoutWorkloads ? [] : await (isMatrix ? matrixImages : workloadImages)(signal);
    await cluster.load([...(await allImages(images)), ...workloads], signal);
    await vitest(isMatrix ? "matrix" : "e2e", {
      KEELSON_TEST_CLUSTER: JSON.stringify({ kubeconfig: cluster.kubeconfig, images, withoutWorkloads }),
    });
  } finally {
    await cluster.stop();
  }
  if (!isMatrix && filters.length === 0 && cluster.level === "node") await vitest("commands");
  else progress("Skipped the tests of the tour and of installing: they run only in a full run at the node level.");
});
