/** Runs the end-to-end suites, one cluster at a time. Arguments that are not ours go to vitest. */

import { randomInt } from "node:crypto";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { chooseCluster, clusterOptions } from "../cluster/choose.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { installCrds } from "../cluster/commands.ts";
import { whyNoNodeLevel } from "../cluster/local.ts";
import { pidOf } from "../cluster/processes.ts";
import { inRepository } from "../common/paths.ts";
import { script } from "../common/script.ts";
import { attempt, progress, which } from "../common/shell.ts";
import type { Image } from "../image/image.ts";
import { allImages, operatorImage } from "../image/images.ts";
import { matrixImages, productionImages, redkeyImages, redkeyImagesWithStorage, serverImage } from "../image/redis.ts";
import { exampleWorkloadImages, goPrograms, workloadImages } from "../image/workloads.ts";
import { packages } from "../pinned-programs/catalog.ts";
import { findChromium } from "../pinned-programs/chromium.ts";
import { findConda, install } from "../pinned-programs/install.ts";
import { previousImages } from "../release/previous.ts";

/** Why the tests of OpenFGA, the recipes and Redkey will be skipped, if they will. */
function whyNoWorkloads({ level }: Cluster, needsGo: boolean): string | undefined {
  if (level !== "node" && level !== "three-nodes")
    return "its images are built only for the node and three-nodes levels";
  if (needsGo && which("go") === undefined) return "Go is needed to build OpenFGA and golang-migrate";
  return findConda() === undefined ? "micromamba, mamba or conda is needed for MySQL, Alembic and Valkey" : undefined;
}

function chaosSettings(suite: Suite, given: { readonly seed?: string; readonly minutes?: string }): string {
  const { seed, minutes = suite === "faults" ? "30" : "5" } = given;
  const seeds = seed ?? String(randomInt(1_000_000));
  if (!/^\d{1,9}(,\d{1,9})*$/.test(seeds)) throw new Error("--seed must be whole numbers, with commas between them");
  if (!(Number(minutes) > 0)) throw new Error("--minutes must be a number above 0");
  progress(`The seed is ${seeds}. To repeat it: npm run test:${suite} -- --seed ${seeds} --minutes ${minutes}`);
  return JSON.stringify({ seeds: seeds.split(",").map(Number), minutes: Number(minutes) });
}

async function upgradeImages(signal?: AbortSignal): Promise<Image[]> {
  return [...(await previousImages(signal)), await serverImage("valkey", signal)];
}

/** Each suite gets its own cluster. Only `e2e` can run without its images, by skipping the tests that need them. */
const suites = {
  e2e: { images: workloadImages, needsGo: true },
  main: { images: redkeyImages, needsGo: false },
  product: { images: exampleWorkloadImages, needsGo: true },
  defaults: { images: async (): Promise<Image[]> => [], needsGo: false },
  argocd: { images: async (): Promise<Image[]> => [], needsGo: false },
  upgrade: { images: upgradeImages, needsGo: false },
  matrix: { images: matrixImages, needsGo: false },
  redkey: { images: productionImages, needsGo: false },
  drains: { images: redkeyImages, needsGo: false },
  chaos: { images: redkeyImagesWithStorage, needsGo: false },
  faults: { images: matrixImages, needsGo: false },
};
type Suite = keyof typeof suites;

/** These run on three nodes. Each node imports every image, so they do without the example app's. */
const drainingSuites: readonly Suite[] = ["drains", "chaos"];

await script(async (signal) => {
  const options = {
    ...clusterOptions,
    testNamePattern: { type: "string", short: "t" },
    seed: { type: "string" },
    minutes: { type: "string" },
  } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const named = (
    [
      "commands",
      "main",
      "product",
      "defaults",
      "argocd",
      "upgrade",
      "drains",
      "matrix",
      "redkey",
      "chaos",
      "faults",
    ] as const
  ).find((name) => name === positionals[0]);
  const filters = [
    ...positionals.slice(named ? 1 : 0),
    ...(values.testNamePattern ? ["-t", values.testNamePattern] : []),
  ];
  const vitest = async (project: string, env?: NodeJS.ProcessEnv, prefix: readonly string[] = []): Promise<void> => {
    const args = ["run", "--config", "vitest.e2e.config.ts", "--project", project, ...filters];
    const [program = "", ...rest] = [...prefix, inRepository("node_modules/.bin/vitest"), ...args];
    const { code } = await attempt(program, rest, { env, signal, show: true });
    if (code !== 0) process.exitCode = 1;
  };
  /** Resolves to why the suite ran without its workloads, if it did. */
  const onCluster = async (suite: Suite): Promise<string | undefined> => {
    const chaos = suite === "chaos" || suite === "faults" ? chaosSettings(suite, values) : undefined;
    const drainsNodes = drainingSuites.includes(suite);
    if (drainsNodes && (values.kubeconfig ?? values.level ?? "three-nodes") !== "three-nodes")
      throw new Error(`the ${suite} suite runs only at the three-nodes level; leave out --level and --kubeconfig`);
    const { cluster, images, whyNoPods } = await chooseCluster(drainsNodes ? { level: "three-nodes" } : values, signal);
    try {
      if (whyNoPods !== undefined)
        throw new Error(`these tests need pods, but ${whyNoPods}. Give --kubeconfig and --image`);
      await installCrds(cluster.kubeconfig, signal);
      const withoutWorkloads = whyNoWorkloads(cluster, suites[suite].needsGo);
      if (suite !== "e2e" && withoutWorkloads) throw new Error(`the ${suite} suite cannot run: ${withoutWorkloads}`);
      // Nothing can be fetched from within the cluster's network.
      if (suite === "argocd") for (const tool of [packages.argocd, packages.valkey]) await install(tool, signal);
      const workloads = withoutWorkloads ? [] : await suites[suite].images(signal);
      const own = drainsNodes ? [await operatorImage(images)] : await allImages(images);
      // Chromium comes last, as two runs of apt-get must not overlap. If it fails, the test that needs it says why.
      const fetching = suite === "product" && findChromium(signal).catch(() => undefined);
      await Promise.all([cluster.load([...own, ...workloads], signal), fetching]);
      const { kubeconfig, folder = "" } = cluster;
      // From within the cluster's network, an operator that is a plain process can reach the pods.
      // Argo CD runs there because its controller listens on every interface.
      const isInside = suite === "faults" || suite === "argocd";
      const reach = isInside ? { kubeconfig: join(folder, "inner.kubeconfig"), folder } : { kubeconfig };
      const env = {
        KEELSON_CHAOS: chaos,
        KEELSON_TEST_CLUSTER: JSON.stringify({ ...reach, images, withoutWorkloads }),
      };
      await vitest(suite, env, isInside ? ["nsenter", "--net", `--target=${await pidOf(folder, "etcd")}`] : []);
      return withoutWorkloads;
    } finally {
      await cluster.stop();
    }
  };

  for (const tool of [packages.kubectl, packages.helm, packages.helm3]) await install(tool, signal);
  if (named === "commands") return vitest(named);
  if (named !== undefined) return void (await onCluster(named));
  const isWhole = filters.length === 0 && values.kubeconfig === undefined && (values.level ?? "node") === "node";
  if (!isWhole || whyNoNodeLevel() !== undefined) {
    await onCluster("e2e");
    return progress(
      "Skipped the product, defaults, upgrade and commands suites: they belong only to a full run at the node level.",
    );
  }
  // The suites that need no Go mostly wait, so they come first and leave the cores to the compiler.
  const building = which("go") && goPrograms(signal).catch(() => undefined);
  if (findConda() !== undefined) for (const suite of ["defaults", "upgrade"] as const) await onCluster(suite);
  else progress("Skipped the defaults and upgrade suites: they need micromamba, mamba or conda.");
  await vitest("commands");
  // A build that failed is tried again by the suite that needs it, which then says why.
  await building;
  const withoutWorkloads = await onCluster("e2e");
  if (withoutWorkloads === undefined) await onCluster("product");
  else progress(`Skipped the product suite: ${withoutWorkloads}.`);
});
