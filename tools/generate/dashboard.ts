export const dashboardPath = "charts/keelson/files/dashboard.generated.json";

interface Panel {
  readonly title: string;
  readonly type?: "stat" | "table";
  readonly unit?: string;
  /** Each legend, with its query. */
  readonly queries: Readonly<Record<string, string>>;
}

/** Selects Keelson's jobs, because Go operators have metrics of the same names. */
const ours = '{job=~"$job"}';
const rate = (series: string, by: string): string => `sum by (${by}) (rate(${series}[$__rate_interval]))`;
const p99 = (histogram: string, by: string): string =>
  `histogram_quantile(0.99, ${rate(`${histogram}_bucket${ours}`, `le, ${by}`)})`;
const objects = (more: string): string => `keelson_object_state{job=~"$job"${more}}`;

const rows: Readonly<Record<string, readonly Panel[]>> = {
  Objects: [
    { title: "Stuck", type: "stat", queries: { stuck: `count(${objects(', state="Stuck"')}) or vector(0)` } },
    { title: "By state", queries: { "{{kind}} {{state}}": `count by (kind, state) (${objects("")})` } },
    {
      title: "Not ready (keelson status says why)",
      type: "table",
      queries: { "": `max by (kind, namespace, name, state, reason) (${objects(', state!="Ready"')})` },
    },
  ],
  Operator: [
    { title: "Leaders", type: "stat", queries: { "{{name}}": `sum by (name) (leader_election_master_status${ours})` } },
    { title: "Memory", unit: "bytes", queries: { "{{instance}}": `process_resident_memory_bytes${ours}` } },
    { title: "CPU, in cores", queries: { "{{instance}}": rate(`process_cpu_seconds_total${ours}`, "instance") } },
    {
      title: "Reconciles",
      unit: "ops",
      queries: { "{{controller}} {{result}}": rate(`controller_runtime_reconcile_total${ours}`, "controller, result") },
    },
    {
      title: "Reconcile time, 99th percentile",
      unit: "s",
      queries: { "{{controller}}": p99("controller_runtime_reconcile_time_seconds", "controller") },
    },
    { title: "Queue depth", queries: { "{{name}}": `sum by (name) (workqueue_depth${ours})` } },
    {
      title: "API requests",
      unit: "reqps",
      queries: { "{{code}}": rate(`rest_client_requests_total${ours}`, "code") },
    },
    {
      title: "Age of the stalest cache",
      unit: "s",
      queries: { "{{kind}}": `max by (kind) (keelson_informer_stale_seconds${ours})` },
    },
    { title: "Longest stall", unit: "s", queries: { "{{instance}}": `keelson_event_loop_lag_seconds${ours}` } },
  ],
  "Webhooks and pipelines": [
    {
      title: "Webhook time, 99th percentile",
      unit: "s",
      queries: { "{{webhook}}": p99("controller_runtime_webhook_latency_seconds", "webhook") },
    },
    {
      title: "Pipeline rows",
      queries: { "{{operator}} {{controller}}": `sum by (operator, controller) (keelson_pipeline_rows${ours})` },
    },
    {
      title: "Pipeline writes and errors",
      unit: "ops",
      queries: {
        "{{operator}} writes": rate(`keelson_pipeline_writes_total${ours}`, "operator"),
        "{{operator}} errors": rate(`keelson_pipeline_errors_total${ours}`, "operator"),
      },
    },
  ],
  "Redis and Valkey": [
    {
      title: "Healthy",
      queries: { "{{namespace}}/{{cluster}}": `min by (namespace, cluster) (redkey_cluster_healthy${ours})` },
    },
    {
      title: "Servers' memory",
      unit: "bytes",
      queries: { "{{namespace}}/{{cluster}}": `sum by (namespace, cluster) (redkey_used_memory_rss${ours})` },
    },
    {
      title: "Clients",
      queries: { "{{namespace}}/{{cluster}}": `sum by (namespace, cluster) (redkey_connected_clients${ours})` },
    },
  ],
};

const datasource = { type: "prometheus", uid: "$datasource" };
const [across, width, height] = [3, 8, 8];

export function dashboardSource(): string {
  const panels: object[] = [];
  let y = 0;
  for (const [title, row] of Object.entries(rows)) {
    panels.push({ id: panels.length + 1, type: "row", title, collapsed: false, gridPos: { x: 0, y, w: 24, h: 1 } });
    for (const [index, panel] of row.entries()) {
      const gridPos = {
        x: (index % across) * width,
        y: y + 1 + Math.floor(index / across) * height,
        w: width,
        h: height,
      };
      panels.push({ id: panels.length + 1, gridPos, ...panelOf(panel) });
    }
    y += 1 + Math.ceil(row.length / across) * height;
  }
  const jobs = { query: "label_values(keelson_build_info, job)", refresh: 2, includeAll: true, multi: true };
  const list = [
    { name: "datasource", label: "Data source", type: "datasource", query: "prometheus" },
    { name: "job", label: "Job", type: "query", datasource, ...jobs, current: { text: "All", value: "$__all" } },
  ];
  const time = { from: "now-3h", to: "now" };
  const dashboard = {
    uid: "keelson",
    title: "Keelson",
    schemaVersion: 39,
    refresh: "30s",
    time,
    templating: { list },
    panels,
  };
  return `${JSON.stringify(dashboard, undefined, 2)}\n`;
}

function panelOf({ title, type, unit = "short", queries }: Panel): object {
  const targets = Object.entries(queries).map(([legendFormat, expr], index) => ({
    refId: String.fromCharCode(65 + index),
    datasource,
    expr,
    legendFormat,
    ...(type && { instant: true, range: false }),
    ...(type === "table" && { format: "table" }),
  }));
  const labelsOnly = [{ id: "organize", options: { excludeByName: { Time: true, Value: true } } }];
  return {
    title,
    type: type ?? "timeseries",
    datasource,
    fieldConfig: { defaults: { unit, min: 0 }, overrides: [] },
    targets,
    ...(type === "table" && { transformations: labelsOnly }),
  };
}
