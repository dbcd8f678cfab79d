/** The redkey chart, `keelson` as a subchart, and its monitoring objects. */
import { cp, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import manifest from "../../../package.json" with { type: "json" };
import { inRepository } from "../../../tools/common/paths.ts";
import { helm, kubectl, newNamespace, scratchFolder } from "../../support/cluster/cluster.ts";

const renderText = (chart, values, namespace = "ops") =>
  helm(["template", "one", chart, "-n", namespace, "-f", "-"], { input: JSON.stringify(values) });
const objectsIn = (text) =>
  parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter(Boolean);
const render = async (chart, values) => objectsIn(await renderText(chart, values));
const ofKind = (objects, wanted) => objects.filter(({ kind }) => kind === wanted);
const dryRun = (input, ...more) =>
  kubectl(["apply", "--dry-run=server", "--validate=strict", "-f", "-", ...more], { input });

const modules = {
  migrations: { on: { enabled: true, gate: { enabled: true } }, granted: '"jobs"' },
  patches: { on: { enabled: true }, granted: '"patches/status"' },
  pipelines: { on: { enabled: true }, granted: '"operators/status"' },
  redkey: { on: { enabled: true }, granted: '"redkeys/status"' },
  crdGuard: { on: { enabled: true, groups: ["guarded.example.com"] }, granted: '"guarded.example.com"' },
};
const names = Object.keys(modules);

describe.concurrent("the keelson chart", () => {
  test.for([...names.map((name) => [name]), names])(
    "with only %j on, a strict dry run accepts it, and no other module's RBAC rules are granted",
    async (chosen, t) => {
      const values = names.map((name) => [name, chosen.includes(name) ? modules[name].on : { enabled: false }]);
      const all = { clusterWide: true, ...Object.fromEntries(values) };
      const text = await renderText("charts/keelson", all, await newNamespace(t));

      expect(await dryRun(text)).toContain("deployment.apps/");
      const roles = objectsIn(text).filter(({ kind }) => kind.endsWith("Role"));
      expect(names.filter((name) => JSON.stringify(roles).includes(modules[name].granted))).toEqual(chosen);
    },
  );

  test("as a subchart it takes globals, and renders nothing when it is off", async (t) => {
    const parent = await scratchFolder(t);
    const dependencies = [{ name: "keelson", version: manifest.version, condition: "keelson.enabled" }];
    await mkdir(join(parent, "charts"));
    await cp(inRepository("charts/keelson"), join(parent, "charts/keelson"), { recursive: true });
    await writeFile(
      join(parent, "Chart.yaml"),
      JSON.stringify({ apiVersion: "v2", name: "app", version: "1.0.0", dependencies }),
    );

    const global = { region: "eu" };
    expect(ofKind(await render(parent, { global, keelson: { enabled: true } }), "Deployment")).toHaveLength(1);
    expect(await render(parent, { global, keelson: { enabled: false } })).toEqual([]);
  });

  test("values reused from before there were ports and monitoring to set render as the defaults do", async () => {
    const later = ["port", "secure", "readers", "serviceMonitor", "prometheusRule", "dashboard"];
    const metrics = { enabled: true, ...Object.fromEntries(later.map((name) => [name, null])) };
    expect(await renderText("charts/keelson", { health: null, hostNetwork: null, metrics })).toBe(
      await renderText("charts/keelson", { metrics: { enabled: true } }),
    );
  });

  test("on the host's network its two Deployments share no port", async () => {
    const values = {
      hostNetwork: true,
      clusterWide: true,
      metrics: { enabled: true },
      migrations: modules.migrations.on,
      patches: modules.patches.on,
      inject: { rules: [{ apiGroups: [""], resources: ["configmaps"] }] },
    };
    const pods = ofKind(await render("charts/keelson", values), "Deployment").map(({ spec }) => spec.template.spec);

    expect(pods.map(({ hostNetwork }) => hostNetwork)).toEqual([true, true]);
    expect(pods.flatMap(({ containers }) => containers[0].ports.map((port) => port.containerPort)).sort()).toEqual([
      8080, 8081, 8090, 8091, 9443, 9453,
    ]);
  });

  test("a ServiceMonitor selects the metrics Service, and the alerts and the dashboard arrive whole", async () => {
    const on = { enabled: true };
    const metrics = { ...on, secure: true, serviceMonitor: on, prometheusRule: on, dashboard: on };
    const objects = await render("charts/keelson", { metrics });
    const file = async (name) => parse(await readFile(inRepository(`charts/keelson/files/${name}`), "utf8"));
    const [[monitor], [service]] = [ofKind(objects, "ServiceMonitor"), ofKind(objects, "Service")];

    expect(service.metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
    expect(monitor.spec.endpoints).toMatchObject([{ port: service.spec.ports[0].name, scheme: "https" }]);
    const { args } = ofKind(objects, "Deployment")[0].spec.template.spec.containers[0];
    expect(args.find((arg) => arg.startsWith("--webhook-hosts"))).toContain(
      monitor.spec.endpoints[0].tlsConfig.serverName,
    );
    expect(ofKind(objects, "PrometheusRule")[0].spec).toEqual(await file("alerts.yaml"));
    expect(JSON.parse(ofKind(objects, "ConfigMap")[0].data["keelson.json"])).toEqual(
      await file("dashboard.generated.json"),
    );
    await expect(renderText("charts/keelson", { metrics: { dashboard: on } })).rejects.toThrow("needs metrics.enabled");
  });
});

describe.concurrent("the redkey chart", () => {
  test.for([
    [{}, { primaries: 3, replicasPerPrimary: 1, ephemeral: true }],
    [
      { storage: "1Gi", auth: { secret: "password" } },
      { ephemeral: false, auth: { secret: "password" } },
    ],
    [{ mode: "standalone" }, { primaries: 1, replicasPerPrimary: 0 }],
    [{ config: "maxmemory 1gb\n# {{ text }}\n" }, { config: "maxmemory 1gb\n# {{ text }}\n" }],
  ])("with %j the server accepts a Redkey of %j", async ([values, spec], t) => {
    const text = await renderText("charts/redkey", values, await newNamespace(t));
    expect(JSON.parse(await dryRun(text, "-o=json")).spec).toMatchObject(spec);
  });

  test("a misspelt field is refused by name", async () => {
    await expect(renderText("charts/redkey", { primarys: 5 })).rejects.toThrow(/failed: .*primarys/s);
  });
});
