import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pause } from "../../src/kube/async/timing.ts";
import { Client } from "../../src/kube/client/client.ts";
import { locateCluster } from "../../src/kube/config/locate.ts";
import { ConfigMap, Deployment, MutatingWebhookConfiguration, Pod, Secret } from "../../src/kube/objects/kinds.ts";
import { gateLabel, isHeld } from "../../src/modules/migrations/api/gate.ts";
import { FaultProxy } from "../../test/support/cluster/fault-proxy.ts";
import { LoggingProcess } from "../../test/support/common/processes.ts";
import { kubeconfigText } from "../../tools/cluster/control-plane.ts";
import { freePorts, startLocalCluster } from "../../tools/cluster/local.ts";
import { inRepository } from "../../tools/common/paths.ts";
import { until } from "../../tools/common/wait.ts";
import { youngGeneration } from "../../tools/image/images.ts";
import { packages } from "../../tools/pinned-programs/catalog.ts";
import { program } from "../../tools/pinned-programs/install.ts";
import { cpuMs } from "../harness/process-usage.ts";
import { report } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";

const [perSecond, seconds, namespace] = [100, 20, "default"];
const name = "gate";

/** A Deployment whose first revision is cleared and whose second is not. Resolves to a pod of each. */
async function twoRevisions(client: Client, signal: AbortSignal): Promise<Pod[]> {
  const podOf = async (version: string): Promise<Pod> => {
    const annotations = { "keelson.dev/migration-enabled": "true", "keelson.dev/migration-args": '["migrate"]' };
    const env = Array.from({ length: 20 }, (_, index) => ({ name: `SETTING_${index}`, value: "x".repeat(30) }));
    const template = {
      metadata: { labels: { app: "app", [gateLabel]: "strict" }, annotations },
      spec: { containers: [{ name: "app", image: `localhost/app:${version}`, env }] },
    };
    await client.apply(Deployment, {
      metadata: { namespace, name: "app" },
      spec: { selector: { matchLabels: { app: "app" } }, template },
    });
    const find = async (): Promise<Pod | undefined> =>
      (await client.list(Pod, { namespace, labelSelector: { matchLabels: { app: "app" } } })).find(({ spec }) =>
        spec.containers[0]?.image?.endsWith(version),
      );
    return until("a pod", find, { signal });
  };
  const pods = [await podOf("1"), await podOf("2")];
  const clearedRevisions = JSON.stringify([pods[0]?.metadata.labels?.["pod-template-hash"]]);
  await until(
    "the state",
    () => client.patch(ConfigMap, { namespace, name: "app-migration-state" }, "merge", { data: { clearedRevisions } }),
    { signal },
  );
  return pods;
}

/** Measures the webhook's CPU per pod. Pods are created by dry run, so that nothing else has work to do. */
export async function gateWebhook({ signal }: Settings): Promise<void> {
  const cluster = await startLocalCluster("control-plane", signal);
  const access = await locateCluster(cluster);
  const [client, proxy, [port]] = [
    Client.connect(access).with({ signal }),
    await FaultProxy.start(access),
    await freePorts(1),
  ];
  let operator: LoggingProcess | undefined;
  try {
    const rules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }];
    const clientConfig = { url: `https://127.0.0.1:${port}/migration-gate` };
    const hook = {
      name: "gate.keelson.dev",
      clientConfig,
      rules,
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      objectSelector: { matchLabels: { [gateLabel]: "strict" } },
    };
    await client.apply(MutatingWebhookConfiguration, { metadata: { name }, webhooks: [hook] });
    await client.create(Secret, { metadata: { namespace, name } });
    const kubeconfig = join(cluster.folder ?? "", "proxied.kubeconfig");
    const token = (await access.credentials.current()).authorization?.replace("Bearer ", "");
    await writeFile(kubeconfig, kubeconfigText(proxy.access.server.origin, proxy.access.ca, { token }));
    operator = new LoggingProcess([
      ...[
        await program(packages.node24, signal),
        youngGeneration,
        inRepository("dist/main.js"),
        "run",
        `--kubeconfig=${kubeconfig}`,
      ],
      ...[
        "--modules=migrations",
        "--migration-gate",
        `--webhook-bind-address=127.0.0.1:${port}`,
        `--webhook-cert-secret=${name}`,
        `--webhook-configurations=mutating/${name}`,
      ],
      ...["--metrics-bind-address=0", "--health-probe-bind-address=0"],
    ]);
    await operator.logged("ready");
    const pods = await twoRevisions(client, signal);

    const create = async (index: number): Promise<boolean> => {
      const { metadata, spec } = pods[index % 2] as Pod;
      const { labels, annotations, ownerReferences } = metadata;
      const pod = {
        metadata: { namespace, name: `pod-${index}`, labels, annotations, ownerReferences },
        spec: { ...spec, schedulingGates: undefined },
      };
      return isHeld(await client.create(Pod, pod, { dryRun: true })) === (index % 2 === 1);
    };
    await until("the first revision to be cleared", () => create(0), { signal });
    await pause(3000, signal);
    const [requestsBefore, cpuBefore, startedMs] = [proxy.seen.length, cpuMs(operator), performance.now()];
    const answers: Promise<boolean>[] = [];
    for (let index = 0; index < perSecond * seconds && !signal.aborted; index += 1) {
      await pause(Math.max(0, startedMs + (index * 1000) / perSecond - performance.now()), signal);
      answers.push(create(index).catch(() => false));
    }
    const wrong = (await Promise.all(answers)).filter((right) => !right).length;
    const eachMs = (cpuMs(operator) - cpuBefore) / answers.length;
    const rate = answers.length / ((performance.now() - startedMs) / 1000);
    const requests = proxy.seen.slice(requestsBefore);
    const others = requests.filter(({ path }) => !path.endsWith(`/${name}`)).length;

    report(
      "pods admitted",
      `${answers.length} at ${rate.toFixed(0)} a second, half of them held; ${wrong} wrong or failed`,
      { text: "none", met: wrong === 0 },
    );
    report("CPU of the whole operator", `${eachMs.toFixed(2)} ms a pod`, { text: "under 2 ms", met: eachMs < 2 });
    report("API requests", `${others}, beside ${requests.length - others} for the certificate's check every 10 s`, {
      text: "none",
      met: others === 0,
    });
  } finally {
    await operator?.kill();
    proxy.close();
    client.close();
    await cluster.stop();
  }
}
