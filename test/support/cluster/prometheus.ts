import { writeFileSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { Informers } from "../../../src/kube/cache/informers.ts";
import { Pod } from "../../../src/kube/objects/kinds.ts";
import { freePorts } from "../../../tools/cluster/local.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { prometheusPrograms } from "../../../tools/pinned-programs/prometheus.ts";
import { LoggingProcess } from "../common/processes.ts";
import { access, admin, adminToken, type Scenario, scratchFolder } from "./cluster.ts";

type Labels = Record<string, string>;

export interface Prometheus {
  query(expression: string): Promise<{ metric: Labels; value: [number, string] }[]>;
  /** The labels of each alert of this name that fires. */
  firing(name: string): Promise<Labels[]>;
}

/** A real Prometheus on loopback. It scrapes Keelson's pods through the API server, and our alerts fire with no wait. */
export async function startPrometheus(scenario: Scenario, namespace: string): Promise<Prometheus> {
  const folder = await scratchFolder(scenario);
  const rules = parse(await readFile(inRepository("charts/keelson/files/alerts.yaml"), "utf8"));
  for (const rule of rules.groups[0].rules) rule.for = "0s";
  const signIn = { tls_config: { ca_file: "ca.crt" }, authorization: { credentials: await adminToken() } };
  const job = {
    ...signIn,
    job_name: "keelson",
    scheme: "https",
    honor_labels: true,
    file_sd_configs: [{ files: ["pods.json"], refresh_interval: "2s" }],
  };
  followPods(scenario, namespace, join(folder, "pods.json"));
  const global = { scrape_interval: "2s", evaluation_interval: "1s" };
  const files = {
    "ca.crt": access.ca ?? "",
    "rules.yaml": stringify(rules),
    "config.yaml": stringify(
      { global, rule_files: ["rules.yaml"], scrape_configs: [job] },
      { aliasDuplicateObjects: false },
    ),
  };
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  const address = `127.0.0.1:${await freePorts(1)}`;
  const server = new LoggingProcess([
    (await prometheusPrograms()).prometheus,
    `--config.file=${join(folder, "config.yaml")}`,
    `--storage.tsdb.path=${join(folder, "data")}`,
    `--web.listen-address=${address}`,
    "--log.format=json",
  ]);
  scenario.onTestFinished(() => server.kill());
  await server.logged("Server is ready to receive web requests.");

  const query: Prometheus["query"] = async (expression) => {
    const response = await fetch(`http://${address}/api/v1/query`, {
      method: "POST",
      body: new URLSearchParams({ query: expression }),
    });
    const { data, error } = (await response.json()) as { data: { result: never }; error?: string };
    if (error !== undefined) throw new Error(`${expression}: ${error}`);
    return data.result;
  };
  const firing = async (name: string): Promise<Labels[]> =>
    (await query(`ALERTS{alertname="${name}", alertstate="firing"}`)).map(({ metric }) => metric);
  return { query, firing };
}

/** Debian builds Prometheus without its discovery of pods, so they are listed in a file. */
function followPods(scenario: Scenario, namespace: string, path: string): void {
  const informers = new Informers(admin, { onListenerError: console.error });
  scenario.onTestFinished(() => informers.stop());
  const onChange = (): void => {
    const targets = pods.informer.store.list().map(({ metadata: { name } }) => ({
      targets: [access.server.host],
      labels: { instance: name, __metrics_path__: `/api/v1/namespaces/${namespace}/pods/${name}:8080/proxy/metrics` },
    }));
    writeFileSync(path, JSON.stringify(targets));
  };
  const pods = informers.subscribe({ ...Pod, namespace }, { onChange });
}
