import { hashJson } from "../../formats/hash.ts";
import type { JsonObject } from "../../formats/json.ts";
import { messageOf } from "../../formats/text.ts";
import { hasCode } from "../../kube/errors.ts";
import { Pod } from "../../kube/kinds.ts";
import type { Context } from "../../runtime/controller.ts";
import { advance, pinFor } from "./advance.ts";
import type { RevisionSpec, RevisionStatus } from "./api.ts";
import { wantedPassword } from "./auth.ts";
import { growClaims } from "./claims.ts";
import { Halt } from "./halt.ts";
import type { Redkey } from "./kind.ts";
import { look } from "./look.ts";
import { Fleet } from "./nodes/fleet.ts";
import { authSuffix } from "./objects/layout.ts";
import { affectsPods } from "./objects/pod-template.ts";
import { Owned } from "./owned.ts";
import { passwordsIn } from "./passwords.ts";
import { lastApplied, type Revision } from "./queue.ts";
import { goalOf, observedOf } from "./reshape.ts";
import { blankStatus, type RevisionList } from "./revisions.ts";
import { dated, type Finding, healthFindings, nodesOf } from "./status.ts";
import { healthOf } from "./topology/health.ts";
import type { Progress, Site, Turn } from "./turn.ts";
import { Secrets, StatefulSets } from "./watched.ts";
import { scaleToZero } from "./zero.ts";

type Outcome = Progress & { readonly halt?: Halt; readonly overlapEndsMs?: number };

const connectTimeoutMs = 2000;

/** What is kept in memory for one Redkey. Losing it costs new connections, and restarts the clock of a stall. */
export class Cluster {
  readonly uid: string;
  readonly #fleet: Fleet;
  readonly #applied = new Map<string, string>();
  readonly #graceful = new Set<string>();
  #context: Context;
  #progress = { mark: "", sinceMs: 0 };

  constructor({ metadata: { uid, namespace } }: Redkey, context: Context) {
    this.uid = uid;
    this.#context = context;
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
  }

  /** Takes the active revision one step on, writes its status, and resolves to how soon to look again. */
  async work(redkey: Redkey, active: Revision, revisions: RevisionList, site: Site, context: Context): Promise<number> {
    this.#context = context;
    const { spec } = active;
    const applied = lastApplied(revisions.all);
    const isApplied = applied === active;
    const before = isApplied || applied?.spec.primaries === 0 ? undefined : applied?.spec;
    const owned = new Owned(redkey, context, this.#applied);
    const wanted = spec.primaries === 0 ? undefined : await wantedPassword({ redkey, spec, context }).catch(asHalt);
    const stored = await (async () => passwordsIn(owned.get(Secrets, authSuffix)))().catch(asHalt);
    const known = stored instanceof Halt ? [] : [stored.current, ...stored.earlier];
    const session = {
      connectTimeoutMs,
      signal: context.signal,
      commandTimeoutMs: secondsIn(spec.robinConfig?.cluster?.clusterCommandTimeoutSeconds, 24),
      passwords: [...new Set([wanted instanceof Halt ? undefined : wanted, ...known].filter(Boolean)), undefined],
    };
    const sight = await look(owned.get(StatefulSets), context.cache, this.#fleet, session);
    const turn: Turn = {
      redkey,
      active,
      spec,
      before,
      isApplied,
      context,
      owned,
      session,
      sight,
      site,
      fleet: this.#fleet,
      graceful: this.#graceful,
    };

    const step = async (): Promise<Outcome> => {
      if (spec.primaries === 0) return scaleToZero(turn);
      if (wanted instanceof Halt) throw wanted;
      const { pinned } = active.status ?? {};
      if (pinned !== undefined && pinned.version !== 1)
        throw new Halt(
          "UnknownFormat",
          `the pinned template is in format ${pinned.version}, which this Keelson does not know`,
        );
      if (pinned !== undefined) return advance(turn, pinned.podTemplate as JsonObject, wanted);
      const inherited = before !== undefined && !affectsPods(before, spec) ? applied?.status?.pinned : undefined;
      return {
        is: "acted",
        status: before ? "" : "Initializing",
        substatus: "",
        record: { pinned: inherited ?? pinFor(turn) },
      };
    };
    const outcome = await step().catch((error: unknown) => this.#failed(turn, error));
    const stalledMs = this.#sinceProgressMs(turn, outcome);
    if (outcome.is === "done" && spec.primaries === 0 && revisions.all.at(-1) === active) {
      for (const revision of revisions.all) await revisions.delete(revision);
      return Number.POSITIVE_INFINITY;
    }
    const refusal = outcome.is === "done" && spec.primaries > 0 ? await growClaims(turn) : undefined;
    const status = statusAfter(turn, outcome, stalledMs, refusal);
    await revisions.write(active, status);
    announce(turn, status);
    return delayAfter(spec, outcome, stalledMs, isApplied);
  }

  #failed({ active, context }: Turn, error: unknown): Outcome {
    if (hasCode(error, 409) || context.signal.aborted || error instanceof TypeError) throw error;
    const { status = "", substatus = blankStatus.substatus } = active.status ?? {};
    const words = {
      is: "waiting",
      status: status === "Error" ? "Configuring" : status,
      substatus: substatus.status,
    } as const;
    if (error instanceof Halt && error.reason !== "EarlierObject") return { ...words, halt: error };
    // An apply with a field that the kind does not have is answered with 500.
    if (hasCode(error, 400, 403, 422) || (hasCode(error, 500) && messageOf(error).includes("typed patch object")))
      return { ...words, halt: new Halt("ObjectRejected", messageOf(error)) };
    // A server that goes away in the middle of a step is no more than a reason to look again.
    return { ...words, reason: error instanceof Halt ? error.reason : "StepFailed", message: messageOf(error) };
  }

  #sinceProgressMs({ active, sight }: Turn, { is, record }: Outcome): number {
    const servers = sight.reached.map(({ uid, node }) => [
      uid,
      node?.members.length,
      node?.members.find(({ id }) => id === node.id),
      node?.replication?.isSynced,
    ]);
    const mark = hashJson([active.metadata.uid, servers, sight.pods.length, record], 16);
    const nowMs = performance.now();
    if (mark !== this.#progress.mark || is === "done") this.#progress = { mark, sinceMs: nowMs };
    return nowMs - this.#progress.sinceMs;
  }
}

function asHalt(error: unknown): Halt {
  if (error instanceof Halt) return error;
  throw error;
}

function secondsIn(seconds: number | undefined, fallback: number): number {
  return Math.min(seconds !== undefined && seconds > 0 ? seconds : fallback, 86_400) * 1000;
}

function statusAfter(
  { active, spec, sight, isApplied }: Turn,
  outcome: Outcome,
  stalledMs: number,
  refusal: string | undefined,
): RevisionStatus {
  const { is, reason, message, record } = outcome;
  const before = active.status ?? blankStatus;
  const timeoutMs = secondsIn(spec.robinConfig?.cluster?.rebalanceTimeoutSeconds, 600);
  const stall =
    !isApplied && is !== "done" && stalledMs > timeoutMs
      ? new Halt(reason ?? "Stalled", `no progress for ${timeoutMs / 1000} s${message ? `: ${message}` : ""}`)
      : undefined;
  const halt = outcome.halt ?? stall;
  const health =
    spec.mode === "standalone"
      ? sight.reached.length > 0
      : spec.primaries > 0 && healthOf(goalOf(spec), observedOf(sight));
  const findings: Finding[] = [
    ...healthFindings(health, reason && `${reason}${message ? `: ${message}` : ""}`),
    ...(halt ? [{ type: "Error", status: "True", reason: halt.reason, message: halt.message } as const] : []),
    ...(reason && !halt && !isApplied && stalledMs > 2000
      ? [{ type: "Waiting", status: "True", reason, message } as const]
      : []),
    ...(refusal
      ? [{ type: "StorageExpanded", status: "False", reason: "CannotExpand", message: refusal } as const]
      : []),
    ...(is === "done" ? [] : (before.conditions ?? []).filter(({ type }) => type === "StorageExpanded")),
  ];
  const next = {
    ...before,
    ...record,
    ...(is === "done" && {
      configPhase: "Applied",
      wipes: undefined,
      slotsMoved: record?.slotsToMove ?? before.slotsToMove,
    }),
    status: halt ? "Error" : isApplied ? "Ready" : outcome.status,
    substatus: { status: outcome.substatus, upgradingPartition: 0 },
    nodes:
      sight.statefulSet === undefined && spec.primaries > 0 && before.wipes === undefined
        ? before.nodes
        : nodesOf(sight, before.nodes),
    observedGeneration: active.metadata.generation,
  };
  return dated(active.status, next, findings, Date.now());
}

/** An Event for each step of an operation, and for each new problem. */
function announce({ active, spec, context }: Turn, status: RevisionStatus): void {
  const problemIn = (one: RevisionStatus | undefined): Finding | undefined =>
    one?.conditions?.find(({ type }) => type === "Error" || type === "StorageExpanded");
  const [problem, earlier] = [problemIn(status), problemIn(active.status)];
  if (problem !== undefined && problem.reason !== earlier?.reason) {
    context.notify({ type: "Warning", reason: problem.reason, message: problem.message ?? "" });
    context.log.warn({ reason: problem.reason, error: problem.message }, "cannot go on");
  }
  const stepOf = (one: RevisionStatus | undefined): string =>
    one?.configPhase === "Applied" && !one.substatus.status ? "Applied" : one?.substatus.status || one?.status || "";
  const step = stepOf(status);
  if (step === "" || status.status === "Error" || step === stepOf(active.status)) return;
  context.notify({
    type: "Normal",
    reason: step,
    message: `Revision ${spec.sequence}: ${status.status}`,
    once: active.metadata.uid,
  });
  context.log.info({ revision: spec.sequence, step }, "revision moved on");
}

/** A step that is settling is polled closely at first. The spec's intervals are only ceilings, as events come sooner. */
function delayAfter(
  { robinConfig }: RevisionSpec,
  { is, halt, overlapEndsMs }: Outcome,
  stalledMs: number,
  wasApplied: boolean,
): number {
  const { intervalSeconds, intervalOnErrorSeconds, intervalOnWaitSeconds } = robinConfig?.reconciler ?? {};
  const pollMs = Math.min(Math.max(100, stalledMs / 20), secondsIn(intervalOnWaitSeconds, 10));
  const restMs = wasApplied ? secondsIn(intervalSeconds, 30) : 0;
  const delayMs = halt
    ? secondsIn(intervalOnErrorSeconds, 10)
    : is === "done"
      ? restMs
      : is === "acted" && stalledMs === 0
        ? 10
        : pollMs;
  return Math.max(0, Math.min(delayMs, (overlapEndsMs ?? Number.POSITIVE_INFINITY) - Date.now() + 1));
}
