/** What a new spec would do to a cluster, told from its status alone. */
import type { RevisionSpec, RevisionStatus } from "./api.ts";
import { allowsWipe, directionOf, sizeOf, strategyOf } from "./change.ts";
import { configChange, configProblem, redisConf } from "./objects/conf.ts";
import { affectsPods } from "./objects/pod-template.ts";
import { isUnfinished, lastApplied, type Revision } from "./queue.ts";
import { slotCount } from "./topology/contract.ts";
import { balance, countSlots, parseRanges } from "./topology/slots.ts";

export interface Preview {
  readonly steps: readonly string[];
  readonly slotsToMove: number;
  readonly restarts: number;
  /** `possible`: only a server can tell whether it takes a directive while it runs. */
  readonly wipe: "none" | "possible" | "certain";
  /** Why the revision would end in Error. */
  readonly refusal?: string;
}

/** A change waits behind the unfinished revisions, any of which may yet run, fail or be skipped. The worst counts. */
export function previewBehind(
  revisions: readonly Revision[],
  after: RevisionSpec,
  nodes: RevisionStatus["nodes"],
): Preview {
  const applied = lastApplied(revisions)?.spec;
  // One that has failed gives way, though the claims that it has made or found are still there.
  const queued = revisions.filter(
    (one) => isUnfinished(one) && (one.status?.status !== "Error" || after.primaries === 0),
  );
  const specs = [applied, ...queued.map(({ spec }) => spec)];
  const from = (before: RevisionSpec | undefined, to: RevisionSpec): Preview =>
    preview(before?.primaries ? before : undefined, to, nodes);
  const last = from(specs.at(-1), after);
  const others = [...specs.slice(1), after].flatMap((to, index) =>
    to === undefined ? [] : specs.slice(0, index + 1).map((before) => from(before, to)),
  );
  const wipe = (["certain", "possible"] as const).find((grade) => others.some((one) => one.wipe === grade)) ?? "none";
  const waits = queued.map(({ spec }) => `wait for revision ${spec.sequence}, which is unfinished`);
  return { ...last, wipe, steps: [...waits, ...last.steps] };
}

export function preview(
  before: RevisionSpec | undefined,
  after: RevisionSpec,
  nodes: RevisionStatus["nodes"],
): Preview {
  const harmless = { slotsToMove: 0, restarts: 0, wipe: "none" } as const;
  const problem = configProblem(after.redisConfig ?? "", after);
  if (problem !== undefined) return { ...harmless, steps: [], refusal: `config: ${problem}` };
  if (before === undefined)
    return { ...harmless, steps: after.primaries === 0 ? [] : [`create ${pods(sizeOf(after))}: ${shapeOf(after)}`] };
  if (after.primaries === 0) {
    const steps = [
      `delete all ${pods(sizeOf(before))}`,
      ...(after.ephemeral ? [] : [`${after.deletePVC ? "delete" : "keep"} their claims`]),
    ];
    return { ...harmless, steps, wipe: after.ephemeral || after.deletePVC ? "certain" : "none" };
  }

  const steps = [
    ...((before.auth?.secret || "") === (after.auth?.secret || "")
      ? []
      : [
          after.auth?.secret
            ? `take the password from Secret ${after.auth.secret}, live`
            : "turn the password off, live",
        ]),
    ...(before.storage === after.storage ? [] : [`grow each claim to ${after.storage}`]),
  ];
  const config = configChange(redisConf(before), redisConf(after));
  const needsRestart = affectsPods(before, after) || config.is === "restart";
  const isFast = allowsWipe(before, after) && Object.values(nodes).every(({ role }) => role !== "replica");
  const mayRestart = isFast || after.mode === "standalone";
  if ((needsRestart && mayRestart) || (isFast && before.primaries !== after.primaries)) {
    const restarts = sizeOf(before);
    return {
      ...harmless,
      restarts,
      wipe: after.ephemeral ? "certain" : "none",
      steps: [...steps, `replace all ${pods(restarts)} with ${shapeOf(after)}`],
    };
  }

  const slotsToMove = before.primaries === after.primaries ? 0 : slotsFor(nodes, before.primaries, after.primaries);
  const growth = sizeOf(after) - sizeOf(before);
  const directives = config.is === "live" && !needsRestart ? config.pairs.map(([name]) => name).join(", ") : undefined;
  const resizing = [
    ...(growth > 0 ? [`add ${pods(growth)}`] : []),
    ...(slotsToMove > 0 ? [`move ${slotsToMove} slots, with their keys`] : []),
    ...(growth < 0 ? [`remove ${pods(-growth)}, once they hold nothing of their own`] : []),
    `end with ${shapeOf(after)}`,
  ];
  const upgrade = needsRestart ? upgradeOf(after) : { ...harmless, steps: [] };
  return {
    restarts: upgrade.restarts,
    slotsToMove: slotsToMove + upgrade.slotsToMove,
    wipe: directives !== undefined && mayRestart && after.ephemeral ? "possible" : "none",
    steps: [
      ...steps,
      ...(directionOf(before, after) ? resizing : []),
      ...(directives ? [`set ${directives} live, on one server first`] : []),
      ...upgrade.steps,
    ],
  };
}

function upgradeOf(spec: RevisionSpec): Omit<Preview, "wipe"> {
  const { primaries, replicasPerPrimary = 0 } = spec;
  const restarts = sizeOf(spec);
  if (strategyOf(spec) === "Failover")
    return {
      restarts,
      slotsToMove: 0,
      steps: [`replace all ${pods(restarts)} one by one, with a failover in each shard`],
    };
  const extra = pods(1 + replicasPerPrimary);
  return {
    restarts,
    slotsToMove: slotCount + Math.floor(slotCount / primaries),
    steps: [
      `add ${extra} as an extra shard`,
      `replace all ${pods(restarts)} shard by shard, each once its slots have moved to an updated one`,
      `move the extra shard's slots back, and remove its ${extra}`,
    ],
  };
}

function slotsFor(nodes: RevisionStatus["nodes"], before: number, after: number): number {
  const owners = Object.entries(nodes).sort(([left], [right]) => left.localeCompare(right, "en", { numeric: true }));
  const owned = owners.flatMap(([, { slots }]) => (slots ? [parseRanges(slots)] : []));
  if (owned.length === 0) return Math.round((slotCount * Math.abs(after - before)) / Math.max(before, after));
  const shards = Array.from({ length: Math.max(owned.length, after) }, (_, index) => owned[index] ?? []);
  return balance(
    shards,
    shards.map((_, index) => index < after),
  ).reduce((sum, { slots }) => sum + countSlots(slots), 0);
}

function pods(count: number): string {
  return `${count} ${count === 1 ? "pod" : "pods"}`;
}

function shapeOf({ mode, primaries, replicasPerPrimary = 0 }: RevisionSpec): string {
  if (mode === "standalone") return "one standalone server";
  return `${primaries} ${primaries === 1 ? "primary" : "primaries"}, ${replicasPerPrimary || "no"} ${replicasPerPrimary === 1 ? "replica" : "replicas"} each`;
}
