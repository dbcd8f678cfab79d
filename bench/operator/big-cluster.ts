/** Measures a cold start of the whole operator in a cluster full of objects that it does not manage. */

import { randomBytes } from "node:crypto";
import { stringifyJson } from "../../src/formats/json.ts";
import { pause } from "../../src/kube/async/timing.ts";
import { ConfigMap, Deployment, Pod, ReplicaSet } from "../../src/kube/objects/kinds.ts";
import { controlledBy, type KubeObject } from "../../src/kube/objects/object.ts";
import { Operator } from "../../src/modules/pipelines/api/kind.ts";
import type { Status } from "../../src/runtime/status/conditions.ts";
import { until } from "../../tools/common/wait.ts";
import { bulkCreate, firstName } from "../harness/bulk-objects.ts";
import { type Environment, namespace, withEnvironment } from "../harness/environment.ts";
import { cpuMs, peakMiB } from "../harness/process-usage.ts";
import { median, report, rounded } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";

const workloads = 20_000;
const configMaps = 600;
const starts = 3;
const goalMiB = 150;

function container(name: string, variables: number): object {
  const probe = (path: string): object => ({ httpGet: { path, port: 8080 } });
  return {
    name,
    image: `example.com/team/${firstName}-${name}:1.1.0`,
    env: Array.from({ length: variables }, (_, index) =>
      index % 4 === 0
        ? {
            name: `SECRET_${index}`,
            valueFrom: { secretKeyRef: { name: `${firstName}-credentials`, key: `key${index}` } },
          }
        : { name: `SETTING_NUMBER_${index}`, value: `https://${firstName}.example.com/settings/${index}` },
    ),
    resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "512Mi" } },
    readinessProbe: probe("/ready"),
    livenessProbe: probe("/live"),
    volumeMounts: [{ name: "config", mountPath: "/etc/app" }],
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
  };
}

/** Each Deployment has a ReplicaSet and a pod that has no node yet, which is the kind that the gate watches. */
async function fill(environment: Environment): Promise<void> {
  const labels = { "app.kubernetes.io/name": firstName, "app.kubernetes.io/version": "1.1.0" };
  const containers = [container("app", 24), container("proxy", 6)];
  const pod = { containers, volumes: [{ name: "config", configMap: { name: firstName } }] };
  const spec = { replicas: 1, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
  const metadata = { namespace, name: firstName, labels };
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": stringifyJson({ metadata, spec }) };
  await bulkCreate(environment, Deployment, { metadata: { ...metadata, annotations }, spec }, workloads);
  const deployment = (await environment.client.get(Deployment, metadata)) as KubeObject;
  const ownedBy = (owner: KubeObject): typeof metadata =>
    Object.assign({ ownerReferences: [controlledBy(owner)] }, metadata);
  await bulkCreate(environment, ReplicaSet, { metadata: ownedBy(deployment), spec }, workloads);
  const replicaSet = (await environment.client.get(ReplicaSet, metadata)) as KubeObject;
  await bulkCreate(environment, Pod, { metadata: ownedBy(replicaSet), spec: pod }, workloads);
  // One character beyond Latin-1 doubles the size of a string in JavaScript.
  const data = { "dashboard.json": `–${randomBytes(225_000).toString("base64")}` };
  await bulkCreate(environment, ConfigMap, { metadata, data }, configMaps);
  const size = `${workloads} Deployments of ${rounded(stringifyJson(deployment).length / 1000)} KB`;
  report("unrelated objects", `${size}, as many ReplicaSets and pods, and ${configMaps} ConfigMaps of 300 KB`);
}

export function bigCluster({ signal }: Settings): Promise<void> {
  return withEnvironment(signal, async (environment) => {
    for (const file of ["crd", "operator"])
      await until(file, () => environment.kubectl(["apply", "-f", `examples/config-deployment/${file}.yaml`]), {
        signal,
      });
    await fill(environment);
    const ref = { name: "config-deployment" };
    const isReady = async (): Promise<boolean | undefined> => {
      const { conditions } = ((await environment.client.get(Operator, ref)) as { status?: Status }).status ?? {};
      return conditions?.some(({ type, status }) => type === "Ready" && status === "True");
    };
    const peaks: number[] = [];
    for (let start = 0; start < starts; start += 1) {
      // Otherwise the last run's status would pass for this one's.
      await environment.client.patch(Operator, ref, "merge", { status: null }, { subresource: "status" });
      const startedMs = performance.now();
      const operator = await environment.keelson([
        "--modules=migrations,patches,pipelines,redkey,crd-guard",
        "--migration-gate",
        "--crd-guard-groups=example.com",
        "--watch-all-namespaces",
        ...(await environment.webhookFlags()),
      ]);
      await until("the pipeline", isReady, { signal, timeoutMs: 600_000 });
      const seconds = (performance.now() - startedMs) / 1000;
      await pause(10_000, signal);
      peaks.push(peakMiB(operator));
      const cost = `${rounded(cpuMs(operator) / 1000)} s of CPU, peak RSS ${rounded(peakMiB(operator))} MiB`;
      report("a cold start", `all synced after ${rounded(seconds)} s, ${cost}`);
      await operator.kill();
    }
    const worst = Math.max(...peaks);
    report("peak RSS", `${rounded(median(peaks))} MiB, at most ${rounded(worst)}`, {
      text: `under ${goalMiB} MiB`,
      met: worst < goalMiB,
    });
  });
}
