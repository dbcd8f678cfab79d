/** What the operator would do next about a workload, by its own `decide`, once what is under way has ended. */
import type { Client } from "../../../kube/client/client.ts";
import { jobOrigin } from "../api/identity.ts";
import type { Report } from "../api/report.ts";
import { placeholderSettings } from "../api/settings.ts";
import { decide } from "../decide/decide.ts";
import { liveReader } from "../observe/object-reader.ts";
import type { Observed } from "../observe/observe.ts";
import { liveJobsOf } from "../observe/read.ts";
import { withRelated } from "../observe/related.ts";

export type Forecast =
  /** `waits` says what has to happen first. */
  | { readonly is: "runs"; readonly waits: readonly string[] }
  /** No Job starts: the report says why. */
  | { readonly is: "stays"; readonly report: Report | undefined };

/** The waits that end without anyone's help. */
const passingWaits = ["AwaitingMigration", "AwaitingWorkload", "AwaitingService", "AwaitingTurn", "EarlierPodRunning"];
const maxSteps = 5;

export async function foresee(start: Observed, client: Client, nowMs: number): Promise<Forecast> {
  const waits: string[] = [];
  let observed = start;
  for (let count = 0; count < maxSteps; count += 1) {
    const { plan, job, record, workload } = observed;
    const { step, report } = decide({ ...observed, heldPods: [] }, placeholderSettings, nowMs);
    if (step.do === "createJob") return { is: "runs", waits };
    if (report && passingWaits.includes(report.reason)) return { is: "runs", waits: [...waits, report.message] };
    if (step.do === "record" && record.is === "usable") {
      observed = { ...observed, record: { ...record, value: step.record ?? record.value }, job: undefined };
    } else {
      const isOfOther =
        job !== undefined && plan.is === "valid" && jobOrigin(job.object).identity.id !== plan.identity.id;
      const isBehind = isOfOther && ["JobRunning", "JobTerminating"].includes(report?.reason ?? "");
      if (!isBehind && !(step.do === "deleteJob" && report?.reason === "JobTerminating"))
        return { is: "stays", report };
      if (report?.reason === "JobRunning") waits.push(report.message);
      observed = { ...observed, job: undefined };
    }
    observed = await withRelated(observed, liveReader(client), (ids) =>
      liveJobsOf(client, workload.metadata.namespace, ids),
    );
  }
  throw new Error(`its migration is not decided after ${maxSteps} steps`);
}
