import { hashJson } from "../../../formats/hash.ts";
import { isDnsSubdomain } from "../../../formats/names.ts";
import { hasCode } from "../../../kube/errors.ts";
import { Pod, Secret } from "../../../kube/objects/kinds.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { safeMessageOf } from "../../../runtime/status/write-errors.ts";
import { type ActDependencies, act } from "../act/act.ts";
import type { RevisionStore } from "../act/revision-store.ts";
import { Transfers } from "../act/transfers.ts";
import { BlockedError } from "../api/blocked-error.ts";
import type { Redkey } from "../api/kind.ts";
import { replicaLabel } from "../api/names.ts";
import { timingsOf } from "../api/timings.ts";
import { currentStage, type Decision, optional } from "../decide/common/decision.ts";
import { decide } from "../decide/decide.ts";
import { clearStopMarks } from "../decide/pods/stop-hook.ts";
import { Collector } from "../metrics/collector.ts";
import type { RedkeyMetrics } from "../metrics/metrics.ts";
import { observe, type Subject } from "../observe/observe.ts";
import { emptyHistory, type Observed } from "../observe/observed.ts";
import { ClusterClient } from "../redis/cluster-client.ts";
import type { Session } from "../redis/protocol/node-client.ts";
import { recordStatusEvents } from "../status/events.ts";
import { revisionStatusOf } from "../status/revision-status.ts";
import { healthReportOf } from "../status/server-conditions.ts";
import { ownEntryOf } from "../topology/model/cluster-state.ts";
import { requeueDelayMs } from "./requeue.ts";

interface Outcome {
  readonly decision: Decision;
  readonly cannotExpand?: string;
}

/** A step that has kept failing for longer shows as an Error. */
const transientFailureMs = 30_000;

/**
 * Observes, decides and acts for one Redkey. It lives across reconciles, but holds only connections, timers and
 * `ActionHistory`, so nothing is lost when the operator restarts.
 */
export class Reconciler {
  readonly uid: string;
  readonly #clusterClient: ClusterClient;
  readonly #collector: Collector;
  readonly #transfers: Transfers;
  #context: ReconcileContext;
  /** The last one, so that a long transfer makes new connections with the present password and certificate. */
  #session: Session | undefined;
  #history = { revisionUid: "", ...emptyHistory() };
  #progress = { fingerprint: "", sinceMs: 0 };
  #lastActions = "";
  #failingSinceMs: number | undefined;
  #wasRejected = false;
  #clearStopMarks: (() => Promise<unknown>) | undefined;

  constructor({ metadata }: Redkey, context: ReconcileContext, metrics: RedkeyMetrics, running: Set<AbortController>) {
    const { uid, namespace } = metadata;
    this.uid = uid;
    this.#context = context;
    this.#collector = new Collector(metadata, metrics.servers);
    this.#clusterClient = new ClusterClient({
      log: context.log,
      beforeWrite: () => this.#context.assertLeading(),
      confirm: async ({ name, uid: podUid, ip }) => {
        const pod = await this.#context.client.get(Pod, { namespace, name });
        if (pod?.metadata.uid !== podUid || pod.status?.podIP !== ip) throw new Error(`pod ${name} has been replaced`);
      },
    });
    this.#transfers = new Transfers(running, (signal) => ({
      connect: (pod) => this.#clusterClient.dedicatedClient(pod, { ...(this.#session as Session), signal }),
      readSecret: async (name) =>
        isDnsSubdomain(name) ? this.#context.client.get(Secret, { namespace, name }) : undefined,
      beforeWrite: () => this.#context.assertLeading(),
      onEnd: () => this.#context.wake(),
    }));
  }

  close(): void {
    this.#transfers.cancel();
    this.#clusterClient.close();
    this.#collector.removeSeries();
  }

  /** Releases the preStop hooks of a deleted Redkey. If that fails, its pods only take longer to stop. */
  async closeAfterDeletion(): Promise<void> {
    // First, since a new Redkey of this name may publish its series while the stop marks are being cleared.
    this.#collector.removeSeries();
    this.#transfers.cancel();
    await this.#clearStopMarks?.().catch(() => undefined);
    this.#clusterClient.close();
  }

  /** Advances the active revision by one step, writes its status, and resolves to the requeue delay. */
  async reconcile(subject: Omit<Subject, "history">, store: RevisionStore, context: ReconcileContext): Promise<number> {
    const { active, isPaused } = subject;
    this.#context = context;
    if (this.#history.revisionUid !== active.metadata.uid)
      this.#history = { revisionUid: active.metadata.uid, ...emptyHistory() };
    const [clusterClient, history, transfers] = [this.#clusterClient, this.#history, this.#transfers];
    const memory = { history, transfer: transfers.current, isTransferLimitReached: transfers.isLimitReached };
    const { observed: fresh, session } = await observe({ ...subject, ...memory }, clusterClient, context);
    this.#session = session;
    const observed = { ...fresh, unchangedMs: this.#unchangedMs(fresh) };

    const planned = decide(observed);
    if (planned.loss !== undefined) await store.recordLoss(planned.loss);
    await store.recordBackups(planned);
    const dependencies = { context, clusterClient, session, history, transfers };
    this.#clearStopMarks = () => act(optional(clearStopMarks(observed)), dependencies);
    const { decision, cannotExpand } = await this.#carryOut(observed, planned, dependencies);

    const isDone = decision.is === "done" && decision.refusal === undefined && !isPaused;
    if (isDone && active.spec.primaries === 0 && store.revisions.at(-1) === active) {
      for (const revision of store.revisions) await store.deleteRevision(revision);
      this.close();
      return Number.POSITIVE_INFINITY;
    }
    const health = healthReportOf(observed, decision);
    await this.#collector.collectIfDue(observed, health, (pod) => clusterClient.statisticsOf(pod, session));
    const status = revisionStatusOf(observed, decision, health, cannotExpand);
    await store.writeRevision(active, status);
    recordStatusEvents(active, status, context);
    if (decision.is === "done" && !observed.pods.some(({ isBeingDrained }) => isBeingDrained))
      this.#progress.fingerprint = "";

    const actions = decision.actions
      .map((action) => (action.do === "clusterStep" || action.do === "serverStep" ? action.step.do : action.do))
      .join();
    const isRepeat = actions === this.#lastActions && observed.unchangedMs > 0;
    this.#lastActions = actions;
    const dueInMs = (decision.dueMs ?? Number.POSITIVE_INFINITY) - Date.now() + 1;
    const delayMs = requeueDelayMs(timingsOf(active.spec), observed, decision, isRepeat);
    return Math.max(0, Math.min(delayMs, dueInMs, this.#collector.dueInMs));
  }

  /** Runs the actions. Resolves to the decision to report, which differs from `decision` if an action failed. */
  async #carryOut(observed: Observed, decision: Decision, dependencies: ActDependencies): Promise<Outcome> {
    try {
      const { cannotExpand, rejection } = await act(decision.actions, dependencies);
      if (decision.refusal === undefined) this.#failingSinceMs = undefined;
      // A single rejection may only mean that the object was just replaced, so report the second.
      const isRepeated = rejection !== undefined && this.#wasRejected;
      this.#wasRejected = rejection !== undefined;
      return {
        decision: isRepeated ? { ...decision, refusal: decision.refusal ?? rejection } : decision,
        cannotExpand,
      };
    } catch (error) {
      if (hasCode(error, 409) || dependencies.context.signal.aborted || error instanceof TypeError) throw error;
      const failure = {
        reason: error instanceof BlockedError ? error.reason : "StepFailed",
        message: safeMessageOf(error),
      };
      if (this.#failingSinceMs === undefined)
        dependencies.context.log.info({ error: failure.message }, "a step failed");
      this.#failingSinceMs ??= performance.now();
      // A server can disappear in the middle of a step, so a failure is retried before it is reported.
      const isLasting = error instanceof BlockedError || performance.now() - this.#failingSinceMs > transientFailureMs;
      if (isLasting && decision.refusal === undefined)
        return this.#carryOut(observed, decide(observed, failure), dependencies);
      return {
        decision: { ...decision, ...currentStage(observed), ...failure, is: "waiting", statusUpdate: undefined },
      };
    }
  }

  #unchangedMs({ spec, active, isPaused, pods, transfer }: Observed): number {
    const servers = pods.map(({ uid, node, server, isBeingDrained, evictableSinceMs, isReady, object }) => [
      server && uid,
      node?.members.length,
      // Leave the node ID out: a repeated reset changes it each time without making progress.
      { ...ownEntryOf(node), id: undefined },
      server?.replication?.isSynced,
      isBeingDrained,
      evictableSinceMs,
      spec.mode === "replication" && [isReady, object.metadata.labels?.[replicaLabel]],
    ]);
    const fingerprint = hashJson(
      [active.metadata.uid, isPaused, servers, transfer?.endedMs ? null : transfer?.progress],
      16,
    );
    const nowMs = performance.now();
    if (fingerprint !== this.#progress.fingerprint) this.#progress = { fingerprint, sinceMs: nowMs };
    return nowMs - this.#progress.sinceMs;
  }
}
