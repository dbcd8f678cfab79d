import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { pause } from "../../../src/kube/async/timing.ts";
import {
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
  type WebhookConfiguration,
} from "../../../src/kube/objects/kinds.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { youngGeneration } from "../../../tools/image/images.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { program } from "../../../tools/pinned-programs/install.ts";
import {
  admin,
  adminToken,
  helm,
  type Scenario,
  scratchFolder,
  writeKubeconfig,
} from "../../support/cluster/cluster.ts";
import type { FaultProxy } from "../../support/cluster/fault-proxy.ts";
import { loopbackCertificate } from "../../support/common/loopback-certificate.ts";
import { killedWithTestRun, LoggingProcess, onLoopback } from "../../support/common/processes.ts";

const firstWebhookPort = 9443;

/** Replicas of the operator with every module, behind a proxy. Each is started again when it ends, as in a pod. */
export class OperatorReplicas {
  readonly replicas: LoggingProcess[] = [];
  /** How each process ended: its signal, or its last line. */
  readonly exitReasons: string[] = [];
  readonly #command: readonly string[];
  #stopping = new AbortController();
  #running: Promise<void>[] = [];

  private constructor(command: readonly string[]) {
    this.#command = command;
  }

  /** The first replica is registered as the guard of `group`, and as the gate under the chart's default webhooks. */
  static async prepare(scenario: Scenario, proxy: FaultProxy, group: string): Promise<OperatorReplicas> {
    const folder = await scratchFolder(scenario);
    const { ca, pair } = await loopbackCertificate("operator");
    await writeFile(join(folder, "tls.crt"), pair.cert);
    await writeFile(join(folder, "tls.key"), pair.key);
    const hook = {
      name: "crd-guard.keelson.dev",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: { url: `https://127.0.0.1:${firstWebhookPort}/crd-guard`, caBundle: btoa(ca) },
      rules: [
        {
          apiGroups: ["apiextensions.k8s.io"],
          apiVersions: ["v1"],
          operations: ["UPDATE"],
          resources: ["customresourcedefinitions"],
        },
      ],
    };
    await admin.create(ValidatingWebhookConfiguration, { metadata: { name: "guard" }, webhooks: [hook] });
    const chart = [
      "template",
      "keelson",
      "charts/keelson",
      "--set=clusterWide=true",
      "-s",
      "templates/gate-webhook.yaml",
    ];
    const gate: WebhookConfiguration = parse(await helm(chart));
    const clientConfig = { ...hook.clientConfig, url: `https://127.0.0.1:${firstWebhookPort}/migration-gate` };
    const webhooks = gate.webhooks?.map((one) => ({ ...one, clientConfig }));
    await admin.create(MutatingWebhookConfiguration, { metadata: { name: "gate" }, webhooks });
    const operators = new OperatorReplicas([
      ...[await program(packages.node24), youngGeneration, "--max-old-space-size=384", inRepository("dist/main.js")],
      ...["run", "--modules=migrations,patches,pipelines,redkey,crd-guard", "--migration-gate", ...onLoopback],
      "--migration-gate-configuration=gate",
      ...[`--crd-guard-groups=${group}`, `--webhook-cert-dir=${folder}`, "--view-bind-address=0"],
      `--kubeconfig=${await writeKubeconfig(scenario, proxy.access, { token: await adminToken() })}`,
    ]);
    scenario.onTestFinished(() => operators.stop());
    return operators;
  }

  /** One replica runs with no election, so that no outage ends it. */
  start(count: number): void {
    this.#stopping = new AbortController();
    this.replicas.length = 0;
    const { signal } = this.#stopping;
    this.#running = Array.from({ length: count }, async (_, index) => {
      const own = [`--leader-elect=${count > 1}`, `--webhook-bind-address=127.0.0.1:${firstWebhookPort + index}`];
      while (!signal.aborted) {
        const replica = new LoggingProcess(killedWithTestRun([...this.#command, ...own]), { NODE_ENV: undefined });
        this.replicas[index] = replica;
        const how = await replica.exited;
        this.exitReasons.push(how === 2 ? (replica.stderr.trim().split("\n").at(-1) ?? "") : `${how}`);
        await pause(1000, signal);
      }
    });
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all([...this.replicas.map((replica) => replica.kill("SIGTERM")), ...this.#running]);
  }

  /** The live replica that holds the Lease of `module`, if one does. */
  leaderOf(module: string): LoggingProcess | undefined {
    return this.replicas.find(
      (replica) =>
        (replica.child.exitCode ?? replica.child.signalCode) === null &&
        (this.replicas.length === 1 || replica.lines("leading").some((line) => line.module === module)),
    );
  }
}
