import type { Informer, Source } from "../../../src/kube/cache/informer.ts";
import { Informers, type InformersOptions } from "../../../src/kube/cache/informers.ts";
import { Client } from "../../../src/kube/client/client.ts";
import type { ClusterAccess } from "../../../src/kube/config/access.ts";
import { ConfigMap, CustomResourceDefinition } from "../../../src/kube/objects/kinds.ts";
import type { KubeObject, Resource } from "../../../src/kube/objects/object.ts";
import type { ReconcileContext } from "../../../src/runtime/controller/controller.ts";
import { createLog } from "../../../src/runtime/log.ts";
import type { Module } from "../../../src/runtime/manager/module.ts";
import { type OperatorOptions, runOperator } from "../../../src/runtime/manager/operator.ts";
import { done, type ReconcileResult } from "../../../src/runtime/queue/result.ts";
import { type Status, setConditions } from "../../../src/runtime/status/conditions.ts";
import { writeStatus } from "../../../src/runtime/status/status.ts";
import { until } from "../../../tools/common/wait.ts";
import { access, admin, type Scenario, unique } from "../cluster/cluster.ts";
import { FaultProxy } from "../cluster/fault-proxy.ts";
import type { LogLine } from "../common/processes.ts";

export async function newProxy(scenario: Scenario, options?: { http1: boolean }): Promise<FaultProxy> {
  const proxy = await FaultProxy.start(access, options);
  scenario.onTestFinished(() => proxy.close());
  return proxy;
}

export function newClient(scenario: Scenario, through: ClusterAccess): Client {
  const client = Client.connect(through);
  scenario.onTestFinished(() => client.close());
  return client;
}

export function newInformers(
  scenario: Scenario,
  through: ClusterAccess,
  options?: Partial<InformersOptions>,
): Informers {
  const onListenerError = (error: unknown): never => {
    throw error;
  };
  const informers = new Informers(newClient(scenario, through), { onListenerError, ...options });
  scenario.onTestFinished(() => informers.stop());
  return informers;
}

/** Subscribes, waits until the watch is open, and notes each change as "type name". */
export async function follow<T extends KubeObject>(
  informers: Informers,
  source: Source<T>,
): Promise<{ informer: Informer<T>; changes: string[]; release: () => void }> {
  const changes: string[] = [];
  const subscription = informers.subscribe(source, {
    onChange: ({ type, object }) => changes.push(`${type} ${object.metadata.name}`),
  });
  await until("the informer to sync", () => subscription.informer.synced);
  return { ...subscription, changes };
}

export function putConfigMap(namespace: string, name: string, data: Record<string, string> = {}): Promise<ConfigMap> {
  return admin.apply(ConfigMap, { metadata: { namespace, name }, data }, { force: true });
}

export type Widget = KubeObject & {
  readonly spec?: Record<string, unknown>;
  readonly status?: Status & Record<string, unknown>;
};

/** Ends a reconcile as a module does: by writing `Ready` and any other fields to the status. */
export async function reportReady(
  widget: Widget,
  { client }: ReconcileContext,
  reason: string,
  { message = "", fields = {}, requeueAfterMs }: { message?: string; fields?: object; requeueAfterMs?: number } = {},
): Promise<ReconcileResult> {
  const { generation: observedGeneration } = widget.metadata;
  const ready = { type: "Ready", status: "True", reason, message, observedGeneration };
  const conditions = setConditions(widget.status?.conditions, [ready], Date.now());
  await writeStatus(client, widget, { ...widget.status, ...fields, observedGeneration, conditions });
  return done(requeueAfterMs);
}

/** A custom kind in a group of its own. It is served only after `install`. */
export function newWidgetKind(specFields: object = {}): {
  Widget: Resource<Widget>;
  install(): Promise<void>;
  uninstall(): Promise<unknown>;
} {
  const group = `${unique("test")}.keelson.dev`;
  const Widget = { apiVersion: `${group}/v1`, kind: "Widget", plural: "widgets", namespaced: true };
  const open = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const items = { ...open, required: ["type"], properties: { type: { type: "string" } } };
  const conditions = { type: "array", items, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] };
  const openAPIV3Schema = {
    type: "object",
    properties: { spec: { ...open, properties: specFields }, status: { ...open, properties: { conditions } } },
  };
  const versions = [
    { name: "v1", served: true, storage: true, subresources: { status: {} }, schema: { openAPIV3Schema } },
  ];
  const metadata = { name: `widgets.${group}` };
  return {
    Widget,
    install: async (): Promise<void> => {
      const spec = { group, scope: "Namespaced", names: { kind: "Widget", plural: "widgets" }, versions };
      await admin.apply(CustomResourceDefinition, { metadata, spec });
      await until("the CRD to be served", () => admin.list(Widget));
    },
    uninstall: async (): Promise<unknown> => {
      await admin.delete(CustomResourceDefinition, metadata);
      return until("the CRD to go", async () => !(await admin.get(CustomResourceDefinition, metadata)));
    },
  };
}

export interface Running {
  readonly log: LogLine[];
  port(server: string): number;
  metrics(): Promise<string>;
  stop(): Promise<void>;
}

/** Runs the real runtime in this process, with a module made for one test. Resolves when it is ready. */
export async function runModule(
  scenario: Scenario,
  namespace: string,
  setUp: Module["setUp"],
  options: Partial<OperatorOptions> = {},
): Promise<Running> {
  const log: LogLine[] = [];
  const stopping = new AbortController();
  const loopback = { host: "127.0.0.1", port: 0 };
  const running = runOperator(
    {
      access,
      namespace,
      scope: [namespace],
      modules: [{ name: "test", rbacRules: [], setUp }],
      leaderElect: false,
      log: createLog("debug", { write: (line) => log.push(JSON.parse(line)) }),
      metricsAddress: loopback,
      healthAddress: loopback,
      ...options,
    },
    stopping.signal,
  );
  const stop = (): Promise<void> => {
    stopping.abort();
    return running;
  };
  await Promise.race([running, until("the operator", () => log.some(({ msg }) => msg === "ready"), { everyMs: 20 })]);
  scenario.onTestFinished(stop);
  const port = (server: string): number => Number(log.find((line) => line.server === server)?.port);
  return { log, port, stop, metrics: async () => (await fetch(`http://127.0.0.1:${port("metrics")}/metrics`)).text() };
}

/** The sum of the series of one metric whose labels contain `labels`. */
export function metricValue(text: string, name: string, labels = ""): number {
  const series = text.split("\n").filter((line) => new RegExp(`^${name}[{ ]`).test(line) && line.includes(labels));
  return series.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}
