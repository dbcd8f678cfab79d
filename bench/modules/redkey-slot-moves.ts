import { join } from "node:path";
import { connect } from "../../src/modules/redkey/redis/protocol/connection.ts";
import { NodeClient } from "../../src/modules/redkey/redis/protocol/node-client.ts";
import { endpointsOf, movePipelined } from "../../src/modules/redkey/redis/slot-migration/pipelined-move.ts";
import { allAfterSettling, type StepContext } from "../../src/modules/redkey/redis/steps/step-context.ts";
import { slotsIn } from "../../src/modules/redkey/topology/model/slots.ts";
import type { Move, NodeState, SlotRange } from "../../src/modules/redkey/topology/model/types.ts";
import { createLog } from "../../src/runtime/log.ts";
import { RedisCluster } from "../../test/support/redkey/redis-cluster.ts";
import { programsOf } from "../../test/support/redkey/redis-servers.ts";
import { run } from "../../tools/common/shell.ts";
import { until } from "../../tools/common/wait.ts";
import { median, report, reportRatios } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";

type Method = (cluster: RedisCluster) => Promise<unknown>;
/** In seconds. */
type Run = Readonly<Record<"atomic" | "cliAtomic" | "pipelined" | "cli", number>>;

/** Those of an ephemeral cluster. `nodes.conf` is synced to disk, as it is in a pod. */
const settings = {
  appendonly: "no",
  save: "",
  "cluster-node-timeout": "5000",
  "cluster-require-full-coverage": "no",
  "cluster-allow-reads-when-down": "yes",
  "cluster-allow-replica-migration": "no",
};
const thirds: readonly SlotRange[] = [
  [0, 5460],
  [5461, 10922],
  [10923, 16383],
];
const runCount = 3;
const quarter = 4096;
const keysPerScript = 50_000;

/** Every server is offered every key, and keeps those in its own slots. */
const fillScript = `#!lua flags=allow-cross-slot-keys
local value = string.rep("v", 100)
for index = tonumber(ARGV[1]), tonumber(ARGV[2]) do redis.pcall("SET", "key:" .. index, value) end`;

/** How many times as fast as the peer each path has to be. */
interface Goals {
  readonly atomic?: number;
  readonly pipelined: number;
  readonly atomicAgainstAtomic?: number;
}

export function slotMoves({ signal }: Settings): Promise<void> {
  return compare(500_000, { atomic: 20, pipelined: 5, atomicAgainstAtomic: 1 }, signal);
}

export function slotMovesLarge({ signal }: Settings): Promise<void> {
  return compare(5_000_000, { pipelined: 6 }, signal);
}

async function compare(keys: number, goals: Goals, signal: AbortSignal): Promise<void> {
  const shown = Object.entries(settings).map(([name, value]) => `${name} ${value || '""'}`);
  report("servers", `Valkey on loopback, 3 to 4 primaries, ${keys} keys of 100 bytes, no traffic; ${shown.join(", ")}`);
  const runs: Run[] = [];
  // In turns, so that a change in the machine's load falls on all.
  while (runs.length < runCount)
    runs.push({
      atomic: await secondsFor(atomically, keys, signal),
      cliAtomic: await secondsFor(rebalance("--cluster-use-atomic-slot-migration"), keys, signal),
      pipelined: await secondsFor(keyByKey, keys, signal),
      cli: await secondsFor(rebalance(), keys, signal),
    });
  const time = (what: string, method: keyof Run): void =>
    report(what, `${median(runs.map((one) => one[method])).toFixed(2)} s, median of ${runCount}`);
  time("our atomic path", "atomic");
  time("valkey-cli, atomic", "cliAtomic");
  time("our pipelined path", "pipelined");
  time("valkey-cli, defaults", "cli");
  const speedup = (what: string, ours: keyof Run, theirs: keyof Run, ratio: number | undefined): void =>
    reportRatios(
      what,
      runs.map((one) => one[theirs] / one[ours]),
      ratio === undefined ? undefined : { is: "at least", ratio },
    );
  speedup("our atomic speed against the defaults", "atomic", "cli", goals.atomic);
  speedup("our pipelined speed against the defaults", "pipelined", "cli", goals.pipelined);
  speedup("our atomic speed against its atomic", "atomic", "cliAtomic", goals.atomicAgainstAtomic);
}

/** On a new cluster, from the first command until all nodes agree. */
async function secondsFor(method: Method, keys: number, signal: AbortSignal): Promise<number> {
  const cluster = await RedisCluster.start(["valkey", "valkey", "valkey", "valkey"], { settings, signal });
  try {
    await cluster.form(thirds.map((range) => [range]));
    for (let first = 0; first < keys; first += keysPerScript) {
      signal.throwIfAborted();
      const last = Math.min(first + keysPerScript, keys) - 1;
      await allAfterSettling(thirds.map((_, ordinal) => cluster.call(ordinal, "EVAL", fillScript, 0, first, last)));
    }
    const startMs = performance.now();
    await method(cluster);
    await until("all nodes to agree", async () => areBalanced(await cluster.nodeStates()), { everyMs: 5, signal });
    const seconds = (performance.now() - startMs) / 1000;
    await cluster.until(`exactly ${keys} keys`, async () => {
      return (await cluster.nodeStates()).reduce((sum, nodeState) => sum + nodeState.keys, 0) === keys;
    });
    if (cluster.logged.length > 0) throw new Error(`an atomic move failed: ${JSON.stringify(cluster.logged)}`);
    return seconds;
  } finally {
    await cluster.remove();
  }
}

function areBalanced(nodeStates: readonly NodeState[]): boolean {
  const maps = nodeStates.map(({ members }) => `${members.map(({ id, slots }) => `${id} ${slots}`).sort()}`);
  const isSettled = ({ members, openSlots, runningMigrations }: NodeState): boolean =>
    openSlots.length + runningMigrations === 0 &&
    members.every(({ slots }) => Math.abs(slots.reduce((sum, [a, b]) => sum + b - a + 1, 0) - quarter) <= 2);
  return new Set(maps).size === 1 && nodeStates.every(isSettled);
}

/** The lowest slots of each, which are the ones that the CLI takes. */
function movesIn(cluster: RedisCluster): Move[] {
  return thirds.map(([first, last], ordinal) => ({
    from: cluster.node(ordinal),
    to: cluster.node(3),
    slots: [[first, last - quarter]],
  }));
}

function atomically(cluster: RedisCluster): Promise<unknown> {
  return cluster.execute({ do: "move", moves: movesIn(cluster) }, Number.POSITIVE_INFINITY);
}

/** Goes around `ClusterClient`, which would choose the atomic path on these servers. */
async function keyByKey(cluster: RedisCluster): Promise<void> {
  const { port, session } = cluster;
  const clients = cluster.servers.map(
    ({ pod }) => new NodeClient(pod, connect(pod.ip, port, session.connectTimeoutMs), session, () => {}),
  );
  const context: StepContext = {
    port,
    log: createLog("warn"),
    signal: session.signal,
    isPastDeadline: () => false,
    verifiedClient: async ({ ordinal }) => {
      const client = clients[ordinal];
      if (client === undefined) throw new Error(`there is no server ${ordinal}`);
      await client.authenticate();
      return client;
    },
  };
  try {
    const moves = movesIn(cluster);
    await allAfterSettling(
      moves.map(async ({ from, to, slots }) =>
        movePipelined(await endpointsOf(from, to, context), slotsIn(slots), context),
      ),
    );
  } finally {
    for (const { connection } of clients) connection.close();
  }
}

function rebalance(...flags: string[]): Method {
  return async (cluster) => {
    const args = ["--cluster", "rebalance", `${cluster.node(0).ip}:${cluster.port}`, "--cluster-use-empty-primaries"];
    await run(join(await programsOf("valkey"), "valkey-cli"), [...args, ...flags], { signal: cluster.session.signal });
  };
}
