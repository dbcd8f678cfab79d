/** Times `keelson plan` beside `kubectl diff --server-side`, for the same files. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { JsonObject } from "../../src/formats/json.ts";
import { toYaml } from "../../src/formats/yaml/to-yaml.ts";
import type { StoredObject } from "../../src/runtime/overlay/objects.ts";
import { account, configMap, deployment, object, patch, ref, secret } from "../../test/support/plan/manifests.ts";
import { inRepository } from "../../tools/common/paths.ts";
import { attempt } from "../../tools/common/shell.ts";
import { packages } from "../../tools/pinned-programs/catalog.ts";
import { program } from "../../tools/pinned-programs/install.ts";
import { type Environment, inParallel, kilobyte, namespace, withEnvironment } from "../harness/environment.ts";
import { median, report, reportRatios, rounded, seconds } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";

const rounds = 3;

/** Five manifests. The release changes the image and the settings of every fifth app. */
function app(index: number, isReleased: boolean): JsonObject[] {
  const [name, version] = [`app-${index}`, isReleased && index % 5 === 0 ? 2 : 1];
  const migration = { enabled: "true", args: '["migrate"]' };
  return [
    deployment(name, { image: `app:${version}`, migration }),
    configMap(name, { version: String(version), text: kilobyte }, { role: "settings" }),
    secret(name, { password: `password-${index}` }),
    object("v1", "Service", name, { spec: { clusterIP: "None", selector: { app: name }, ports: [{ port: 80 }] } }),
    object("v1", "ServiceAccount", name),
  ];
}

export async function compareWithKubectlDiff({ signal, runsTenTimesLarger }: Settings): Promise<void> {
  const small = await withEnvironment(signal, (environment) => measure(environment, 500, true));
  report("500 manifests", `${rounded(median(small.ours))} s, and kubectl diff ${rounded(median(small.theirs))} s`);
  const ratios = small.ours.map((ours, index) => ours / (small.theirs[index] ?? Number.NaN));
  reportRatios("time, over kubectl diff's", ratios, { is: "at most", ratio: 1 });
  if (!runsTenTimesLarger) return;
  const large = median((await withEnvironment(signal, (environment) => measure(environment, 5000, false))).ours);
  const growth = large / median(small.ours);
  report("5,000 manifests", `${rounded(large)} s, ${rounded(growth)} times as long`, {
    text: "10 at most",
    met: growth <= 10,
  });
}

async function measure(
  { client, folder, signal }: Environment,
  count: number,
  comparesKubectl: boolean,
): Promise<{ ours: number[]; theirs: number[] }> {
  const apps = (isReleased: boolean): JsonObject[] =>
    Array.from({ length: count / 5 }, (_, index) => app(index, isReleased)).flat();
  const settings = ref(namespace, "ConfigMap", undefined, { labelSelector: { matchLabels: { role: "settings" } } });
  const copying = patch("version", settings, `metadata: {annotations: {version: "{{ (index . 0).data.version }}"}}`);
  const installed = [...account("writer", namespace), copying, ...apps(false)] as StoredObject[];
  await inParallel(installed.length, (index) => {
    const one = installed[index] as StoredObject;
    const kind = { apiVersion: one.apiVersion, kind: one.kind };
    return client.with({ fieldManager: "kubectl" }).apply(kind, { ...one, metadata: { ...one.metadata, namespace } });
  });
  const file = join(folder, "release.yaml");
  await writeFile(
    file,
    apps(true)
      .map((one) => toYaml(one))
      .join("---\n"),
  );

  const [node, kubectl] = [await program(packages.node24, signal), await program(packages.kubectl, signal)];
  const options = { signal, env: { KUBECONFIG: join(folder, "kubeconfig"), KUBECACHEDIR: join(folder, "cache") } };
  const changed = count / 25;
  const plan = async (): Promise<void> => {
    const { stdout, stderr } = await attempt(node, [inRepository("dist/main.js"), "plan", "-f", file], options);
    const expected = `Safe: ${2 * changed} to change, ${changed} to migrate, ${count - 2 * changed} unchanged`;
    if (!stdout.includes(expected) || !stdout.includes("by Patch"))
      throw new Error(`the plan went wrong: ${stdout.slice(-2000)}${stderr}`);
  };
  const diff = async (): Promise<void> => {
    const { code, stderr } = await attempt(kubectl, ["diff", "--server-side", "-f", file], options);
    if (code !== 1) throw new Error(`kubectl diff went wrong: ${stderr}`);
  };
  const [ours, theirs]: [number[], number[]] = [[], []];
  for (let round = 0; round < rounds; round += 1) {
    if (comparesKubectl) theirs.push(await seconds(diff));
    ours.push(await seconds(plan));
  }
  return { ours, theirs };
}
