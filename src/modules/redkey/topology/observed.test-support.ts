import { expect, test } from "vitest";
import { formatRanges, parseRanges } from "./model/slots.ts";
import type { Goal, Member, NodeState, ObservedCluster, PodState, Step } from "./model/types.ts";
import { plan } from "./plan.ts";

/** One pod of a test case. Its ordinal is its index in the list, and its node ID is `n` and that ordinal. */
export interface PodFixture {
  readonly slots?: string;
  readonly follows?: number;
  /** It knows nobody, and nobody knows it. */
  readonly isNew?: boolean;
  /** Its pod is outdated. */
  readonly isOld?: boolean;
  /** Laid over the lines that it has for others, by ordinal: `null` drops one, and an unused ordinal adds one. */
  readonly sees?: Readonly<Record<number, Partial<Member> | null>>;
  readonly node?: Partial<NodeState>;
  readonly pod?: Partial<PodState>;
}

/** Gossip has converged and replicas are synced, except where a fixture says otherwise. */
export function observedOf(fixtures: readonly PodFixture[], size = fixtures.length, unchangedMs = 0): ObservedCluster {
  const pods = fixtures.map((fixture, ordinal) => ({
    ordinal,
    name: `db-${ordinal}`,
    uid: `uid-${ordinal}`,
    ip: `ip-${ordinal}`,
    host: undefined,
    isTerminating: false,
    isRunning: true,
    isOutdated: fixture.isOld === true,
    node: {
      id: `n${ordinal}`,
      members: membersSeenBy(fixture, ordinal, fixtures),
      openSlots: [],
      keys: 0,
      usedBytes: 0,
      maxmemoryBytes: 0,
      replication: fixture.follows === undefined ? undefined : { isSynced: true, offset: 0, copy: "followed" as const },
      runningMigrations: 0,
      moves: "pipelined" as const,
      ...fixture.node,
    },
    ...fixture.pod,
  }));
  return { size, pods, unchangedMs };
}

function membersSeenBy(observer: PodFixture, own: number, fixtures: readonly PodFixture[]): Member[] {
  const known = [...fixtures.keys()].filter((i) => i === own || !(observer.isNew || fixtures[i]?.isNew));
  return [...new Set([...known, ...Object.keys(observer.sees ?? {}).map(Number)])]
    .filter((i) => observer.sees?.[i] !== null)
    .map((i) => {
      const { slots = "", follows } = fixtures[i] ?? {};
      return {
        id: `n${i}`,
        ip: `ip-${i}`,
        flags: [...(i === own ? ["myself"] : []), follows === undefined ? "master" : "slave"],
        primaryId: follows === undefined ? undefined : `n${follows}`,
        epoch: i,
        isConnected: true,
        slots: parseRanges(slots),
        ...observer.sees?.[i],
      };
    });
}

/** A step in a few words, with pods by ordinal. */
function summarize(step: Step): string {
  const list = (refs: readonly { ordinal: number }[]): string => refs.map(({ ordinal }) => ordinal).join(",");
  switch (step.do) {
    case "meet":
      return `${step.node.ordinal} meets ${step.others.map(({ ip }) => ip)}`;
    case "addSlots":
      return `add ${step.assignments.map(({ node, slots }) => `${node.ordinal}:${formatRanges(slots)}`).join(" ")}`;
    case "claim":
      return `claim ${step.node.ordinal}:${formatRanges(step.slots)}`;
    case "takeOver":
      return `${step.node.ordinal} takes over from ${step.lostId}${step.ceded.length > 0 ? ` but for ${formatRanges(step.ceded)}` : ""}`;
    case "replicate":
      return `replicate ${step.pairs.map(({ node, primary }) => `${node.ordinal}>${primary.ordinal}`).join(" ")}`;
    case "failover":
      return `failover ${step.node.ordinal}`;
    case "move":
      return `move ${step.moves.map((it) => `${it.from.ordinal}>${it.to.ordinal}:${formatRanges(it.slots)}`).join(" ")}`;
    case "finishSlots":
      return `finish ${step.from.ordinal}>${step.to.ordinal}:${step.slots}`;
    case "stabilize":
      return `stabilize ${list(step.nodes)}:${step.slots}`;
    case "forget":
      return `${list(step.nodes)} forget ${step.ids}`;
    case "reset":
    case "recycle":
      return `${step.do} ${list(step.nodes)}`;
    case "resize":
      return `resize ${step.size}`;
    case "wait":
    case "refuse":
      return `${step.do} ${step.reason}`;
    case "done":
      return "done";
  }
}

/** The goal is written as primaries × replicas of each. */
type Row = [rule: string, goal: `${number}x${number}`, pods: PodFixture[], step: string, size?: number];

/** One test for each row, which asserts the planner's next step. */
export function check(rows: Row[], { unchangedMs = 0, ...goal }: Partial<Goal> & { unchangedMs?: number } = {}): void {
  test.for(rows)("%s", ([, shape, pods, step, size]) => {
    const [primaries = 0, replicasPerPrimary = 0] = shape.split("x").map(Number);
    const next = plan(
      { primaries, replicasPerPrimary, isEphemeral: false, ...goal },
      observedOf(pods, size, unchangedMs),
    );
    expect(summarize(next.step)).toBe(step);
  });
}

export const blank: PodFixture = { isNew: true };
export const unreachable: PodFixture = { pod: { node: undefined } };
export const of = (follows: number, more: PodFixture = {}): PodFixture => ({ follows, ...more });
