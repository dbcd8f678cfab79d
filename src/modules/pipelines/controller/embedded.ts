import { randomUUID } from "node:crypto";
import { Informers } from "../../../kube/cache/informers.ts";
import { Client } from "../../../kube/client/client.ts";
import { type ClusterChoice, locateCluster } from "../../../kube/config/locate.ts";
import { serviceAccountUsername } from "../../../kube/rbac/access-review.ts";
import { createLog } from "../../../runtime/log.ts";
import { Metrics } from "../../../runtime/metrics/metrics.ts";
import type { Workers } from "../../../runtime/queue/workers.ts";
import { Schemas } from "../../../runtime/target-writes/schemas.ts";
import type { OperatorSpec } from "../api/schema.ts";
import { type Cluster, type Connection, fieldManager, liveCluster } from "../cluster/cluster.ts";
import { storedDigestKey } from "../cluster/digest-key.ts";
import type { CompileOptions } from "../engine/engine.ts";
import { parseControllers } from "../spec/parse.ts";
import type { ControllerState } from "../status/status.ts";
import { type View, Views, viewGroup } from "../views/store.ts";
import type { Host } from "./batch-host/host.ts";
import { createLiveHost } from "./live-host.ts";

export interface EmbeddedOptions extends ClusterChoice {
  readonly name: string;
  readonly namespace?: string;
  readonly compile: CompileOptions;
  readonly onChange: () => void;
  readonly onError: (message: string) => void;
}

/** Runs one Operator inside a user's program. It connects to a cluster only when a controller names a native kind. */
export class EmbeddedOperator {
  readonly host: Host;
  readonly #options: EmbeddedOptions;
  readonly #views = new Views();
  readonly #writers: Workers;
  readonly #abort = new AbortController();
  #connection: (Connection & { readonly informers: Informers }) | undefined;
  /** Replaced by a stored key as soon as a controller writes Secrets. */
  #digestKey: string = randomUUID();

  constructor(options: EmbeddedOptions) {
    const { compile, onError } = options;
    const log = createLog("error", { write: (line) => onError(line.trim()) });
    this.#options = options;
    const { host, writers } = createLiveHost(new Metrics(), {
      views: this.#views,
      compile,
      log,
      scope: "all",
      clusterFor: (user) => this.#clusterFor(user),
    });
    this.host = host;
    this.#writers = writers;
    this.#writers.start(this.#abort.signal);
  }

  controllerStates(): ControllerState[] {
    return this.host.controllerStates(this.#options.name);
  }

  /** One of its own views. Throws unless a controller of `spec` names it. */
  view(kind: string, { controllers }: OperatorSpec): View {
    const { name } = this.#options;
    const group = viewGroup(name);
    const kinds = parseControllers(name, controllers)
      .flatMap(({ viewsRead, viewsWritten }) => [...viewsWritten, ...viewsRead])
      .flatMap((view) => (view.group === group ? [view.kind] : []));
    const found = kinds.find((one) => one.toLowerCase() === kind.toLowerCase());
    if (found === undefined)
      throw new Error(`Operator ${name} has no view ${kind}; it has ${[...new Set(kinds)].join(", ") || "none"}`);
    return this.#views.declare(group, found);
  }

  async run({ controllers, serviceAccountRef, suspend, deletionPolicy }: OperatorSpec): Promise<void> {
    const { name, onChange, onError } = this.#options;
    const configs = parseControllers(name, controllers);
    const isNative = configs.some(({ sources, targets }) =>
      [...sources.filter(({ type }) => type === "Watcher"), ...targets].some(({ owner }) => owner === undefined),
    );
    const writesSecrets = configs.some(({ targets }) =>
      targets.some(({ group, kind }) => group === "" && /^secrets?$/i.test(kind)),
    );
    if (isNative && this.#connection === undefined) {
      const access = await locateCluster(this.#options);
      const client = Client.connect(access).with({ fieldManager });
      this.#connection = {
        client,
        namespace: this.#options.namespace ?? access.namespace ?? "default",
        schemas: new Schemas(client),
        informers: new Informers(client, { onListenerError: () => onError("a watch handler failed") }),
      };
    }
    if (writesSecrets && this.#connection !== undefined)
      this.#digestKey = await storedDigestKey(name, this.#connection);
    if (this.#abort.signal.aborted) return this.#disconnect();
    this.host.set({
      name,
      digestKey: this.#digestKey,
      formerDigestKey: name,
      controllers,
      onChange,
      account: serviceAccountRef && { user: serviceAccountUsername(serviceAccountRef), isOwn: true },
      blockedBy: suspend ? { is: "stopped", message: "spec.suspend is true" } : undefined,
      deletes: deletionPolicy === "Delete",
      recordEvent: ({ message }) => onError(message),
    });
  }

  async stop(): Promise<void> {
    await this.#writers.drain();
    this.#abort.abort();
    this.host.close();
    await this.host.batches.idle();
    this.#disconnect();
  }

  #disconnect(): void {
    this.#connection?.informers.stop();
    this.#connection?.client.close();
  }

  #clusterFor(user: string | undefined): Cluster {
    if (this.#connection !== undefined) return liveCluster(this.#connection, user);
    const refuse = (): never => {
      throw new Error("there is no connection to a cluster");
    };
    return {
      user: "nobody",
      search: refuse,
      watch: refuse,
      list: refuse,
      get: refuse,
      create: refuse,
      patch: refuse,
      delete: refuse,
      annotate: refuse,
      schema: refuse,
      records: refuse,
      missingRules: async () => [],
    };
  }
}
