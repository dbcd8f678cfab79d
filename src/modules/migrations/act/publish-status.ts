/** Writes a decision's Events, state and conditions. */

import { ApiError } from "../../../kube/errors.ts";
import type { Job } from "../../../kube/objects/kinds.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { findCondition } from "../../../runtime/status/conditions.ts";
import { NotStoredError } from "../../../runtime/status/write-errors.ts";
import { refusedReason } from "../api/conditions.ts";
import type { Report } from "../api/report.ts";
import type { Settings } from "../api/settings.ts";
import { contentOf, type MigrationState, readState } from "../api/stored.ts";
import type { Decision } from "../decide/decide.ts";
import { succeededRun } from "../decide/job-outcome.ts";
import type { Observed } from "../observe/observe.ts";
import { writeConditions } from "../status/conditions.ts";
import { nextStatus } from "../status/next-status.ts";
import { withUnheld } from "../status/unheld-pods.ts";
import { saveState } from "./save-config-maps.ts";

export type PublishContext = Pick<ReconcileContext, "client" | "recordEvent"> & { onReport(report: Report): void };

/** For one reconcile. A reported refusal stays until every write has succeeded, or each retry would flip the report. */
export class StatusPublisher {
  readonly #settings: Settings;
  readonly #context: PublishContext;
  readonly #wasRefused: boolean;
  #observed: Observed;
  #deferredReport: Report | undefined;

  constructor(observed: Observed, settings: Settings, context: PublishContext) {
    this.#observed = observed;
    this.#settings = settings;
    this.#context = context;
    this.#wasRefused =
      contentOf(observed.state)?.refusal !== undefined ||
      findCondition(observed.workload, "Migrated")?.reason === refusedReason;
  }

  /** Includes the state as this reconcile last wrote it. */
  get observed(): Observed {
    return this.#observed;
  }

  /** Writes the Events and the state, but not the conditions. Resolves to the report for those. */
  async store(decision: Decision, created?: Job): Promise<Report | undefined> {
    const { gate } = this.#settings;
    const { state, events } = nextStatus(this.#observed, decision, { nowMs: Date.now(), gate, created });
    const report = decision.report && withUnheld(decision.report, state?.unheld);
    if (report !== undefined && !this.#wasRefused) this.#context.onReport(report);
    // Events go first: once the state is saved, a restarted process would not send them.
    for (const event of events) this.#context.recordEvent(event);
    if (state !== undefined) await this.#save(state);
    return report;
  }

  async publish(decision: Decision, created?: Job): Promise<void> {
    const report = await this.store(decision, created);
    // The Job being recorded may be for an older identity; the next decision says whether the workload is up to date.
    if (report === undefined || decision.step.do === "record") return;
    if (this.#wasRefused) this.#deferredReport = report;
    else await writeConditions(this.#context.client, this.#observed.workload, report);
  }

  /** Call it when every write has succeeded. It clears a reported refusal. */
  async finish(): Promise<void> {
    if (this.#deferredReport === undefined) return;
    await writeConditions(this.#context.client, this.#observed.workload, this.#deferredReport);
    await this.#amend({ refusal: undefined, refusedGeneration: undefined });
    this.#context.onReport(this.#deferredReport);
  }

  /** Saves a success in the state when the record cannot be written, since the Job may be deleted meanwhile. */
  async keepSuccess(): Promise<void> {
    const started = succeededRun(this.#observed);
    if (started !== undefined) await this.#amend({ started }).catch(ignoreRefusal);
  }

  /** Reports a refusal in an Event, the state and the conditions, as far as those can still be written. */
  async reportRefusal(report: Report): Promise<void> {
    const { client, recordEvent, onReport } = this.#context;
    const { workload } = this.#observed;
    const { generation } = workload.metadata;
    const { reason, message } = report;
    onReport(report);
    recordEvent({ type: "Warning", reason, message, once: `generation ${generation}: ${message.split(":")[0]}` });
    await this.#amend({ refusal: message, refusedGeneration: generation }).catch(ignoreRefusal);
    await writeConditions(client, workload, report).catch(ignoreRefusal);
  }

  async #amend(changes: Partial<MigrationState>): Promise<void> {
    const state = contentOf(this.#observed.state);
    if (state !== undefined) await this.#save({ ...state, ...changes });
  }

  async #save(state: MigrationState): Promise<void> {
    const { plan, workload } = this.#observed;
    if (plan.is === "off") return;
    const saved = await saveState(this.#context.client, this.#observed, plan.profile, state);
    if (saved !== undefined) this.#observed = { ...this.#observed, state: readState(saved, workload) };
  }
}

function ignoreRefusal(error: unknown): void {
  if (!(error instanceof ApiError || error instanceof NotStoredError)) throw error;
}
