/** Runs the end-to-end suites, one cluster at a time. Arguments that are not ours go to vitest. */
import { randomInt } from "node:crypto";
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
function workloadObstacle({ level }: Cluster, needsGo: boolean): string | undefined {
  if (level !== "node") return "its images are built only for the node level";
  if (needsGo && which("go") === undefined) return "Go is needed to build OpenFGA and golang-migrate";
  return findConda() === undefined ? "micromamba, mamba or conda is needed for MySQL, Alembic and Valkey" : undefined;
}

function chaosSettings({ seed, minutes = "5" }: { readonly seed?: string; readonly minutes?: string }): string {
  const seeds = seed ?? String(randomInt(1_000_000));
  if (!/^\d{1,9}(,\d{1,9})*$/.test(seeds)) throw new Error("--seed must be whole numbers, with commas between them");
  if (!(Number(minutes) > 0)) throw new Error("--minutes must be a number above 0");
  progress(`Chaos with seed ${seeds}. To repeat it: npm run test:chaos -- --seed ${seeds} --minutes ${minutes}`);
  return JSON.stringify({ seeds: seeds.split(",").map(Number), minutes: Number(minutes) });
}

await script(async (signal) => {
  const options = {
    ...clusterOptions,
    testNamePattern: { type: "string", short: "t" },
    seed: { type: "string" },
    minutes: { type: "string" },
  } as const;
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

  // These are Redkey's own, and are never skipped.
  const suite = ["matrix", "chaos"].find((name) => name === positionals[0]);
  if (suite) filters.shift();
  const chaos = suite === "chaos" ? chaosSettings(values) : undefined;

  for (const tool of [packages.kubectl, packages.helm, packages.helm3]) await install(tool, signal);
  const { cluster, images, withoutPods } = await chooseCluster(values, signal);
  try {
    if (withoutPods !== undefined)
      throw new Error(`these tests need pods, but ${withoutPods}. Give --kubeconfig and --image`);
    await installCrds(cluster.kubeconfig, signal);
    const withoutWorkloads = workloadObstacle(cluster, suite === undefined);
    if (suite && withoutWorkloads) throw new Error(`the ${suite} suite cannot run: ${withoutWorkloads}`);
    const workloads = withoutWorkloads ? [] : await (suite ? matrixImages : workloadImages)(signal);
    await cluster.load([...(await allImages(images)), ...workloads], signal);
    await vitest(suite ?? "e2e", {
      KEELSON_CHAOS: chaos,
      KEELSON_TEST_CLUSTER: JSON.stringify({ kubeconfig: cluster.kubeconfig, images, withoutWorkloads }),
    });
  } finally {
    await cluster.stop();
  }
  if (suite) return;
  if (filters.length === 0 && cluster.level === "node") await vitest("commands");
  else progress("Skipped the tests of the tour and of installing: they run only in a full run at the node level.");
});
