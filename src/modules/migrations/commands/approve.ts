import type { Client } from "../../../kube/client/client.ts";
import { contentOf } from "../api/stored.ts";
import { titleOf } from "../api/workload.ts";
import { isApproved, withManualEntry } from "../history/entries.ts";
import { reportIfUpToDate } from "../history/record.ts";
import type { Observed } from "../observe/observe.ts";
import { applied, type Caller, changeState, type InterventionResult, nothingTo, storedState } from "./intervention.ts";

export async function approve(
  client: Client,
  observed: Observed,
  { user, nowMs }: Caller,
): Promise<InterventionResult> {
  const { workload, plan } = observed;
  if (plan.is === "invalid") return nothingTo("approve", plan.problem);
  if (plan.is === "off" || !plan.options.needsApproval)
    return nothingTo("approve", `${titleOf(workload)} does not ask for approval`);
  const { identity, image } = plan;
  if (reportIfUpToDate(plan, contentOf(observed.record)))
    return nothingTo("approve", `${identity.version} needs no migration`);
  const { history } = storedState(observed).value;
  if (isApproved(history, identity)) return applied(`The migration for ${image} is approved already.`);
  const message = `The migration for ${image} was approved by ${user}`;
  await changeState(client, observed, { history: withManualEntry(history, identity, "Approved", message, nowMs) });
  return applied(`Approved the migration for ${image}, and no other.`);
}
