import { messageOf } from "../../../formats/text.ts";
import type { Log } from "../../../runtime/log.ts";
import type { AclUser } from "../redis-conf/users.ts";
import type { NodeRef, NodeState, NodeStep, PodRef } from "../topology/model/types.ts";
import { connect, type NodeConnection } from "./protocol/connection.ts";
import { fieldsInInfo } from "./protocol/info.ts";
import { NodeClient, type Session } from "./protocol/node-client.ts";
import { textOf } from "./protocol/replies.ts";
import { endpointsOf, finishSlots } from "./slot-migration/pipelined-move.ts";
import { SlotMigrator } from "./slot-migration/slot-migrator.ts";
import { readNodeState } from "./state/node-state.ts";
import { readServerState, type ServerState } from "./state/server-state.ts";
import { openOrUnownedSlots, withStraySlots } from "./state/stray-keys.ts";
import { type ConfigPairs, type ConfigResult, configSet } from "./steps/config-set.ts";
import { failover, forget, meet, replicate, takeOver } from "./steps/membership.ts";
import { reset } from "./steps/reset.ts";
import { runServerStep, type ServerStep } from "./steps/server-steps.ts";
import { addSlots, claim, stabilize } from "./steps/slot-ownership.ts";
import { allAfterSettling, type StepContext } from "./steps/step-context.ts";
import { setUsers } from "./steps/users.ts";

export interface ClusterClientOptions {
  /** 6379 unless given. */
  readonly port?: number;
  /** Reads the pod live, and throws if its UID or IP differ. */
  readonly confirm: (pod: PodRef) => Promise<void>;
  /** Throws once leadership is lost. Called before each command or pipeline that changes anything. */
  readonly beforeWrite: () => void;
  readonly log: Log;
}

export interface ServerReply {
  readonly state: ServerState;
  /** `undefined` for a standalone server. */
  readonly node: NodeState | undefined;
  /** The password that a new connection needs, or `undefined` for none. */
  readonly password: string | undefined;
}

export interface Statistics {
  readonly info: ReadonlyMap<string, string>;
  readonly clusterInfo: ReadonlyMap<string, string>;
}

/**
 * The connections to one Redkey's servers, kept between reconciles. Before a server is changed, its pod is read from
 * the API server to confirm its identity. No error or log line holds a password, a key's name or a value.
 */
export class ClusterClient {
  readonly #options: ClusterClientOptions;
  readonly #port: number;
  readonly #connections = new Map<string, NodeConnection>();
  readonly #migrator = new SlotMigrator();

  constructor(options: ClusterClientOptions) {
    this.#options = options;
    this.#port = options.port ?? 6379;
  }

  /** By pod name. Rejects only if the session is aborted. Closes the connections to pods that are not listed. */
  async observe(pods: readonly PodRef[], session: Session): Promise<Map<string, ServerReply | Error>> {
    this.#closeAllBut(new Set(pods.map(connectionKey)));
    const reach = async (pod: PodRef): Promise<ServerReply & { client: NodeClient }> => {
      const client = this.#client(pod, session);
      const password = await client.authenticate();
      const info = await client.info();
      const [node, state] = await Promise.all([readNodeState(client, info), readServerState(client, info)]);
      return { node, state, password, client };
    };
    const replies = await Promise.all(pods.map((pod) => reach(pod).catch(asError)));
    const suspectSlots = openOrUnownedSlots(
      replies.flatMap((answer) => (answer instanceof Error ? [] : (answer.node ?? []))),
    );
    const complete = async (answer: (typeof replies)[number] | undefined): Promise<ServerReply> => {
      if (answer === undefined || answer instanceof Error) throw answer;
      const { node, state, password, client } = answer;
      return { node: node && (await withStraySlots(node, suspectSlots, client)), state, password };
    };
    const entries = await Promise.all(
      pods.map(async ({ name }, index) => [name, await complete(replies[index]).catch(asError)] as const),
    );
    session.signal.throwIfAborted();
    return new Map(entries);
  }

  /** The fields of INFO, and of CLUSTER INFO unless it is standalone. */
  async statisticsOf(pod: PodRef, session: Session): Promise<Statistics> {
    const client = this.#client(pod, session);
    await client.authenticate();
    const replies = await client.tryRead([
      ["INFO", "ALL"],
      ["CLUSTER", "INFO"],
    ]);
    const [info = "", clusterInfo = ""] = replies.map((reply) => (Buffer.isBuffer(reply) ? textOf(reply) : ""));
    return { info: fieldsInInfo(info), clusterInfo: fieldsInInfo(clusterInfo) };
  }

  /** A move makes progress however short the time limit, and may return with atomic migrations still running. */
  async execute(step: NodeStep, session: Session, timeLimitMs: number): Promise<{ slotsMoved: number }> {
    const context = this.#contextFor(session, timeLimitMs);
    switch (step.do) {
      case "move":
        return { slotsMoved: await this.#migrator.move(step.moves, context) };
      case "finishSlots":
        return { slotsMoved: await finishSlots(await endpointsOf(step.from, step.to, context), step.slots, context) };
      case "meet":
        await meet(step.node, step.others, context);
        break;
      case "addSlots":
        await allAfterSettling(
          step.assignments.map(({ node, slots }) => addSlots(node, slots, step.owners ?? [], context)),
        );
        break;
      case "claim":
        await claim(step.node, step.slots, step.owners ?? [], context);
        break;
      case "takeOver":
        await takeOver(step.node, step.lostId, step.ceded, context);
        break;
      case "replicate":
        await allAfterSettling(step.pairs.map(({ node, primary }) => replicate(node, primary, context)));
        break;
      case "failover":
        await failover(step.node, context);
        break;
      case "stabilize":
        await allAfterSettling(step.nodes.map((node) => stabilize(node, step.slots, context)));
        break;
      case "forget":
        await allAfterSettling(step.nodes.map((node) => forget(node, step.ids, context)));
        break;
      case "reset":
        await allAfterSettling(step.nodes.map((node) => reset(node, context)));
        break;
    }
    return { slotsMoved: 0 };
  }

  async run(step: ServerStep, session: Session): Promise<void> {
    const clientOf = (pod: PodRef): Promise<NodeClient> => this.#confirmedClient(pod, session);
    await runServerStep(step, await clientOf(step.pod), this.#port, clientOf);
  }

  /** Resolves to the server's `usersDigest` after the change. */
  async setUsers(
    pod: PodRef,
    users: readonly AclUser[],
    removed: readonly string[],
    session: Session,
  ): Promise<string> {
    return setUsers(await this.#confirmedClient(pod, session), users, removed);
  }

  /** All or nothing. Immutable, protected and unknown directives need a restart. */
  async configSet(pod: PodRef, pairs: ConfigPairs, session: Session): Promise<ConfigResult> {
    return configSet(await this.#confirmedClient(pod, session), pairs);
  }

  /** A confirmed and authenticated client with a connection of its own, for long work. The caller closes it. */
  async dedicatedClient(pod: PodRef, session: Session): Promise<NodeClient> {
    const connection = this.#connect(pod, session);
    try {
      return await this.#confirmed(new NodeClient(pod, connection, session, this.#options.beforeWrite));
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  close(): void {
    this.#closeAllBut(new Set());
  }

  #contextFor(session: Session, timeLimitMs: number): StepContext {
    const endsAtMs = performance.now() + timeLimitMs;
    const clients = new Map<string, Promise<NodeClient>>();
    return {
      port: this.#port,
      log: this.#options.log,
      signal: session.signal,
      isPastDeadline: () => performance.now() >= endsAtMs,
      verifiedClient: (node) => {
        const key = `${connectionKey(node)} ${node.id}`;
        const client = clients.get(key) ?? this.#verifiedClient(node, session);
        clients.set(key, client);
        return client;
      },
    };
  }

  async #verifiedClient(node: NodeRef, session: Session): Promise<NodeClient> {
    const client = await this.#confirmedClient(node, session);
    const [id] = await client.read([["CLUSTER", "MYID"]]);
    if (textOf(id) !== node.id) throw new Error(`pod ${node.name} no longer runs node ${node.id}`);
    return client;
  }

  #confirmedClient(pod: PodRef, session: Session): Promise<NodeClient> {
    return this.#confirmed(this.#client(pod, session));
  }

  /** Connects first, so that the address cannot pass to another pod between the check and the connection. */
  async #confirmed(client: NodeClient): Promise<NodeClient> {
    await client.opened();
    await this.#options.confirm(client.pod);
    await client.authenticate();
    return client;
  }

  #client(pod: PodRef, session: Session): NodeClient {
    session.signal.throwIfAborted();
    const kept = this.#connections.get(connectionKey(pod));
    if (kept?.isPlain && session.transports?.includes("plain") === false) kept.close();
    const connection = kept?.isUsable ? kept : this.#connect(pod, session);
    this.#connections.set(connectionKey(pod), connection);
    return new NodeClient(pod, connection, session, this.#options.beforeWrite);
  }

  #connect({ ip }: PodRef, { connectTimeoutMs, transports }: Session): NodeConnection {
    return connect(ip, this.#port, connectTimeoutMs, transports);
  }

  #closeAllBut(kept: ReadonlySet<string>): void {
    for (const [key, connection] of this.#connections) {
      if (kept.has(key)) continue;
      connection.close();
      this.#connections.delete(key);
    }
  }
}

function connectionKey({ uid, ip }: PodRef): string {
  return `${uid} ${ip}`;
}

function asError(error: unknown): Error {
  return error instanceof Error ? error : new Error(messageOf(error));
}
