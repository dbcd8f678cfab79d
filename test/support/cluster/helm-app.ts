import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { helm, type Scenario, scratchFolder } from "./cluster.ts";

/** Installs a chart of one Deployment with the image `app:1`. Resolves to the function that upgrades it to another. */
export async function helmApp(
  scenario: Scenario,
  namespace: string,
  name: string,
): Promise<(image: string) => Promise<string>> {
  const chart = await scratchFolder(scenario);
  const containers = [{ name: "app", image: "{{ .Values.image }}", resources: {} }];
  const template = { metadata: { labels: { app: name } }, spec: { containers } };
  const spec = { replicas: 0, selector: { matchLabels: { app: name } }, template };
  await mkdir(join(chart, "templates"));
  await writeFile(join(chart, "Chart.yaml"), "{apiVersion: v2, name: app, version: 0.1.0}");
  const deployment = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec };
  await writeFile(join(chart, "templates/app.yaml"), JSON.stringify(deployment, null, 1));
  const upgrade = (image: string): Promise<string> =>
    helm(["upgrade", "--install", "app", chart, "-n", namespace, "--set", `image=${image}`]);
  await upgrade("app:1");
  return upgrade;
}
