import { sameJson } from "../../formats/json.ts";
import { type Labels, matchesSelector } from "../../formats/selector.ts";
import { escapeControls, headBytes } from "../../formats/text.ts";
import type { Client } from "../../kube/client.ts";
import { ApiError, hasCode, ignoring } from "../../kube/errors.ts";
import { ConfigMap, Deployment, Job } from "../../kube/kinds.ts";
import { controlledBy } from "../../kube/objects.ts";
import type { Context } from "../../runtime/controller.ts";
import { done, type Outcome, retry } from "../../runtime/outcome.ts";
import { announce, conditionPatch } from "./announce.ts";
import { type Decision, jobToExpire } from "./decide.ts";
import type { Observed } from "./observe.ts";
import { adoptedByKey } from "./ownership.ts";
import type { Settings } from "./plan.ts";
import type { Profile } from "./profile.ts";
import { redact } from "./redact.ts";
import { contentOf, type Report, recordData, type Slot, stateData } from "./stored.ts";
import { childNames, type Workload } from "./workload.ts";

type Acting = Context & { onReport(report: Report): void };

/** Carries out a decision. The writes are ordered so that the process may die between any two. */
export async function act(
  observed: Observed,
  decision: Decision,
  settings: Settings,
  context: Acting,
): Promise<Outcome> {
  const { client, log } = context;
  const { workload } = observed;
  const { step } = decision;
  switch (step.do) {
    case "wait": {
      await publish(observed, decision, context);
      const job = jobToExpire(observed);
      if (job !== undefined) await expire(client, job, settings);
      return done(step.forMs);
    }
    case "record":
      // The record first: the history's entry is what says that this Job needs recording no more.
      await save(client, workload, step.profile, childNames(workload).record, observed.record, recordData(step.record));
      await publish(observed, decision, context);
      log.info({ job: step.record.jobName, version: step.record.version }, "migration recorded");
      return done(0);
    case "deleteJob":
      // A failure is noted while its Job still exists. Otherwise nothing may come between the live read and the delete,
      // since a container that starts meanwhile would be killed.
      if (decision.history !== undefined) await publish(observed, decision, context);
      await deleteJob(client, step.job);
      log.info({ job: step.job.metadata.name }, "Job deleted");
      if (decision.history === undefined) await publish(observed, decision, context);
      return done();
    case "createJob": {
      const created = await client.create(Job, step.job, { strict: true }).catch(asRefusal);
      if (created instanceof ApiError) {
        await publish(observed, { step, report: refusalReport(observed, created) }, context);
        return retry();
      }
      log.info({ job: created.metadata.name }, "Job created");
      await publish(observed, decision, context, created);
      return done();
    }
  }
}

/** Fails with 409 if the Job has changed since it was read. Without `Foreground`, its pod would be left running. */
export async function deleteJob(client: Client, { metadata }: Job): Promise<void> {
  const preconditions = { uid: metadata.uid, resourceVersion: metadata.resourceVersion };
  await client.delete(Job, metadata, { propagationPolicy: "Foreground", preconditions });
}

/** Validation, admission and quota say no to this Job; any other error says nothing about it. */
function asRefusal(error: unknown): ApiError {
  if (hasCode(error, 400, 403, 413, 422)) return error;
  throw error;
}

/** A refusal can be worded anew each time. Saving each wording would wake the workload and so defeat its back-off. */
function refusalReport({ workload, state }: Observed, refusal: ApiError): Report {
  const start = `The Job for generation ${workload.metadata.generation} was refused with HTTP ${refusal.code}: `;
  const stored = contentOf(state)?.message;
  const message = stored?.startsWith(start) ? stored : headBytes(start + escapeControls(redact(refusal.message)), 1024);
  return { phase: "Blocked", reason: "MigrationInvalid", message };
}

async function expire(client: Client, { metadata }: Job, { ttlSecondsAfterFinished }: Settings): Promise<void> {
  const patch = { metadata: { resourceVersion: metadata.resourceVersion }, spec: { ttlSecondsAfterFinished } };
  await client.patch(Job, metadata, "merge", patch).catch(ignoring(404));
}

async function publish(
  observed: Observed,
  decision: Decision,
  { client, notify, onReport }: Acting,
  created?: Job,
): Promise<void> {
  const { workload, plan } = observed;
  if (decision.report !== undefined) onReport(decision.report);
  const { state, notices } = announce(observed, decision, created);
  // Before the state, which is what would keep a restarted process from sending them.
  for (const notice of notices) notify(notice);
  if (state !== undefined && plan.is !== "off") {
    await save(client, workload, plan.profile, childNames(workload).state, observed.state, stateData(state));
  }
  const condition = conditionPatch(workload, decision, Date.now());
  if (condition !== undefined) {
    const patch = {
      metadata: { resourceVersion: workload.metadata.resourceVersion },
      status: { conditions: [condition] },
    };
    await client
      .patch(Deployment, workload.metadata, "strategic", patch, { subresource: "status" })
      .catch(ignoring(404));
  }
}

/** By create and update, not apply, because upstream's Role allows no more. Keys that are not ours are kept. */
async function save(
  client: Client,
  workload: Workload,
  { labels }: Profile,
  name: string,
  slot: Slot<unknown>,
  ours: Labels,
): Promise<void> {
  const { found } = slot;
  const owner = controlledBy(workload);
  if (found === undefined) {
    const metadata = { name, namespace: workload.metadata.namespace, labels, ownerReferences: [owner] };
    await client.create(ConfigMap, { metadata, data: ours });
    return;
  }
  const isOurs = contentOf(slot) !== undefined;
  const data = isOurs ? { ...found.data, ...ours } : ours;
  if (isOurs && sameJson(data, found.data) && matchesSelector({ matchLabels: labels }, found.metadata.labels)) return;
  const update = (changes: object): Promise<ConfigMap> => {
    const metadata = { ...found.metadata, labels: { ...found.metadata.labels, ...labels }, ...changes };
    return client.update(ConfigMap, { ...found, metadata, data });
  };
  if (isOurs) {
    await update({});
    return;
  }
  // Some clusters, OpenShift among them, let only those who may delete an object change its owner.
  const adopted = await update({ ownerReferences: [owner] }).catch(ignoring(403));
  if (adopted === undefined)
    await update({ annotations: { ...found.metadata.annotations, [adoptedByKey]: owner.uid } });
}
