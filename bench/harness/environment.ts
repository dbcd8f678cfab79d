/** A control plane for one benchmark, and the processes that run against it. */
import { copyFile, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Source } from "../../src/kube/cache/informer.ts";
import { Informers } from "../../src/kube/cache/informers.ts";
import { Client } from "../../src/kube/client/client.ts";
import type { ClusterAccess } from "../../src/kube/config/access.ts";
import { locateCluster } from "../../src/kube/config/locate.ts";
import type { KubeObject } from "../../src/kube/objects/object.ts";
import { FaultProxy } from "../../test/support/cluster/fault-proxy.ts";
import { LoggingProcess } from "../../test/support/common/processes.ts";
import { type Command, commandsFor, installCrds } from "../../tools/cluster/commands.ts";
import { kubeconfigText } from "../../tools/cluster/control-plane.ts";
import { freePorts, startLocalCluster } from "../../tools/cluster/local.ts";
import { inRepository } from "../../tools/common/paths.ts";
import { until } from "../../tools/common/wait.ts";
import { youngGeneration } from "../../tools/image/images.ts";
import { packages } from "../../tools/pinned-programs/catalog.ts";
import { program } from "../../tools/pinned-programs/install.ts";

/** An operator, with the port of its metrics. */
export type RunningOperator = LoggingProcess & { readonly port: number };

export interface Environment {
  readonly client: Client;
  readonly access: ClusterAccess;
  readonly folder: string;
  readonly signal: AbortSignal;
  readonly kubectl: Command;
  /** The image's Node.js, with its flags. */
  readonly node: readonly string[];
  /** Starts a program with the administrator's kubeconfig. It is killed when the environment ends. */
  launch(command: readonly string[], env?: NodeJS.ProcessEnv): LoggingProcess;
  /** An operator that takes controller-runtime's flags for metrics and probes. Resolves once it is ready. */
  operator(command: readonly string[], env?: NodeJS.ProcessEnv): Promise<RunningOperator>;
  keelson(flags: readonly string[], proxy?: FaultProxy): Promise<RunningOperator>;
  /** Makes the operator serve its webhooks and views on loopback, with the API server's certificate. */
  webhookFlags(): Promise<string[]>;
  newProxy(): Promise<FaultProxy>;
  onEnd(close: () => unknown): void;
  /** Calls `onObject` with each object that is added or changed, until the function that it resolves to is called. */
  observe<T extends KubeObject>(source: Source<T>, onObject: (object: T) => void): Promise<() => void>;
}

export const namespace = "default";
export const kilobyte = "x".repeat(1024);

/**
 * The controller manager is stopped, so that the cores go to what is measured and to the API server. The default heap is
 * that of a pod with the chart's memory limit.
 */
export async function withEnvironment<T>(
  signal: AbortSignal,
  use: (environment: Environment) => Promise<T>,
  heapMiB = 384,
): Promise<T> {
  const cluster = await startLocalCluster("control-plane", signal);
  const { kubeconfig, folder = "" } = cluster;
  const access = await locateCluster(cluster);
  const client = Client.connect(access).with({ signal });
  const informers = new Informers(client, { onListenerError: console.error });
  const closers: (() => unknown)[] = [];
  const launch: Environment["launch"] = (command, env) => {
    const started = new LoggingProcess(command, { KUBECONFIG: kubeconfig, ...env });
    closers.push(() => started.kill());
    return started;
  };
  const operator: Environment["operator"] = async (command, env) => {
    const [port = 0, health] = await freePorts(2);
    const addresses = [`--metrics-bind-address=127.0.0.1:${port}`, `--health-probe-bind-address=127.0.0.1:${health}`];
    const started = launch([...command, ...addresses], env);
    const isReady = async (): Promise<boolean> => {
      const answer = await fetch(`http://127.0.0.1:${health}/readyz`).catch(() => undefined);
      if (answer === undefined || answer.status >= 500) throw new Error(started.stderr.slice(-1000));
      return true;
    };
    const ended = started.exited.then(() => Promise.reject(new Error(started.stderr.slice(-1000))));
    await Promise.race([ended, until(`${command[0]} to be ready`, isReady, { signal, timeoutMs: 600_000 })]);
    return Object.assign(started, { port });
  };
  try {
    await installCrds(kubeconfig, signal);
    process.kill(Number(await readFile(join(folder, "kube-controller-manager.pid"), "utf8")), "SIGSTOP");
    const node = [await program(packages.node24, signal), youngGeneration, `--max-old-space-size=${heapMiB}`];
    return await use({
      client,
      access,
      folder,
      signal,
      node,
      launch,
      operator,
      kubectl: (await commandsFor(kubeconfig, signal)).kubectl,
      keelson: async (flags, proxy) => {
        const { server, ca } = proxy?.access ?? access;
        const KUBECONFIG = join(folder, "operator.kubeconfig");
        const token = (await access.credentials.current()).authorization?.replace("Bearer ", "");
        await writeFile(KUBECONFIG, kubeconfigText(server.origin, ca, { token }));
        return operator([...node, inRepository("dist/main.js"), "run", ...flags], { KUBECONFIG });
      },
      webhookFlags: async () => {
        for (const part of ["crt", "key"]) await copyFile(join(folder, `api.${part}`), join(folder, `tls.${part}`));
        return [
          "--webhook-bind-address=127.0.0.1:0",
          "--view-bind-address=127.0.0.1:0",
          `--webhook-cert-dir=${folder}`,
        ];
      },
      onEnd: (close) => void closers.push(close),
      newProxy: async () => {
        const proxy = await FaultProxy.start(access);
        closers.push(() => proxy.close());
        return proxy;
      },
      observe: async (source, onObject) => {
        const subscription = informers.subscribe(source, {
          onChange: ({ type, object }) => type !== "deleted" && onObject(object),
        });
        await until(`the list of ${source.kind}`, () => subscription.informer.synced, { signal });
        return () => subscription.release();
      },
    });
  } finally {
    informers.stop();
    for (const close of closers.toReversed()) await close();
    client.close();
    await cluster.stop();
  }
}

/** Does `work` for each index below `count`, eight at a time: as many as the operator gives one Patch. */
export async function inParallel(count: number, work: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: 8 }, worker));
}

/** Resolves to whether `holds` became true before the timeout. */
export function becomesTrue(timeoutMs: number, signal: AbortSignal, holds: () => unknown): Promise<boolean> {
  return until("", holds, { signal, timeoutMs, everyMs: 5 }).then(
    () => true,
    () => signal.throwIfAborted() ?? false,
  );
}
