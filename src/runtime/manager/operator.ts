import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { createServer } from "node:http";
import { hostname } from "node:os";
import { messageOf } from "../../formats/text.ts";
import { aborted, backoffMs, pause } from "../../kube/async/timing.ts";
import { Informers } from "../../kube/cache/informers.ts";
import { Client } from "../../kube/client/client.ts";
import type { ClusterAccess } from "../../kube/config/access.ts";
import { isOutage } from "../../kube/errors.ts";
import { whoAmI } from "../../kube/rbac/access-review.ts";
import type { Scope } from "../controller/cache.ts";
import { type BindAddress, listen, type Routes, textHandler } from "../http/listener.ts";
import type { Log } from "../log.ts";
import { informerLabels, Metrics } from "../metrics/metrics.ts";
import { describeMissingRules, requireRules, selfIssuedRules } from "../rbac.ts";
import type { WebhookOptions } from "../webhook/server.ts";
import type { Module } from "./module.ts";
import { ModuleRunner } from "./module-runner.ts";
import { requiredRules } from "./required-rules.ts";

export interface OperatorOptions {
  readonly access: ClusterAccess;
  readonly modules: readonly Module[];
  readonly scope: Scope;
  readonly namespace: string;
  readonly leaderElect: boolean;
  /** Wait for an API server that is down at the start. For a pod, which a failure would only restart. */
  readonly waitForApiServer?: boolean;
  readonly log: Log;
  readonly version?: string;
  readonly metricsAddress?: BindAddress;
  /** Serve them by HTTPS, to callers who may get /metrics. */
  readonly secureMetrics?: boolean;
  readonly healthAddress?: BindAddress;
  readonly webhooks?: WebhookOptions;
}

/**
 * Runs modules until `signal` aborts, then turns unready, drains, releases its Leases and closes its webhooks last.
 * Rejects if it cannot start, or when a Lease is lost.
 */
export async function runOperator(options: OperatorOptions, signal: AbortSignal): Promise<void> {
  const { access, scope, namespace, log, version = "unknown" } = options;
  const metrics = new Metrics();
  metrics.build.set({ version }, 1);
  const userAgent = `keelson/${version}`;
  const connect = (): Client =>
    Client.connect(access, {
      userAgent,
      onResponse: (labels) => metrics.requests.inc(labels),
      onDeprecation: (warning) => log.warn({ warning }, "the API server warns of a deprecation"),
    });
  const client = connect();
  const election = options.leaderElect ? { client: connect(), identity: `${hostname()}_${randomUUID()}` } : undefined;
  const informers = loggingInformers(client, metrics, log);
  const stopping = new AbortController();
  const stop = stopping.signal;
  setMaxListeners(0, stop);
  void aborted(signal).then(() => stopping.abort());
  const closers: (() => unknown)[] = [];
  let ready = false;

  try {
    const ports = await serveProbesAndMetrics(options, metrics, () => ready && !stop.aborted, stop, closers);
    const { self, modules, lacksCertificate } = await checkAccess(
      client.with({ signal: stop, timeoutMs: 15_000 }),
      options,
      stop,
    );
    for (const [server, port] of ports) log.info({ server, port }, "listening");

    const leftOut = options.modules.filter((module) => !modules.includes(module)).map(({ name }) => name);
    const setup = { self, namespace, scope, leftOut, client, informers, metrics, log, certificate: {} };
    const runners = modules.map((module) => new ModuleRunner(module, setup, election));
    await Promise.all(runners.map((runner) => runner.synced(stop)));
    const routes = runners.flatMap(({ webhooks, cache }) => webhooks.map((webhook) => ({ webhook, cache })));
    const needsCertificate = routes.some(({ webhook }) => !webhook.optional) || options.secureMetrics;
    if (options.webhooks !== undefined && (!lacksCertificate || needsCertificate)) {
      const { serveWebhooks } = await import("../webhook/server.ts");
      closers.push(await serveWebhooks(options.webhooks, routes, setup, stop));
    }
    if (options.secureMetrics && options.metricsAddress !== undefined) {
      const { serveSecureMetrics } = await import("./secure-metrics.ts");
      closers.push(await serveSecureMetrics(options.metricsAddress, setup));
    }
    ready = true;
    log.info({ modules: modules.map(({ name }) => name), scope, startupMs: Math.round(performance.now()) }, "ready");
    await Promise.all([aborted(stop), ...runners.map((runner) => runner.run(stop))]);
    log.info("stopped");
  } catch (error) {
    if (ready || !signal.aborted) throw error;
  } finally {
    stopping.abort();
    for (const close of closers.toReversed()) await close();
    informers.stop();
    client.close();
    election?.client.close();
  }
}

interface PermittedModules {
  readonly modules: readonly Module[];
  /** An optional module was left out because the certificate cannot be had. */
  readonly lacksCertificate: boolean;
}

/** Resolves to the operator's user name and what it will run, once it is known to have the RBAC rules for that. */
async function checkAccess(
  client: Client,
  options: OperatorOptions,
  stop: AbortSignal,
): Promise<PermittedModules & { self: string }> {
  for (let failures = 0; ; failures += 1) {
    try {
      const self = await whoAmI(client);
      const permitted = await withoutForbiddenModules(client, options);
      await requireRules(client, self, requiredRules({ ...options, ...permitted }));
      return { ...permitted, self };
    } catch (error) {
      if (!isOutage(error) || !options.waitForApiServer || stop.aborted) throw error;
      if (failures === 0) options.log.warn({ error: messageOf(error) }, "waiting for the API server");
      await pause(backoffMs({ minMs: 800, maxMs: 30_000 }, failures, Math.random()), stop);
    }
  }
}

async function withoutForbiddenModules(client: Client, options: OperatorOptions): Promise<PermittedModules> {
  const { webhooks, namespace, log } = options;
  if (!options.modules.some(({ optional }) => optional)) return { modules: options.modules, lacksCertificate: false };
  const isSelfIssued = webhooks?.certificate.from === "secret";
  const forCertificate = isSelfIssued
    ? await describeMissingRules(client, selfIssuedRules(webhooks.certificate, namespace))
    : [];
  const modules: Module[] = [];
  for (const module of options.modules) {
    const required = module.optional ? requiredRules({ ...options, modules: [module] }) : [];
    const lacking = module.optional ? [...(await describeMissingRules(client, required)), ...forCertificate] : [];
    if (lacking.length === 0) modules.push(module);
    else log.warn({ module: module.name, lacking }, "left out for lack of rights");
  }
  return { modules, lacksCertificate: forCertificate.length > 0 };
}

function loggingInformers(client: Client, metrics: Metrics, log: Log): Informers {
  const informers = new Informers(client, {
    onRestart: (source) => metrics.informerRestarts.inc(informerLabels(source)),
    onRollback: (error) => log.warn({ error: error.message }, "the cluster's data has gone back"),
    onListenerError: (error) => log.error({ error: messageOf(error) }, "a watch handler failed"),
    onProblem: (source, problem) => {
      const fields = { kind: source.kind, namespace: source.namespace };
      // What an account cannot watch is reported on the object that asked, and its names may come from a Secret.
      if (source.as !== undefined) log.debug({ kind: source.kind, as: source.as, reason: problem?.reason }, "watch");
      else if (problem === undefined) log.info(fields, "watching again");
      else log.warn({ ...fields, reason: problem.reason, error: problem.message }, "cannot watch; will keep trying");
    },
  });
  metrics.watchInformers(() => informers.all());
  return informers;
}

async function serveProbesAndMetrics(
  { healthAddress, metricsAddress, secureMetrics }: OperatorOptions,
  metrics: Metrics,
  isReady: () => boolean,
  stop: AbortSignal,
  closers: (() => unknown)[],
): Promise<Map<string, number>> {
  const ports = new Map<string, number>();
  const serve = async (server: string, address: BindAddress, routes: Routes): Promise<void> => {
    const listener = createServer(textHandler(routes));
    ports.set(server, await listen(listener, address, `--${server}-bind-address`));
    closers.push(() => listener.close().closeAllConnections());
  };
  const ok = { status: 200, body: "ok\n" };
  if (healthAddress !== undefined) {
    await serve("health-probe", healthAddress, {
      // A restart cures no outage of the API server, so liveness does not look at it.
      "/healthz": () => ok,
      "/readyz": () => (isReady() ? ok : { status: 503, body: stop.aborted ? "stopping\n" : "starting\n" }),
    });
  }
  if (metricsAddress !== undefined) {
    metrics.watchEventLoop(stop);
    if (!secureMetrics) await serve("metrics", metricsAddress, { "/metrics": () => metrics.scrape() });
  }
  return ports;
}
