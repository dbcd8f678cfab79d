import { hashJson } from "../../../formats/hash.ts";
import { hasCode } from "../../../kube/errors.ts";
import { Pod } from "../../../kube/objects/kinds.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { safeMessageOf } from "../../../runtime/status/write-errors.ts";
import { act, type Tools } from "../act/act.ts";
import type { RedkeyRecords } from "../act/revision-store.ts";
import { BlockedError } from "../api/blocked-error.ts";
import type { Redkey } from "../api/kind.ts";
import { pacingOf } from "../api/timings.ts";
import { type Decision, optional, sameStage } from "../decide/common/decision.ts";
import { decide } from "../decide/decide.ts";
import { unmarkStops } from "../decide/pods/stop-hook.ts";
import { Collector } from "../metrics/collector.ts";
import type { RedkeyMetrics } from "../metrics/metrics.ts";
import { observe, type Subject } from "../observe/observe.ts";
import { blankMemory, type Observation } from "../observe/observed.ts";
import { Fleet } from "../redis/cluster-client.ts";
import { announce } from "../status/events.ts";
import { revisionStatusOf } from "../status/revision-status.ts";
import { healthReportOf } from "../status/server-conditions.ts";
import { ownLineOf } from "../topology/model/cluster-state.ts";
import { delayAfter } from "./requeue.ts";

interface Outcome {
  readonly decision: Decision;
  readonly cannotExpand?: string;
}

/** A step that has kept failing for longer shows as an Error. */
const passingFailureMs = 30_000;

/** Observes, decides and acts for one Redkey. Losing it costs new connections, and restarts the clock of a stall. */
export class Reconciler {
  readonly uid: string;
  readonly #fleet: Fleet;
  readonly #collector: Collector;
  #context: ReconcileContext;
  #memory = { revisionUid: "", ...blankMemory() };
  #progress = { mark: "", sinceMs: 0 };
  #lastActions = "";
  #failingSinceMs: number | undefined;
  #wasRejected = false;
  #unmark: (() => Promise<unknown>) | undefined;

  constructor({ metadata }: Redkey, context: ReconcileContext, metrics: RedkeyMetrics) {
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

  /** For a Redkey that has been deleted. If this fails, its pods only take longer to stop. */
  async abandon(): Promise<void> {
    // At once, since a new Redkey of this name may publish its series while the marks are being taken off.
    this.#collector.withdraw();
    await this.#unmark?.().catch(() => undefined);
    this.#fleet.close();
  }

  /** Takes the active revision one step on, writes its status, and resolves to how soon to look again. */
  async reconcile(
    subject: Omit<Subject, "memory">,
    records: RedkeyRecords,
    context: ReconcileContext,
  ): Promise<number> {
    const { active, isHeld } = subject;
    this.#context = context;
    if (this.#memory.revisionUid !== active.metadata.uid)
      this.#memory = { revisionUid: active.metadata.uid, ...blankMemory() };
    const [fleet, memory] = [this.#fleet, this.#memory];
    const { observation: fresh, session } = await observe({ ...subject, memory }, fleet, context);
    const observation = { ...fresh, stillMs: this.#stillMs(fresh) };

    const planned = decide(observation);
    if (planned.loss !== undefined) await records.noteLoss(planned.loss);
    const tools = { context, fleet, session, memory };
    this.#unmark = () => act(optional(unmarkStops(observation)), tools);
    const { decision, cannotExpand } = await this.#carryOut(observation, planned, tools);

    const isDone = decision.is === "done" && decision.refusal === undefined && !isHeld;
    if (isDone && active.spec.primaries === 0 && records.revisions.at(-1) === active) {
      for (const revision of records.revisions) await records.deleteRevision(revision);
      this.close();
      return Number.POSITIVE_INFINITY;
    }
    const health = healthReportOf(observation, decision);
    await this.#collector.collectIfDue(observation, health, (pod) => fleet.statisticsOf(pod, session));
    const status = revisionStatusOf(observation, decision, health, cannotExpand);
    await records.writeRevision(active, status);
    announce(active, status, context);
    if (decision.is === "done" && !observation.pods.some(({ isDeparting }) => isDeparting)) this.#progress.mark = "";

    const actions = decision.actions.map((action) => ("step" in action ? action.step.do : action.do)).join();
    const isRepeat = actions === this.#lastActions && observation.stillMs > 0;
    this.#lastActions = actions;
    const overlapMs = (decision.overlapEndsMs ?? Number.POSITIVE_INFINITY) - Date.now() + 1;
    const delayMs = delayAfter(pacingOf(active.spec), observation, decision, isRepeat);
    return Math.max(0, Math.min(delayMs, overlapMs, this.#collector.dueInMs));
  }

  /** Resolves to the decision that stands once its actions have been tried. */
  async #carryOut(observation: Observation, decision: Decision, tools: Tools): Promise<Outcome> {
    try {
      const { cannotExpand, rejection } = await act(decision.actions, tools);
      if (decision.refusal === undefined) this.#failingSinceMs = undefined;
      // Once may only mean that the object had just been replaced.
      const isRepeated = rejection !== undefined && this.#wasRejected;
      this.#wasRejected = rejection !== undefined;
      return {
        decision: isRepeated ? { ...decision, refusal: decision.refusal ?? rejection } : decision,
        cannotExpand,
      };
    } catch (error) {
      if (hasCode(error, 409) || tools.context.signal.aborted || error instanceof TypeError) throw error;
      const failure = {
        reason: error instanceof BlockedError ? error.reason : "StepFailed",
        message: safeMessageOf(error),
      };
      if (this.#failingSinceMs === undefined) tools.context.log.info({ error: failure.message }, "a step failed");
      this.#failingSinceMs ??= performance.now();
      // A server that goes away in the middle of a step is no more than a reason to look again.
      const isLasting = error instanceof BlockedError || performance.now() - this.#failingSinceMs > passingFailureMs;
      if (isLasting && decision.refusal === undefined)
        return this.#carryOut(observation, decide(observation, failure), tools);
      return { decision: { ...decision, ...sameStage(observation), ...failure, is: "waiting", record: undefined } };
    }
  }

  #stillMs({ active, isHeld, pods }: Observation): number {
    const servers = pods.map(({ uid, node, server, isDeparting, evictableSinceMs }) => [
      server && uid,
      node?.members.length,
      // A reset that is repeated gives a new ID each time, which is no progress.
      { ...ownLineOf(node), id: undefined },
      server?.replication?.isSynced,
      isDeparting,
      evictableSinceMs,
    ]);
    const mark = hashJson([active.metadata.uid, isHeld, servers], 16);
    const nowMs = performance.now();
    if (mark !== this.#progress.mark) this.#progress = { mark, sinceMs: nowMs };
    return nowMs - this.#progress.sinceMs;
  }
}
