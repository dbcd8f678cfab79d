import { readFile } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import manifest from "../../package.json" with { type: "json" };
import { Pod } from "../../src/kube/kinds.ts";
import { leaseName } from "../../src/runtime/lease.ts";
import { generatedFiles } from "../../tools/generate/outputs.ts";
import { inRepository } from "../../tools/places.ts";
import { until } from "../../tools/wait.ts";
import { admin, helm, kubectl, newNamespace } from "../support/cluster.ts";

const renderText = (values, namespace = "ops") =>
  helm(["template", "keelson", "charts/keelson", "-n", namespace, "-f", "-"], { input: JSON.stringify(values) });
const render = async (values) =>
  parseAllDocuments(await renderText(values))
    .map((document) => document.toJS())
    .filter(Boolean);

describe.concurrent("the keelson chart", () => {
  test("it lints, and has the package's version", async () => {
    expect(await helm(["lint", "--strict", "charts/keelson"])).toContain("0 chart(s) failed");
    expect(parse(await readFile(inRepository("charts/keelson/Chart.yaml"), "utf8"))).toMatchObject({
      version: manifest.version,
      appVersion: manifest.version,
    });
  });

  test("by default it renders nothing cluster-scoped, no hook and no metrics port, and twice the same", async () => {
    const text = await renderText({});
    expect((await render({})).map(({ kind }) => kind).sort()).toEqual([
      "Deployment",
      "Role",
      "Role",
      "RoleBinding",
      "RoleBinding",
      "ServiceAccount",
    ]);
    expect(text).not.toMatch(/helm\.sh\/hook|8080|secrets|\*/);
    expect(await renderText({})).toBe(text);
  });

  test.for([
    [{ replicas: 2 }, "replicas"],
    [{ serviceAccount: { create: false } }, "serviceAccount.name is required"],
    [{ podDisruptionBudget: { enabled: true, maxUnavailable: 1, minAvailable: 0 } }, "not both"],
    [{ replicaCount: 2, leaderElection: { enabled: false } }, "needs leaderElection.enabled"],
    [{ migrations: { enabled: false } }, "every module is off"],
    [{ clusterWide: true, watchNamespaces: ["a"] }, "not both"],
  ])("%j is refused", async ([values, message]) => {
    await expect(renderText(values)).rejects.toThrow(new RegExp(`failed: .*${message}`, "s"));
  });

  test.for([
    [{}, ["ops"]],
    [{ watchNamespaces: ["b", "a"] }, ["a", "b"]],
    [{ clusterWide: true }, "all"],
  ])("with %j it grants the very Lease that the operator takes", async ([values, scope]) => {
    const names = (await render(values))
      .flatMap(({ rules = [] }) => rules)
      .flatMap(({ resourceNames = [] }) => resourceNames);
    expect(names).toEqual([leaseName("migrations", scope)]);
  });

  test("with every option on, a strict dry run accepts it", async (t) => {
    const values = {
      clusterWide: true,
      replicaCount: 2,
      metrics: { enabled: true },
      podDisruptionBudget: { enabled: true, maxUnavailable: 0 },
      migrations: { job: { activeDeadlineSeconds: 2147483647 } },
      image: { tag: 20260101 },
      podLabels: { team: "1" },
      nodeSelector: { disk: "fast" },
      tolerations: [{ operator: "Exists" }],
      extraEnv: [{ name: "A", value: "b" }],
      extraArgs: ["--log-level=debug"],
      global: { anything: true },
    };
    const input = await renderText(values, await newNamespace(t));

    expect(input).toMatch(/--active-deadline-seconds=2147483647/);
    expect(input).toMatch(/keelson:20260101"/);
    expect(input).toMatch(/maxUnavailable: 0/);
    expect(await kubectl(["apply", "--dry-run=server", "--validate=strict", "-f", "-"], { input })).toContain(
      "poddisruptionbudget",
    );
  });

  test("its pod is admitted in a restricted namespace", async (t) => {
    const namespace = await newNamespace(t, { "pod-security.kubernetes.io/enforce": "restricted" });
    await helm(["install", "keelson", "charts/keelson", "-n", namespace]);
    expect(await until("the pod", async () => (await admin.list(Pod, { namespace })).length)).toBe(1);
  });
});

test("generated files are current; if not, run npm run generate", async () => {
  for (const [path, text] of Object.entries(await generatedFiles(admin)))
    expect(await readFile(inRepository(path), "utf8")).toBe(text);
});
