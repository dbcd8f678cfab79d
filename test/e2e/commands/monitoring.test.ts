/** The alerts under promtool, and the health checks of Argo CD and Flux against `keelson status`. */
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { run as cel } from "@bufbuild/cel";
import { afterAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { patchHealth } from "../../../src/modules/patches/status/health.ts";
import { operatorHealth } from "../../../src/modules/pipelines/status/health.ts";
import { redkeyHealth } from "../../../src/modules/redkey/status/health.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { run } from "../../../tools/common/shell.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { program } from "../../../tools/pinned-programs/install.ts";
import { prometheusPrograms } from "../../../tools/pinned-programs/prometheus.ts";

const scratch = await mkdtemp(join(tmpdir(), "monitoring-"));
afterAll(() => rm(scratch, { recursive: true }));
const read = async (path) => parse(await readFile(inRepository(path), "utf8"));

describe("the alerts", async () => {
  const { promtool } = await prometheusPrograms();
  const rules = inRepository("charts/keelson/files/alerts.yaml");
  const state = (kind, now, reason) =>
    `keelson_object_state{kind="${kind}",name="a",state="${now}",reason="${reason}"}`;
  const ofRedkey = (gauge, ...labels) => `redkey_${gauge}{${['name="a"', ...labels]}}`;
  const lease = (pod) => `leader_election_master_status{name="keelson-patches",instance="${pod}"}`;
  const stale = 'keelson_informer_stale_seconds{kind="Job"}';

  test("promtool accepts them", async () => {
    expect(await run(promtool, ["check", "rules", "--lint-fatal", rules])).toContain("13 rules found");
  });

  test.for([
    [
      "MigrationFailing",
      5,
      {
        [state("Deployment", "Stuck", "MigrationJobFailed")]: "1x3",
        [state("Deployment", "Stuck", "Retrying")]: "_x3 1x30",
      },
    ],
    ["PatchContested", 5, { [state("Patch", "Stuck", "Contested")]: "1x30" }],
    ["PatchFailing", 15, { [state("Patch", "Stuck", "Forbidden")]: "1x30" }],
    ["ControllerNotReady", 10, { [state("Operator", "Progressing", "Syncing")]: "1x30" }],
    ["ClusterUnhealthy", 5, { [state("Redkey", "Stuck", "Unhealthy")]: "1x30" }],
    ["ClusterUnhealthy", 5, { [ofRedkey("phase", 'phase="Degraded"')]: "1x30" }],
    [
      "ClusterUnhealthy",
      5,
      {
        [state("Redkey", "Progressing", "Healing")]: "1x1 stale",
        [state("Redkey", "Stuck", "Unhealthy")]: "_x2 1x30",
        [ofRedkey("phase", 'phase="Degraded"')]: "1x30",
      },
    ],
    ["WritesRefused", 3, { [ofRedkey("writes_refused", 'reason="MemoryFull"')]: "0 0 1x30" }],
    ["WritesRefused", 1, { [ofRedkey("writes_refused", 'reason="PersistenceFailing"')]: "1x30" }],
    ["KeysLost", 3, { [ofRedkey("keys_lost_timestamp_seconds")]: "0x2 170x30" }],
    ["DrainBlocked", 10, { [ofRedkey("drain_blocked")]: "1x30" }],
    [
      "RedkeyCertificateExpiring",
      11,
      {
        [ofRedkey("certificate_expiry_timestamp_seconds")]: "900x30",
        [ofRedkey("certificate_lifetime_seconds")]: "3600x30",
      },
    ],
    ["BackupOverdue", 17, { [ofRedkey("backup_overdue_seconds")]: "3500+60x30" }],
    ["WatchStale", 4, { [stale]: "0+60x30" }],
    ["NoLeader", 6, { [lease("a")]: "1x3 stale", [lease("b")]: "0x30" }],
    ["Down", 9, { keelson_build_info: "1x3 stale" }],
    [
      "none",
      20,
      {
        [state("Deployment", "Progressing", "JobRunning")]: "1x30",
        [state("Patch", "Suspended", "Suspended")]: "1x30",
        [state("Redkey", "Progressing", "ScalingUp")]: "1x30",
        [ofRedkey("phase", 'phase="Degraded"')]: "0x16 1x2 0x10",
        [ofRedkey("phase", 'phase="Ready"')]: "1x30",
        [ofRedkey("writes_refused", 'reason="MemoryFull"')]: "0x30",
        [ofRedkey("keys_lost_timestamp_seconds")]: "0x30",
        [ofRedkey("drain_blocked")]: "0x12 1x7 0x10",
        [ofRedkey("certificate_expiry_timestamp_seconds")]: "3600x30",
        [ofRedkey("certificate_lifetime_seconds")]: "3600x30",
        [ofRedkey("backup_overdue_seconds")]: "0+60x30",
        [stale]: "0+60x2 0x10 0+60x2 0x10",
        [lease("a")]: "1x3 stale",
        [lease("b")]: "0x4 1x30",
      },
    ],
  ])("%s fires, alone, at minute %i and no sooner", async ([alert, minute, series]) => {
    const firing = (at, names) => ({
      expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
      eval_time: `${at}m`,
      exp_samples: names.map((name) => ({ labels: `{alertname="Keelson${name}"}`, value: 1 })),
    });
    const all = Object.entries({ keelson_build_info: "1x30", ...series });
    const one = {
      interval: "1m",
      input_series: all.map(([name, values]) => ({ series: name, values })),
      promql_expr_test: [firing(minute - 1, []), firing(minute, alert === "none" ? [] : [alert])],
    };
    const path = join(scratch, `${alert}.json`);
    await writeFile(path, JSON.stringify({ rule_files: [rules], tests: [one] }));

    expect(await run(promtool, ["test", "rules", path])).toContain("SUCCESS");
  });

  test("lost keys are reported for a day, also while no pod leads", async () => {
    const firing = (at, count) => ({
      expr: 'count(ALERTS{alertname="KeelsonKeysLost", alertstate="firing"}) or vector(0)',
      eval_time: at,
      exp_samples: [{ labels: "{}", value: count }],
    });
    const one = {
      interval: "1m",
      input_series: [{ series: ofRedkey("keys_lost_timestamp_seconds"), values: "_ 60x9 stale _x9 60x1500" }],
      promql_expr_test: [firing("18m", 1), firing("24h", 1), firing("24h1m", 0)],
    };
    const path = join(scratch, "day.json");
    await writeFile(path, JSON.stringify({ rule_files: [rules], tests: [one] }));

    expect(await run(promtool, ["test", "rules", path])).toContain("SUCCESS");
  });
});

describe("the health checks", async () => {
  const scripts = (await read("examples/gitops/argocd-cm.yaml")).data;
  const expressions = (await read("examples/gitops/flux.yaml")).spec.healthCheckExprs;
  const lua = await program(packages.lua);
  const table = (value) => {
    if (typeof value !== "object") return JSON.stringify(value);
    if (Array.isArray(value)) return `{${value.map(table)}}`;
    return `{${Object.entries(value).map(([key, one]) => `["${key}"]=${table(one)}`)}}`;
  };
  // Argo CD opens none of Lua's libraries of strings or mathematics.
  async function argo(object) {
    const [, script] = Object.entries(scripts).find(([key]) => key.endsWith(`_${object.kind}`));
    const input = `string, math = nil, nil\nobj = ${table(object)}\nprint((function()\n${script}\nend)().status)`;
    return (await run(lua, ["-"], { input })).trim();
  }
  function flux(object) {
    const { failed, current } = expressions.find(({ kind }) => kind === object.kind);
    if (object.status.observedGeneration !== object.metadata.generation) return "InProgress";
    const holds = (expression) => {
      const result = cel(expression, object);
      if (typeof result !== "boolean") throw result;
      return result;
    };
    return holds(failed) ? "Failed" : holds(current) ? "Current" : "InProgress";
  }

  const healthByKey = { Patch: patchHealth, Operator: operatorHealth, Redkey: redkeyHealth };
  const specs = {
    Patch: {},
    Operator: {},
    Redkey: { primaries: 3 },
    Deployment: { replicas: 2 },
    StatefulSet: { replicas: 2, updateStrategy: { type: "RollingUpdate" } },
    DaemonSet: { updateStrategy: { type: "RollingUpdate" } },
    Job: {},
  };
  const withAnnotation = (key, value) => ({
    template: { metadata: { annotations: { [`keelson.dev/${key}`]: value } } },
  });
  const [migrates, waits] = [
    withAnnotation("migration-enabled", "true"),
    withAnnotation("migration-wait-for", "deployment/web"),
  ];
  const migrated = (status, generation = 2, ...more) => ({
    conditions: [
      condition("Migrated", status),
      { ...condition("MigrationObserved", "True"), message: `${generation}` },
      ...more,
    ],
  });
  const scheduled = {
    desiredNumberScheduled: 2,
    currentNumberScheduled: 2,
    updatedNumberScheduled: 2,
    numberAvailable: 2,
  };
  const condition = (type, status, reason = "Some") => ({ type, status, reason, message: "words" });
  const ready = (status, reason) => ({ conditions: [condition("Ready", status, reason)] });
  const redkey = (phase, status, healthy = "True") => ({
    phase,
    status,
    conditions: [condition("Ready", phase === "Ready" ? "True" : "False"), condition("Healthy", healthy)],
  });
  const rolled = { replicas: 2, updatedReplicas: 2, availableReplicas: 2 };
  const verdicts = {
    Ready: ["Healthy", "Current"],
    Progressing: ["Progressing", "InProgress"],
    Suspended: ["Suspended", "Current"],
    Stuck: ["Degraded", "Failed"],
  };

  test.for([
    ["Patch", "Ready", ready("True")],
    ["Patch", "Progressing", { ...ready("True"), observedGeneration: 1 }],
    ["Patch", "Suspended", ready("False", "Suspended")],
    ["Patch", "Stuck", ready("False", "Contested")],
    ["Operator", "Ready", ready("True")],
    ["Operator", "Progressing", ready("False", "NotReady")],
    ["Operator", "Stuck", ready("False", "WriteLoop")],
    ["Operator", "Suspended", ready("False"), { suspend: true }],
    ["Operator", "Stuck", { ...ready("Unknown"), lastErrors: ["words"] }],
    ["Redkey", "Ready", redkey("Ready", "Ready")],
    ["Redkey", "Ready", redkey("Ready", "Ready", "False"), { primaries: 0 }],
    ["Redkey", "Progressing", redkey("Configuring", "ScalingUp", "False")],
    ["Redkey", "Suspended", redkey("Ready", "Maintenance")],
    ["Redkey", "Stuck", redkey("Error", "Upgrading")],
    ["RedkeyBackup", "Ready", { phase: "Complete" }],
    ["RedkeyBackup", "Progressing", { phase: "Verifying" }],
    ["RedkeyBackup", "Stuck", { phase: "Failed", ...ready("False") }],
    ["Deployment", "Ready", { ...rolled, conditions: [condition("MigrationFailed", "False")] }],
    ["Deployment", "Ready", {}, { replicas: 0 }],
    ["Deployment", "Progressing", { ...rolled, replicas: 3, updatedReplicas: 1 }],
    ["Deployment", "Progressing", { ...rolled, availableReplicas: 1 }],
    ...[
      ["Deployment", migrates, rolled],
      ["Deployment", waits, rolled],
      ["StatefulSet", migrates, rolled],
      ["DaemonSet", waits, scheduled],
    ].flatMap(([kind, spec, counts]) => [
      [kind, "Ready", counts],
      [kind, "Ready", { ...counts, ...migrated("True") }, spec],
      [kind, "Progressing", counts, spec],
      [kind, "Stuck", { ...counts, ...migrated("False") }],
      [kind, "Progressing", { ...counts, ...migrated("Unknown") }, spec],
      [kind, "Progressing", { ...counts, ...migrated("True", 1) }, spec],
      [kind, "Progressing", { ...counts, ...migrated("False", 1, condition("MigrationFailed", "True")) }, spec],
      [kind, "Stuck", { ...counts, ...migrated("False") }, spec],
    ]),
    [
      "Deployment",
      "Progressing",
      migrated("Unknown", 2, condition("Progressing", "False", "ProgressDeadlineExceeded")),
      migrates,
    ],
    [
      "Deployment",
      "Stuck",
      migrated("True", 2, condition("Progressing", "False", "ProgressDeadlineExceeded")),
      migrates,
    ],
    ["StatefulSet", "Progressing", { ...rolled, updatedReplicas: 1 }],
    ["StatefulSet", "Progressing", { ...rolled, availableReplicas: 1 }],
    [
      "StatefulSet",
      "Ready",
      { ...rolled, updatedReplicas: 1 },
      { updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 1 } } },
    ],
    ["StatefulSet", "Ready", { ...rolled, updatedReplicas: 0 }, { updateStrategy: { type: "OnDelete" } }],
    ["DaemonSet", "Progressing", { ...scheduled, updatedNumberScheduled: 1 }],
    ["Job", "Progressing", {}],
    ["Job", "Progressing", migrated("Unknown")],
    ["Job", "Stuck", migrated("False")],
    ["Job", "Stuck", { conditions: [condition("Failed", "True")] }],
    ["Job", "Ready", migrated("True", 2, condition("Complete", "True"))],
    ["Deployment", "Stuck", { conditions: [condition("Progressing", "False", "ProgressDeadlineExceeded")] }],
  ])("both agree that a %s is %s with %j", async ([kind, state, status, spec]) => {
    const object = {
      kind,
      metadata: { name: "a", namespace: "b", generation: 2 },
      spec: { ...specs[kind], ...spec },
      status: { observedGeneration: 2, ...status },
    };

    expect([await argo(object), flux(object)]).toEqual(verdicts[state]);
    if (kind in healthByKey) expect(healthByKey[kind](object).state).toBe(state);
  });

  test("both wait for Keelson's condition on a Deployment in the OpenFGA profile", async () => {
    const labels = {
      "app.kubernetes.io/part-of": "openfga",
      "app.kubernetes.io/component": "authorization-controller",
    };
    const metadata = { generation: 2, labels, annotations: { "openfga.dev/migration-enabled": "true" } };
    const object = {
      kind: "Deployment",
      metadata,
      spec: specs.Deployment,
      status: { observedGeneration: 2, ...rolled },
    };
    expect([await argo(object), flux(object)]).toEqual(verdicts.Progressing);
  });

  test.for([
    ["Degraded", "Ready"],
    ["Degraded", "Maintenance"],
    ["Configuring", "Maintenance"],
    ["Ready", "Ready"],
  ])("both call an unhealthy Redkey degraded in phase %s with status %s", async ([phase, status]) => {
    const object = { kind: "Redkey", metadata: {}, spec: specs.Redkey, status: redkey(phase, status, "False") };
    expect([await argo(object), flux(object)]).toEqual(verdicts.Stuck);
  });
});
