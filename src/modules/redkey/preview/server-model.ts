/** A model of Redis servers, in which every command succeeds at once and gossip takes no time. */

import { hashText } from "../../../formats/hash.ts";
import { clientPort } from "../api/names.ts";
import type { RevisionStatus } from "../api/schema.ts";
import { noAnnouncement } from "../decide/common/addresses.ts";
import type { ServerReply } from "../redis/cluster-client.ts";
import { observedDirectives, type ServerState } from "../redis/state/server-state.ts";
import type { ServerStep } from "../redis/steps/server-steps.ts";
import { valueIn } from "../redis-conf/change.ts";
import { maxmemoryIn } from "../redis-conf/memory.ts";
import { protocolConfig } from "../redis-conf/tls.ts";
import { countSlots, mergeRanges, parseRanges, subtractRanges } from "../topology/model/slots.ts";
import type { Member, NodeStep, PodRef, SlotRange } from "../topology/model/types.ts";

interface Server {
  id: string;
  isMember: boolean;
  slots: readonly SlotRange[];
  /** The pod that it replicates. */
  follows: string | undefined;
  dataBytes: number;
  state: Pick<
    ServerState,
    | "runId"
    | "version"
    | "maxmemoryBytes"
    | "isAppendOnly"
    | "masterauth"
    | "passwordHashes"
    | "evicts"
    | "config"
    | "usersDigest"
  >;
}

export type ServerStart = Pick<ServerState, "maxmemoryBytes" | "isAppendOnly" | "evicts"> & {
  readonly password: string | undefined;
  /** The file that it starts from. */
  readonly conf: string;
};

const defaultConfig = {
  ...(Object.fromEntries(observedDirectives.map((name) => [name, ""])) as ServerState["config"]),
  save: "default",
  ...noAnnouncement,
};
/** A server in the model starts with its sync gate open, and with no stop mark. */
const startDirectives = observedDirectives.filter((name) => /^(save|tls-|cluster-)/.test(name));

/** A pod's name stands for its address. */
export class ServerModel {
  readonly #servers = new Map<string, Server>();
  readonly #isCluster: boolean;
  #serial = 0;
  /** False until a restore has filled the servers. */
  hasKeys = true;

  constructor(isCluster: boolean) {
    this.#isCluster = isCluster;
  }

  /** The server keeps its earlier role and keys if it has any. Otherwise it gets those in `recorded`. */
  start(pod: string, { password, conf, ...start }: ServerStart, recorded?: RevisionStatus["nodes"][string]): void {
    const config = { ...defaultConfig };
    for (const name of startDirectives) config[name] = valueIn(conf, name) ?? config[name];
    const auth = { masterauth: password ?? "", passwordHashes: hashesOf(password) };
    const state = {
      ...start,
      ...auth,
      config,
      usersDigest: "",
      runId: `run-${++this.#serial}`,
      version: recorded?.version?.split(" ").at(-1) ?? "",
    };
    const fresh = {
      id: `node-${this.#serial}`,
      isMember: Boolean(recorded?.slots || recorded?.primary),
      slots: parseRanges(recorded?.slots ?? ""),
      follows: recorded?.primary,
      dataBytes: recorded?.role === "primary" ? (recorded.dataBytes ?? 0) : 0,
    };
    this.#servers.set(pod, { ...(this.#servers.get(pod) ?? fresh), state });
  }

  remove(pod: string): void {
    this.#servers.delete(pod);
  }

  replies(): Map<string, ServerReply> {
    const lines = new Map([...this.#servers].map(([pod, server]) => [pod, this.#entryOf(pod, server)]));
    const members = [...lines].flatMap(([pod, line]) => (this.#servers.get(pod)?.isMember ? [line] : []));
    return new Map(
      [...this.#servers].map(([pod, server]) => {
        const { id, isMember, follows, state } = server;
        const primary = this.#servers.get(follows ?? "") ?? server;
        const keys = Number(this.hasKeys && (primary.slots.length > 0 || !this.#isCluster));
        const replication =
          follows === undefined
            ? undefined
            : ({ isSynced: true, offset: 0, copy: "followed", host: follows, port: clientPort } as const);
        const both = { keys, usedBytes: primary.dataBytes, maxmemoryBytes: state.maxmemoryBytes, replication };
        const idle = { isLoading: false, isRewriting: false, isSnapshotting: false, engine: "Redis" } as const;
        const own = isMember ? members : [lines.get(pod) as Member];
        const node = { ...both, id, members: own, openSlots: [], runningMigrations: 0, moves: "pipelined" } as const;
        const replicaIps = [...this.#servers].flatMap(([name, other]) => (other.follows === pod ? [name] : []));
        const answer = {
          state: { ...state, ...both, ...idle, replicaIps, dataBytes: primary.dataBytes },
          password: undefined,
        };
        return [pod, { ...answer, node: this.#isCluster ? node : undefined }];
      }),
    );
  }

  applyClusterStep(step: NodeStep): void {
    switch (step.do) {
      case "meet":
        for (const pod of [step.node, ...step.others]) this.#at(pod).isMember = true;
        return;
      case "addSlots":
      case "claim":
        for (const { node, slots } of step.do === "claim" ? [step] : step.assignments)
          this.#at(node).slots = mergeRanges([...this.#at(node).slots, ...slots]);
        return;
      case "replicate":
        for (const { node, primary } of step.pairs) this.#at(node).follows = primary.name;
        return;
      case "failover":
      case "takeOver":
        this.#promote(step.node);
        return;
      case "move":
        for (const { from, to, slots } of step.moves) this.#move(this.#at(from), this.#at(to), slots);
        return;
      case "reset":
        for (const node of step.nodes)
          Object.assign(this.#at(node), { id: `node-${++this.#serial}`, isMember: false, follows: undefined });
        return;
      case "forget":
      case "finishSlots":
      case "stabilize":
        return;
    }
  }

  applyServerStep(step: ServerStep): void {
    const server = this.#at(step.pod);
    if ("pairs" in step) this.configure(step.pod, step.pairs);
    else if (step.do === "switchTls") this.configure(step.pod, protocolConfig(step.isOn, clientPort));
    else if (step.do === "follow") server.follows = step.host;
    else if (step.do === "promote") server.follows = undefined;
    else if (step.do === "switchOver") this.#promote(step.to);
    else if (step.do === "setMasterauth") server.state = { ...server.state, masterauth: step.password ?? "" };
    else if (step.do === "addPassword" || step.do === "setRequirepass") {
      const kept = step.do === "addPassword" ? server.state.passwordHashes : [];
      server.state = { ...server.state, passwordHashes: [...kept, ...hashesOf(step.password)] };
    }
  }

  configure(pod: PodRef, pairs: readonly (readonly [string, string])[]): void {
    const server = this.#at(pod);
    const { state } = server;
    const { maxmemory, appendonly, ...others } = Object.fromEntries(pairs);
    const maxmemoryBytes =
      maxmemory === undefined ? state.maxmemoryBytes : (maxmemoryIn(`maxmemory ${maxmemory}`) ?? 0);
    server.state = {
      ...state,
      maxmemoryBytes: Number.isFinite(maxmemoryBytes) ? maxmemoryBytes : 0,
      isAppendOnly: appendonly === undefined ? state.isAppendOnly : appendonly.toLowerCase() === "yes",
      config: { ...state.config, ...others },
    };
  }

  #promote(pod: PodRef): void {
    const failoverTarget = this.#at(pod);
    const old = this.#servers.get(failoverTarget.follows ?? "") ?? failoverTarget;
    const { slots, dataBytes } = old;
    const followers = [...this.#servers.values()].filter(({ follows }) => follows === failoverTarget.follows);
    for (const server of [old, ...followers]) Object.assign(server, { follows: pod.name, slots: [], dataBytes: 0 });
    Object.assign(failoverTarget, { follows: undefined, slots, dataBytes });
  }

  #move(from: Server, to: Server, slots: readonly SlotRange[]): void {
    const bytes = (from.dataBytes * countSlots(slots)) / countSlots(from.slots);
    Object.assign(from, { slots: subtractRanges(from.slots, slots), dataBytes: from.dataBytes - bytes });
    Object.assign(to, { slots: mergeRanges([...to.slots, ...slots]), dataBytes: to.dataBytes + bytes });
  }

  #entryOf(ip: string, { id, follows, slots, state }: Server): Member {
    const primaryId = follows === undefined ? undefined : (this.#servers.get(follows)?.id ?? "gone");
    const hostname = state.config["cluster-announce-hostname"];
    return { id, ip, hostname, flags: [primaryId ? "slave" : "master"], primaryId, epoch: 0, isConnected: true, slots };
  }

  #at({ name }: PodRef): Server {
    const server = this.#servers.get(name);
    if (server === undefined) throw new Error(`the preview has no server in pod ${name}`);
    return server;
  }
}

function hashesOf(password: string | undefined): string[] {
  return password === undefined ? [] : [hashText(password, 64)];
}
