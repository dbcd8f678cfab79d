import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { parseArgs } from "node:util";
import { Client } from "../../src/kube/client/client.ts";
import { locateCluster } from "../../src/kube/config/locate.ts";
import { type Chosen, chooseCluster, clusterOptions, howToReach } from "../cluster/choose.ts";
import { commandsFor, operatorValues } from "../cluster/commands.ts";
import { allImages } from "../image/images.ts";
import { serverImage } from "../image/redis.ts";
import { inRepository } from "../places.ts";
import { findConda } from "../programs/install.ts";
import { script } from "../script.ts";
import { heading, narrated, type Stage, say } from "./context.ts";
import { crdStep } from "./crds.ts";
import { migrationPreview, migrationSteps } from "./migrations.ts";
import { patchStep } from "./patches.ts";
import { pipelineStep } from "./pipelines.ts";
import { redkeyStep } from "./redkey.ts";

/** Its image is assembled from conda-forge's build, and only the node level can load it. */
function hasValkey({ cluster }: Chosen): boolean {
  return cluster.level === "node" && findConda() !== undefined;
}

/** Without pods, the operator runs as a process here, and is returned so that it can be stopped. */
async function startKeelson(chosen: Chosen, stage: Stage): Promise<ChildProcess | undefined> {
  const { cluster, images, withoutPods } = chosen;
  if (withoutPods === undefined) {
    if (cluster.level !== "existing")
      say("Building and loading the images of Keelson, the example app and PostgreSQL.");
    const valkey = hasValkey(chosen) ? [await serverImage("valkey", stage.signal)] : [];
    await cluster.load([...(await allImages(images)), ...valkey], stage.signal);
    await stage.helm(["install", "keelson", "charts/keelson", "--wait"], operatorValues(images));
    return undefined;
  }
  say(`Running it as a process, not as a pod, because ${withoutPods}.`);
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

async function play(chosen: Chosen, stage: Stage): Promise<void> {
  heading("2. Install Keelson");
  const operator = await startKeelson(chosen, stage);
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
      await step.play(stage);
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
  const isTheirs = cluster.level === "existing";
  const namespace = isTheirs ? `keelson-tour-${randomBytes(3).toString("hex")}` : "default";
  const namespaces = { apiVersion: "v1", kind: "Namespace" };
  let client: Client | undefined;
  let kept = false;
  try {
    client = Client.connect(await locateCluster(cluster));
    if (isTheirs) await client.create(namespaces, { metadata: { name: namespace } });
    say(isTheirs ? `Everything goes into namespace ${namespace}.` : `It is up, at the ${cluster.level} level.`);
    const commands = narrated(await commandsFor(cluster.kubeconfig, signal), namespace, cluster.kubeconfig);
    const kind = isTheirs ? "theirs" : chosen.withoutPods === undefined ? "with pods" : "without pods";
    await play(chosen, { namespace, images, signal, cluster: kind, client: client.with({ signal }), ...commands });
    if (values.keep) {
      await cluster.keep();
      kept = true;
      console.log(`\n${await howToReach(cluster, signal)}`);
    }
  } finally {
    if (!kept) heading("Cleaning up");
    // The gate's webhook configuration and its roles are not in the namespace.
    const uninstall = ["uninstall", "keelson", "--namespace", namespace, "--ignore-not-found"];
    if (isTheirs && !kept && client) await (await commandsFor(cluster.kubeconfig)).helm(uninstall);
    await cluster.stop();
    if (isTheirs && !kept) await client?.delete(namespaces, { name: namespace }).finally(() => client?.close());
    client?.close();
  }
  say("To do this on your own cluster, start with README.md.");
});
