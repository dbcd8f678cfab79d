import { messageOf } from "../../../formats/text.ts";
import type { Log } from "../../../runtime/log.ts";
import type { NodeRef, NodeStep, NodeView, PodRef } from "../topology/model/types.ts";
import { connect, type NodeConnection } from "./protocol/connection.ts";
import { fieldsInInfo } from "./protocol/info.ts";
import { Link, type Session } from "./protocol/node-client.ts";
import { textOf } from "./protocol/replies.ts";
import { endsOf, finishSlots } from "./slot-migration/pipelined-move.ts";
import { Mover } from "./slot-migration/slot-migrator.ts";
import { viewOf } from "./state/node-state.ts";
import { type ServerState, serverStateOf } from "./state/server-state.ts";
import { doubtfulSlots, withStraySlots } from "./state/stray-keys.ts";
import { type ConfigPairs, type ConfigResult, configSet } from "./steps/config-set.ts";
import { failover, forget, meet, replicate, takeOver } from "./steps/membership.ts";
import { reset } from "./steps/reset.ts";
import { runServerStep, type ServerStep } from "./steps/server-steps.ts";
import { addSlots, claim, stabilize } from "./steps/slot-ownership.ts";
import { type StepContext, together } from "./steps/step-context.ts";

export interface FleetOptions {
  /** 6379 unless given. */
  readonly port?: number;
  /** Reads the pod live, and throws if its UID or IP differ. */
  readonly confirm: (pod: PodRef) => Promise<void>;
  /** Throws once leadership is lost. Called before each command or pipeline that changes anything. */
  readonly beforeCommand: () => void;
  readonly log: Log;
}

export interface Reached {
  readonly state: ServerState;
  /** `undefined` for a standalone server. */
  readonly node: NodeView | undefined;
  /** The one that a new connection would need. `undefined` if it needs none. */
  readonly password: string | undefined;
}

export interface Statistics {
  readonly info: ReadonlyMap<string, string>;
  readonly clusterInfo: ReadonlyMap<string, string>;
}

/**
 * The connections to one cluster's pods, kept between calls. Nothing is changed on a server before its pod has been
 * confirmed, and no error or log line holds a password, or a key's name or value.
 */
export class Fleet {
  readonly #options: FleetOptions;
  readonly #port: number;
  readonly #connections = new Map<string, NodeConnection>();
  readonly #mover = new Mover();

  constructor(options: FleetOptions) {
    this.#options = options;
    this.#port = options.port ?? 6379;
  }

  /** By pod name. Rejects only if the session is aborted. Closes the connections to pods that are not listed. */
  async observe(pods: readonly PodRef[], session: Session): Promise<Map<string, Reached | Error>> {
    this.#closeAllBut(new Set(pods.map(keyOf)));
    const reach = async (pod: PodRef): Promise<Reached & { link: Link }> => {
      const link = this.#link(pod, session);
      const password = await link.signIn();
      const info = textOf((await link.read([["INFO"]]))[0]);
      const [node, state] = await Promise.all([viewOf(link, info), serverStateOf(link, info)]);
      return { node, state, password, link };
    };
    const answers = await Promise.all(pods.map((pod) => reach(pod).catch(asError)));
    const doubtful = doubtfulSlots(answers.flatMap((answer) => (answer instanceof Error ? [] : (answer.node ?? []))));
    const complete = async (answer: (typeof answers)[number] | undefined): Promise<Reached> => {
      if (answer === undefined || answer instanceof Error) throw answer;
      const { node, state, password, link } = answer;
      return { node: node && (await withStraySlots(node, doubtful, link)), state, password };
    };
    const entries = await Promise.all(
      pods.map(async ({ name }, index) => [name, await complete(answers[index]).catch(asError)] as const),
    );
    session.signal.throwIfAborted();
    return new Map(entries);
  }

  /** The fields of INFO, and of CLUSTER INFO unless it is standalone. */
  async statisticsOf(pod: PodRef, session: Session): Promise<Statistics> {
    const link = this.#link(pod, session);
    await link.signIn();
    const replies = await link.tryRead([
      ["INFO", "ALL"],
      ["CLUSTER", "INFO"],
    ]);
    const [info = "", clusterInfo = ""] = replies.map((reply) => (Buffer.isBuffer(reply) ? textOf(reply) : ""));
    return { info: fieldsInInfo(info), clusterInfo: fieldsInInfo(clusterInfo) };
  }

  /** A move makes some progress however small the budget, and may leave atomic migrations running. */
  async execute(step: NodeStep, session: Session, budgetMs: number): Promise<{ slotsMoved: number }> {
    const context = this.#contextFor(session, budgetMs);
    switch (step.do) {
      case "move":
        return { slotsMoved: await this.#mover.move(step.moves, context) };
      case "finishSlots":
        return { slotsMoved: await finishSlots(await endsOf(step.from, step.to, context), step.slots, context) };
      case "meet":
        await meet(step.node, step.others, context);
        break;
      case "addSlots":
        await together(step.assignments.map(({ node, slots }) => addSlots(node, slots, step.owners ?? [], context)));
        break;
      case "claim":
        await claim(step.node, step.slots, step.owners ?? [], context);
        break;
      case "takeOver":
        await takeOver(step.node, step.lostId, step.ceded, context);
        break;
      case "replicate":
        await together(step.pairs.map(({ node, primary }) => replicate(node, primary, context)));
        break;
      case "failover":
        await failover(step.node, context);
        break;
      case "stabilize":
        await together(step.nodes.map((node) => stabilize(node, step.slots, context)));
        break;
      case "forget":
        await together(step.nodes.map((node) => forget(node, step.ids, context)));
        break;
      case "reset":
        await together(step.nodes.map((node) => reset(node, context)));
        break;
    }
    return { slotsMoved: 0 };
  }

  async run(step: ServerStep, session: Session): Promise<void> {
    await runServerStep(step, await this.#confirmed(step.pod, session), this.#port);
  }

  /** All or nothing. Immutable, protected and unknown directives need a restart. */
  async configSet(pod: PodRef, pairs: ConfigPairs, session: Session): Promise<ConfigResult> {
    return configSet(await this.#confirmed(pod, session), pairs);
  }

  close(): void {
    this.#closeAllBut(new Set());
  }

  #contextFor(session: Session, budgetMs: number): StepContext {
    const endsAtMs = performance.now() + budgetMs;
    const links = new Map<string, Promise<Link>>();
    return {
      port: this.#port,
      log: this.#options.log,
      signal: session.signal,
      isOverBudget: () => performance.now() >= endsAtMs,
      verified: (node) => {
        const key = `${keyOf(node)} ${node.id}`;
        const link = links.get(key) ?? this.#verified(node, session);
        links.set(key, link);
        return link;
      },
    };
  }

  async #verified(node: NodeRef, session: Session): Promise<Link> {
    const link = await this.#confirmed(node, session);
    const [id] = await link.read([["CLUSTER", "MYID"]]);
    if (textOf(id) !== node.id) throw new Error(`pod ${node.name} no longer runs node ${node.id}`);
    return link;
  }

  /** Connects first, so that the address cannot pass to another pod between the check and the connection. */
  async #confirmed(pod: PodRef, session: Session): Promise<Link> {
    const link = this.#link(pod, session);
    await link.opened();
    await this.#options.confirm(pod);
    await link.signIn();
    return link;
  }

  #link(pod: PodRef, session: Session): Link {
    session.signal.throwIfAborted();
    const kept = this.#connections.get(keyOf(pod));
    const connection = kept?.isUsable ? kept : connect(pod.ip, this.#port, session.connectTimeoutMs);
    this.#connections.set(keyOf(pod), connection);
    return new Link(pod, connection, session, this.#options.beforeCommand);
  }

  #closeAllBut(kept: ReadonlySet<string>): void {
    for (const [key, connection] of this.#connections) {
      if (kept.has(key)) continue;
      connection.close();
      this.#connections.delete(key);
    }
  }
}

function keyOf({ uid, ip }: PodRef): string {
  return `${uid} ${ip}`;
}

function asError(error: unknown): Error {
  return error instanceof Error ? error : new Error(messageOf(error));
}
