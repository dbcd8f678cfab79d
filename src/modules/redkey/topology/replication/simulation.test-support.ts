/** A primary and its replicas, with a clock in seconds, a client that writes, and faults. */

import assert from "node:assert/strict";
import type { PodRef } from "../model/types.ts";
import { detachedPort, type GroupPod, type GroupStep, type Release, type ReplicationGroup } from "./group.ts";

interface Server {
  /** The writes that it holds, in order. */
  writes: number[];
  /** The address that it follows: a pod's, the Service's, or none that leads anywhere. */
  follows: string | undefined;
  isLinked: boolean;
  /** When its link went down. Absent if it has had none since it started. */
  downSince: number | undefined;
  heardAt: number;
  isFenced: boolean;
  acknowledgedAt: number;
}

export interface SimulatedPod {
  readonly uid: string;
  readonly ordinal: number;
  readonly template: number;
  label?: string;
  server?: Server;
  /** It runs, and its clients reach it, but neither Keelson nor the other pods do. */
  isCutOff?: boolean;
  isBeingDrained?: boolean;
}

const maxLagSeconds = 3;

export class SimulatedGroup {
  readonly pods: SimulatedPod[] = [];
  readonly acknowledged: number[] = [];
  /** Those that a replica had when the client was answered, as `WAIT 1` shows. */
  readonly confirmed: number[] = [];
  template = 0;
  servingOrdinal = 0;
  readonly #isDurable: boolean;
  readonly #volumes = new Map<number, number[]>();
  /** Those that have ever been selected, and may still have clients. */
  readonly #withClients = new Set<SimulatedPod>();
  #now = 0;
  #serial = 0;

  constructor(size: number, isDurable: boolean) {
    this.#isDurable = isDurable;
    this.#resize(size);
  }

  get primaryWrites(): readonly number[] {
    return this.pods[this.servingOrdinal]?.server?.writes ?? [];
  }

  observe(): Pick<
    ReplicationGroup,
    "size" | "pods" | "servingOrdinal" | "isDurable" | "fenceSeconds" | "isSwitching" | "unchangedMs"
  > {
    const pods = this.pods.map(({ uid, ordinal, template, label, server, isCutOff, isBeingDrained }) => ({
      ...{ uid, ordinal, label, isBeingDrained, name: `db-${ordinal}`, ip: uid, host: undefined, isTerminating: false },
      isRunning: server !== undefined,
      isOutdated: template !== this.template,
      server: server && !isCutOff ? this.#reportOf(uid, server) : undefined,
    }));
    const { servingOrdinal } = this;
    return {
      size: pods.length,
      pods,
      servingOrdinal,
      isDurable: this.#isDurable,
      fenceSeconds: maxLagSeconds + 2,
      isSwitching: false,
      unchangedMs: 60_000,
    };
  }

  /** One second: pods start, links come and go, and the client writes to every server that it may be connected to. */
  tick(): void {
    this.#now++;
    for (const pod of this.pods) pod.server ??= this.#start(pod);
    for (const pod of this.pods) this.#link(pod);
    const selected = this.pods[this.servingOrdinal];
    if (selected) this.#withClients.add(selected);
    const writable = this.pods.filter((pod) => this.#withClients.has(pod) && this.#takesWrites(pod));
    assert(writable.length <= 1, "two servers take writes");
    for (const pod of writable) {
      const write = ++this.#serial;
      const replicas = pod.isCutOff ? [] : this.#replicasOf(pod.uid).filter(({ isCutOff }) => !isCutOff);
      for (const { server } of [pod, ...replicas]) server?.writes.push(write);
      this.acknowledged.push(write);
      if (replicas.length > 0) this.confirmed.push(write);
    }
  }

  /** Its container ends, and starts again at the next tick. */
  crash(pod: SimulatedPod): void {
    if (pod.server) this.#volumes.set(pod.ordinal, pod.server.writes);
    pod.server = undefined;
    if (!pod.isCutOff) for (const { server } of this.#replicasOf(pod.uid)) this.#unlink(server);
  }

  replace(ordinal: number): void {
    const old = this.pods[ordinal];
    if (old) this.crash(old);
    this.pods[ordinal] = { uid: `pod-${++this.#serial}`, ordinal, template: this.template };
  }

  /** The writes that a step stands for, in the order of the decision. Running only the first few is a step cut short. */
  commandsOf(step: GroupStep): (() => unknown)[] {
    const podOf = ({ uid }: { uid: string }): SimulatedPod =>
      this.pods.find((pod) => pod.uid === uid) ?? assert.fail("no such pod");
    const set = (pod: { uid: string }, fields: Partial<Server>) => () => Object.assign(podOf(pod).server ?? {}, fields);
    const follow = (pod: { uid: string }, follows: string) => () => {
      this.#unlink(podOf(pod).server);
      set(pod, { follows })();
    };
    const release = ({ unlabel, unfence }: Release = { unlabel: [], unfence: undefined }): (() => unknown)[] => [
      ...unlabel.map((pod) => () => Object.assign(podOf(pod), { label: undefined })),
      ...(unfence ? [set(unfence, { isFenced: false })] : []),
    ];
    const select =
      ({ ordinal }: PodRef) =>
      () =>
        Object.assign(this, { servingOrdinal: ordinal });
    const asPrimary = { follows: undefined, isLinked: false, acknowledgedAt: Number.NEGATIVE_INFINITY };
    switch (step.do) {
      case "done":
      case "wait":
        return [];
      case "resize":
        return [...release(step.release), () => this.#resize(step.size)];
      case "replace":
        return [...release(step.release), () => this.replace(step.pod.ordinal)];
      case "follow":
        return step.pods.map((pod) => follow(pod, step.primary.ip));
      case "detach":
        return step.pods.map((pod) => follow(pod, "nobody"));
      case "fence":
        return [set(step.pod, { isFenced: true })];
      case "label":
        return [
          ...step.labels.map(
            ([pod, label]) =>
              () =>
                Object.assign(podOf(pod), { label }),
          ),
          ...release({ unlabel: [], unfence: step.unfence }),
        ];
      case "switchOver": {
        const swap = (): void => {
          set(step.to, asPrimary)();
          set(step.pod, { follows: step.to.ip })();
        };
        return [set(step.to, { isFenced: true }), swap, select(step.to)];
      }
      case "promote":
        return [
          select(step.pod),
          set(step.pod, { isFenced: true }),
          ...(step.pod.server.replication ? [set(step.pod, asPrimary)] : []),
        ];
    }
  }

  #resize(size: number): void {
    for (const pod of this.pods.slice(size)) this.crash(pod);
    this.pods.splice(size);
    while (this.pods.length < size) this.replace(this.pods.length);
  }

  #start({ ordinal }: SimulatedPod): Server {
    const writes = this.#isDurable ? [...(this.#volumes.get(ordinal) ?? [])] : [];
    return {
      writes,
      follows: "service",
      isLinked: false,
      downSince: undefined,
      heardAt: 0,
      isFenced: false,
      acknowledgedAt: 0,
    };
  }

  #link({ server, isCutOff }: SimulatedPod): void {
    if (server?.follows === undefined) return;
    const source =
      server.follows === "service"
        ? this.pods[this.servingOrdinal]
        : this.pods.find(({ uid }) => uid === server.follows);
    // A link over a cut stays up, and falls silent.
    if (isCutOff || source?.isCutOff) return;
    if (source?.server === undefined || source.server.follows !== undefined) this.#unlink(server);
    else {
      Object.assign(server, { isLinked: true, heardAt: this.#now, writes: [...source.server.writes] });
      source.server.acknowledgedAt = this.#now;
    }
  }

  #unlink(server: Server | undefined): void {
    if (server?.isLinked) Object.assign(server, { isLinked: false, downSince: this.#now });
  }

  #replicasOf(uid: string): SimulatedPod[] {
    const addresses = [uid, ...(this.pods[this.servingOrdinal]?.uid === uid ? ["service"] : [])];
    return this.pods.filter(({ server }) => server?.isLinked && addresses.includes(server.follows ?? ""));
  }

  #takesWrites({ server }: SimulatedPod): boolean {
    return (
      server !== undefined &&
      server.follows === undefined &&
      (!server.isFenced || this.#now - server.acknowledgedAt <= maxLagSeconds + 1)
    );
  }

  #reportOf(uid: string, { writes, follows, isLinked, downSince, heardAt, isFenced }: Server): GroupPod["server"] {
    const link = {
      host: follows ?? "",
      port: follows === "nobody" ? detachedPort : 6379,
      isSynced: isLinked,
      offset: writes.length + 2,
      copy: isLinked || (downSince !== undefined && writes.length > 0) ? "followed" : "doubtful",
      silentSeconds: this.#now - heardAt,
      downSeconds: downSince === undefined ? -1 : this.#now - downSince,
    } as const;
    const replicaIps = this.#replicasOf(uid).map((pod) => pod.uid);
    return {
      keys: writes.length,
      isAppendOnly: this.#isDurable,
      isFenced,
      replicaIps,
      replication: follows === undefined ? undefined : link,
    };
  }
}
