import { hashJson } from "../../formats/hash.ts";
import { messageOf } from "../../formats/text.ts";
import { hasCode } from "../../kube/errors.ts";
import { Pod } from "../../kube/kinds.ts";
import type { Context } from "../../runtime/controller.ts";
import { advance } from "./advance.ts";
import { knownPasswords, wantedPassword } from "./auth.ts";
import { sizeOf } from "./change.ts";
import { growClaims } from "./claims.ts";
import { Halt } from "./halt.ts";
import type { Redkey } from "./kind.ts";
import { look } from "./look.ts";
import { Collector } from "./metrics/collector.ts";
import type { RedkeyMetrics } from "./metrics/metrics.ts";
import { Fleet } from "./nodes/fleet.ts";
import { Owned } from "./owned.ts";
import { delayAfter, pacingOf } from "./pacing.ts";
import { pin, pinnedTemplateOf } from "./pin.ts";
import { lastApplied, phaseOf, type Revision } from "./queue.ts";
import { announce, statusAfter } from "./report.ts";
import { reshape } from "./reshape.ts";
import { blankStatus, type RevisionList } from "./revisions.ts";
import type { Result, Sight, Site, Turn } from "./turn.ts";
import { StatefulSets } from "./watched.ts";
import { liveTemplateOf } from "./workload.ts";
import { scaleToZero } from "./zero.ts";

const connectTimeoutMs = 2000;

/** These can stop a revision before it reaches the planner. */
const inputHalts = ["SecretNotFound", "InvalidPassword", "InvalidSpec", "ObjectRejected", "ConfigRejected"];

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
    const result = await step(turn, password, lastApplied(revisions.all)).catch((error: unknown) =>
      failed(turn, error),
    );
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
    const abandoned = revisions.all.filter((one) => phaseOf(one) === "Superseded" && one.status?.pinned);
    const tools = { context, owned, session, site, fleet, graceful };
    return { turn: { redkey, active, spec, before, isApplied, abandoned, sight, stillMs, ...tools }, password };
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

async function step(turn: Turn, password: string | undefined | Halt, applied: Revision | undefined): Promise<Result> {
  if (turn.spec.primaries === 0) return scaleToZero(turn);
  if (password instanceof Halt) throw password;
  const template = pinnedTemplateOf(turn.active);
  return template === undefined ? pin(turn, applied) : advance(turn, { template, password });
}

async function failed(turn: Turn, error: unknown): Promise<Result> {
  const { active, context } = turn;
  if (hasCode(error, 409) || context.signal.aborted || error instanceof TypeError) throw error;
  const { status = "", substatus = blankStatus.substatus } = active.status ?? {};
  const words = {
    is: "waiting",
    status: status === "Error" ? "Configuring" : status,
    substatus: substatus.status,
    partition: substatus.upgradingPartition,
  } as const;
  // An apply with a field that the kind does not have is answered with 500.
  const isRejected =
    hasCode(error, 400, 403, 422) || (hasCode(error, 500) && messageOf(error).includes("typed patch object"));
  const halt = isRejected ? new Halt("ObjectRejected", messageOf(error)) : error;
  if (halt instanceof Halt && halt.reason !== "EarlierObject")
    return { ...words, halt, isRepairing: inputHalts.includes(halt.reason) && (await repairMeanwhile(turn)) };
  // A server that goes away in the middle of a step is no more than a reason to look again.
  return { ...words, reason: error instanceof Halt ? error.reason : "StepFailed", message: messageOf(error) };
}

/** A bad edit or a missing Secret must not keep a lost pod from rejoining. Resolves to whether there is more to do. */
async function repairMeanwhile(turn: Turn): Promise<boolean> {
  const spec = turn.isApplied ? turn.spec : turn.before;
  const { statefulSet } = turn.sight;
  if (spec === undefined || statefulSet?.spec.replicas !== sizeOf(spec)) return false;
  // A step that fails is taken again, and the halt is what the status has to say.
  const repairing = reshape({ ...turn, spec, before: undefined, isApplied: true }, liveTemplateOf(statefulSet));
  return (await repairing.catch(() => undefined))?.is !== "done";
}

function asHalt(error: unknown): Halt {
  if (error instanceof Halt) return error;
  throw error;
}
