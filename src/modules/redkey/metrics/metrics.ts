/** The state of each Redkey and the operator's work on them, under Redkey Operator's names. */

import { Counter, Gauge, Histogram, type Registry } from "prom-client";
import { hasCode } from "../../../kube/errors.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Redkey } from "../api/kind.ts";
import { phaseOf, type Revision } from "../api/revision.ts";
import { runsAround, scheduleProblem } from "../api/schedule.ts";
import type { RedkeyStatus } from "../api/schema.ts";
import { blockedDrainReasons } from "../status/health.ts";
import { ServerGauges } from "./server-gauges.ts";

interface State {
  readonly labels: { readonly namespace: string; readonly name: string };
  readonly phase: string;
  readonly configPhase: string | undefined;
  readonly conditions: RedkeyStatus["conditions"];
  readonly lastLoss: RedkeyStatus["lastLoss"];
  readonly tls: RedkeyStatus["tls"];
  /** When the last good backup began or, with none, when the Redkey was created. Absent unless it has backups. */
  readonly backedUpMs: number | undefined;
  readonly schedule: string | undefined;
  readonly operation:
    | { readonly name: string; readonly revision: string | undefined; readonly sinceMs: number }
    | undefined;
}

const phases = ["Ready", "Degraded", "Configuring", "Error"];
const configPhases = ["Pending", "InProgress", "Superseded", "Applied"];
const statusesWithNoOperation = ["", "Ready", "Error"];

export class RedkeyMetrics {
  readonly servers: ServerGauges;
  readonly creations: Counter<"reason">;
  readonly cleanups: Counter;
  readonly #stageErrors: Counter<"stage">;
  readonly #operations: Counter<"operation" | "result">;
  readonly #durations: Histogram<"operation">;
  readonly #timeToReady: Histogram;
  readonly #states = new Map<string, State>();

  constructor(registry: Registry) {
    const registers = [registry];
    const counter = <L extends string>(name: string, help: string, ...labelNames: L[]): Counter<L> =>
      new Counter({ name, help, labelNames, registers });
    this.servers = new ServerGauges(registry);
    this.creations = counter(
      "redkey_config_creations_total",
      "Revisions created, for the reason initial or generation_change.",
      "reason",
    );
    this.cleanups = counter("redkey_cleanup_deleted_configs_total", "Revisions deleted once a later one was applied.");
    this.#stageErrors = counter("redkey_reconcile_stage_errors_total", "Failed reconciles, by stage.", "stage");
    this.#operations = counter(
      "redkey_operation_total",
      "Operations that have ended, in success, error or superseded.",
      "operation",
      "result",
    );
    this.#durations = new Histogram({
      name: "redkey_operation_duration_seconds",
      help: "How long an operation took.",
      labelNames: ["operation"],
      buckets: [5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600],
      registers,
    });
    this.#timeToReady = new Histogram({
      name: "redkey_time_to_ready_seconds",
      help: "From a revision's creation until its Redkey was Ready.",
      buckets: [5, 10, 20, 30, 60, 120, 300, 600, 900, 1800],
      registers,
    });
    const gaugeOf = (name: string, help: string, extra: string[], of: (state: State) => [object, number][]): void => {
      const collect = (): void => {
        gauge.reset();
        for (const state of this.#states.values())
          for (const [labels, value] of of(state)) gauge.set({ ...state.labels, ...labels }, value);
      };
      const gauge: Gauge = new Gauge({ name, help, labelNames: ["namespace", "name", ...extra], registers, collect });
    };
    const perRedkey = (name: string, help: string, label: string, of: (state: State) => [string, boolean][]): void =>
      gaugeOf(name, help, [label], (state) => of(state).map(([value, holds]) => [{ [label]: value }, Number(holds)]));
    const reasonOf = ({ conditions }: State, type: string): string =>
      conditions?.find((one) => one.type === type)?.reason ?? "";
    perRedkey("redkey_writes_refused", "1 while a server refuses writes for this reason.", "reason", (state) =>
      ["MemoryFull", "PersistenceFailing"].map((reason) => [reason, reason === reasonOf(state, "Writable")]),
    );
    gaugeOf("redkey_drain_blocked", "1 while an eviction waits for room, or for a pause or spec.pdb.", [], (state) => [
      [{}, Number(blockedDrainReasons.includes(reasonOf(state, "Evacuating")))],
    ]);
    gaugeOf(
      "redkey_keys_lost_timestamp_seconds",
      "When keys were last lost with their only copy.",
      [],
      ({ lastLoss }) => (lastLoss ? [[{}, Date.parse(lastLoss.time) / 1000]] : []),
    );
    const unlabelled = (name: string, help: string, of: (state: State) => number | undefined): void =>
      gaugeOf(name, help, [], (state) => [of(state) ?? []].flat().map((milliseconds) => [{}, milliseconds / 1000]));
    unlabelled(
      "redkey_certificate_expiry_timestamp_seconds",
      "When the servers' certificate expires.",
      ({ tls }) => tls && Date.parse(tls.notAfter),
    );
    unlabelled(
      "redkey_certificate_lifetime_seconds",
      "For how long the servers' certificate was issued.",
      ({ tls }) => tls && Date.parse(tls.notAfter) - Date.parse(tls.notBefore),
    );
    unlabelled(
      "redkey_backup_age_seconds",
      "The age of the last good backup or, with none yet, of the Redkey.",
      ({ backedUpMs }) => backedUpMs && Date.now() - backedUpMs,
    );
    unlabelled(
      "redkey_backup_overdue_seconds",
      "How long ago the first scheduled backup after the last good one was due, or 0.",
      ({ backedUpMs, schedule }) =>
        backedUpMs && schedule ? Math.max(0, Date.now() - runsAround(schedule, backedUpMs).nextMs) : undefined,
    );
    perRedkey("redkey_phase", "1 for the phase that a Redkey is in.", "phase", ({ phase }) =>
      phases.map((one) => [one, one === phase]),
    );
    perRedkey("redkey_config_phase", "1 for the phase of its active revision.", "config_phase", ({ configPhase }) =>
      configPhases.map((one) => [one, one === configPhase]),
    );
    perRedkey("redkey_operation_in_progress", "1 while the operation runs.", "operation", ({ operation }) =>
      operation ? [[operation.name, true]] : [],
    );
  }

  /** Counts a failure of `work`. A conflict is none, as it is retried at once. */
  async inStage<T>(stage: string, work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (error) {
      if (!hasCode(error, 409)) this.#stageErrors.inc({ stage });
      throw error;
    }
  }

  observe(
    { metadata: ref, spec }: Redkey,
    { phase, status = "", conditions, lastLoss, tls, lastBackup }: RedkeyStatus,
    active: Revision | undefined,
    nowMs: number,
  ): void {
    const before = this.#states.get(keyOf(ref));
    const schedule = spec?.backups?.schedule;
    const revision = active?.metadata.uid;
    const running = before?.operation;
    const goesOn = running?.name === status && running.revision === revision;
    if (running !== undefined && !goesOn) {
      const isSuperseded = revision !== undefined && revision !== running.revision && running.name !== "Maintenance";
      const result = status === "Error" ? "error" : isSuperseded ? "superseded" : "success";
      this.#operations.inc({ operation: running.name, result });
      this.#durations.observe({ operation: running.name }, (nowMs - running.sinceMs) / 1000);
    }
    // An applied revision that recovers from an Error is not counted again.
    const isNewlyApplied = before !== undefined && before.phase !== "Ready" && before.configPhase !== "Applied";
    if (phase === "Ready" && isNewlyApplied && active !== undefined)
      this.#timeToReady.observe(Math.max(0, nowMs - Date.parse(active.metadata.creationTimestamp)) / 1000);
    this.#states.set(keyOf(ref), {
      labels: { namespace: ref.namespace ?? "", name: ref.name },
      phase,
      conditions,
      lastLoss,
      tls,
      backedUpMs:
        (lastBackup ?? spec?.backups) && spec?.primaries
          ? Date.parse(lastBackup?.time ?? ref.creationTimestamp)
          : undefined,
      schedule: schedule && !scheduleProblem(schedule) ? schedule : undefined,
      configPhase: active && phaseOf(active),
      operation: goesOn
        ? running
        : statusesWithNoOperation.includes(status)
          ? undefined
          : { name: status, revision, sinceMs: nowMs },
    });
  }

  forget(ref: ObjectRef): void {
    this.#states.delete(keyOf(ref));
  }
}
