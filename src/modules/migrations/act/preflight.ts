/** Asks the server, by dry runs, whether it would allow writes that are still to come. */
import type { Client } from "../../../kube/client/client.ts";
import type { Job, Pod } from "../../../kube/objects/kinds.ts";
import type { GateMode } from "../api/gate.ts";
import { newReport } from "../api/report.ts";
import { contentOf } from "../api/stored.ts";
import { runEntryOf } from "../history/entries.ts";
import { recordAfter } from "../history/record.ts";
import type { Observed } from "../observe/observe.ts";
import type { StatusPublisher } from "./publish-status.ts";
import { removeGate } from "./remove-gate.ts";
import { saveRecord, saveState } from "./save-config-maps.ts";

const dryRun = { dryRun: true };

/** Throws the refusal if the outcome of `job` could not be recorded. */
export async function checkRecordable(client: Client, publisher: StatusPublisher, job: Job): Promise<void> {
  // A dry run takes up no quota, so the state has to exist before one can show that the record fits too.
  if (contentOf(publisher.observed.state) === undefined) {
    const report = newReport("Pending", "Preparing", "Checking that the migration's outcome can be recorded");
    await publisher.store({ step: { do: "wait" }, report });
  }
  const { observed } = publisher;
  if (observed.plan.is === "off") return;
  const record = recordAfter(runEntryOf({ object: job }), job.metadata.name, Date.now(), contentOf(observed.record));
  const checks = [checkState(client, observed), saveRecord(client, observed, observed.plan.profile, record, dryRun)];
  // Checked in a fixed order, so that the same refusal is reported each time.
  for (const check of await Promise.allSettled(checks)) if (check.status === "rejected") throw check.reason;
}

/** Throws the server's refusal, if that is why the gate has not released `pod`. */
export async function checkReleasable(
  client: Client,
  observed: Observed,
  pod: Pod,
  gate: GateMode | undefined,
): Promise<void> {
  if (gate !== "written" && gate !== "webhook") return;
  await checkState(client, observed);
  await removeGate(client, pod, dryRun);
}

async function checkState(client: Client, observed: Observed): Promise<void> {
  const state = contentOf(observed.state);
  if (state === undefined || observed.plan.is === "off") return;
  // An immutable ConfigMap accepts a write that changes no data.
  await saveState(client, observed, observed.plan.profile, { ...state, message: `${state.message} (dry run)` }, dryRun);
}
