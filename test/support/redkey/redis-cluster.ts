import { setMaxListeners } from "node:events";
import { ClusterClient, type ClusterClientOptions } from "../../../src/modules/redkey/redis/cluster-client.ts";
import type { Session } from "../../../src/modules/redkey/redis/protocol/node-client.ts";
import { allAfterSettling } from "../../../src/modules/redkey/redis/steps/step-context.ts";
import { parseRanges } from "../../../src/modules/redkey/topology/model/slots.ts";
import type { NodeRef, NodeState, NodeStep, SlotRange } from "../../../src/modules/redkey/topology/model/types.ts";
import { createLog } from "../../../src/runtime/log.ts";
import { freePorts } from "../../../tools/cluster/local.ts";
import { until } from "../../../tools/common/wait.ts";
import { type EngineName, RedisServer, type Settings } from "./redis-servers.ts";

export const awkwardPassword = `it's "a" pass\nword`;

/** The slots of each server by ordinal, as ranges or as text such as `0-99,200`. */
type Layout = readonly (string | readonly SlotRange[])[];

export interface ClusterOptions {
  readonly password?: string;
  readonly settings?: Settings;
  readonly signal?: AbortSignal;
}

/** Real servers, a `ClusterClient` for them, and its log. Servers are named by their ordinals. */
export class RedisCluster {
  readonly servers: readonly RedisServer[];
  readonly port: number;
  readonly session: Session;
  readonly clusterClient: ClusterClient;
  readonly logged: Record<string, unknown>[] = [];
  readonly #clusterClients: ClusterClient[] = [];
  #ids: readonly string[] = [];

  private constructor(engines: readonly EngineName[], port: number, { password, settings, signal }: ClusterOptions) {
    const auth: Settings = password === undefined ? {} : { requirepass: password, masterauth: password };
    this.servers = engines.map((engine, ordinal) => new RedisServer(engine, ordinal, port, { ...auth, ...settings }));
    this.port = port;
    this.session = {
      passwords: [password],
      connectTimeoutMs: 10_000,
      commandTimeoutMs: 20_000,
      signal: signal ?? new AbortController().signal,
    };
    // Every command in flight listens to the signal. The operator lifts the limit on its own signal too.
    setMaxListeners(0, this.session.signal);
    this.clusterClient = this.newClusterClient();
  }

  /** The servers are blank and have not met. */
  static async start(engines: readonly EngineName[], options: ClusterOptions = {}): Promise<RedisCluster> {
    const [port = 0] = await freePorts(1);
    const cluster = new RedisCluster(engines, port, options);
    try {
      await allAfterSettling(cluster.servers.map((server) => server.start()));
      if (options.settings?.["cluster-enabled"] !== "no")
        cluster.#ids = (await cluster.nodeStates()).map(({ id }) => id);
      return cluster;
    } catch (error) {
      await cluster.remove();
      throw error;
    }
  }

  newClusterClient(options: Partial<ClusterClientOptions> = {}): ClusterClient {
    const log = createLog("debug", { write: (line) => this.logged.push(JSON.parse(line)) });
    const clusterClient = new ClusterClient({
      port: this.port,
      confirm: async () => {},
      beforeWrite: () => {},
      log,
      ...options,
    });
    this.#clusterClients.push(clusterClient);
    return clusterClient;
  }

  server(ordinal: number): RedisServer {
    const server = this.servers[ordinal];
    if (server === undefined) throw new Error(`there is no server ${ordinal}`);
    return server;
  }

  node(ordinal: number): NodeRef {
    return { ...this.server(ordinal).pod, id: this.#ids[ordinal] ?? "" };
  }

  call(ordinal: number, name: string, ...args: (string | number | Buffer)[]): Promise<unknown> {
    return this.server(ordinal).client.call(name, args);
  }

  async execute(step: NodeStep, timeLimitMs = 60_000): Promise<number> {
    return (await this.clusterClient.execute(step, this.session, timeLimitMs)).slotsMoved;
  }

  async nodeStates(): Promise<NodeState[]> {
    const pods = this.servers.map(({ pod }) => pod);
    return [...(await this.clusterClient.observe(pods, this.session)).values()].map((reached) => {
      if (reached instanceof Error) throw reached;
      if (reached.node === undefined) throw new Error("the server is standalone");
      return reached.node;
    });
  }

  async nodeState(ordinal: number): Promise<NodeState> {
    const nodeState = (await this.nodeStates())[ordinal];
    if (nodeState === undefined) throw new Error(`there is no server ${ordinal}`);
    return nodeState;
  }

  /** Introduces all to all, gives the first ones these slots, and waits until they serve. */
  async form(layout: Layout): Promise<void> {
    const nodes = this.servers.map((_, ordinal) => this.node(ordinal));
    // Distinct from the start, so that no collision raises one in the middle of a test.
    for (const { ordinal } of nodes) await this.call(ordinal, "CLUSTER", "SET-CONFIG-EPOCH", ordinal + 1);
    const assignments = layout.map(rangesIn).map((slots, ordinal) => ({ node: this.node(ordinal), slots }));
    await this.execute({ do: "addSlots", assignments });
    for (const node of nodes) await this.execute({ do: "meet", node, others: nodes.slice(node.ordinal + 1) });
    await this.agreeOn(layout);
    for (const { ordinal } of nodes)
      await this.until("the cluster to serve", async () =>
        `${await this.call(ordinal, "CLUSTER", "INFO")}`.includes("cluster_state:ok"),
      );
  }

  /** Waits until every server knows every other, with these slots, and none is open or migrating. */
  async agreeOn(layout: Layout): Promise<void> {
    const wanted = JSON.stringify(this.#ids.map((_, ordinal) => rangesIn(layout[ordinal] ?? [])));
    await this.until("all servers to agree", async () => {
      for (const { members, openSlots, runningMigrations } of await this.nodeStates()) {
        const seen = JSON.stringify(this.#ids.map((id) => members.find((member) => member.id === id)?.slots));
        if (seen !== wanted) throw new Error(`one sees ${seen}, not ${wanted}`);
        if (openSlots.length + runningMigrations > 0) throw new Error("slots are still open or migrating");
      }
      return true;
    });
  }

  async until(what: string, probe: () => Promise<boolean>): Promise<void> {
    await until(what, probe, { everyMs: 20, timeoutMs: 45_000, signal: this.session.signal });
  }

  async remove(): Promise<void> {
    for (const clusterClient of this.#clusterClients) clusterClient.close();
    await Promise.all(this.servers.map((server) => server.remove()));
  }
}

function rangesIn(slots: Layout[number]): readonly SlotRange[] {
  return typeof slots === "string" ? parseRanges(slots) : slots;
}
