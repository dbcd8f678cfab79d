import { hashJson } from "../../formats/hash.ts";
import { Pod } from "../../kube/kinds.ts";
import type { Context } from "../../runtime/controller.ts";
import { knownPasswords, wantedPassword } from "./auth.ts";
import { growClaims } from "./claims.ts";
import { Halt } from "./halt.ts";
import type { Redkey } from "./kind.ts";
import { look } from "./look.ts";
import { Collector } from "./metrics/collector.ts";
import type { RedkeyMetrics } from "./metrics/metrics.ts";
import { Fleet } from "./nodes/fleet.ts";
import { Owned } from "./owned.ts";
import { delayAfter, pacingOf } from "./pacing.ts";
import { lastApplied, phaseOf, type Revision } from "./queue.ts";
import { announce, statusAfter } from "./report.ts";
import { goalOf, observedOf } from "./reshape.ts";
import type { RevisionList } from "./revisions.ts";
import { takeStep } from "./step.ts";
import { healthOf } from "./topology/health.ts";
import type { Sight, Site, Turn } from "./turn.ts";
import { StatefulSets } from "./watched.ts";

const connectTimeoutMs = 2000;

/** What is kept in memory for one Redkey. Losing it costs new connections, and restarts the clock of a stall. */
export class Cluster {
  readonly uid: string;
  readonly #fleet: Fleet;
  readonly #collector: Collector;
  readonly #applied = new Map<string, string>();
  readonly #graceful = new Set<string>();
  #context: Context;
  #progress = { mark: "", sinceMs: 0 };

  constructor({ metadata }: Redkey, context: Context, metrics: RedkeyMetrics) {
    const { uid, namespace } = metadata;
    this.uid = uid;
    this.#context = context;
    this.#collector = new Collector(metadata, metrics.servers);
    this.#fleet = new Fleet({
      log: context.log,
      beforeCommand: () => this.#context.assertLeading(),
      confirm: async ({ name, uid: podUid, ip }) => {
        const pod = await this.#context.client.get(Pod, { namespace, name });
        if (pod?.metadata.uid !== podUid || pod.status?.podIP !== ip) throw new Error(`pod ${name} has been replaced`);
      },
    });
  }

  close(): void {
    this.#fleet.close();
    this.#collector.withdraw();
  }

  owned(redkey: Redkey, context: Context): Owned {
    return new Owned(redkey, context, this.#applied);
  }

  /** Takes the active revision one step on, writes its status, and resolves to how soon to look again. */
  async work(redkey: Redkey, active: Revision, revisions: RevisionList, site: Site, context: Context): Promise<number> {
    const { turn, password } = await this.#begin(redkey, active, revisions, site, context);
    const { spec, isApplied } = turn;
    await this.#collector.collectIfDue(turn);
    const result = await takeStep(turn, password, lastApplied(revisions.all));
    if (result.is === "done") this.#progress.mark = "";
    if (result.is === "done" && spec.primaries === 0 && revisions.all.at(-1) === active) {
      for (const revision of revisions.all) await revisions.delete(revision);
      this.close();
      return Number.POSITIVE_INFINITY;
    }
    const refusal = result.is === "done" && spec.primaries > 0 ? await growClaims(turn) : undefined;
    const status = statusAfter(turn, result, refusal);
    await revisions.write(active, status);
    announce(turn, status);
    const overlapMs = (result.overlapEndsMs ?? Number.POSITIVE_INFINITY) - Date.now() + 1;
    const delayMs = delayAfter(pacingOf(spec), result, turn.stillMs, isApplied);
    return Math.max(0, Math.min(delayMs, overlapMs, this.#collector.dueInMs));
  }

  /** A cluster that is paused is still measured. */
  async measure(
    redkey: Redkey,
    active: Revision,
    revisions: RevisionList,
    site: Site,
    context: Context,
  ): Promise<number> {
    if (this.#collector.dueInMs <= 0)
      await this.#collector.collectIfDue((await this.#begin(redkey, active, revisions, site, context)).turn);
    this.#progress.mark = "";
    return Math.max(0, this.#collector.dueInMs);
  }

  async #begin(
    redkey: Redkey,
    active: Revision,
    revisions: RevisionList,
    site: Site,
    context: Context,
  ): Promise<{ turn: Turn; password: string | undefined | Halt }> {
    this.#context = context;
    const { spec } = active;
    const applied = lastApplied(revisions.all);
    const isApplied = applied === active;
    const before = isApplied || applied?.spec.primaries === 0 ? undefined : applied?.spec;
    const owned = this.owned(redkey, context);
    const password = spec.primaries === 0 ? undefined : await wantedPassword({ redkey, spec, context }).catch(asHalt);
    const stored = await (async () => knownPasswords(owned))().catch(asHalt);
    const known = stored instanceof Halt ? [] : [stored.current, ...stored.earlier];
    const { commandTimeoutMs, meetWaitMs } = pacingOf(spec);
    const passwords = [
      ...new Set([password instanceof Halt ? undefined : password, ...known].filter(Boolean)),
      undefined,
    ];
    const session = { connectTimeoutMs, commandTimeoutMs, meetWaitMs, passwords, signal: context.signal };
    const [fleet, graceful] = [this.#fleet, this.#graceful];
    const sight = await look(owned.get(StatefulSets), context.cache, fleet, session);
    const stillMs = this.#stillMs(active, sight);
    const isCluster = spec.mode !== "standalone" && spec.primaries > 0;
    const health = isCluster ? healthOf(goalOf(spec), observedOf({ sight, stillMs })) : undefined;
    const abandoned = revisions.all.filter((one) => phaseOf(one) === "Superseded" && one.status?.pinned);
    const tools = { context, owned, session, site, fleet, graceful };
    return { turn: { redkey, active, spec, before, isApplied, abandoned, sight, health, stillMs, ...tools }, password };
  }

  #stillMs(active: Revision, sight: Sight): number {
    const servers = sight.reached.map(({ uid, node }) => [
      uid,
      node?.members.length,
      // A reset that is repeated gives a new ID each time, which is no progress.
      { ...node?.members.find(({ id }) => id === node.id), id: undefined },
      node?.replication?.isSynced,
    ]);
    const mark = hashJson([active.metadata.uid, servers, sight.pods.length], 16);
    const nowMs = performance.now();
    if (mark !== this.#progress.mark) this.#progress = { mark, sinceMs: nowMs };
    return nowMs - this.#progress.sinceMs;
  }
}

function asHalt(error: unknown): Halt {
  if (error instanceof Halt) return error;
  throw error;
}
