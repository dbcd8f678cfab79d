import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { parseArgs } from "node:util";
import { Client } from "../../src/kube/client/client.ts";
import { locateCluster } from "../../src/kube/config/locate.ts";
import { type ChosenCluster, chooseCluster, clusterOptions, usageInstructions } from "../cluster/choose.ts";
import { commandsFor, operatorValues } from "../cluster/commands.ts";
import { inRepository } from "../common/paths.ts";
import { script } from "../common/script.ts";
import { allImages } from "../image/images.ts";
import { serverImage } from "../image/redis.ts";
import { findConda } from "../pinned-programs/install.ts";
import { echoingCommands, heading, say, type TourContext } from "./context.ts";
import { crdStep } from "./crds.ts";
import { migrationPreview, migrationSteps } from "./migrations.ts";
import { patchStep } from "./patches.ts";
import { pipelineStep } from "./pipelines.ts";
import { redkeyStep } from "./redkey.ts";

/** Its image is assembled from conda-forge's build, and only the node level can load it. */
function hasValkey({ cluster }: ChosenCluster): boolean {
  return cluster.level === "node" && findConda() !== undefined;
}

/** Without pods, the operator runs as a process here, and is returned so that it can be stopped. */
async function startKeelson(chosen: ChosenCluster, tour: TourContext): Promise<ChildProcess | undefined> {
  const { cluster, images, whyNoPods } = chosen;
  if (whyNoPods === undefined) {
    if (cluster.level !== "existing")
      say("Building and loading the images of Keelson, the example app and PostgreSQL.");
    const valkey = hasValkey(chosen) ? [await serverImage("valkey", tour.signal)] : [];
    await cluster.load([...(await allImages(images)), ...valkey], tour.signal);
    await tour.helm(["install", "keelson", "charts/keelson", "--wait"], operatorValues(images));
    return undefined;
  }
  say(`Running it as a process, not as a pod, because ${whyNoPods}.`);
  const args = [
    "run",
    "--kubeconfig",
    cluster.kubeconfig,
    "--log-level=error",
    "--metrics-bind-address=0",
    "--health-probe-bind-address=0",
  ];
  return spawn(process.execPath, [inRepository("dist/main.js"), ...args], { stdio: ["ignore", "inherit", "inherit"] });
}

async function run(chosen: ChosenCluster, tour: TourContext): Promise<void> {
  heading("2. Install Keelson");
  const operator = await startKeelson(chosen, tour);
  try {
    const steps = [
      ...(operator === undefined ? migrationSteps : [migrationPreview]),
      patchStep,
      pipelineStep,
      ...(hasValkey(chosen) ? [redkeyStep] : []),
      crdStep,
    ];
    for (const [index, step] of steps.entries()) {
      heading(`${index + 3}. ${step.title}`);
      await step.run(tour);
    }
    if (!hasValkey(chosen)) {
      heading("Left out, because it needs the node level and conda");
      say(redkeyStep.title);
    }
    if (operator === undefined) return;
    heading("Left out, because they need pods");
    for (const { title } of migrationSteps) say(title);
  } finally {
    operator?.kill();
  }
}

await script(async (signal) => {
  const { values } = parseArgs({ options: { ...clusterOptions, keep: { type: "boolean" } } });
  heading(values.kubeconfig === undefined ? "1. Start a throwaway cluster" : "1. Use your cluster");
  const chosen = await chooseCluster(values, signal);
  const { cluster, images } = chosen;
  const isExisting = cluster.level === "existing";
  const namespace = isExisting ? `keelson-tour-${randomBytes(3).toString("hex")}` : "default";
  const namespaces = { apiVersion: "v1", kind: "Namespace" };
  let client: Client | undefined;
  let isPersistent = false;
  try {
    client = Client.connect(await locateCluster(cluster));
    if (isExisting) await client.create(namespaces, { metadata: { name: namespace } });
    say(isExisting ? `Everything goes into namespace ${namespace}.` : `It is up, at the ${cluster.level} level.`);
    const commands = echoingCommands(await commandsFor(cluster.kubeconfig, signal), namespace, cluster.kubeconfig);
    const kind = isExisting ? "existing" : chosen.whyNoPods === undefined ? "with pods" : "without pods";
    await run(chosen, { namespace, images, signal, cluster: kind, client: client.with({ signal }), ...commands });
    if (values.keep) {
      await cluster.keep();
      isPersistent = true;
      console.log(`\n${await usageInstructions(cluster, signal)}`);
      console.log(
        `\nTo see it all in your browser, then run:\n  node ${inRepository("dist/main.js")} ui -n ${namespace}`,
      );
    }
  } finally {
    if (!isPersistent) heading("Cleaning up");
    // The gate's webhook configuration and its roles are not in the namespace.
    const uninstall = ["uninstall", "keelson", "--namespace", namespace, "--ignore-not-found"];
    if (isExisting && !isPersistent && client) await (await commandsFor(cluster.kubeconfig)).helm(uninstall);
    await cluster.stop();
    if (isExisting && !isPersistent)
      await client?.delete(namespaces, { name: namespace }).finally(() => client?.close());
    client?.close();
  }
  say("To do this on your own cluster, start with README.md.");
});
