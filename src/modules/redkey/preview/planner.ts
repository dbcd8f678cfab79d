/** The part of `keelson plan` that says what happens to a Redkey's servers and keys. */
import { sameJson } from "../../../formats/json.ts";
import { ignoring } from "../../../kube/errors.ts";
import { Secret } from "../../../kube/objects/kinds.ts";
import type { Overlay } from "../../../runtime/overlay/overlay.ts";
import {
  deletes,
  type Finding,
  type Ledger,
  type ObjectChange,
  plannedObjectOf,
  titleOf,
  type Write,
} from "../../../runtime/plan/ledger.ts";
import { type Install, installFor, notServed, type Planner } from "../../../runtime/plan/planner.ts";
import { Redkey } from "../api/kind.ts";
import { revisionSpecOf } from "../api/revision-spec.ts";
import { isDurable } from "../decide/common/spec-change.ts";
import { baseLabels } from "../manifests/labels.ts";
import { type Preview, preview } from "./preview.ts";
import { previewInputOf, secretNamesOf, secretProblemOf } from "./read-input.ts";

type Note = Pick<Finding, "severity" | "reason" | "summary" | "details">;

/** The kinds that Keelson or Kubernetes makes for a Redkey, and that a program is likely to watch. */
const madeKinds = ["StatefulSet", "Pod", "Service"];

export function redkeyPlanner(installs: readonly Install[]): Planner {
  return {
    async assess(ledger): Promise<void> {
      for (const change of ledger.changesOf(Redkey)) {
        const { before, after, writes, last } = change;
        const deletion = writes.find(deletes);
        if (before !== undefined && deletion !== undefined) note(ledger, deletion, noteOnDeletion(before));
        if (after === undefined) continue;
        if (installFor(installs, after.metadata.namespace))
          await assessChange(ledger, deletion ? { ...change, before: undefined } : change);
        else ledger.findings.add(notServed("redkey", last));
      }
      for (const change of ledger.changesOf(Secret))
        if (installFor(installs, change.last.entry.ref.namespace)) await assessSecret(ledger, change);
    },
  };
}

function note(ledger: Ledger, cause: Write, found: Note | undefined): void {
  if (found !== undefined) ledger.findings.add({ ...found, object: plannedObjectOf(cause.entry), cause });
}

function noteOnDeletion(redkey: Redkey): Note | undefined {
  const title = titleOf(plannedObjectOf(redkey));
  if (redkey.spec === undefined || redkey.spec.primaries === 0) return undefined;
  return isDurable(revisionSpecOf(redkey.spec, 0)) && !redkey.spec.deletePVC
    ? { severity: "Attention", reason: "RedkeyStops", summary: `${title} stops. Its keys are in its claims` }
    : { severity: "DataLoss", reason: "KeysLost", summary: `${title} loses every key` };
}

async function assessChange(ledger: Ledger, { before, after, writes }: ObjectChange<Redkey>): Promise<void> {
  const specOf = ({ entry }: Write): unknown => entry.object?.spec;
  const edits = writes.filter((write) => write.entry.object && !sameJson(write.before?.spec, specOf(write)));
  for (const write of edits) {
    const title = titleOf(plannedObjectOf(write.entry));
    const redkey = write.entry.object as unknown as Redkey;
    const found = await ledger.attempt(title, async ({ client }) =>
      preview(await previewInputOf(client, redkey, before, [])),
    );
    if (found === undefined) continue;
    if (write === edits.at(-1)) {
      for (const one of notesOn(title, found, before === undefined)) note(ledger, write, one);
    } else if (found.wipe !== "none" && !sameJson(specOf(write), after?.spec)) {
      // The operator may see this spec before a Patch or a pipeline has changed it again.
      const summary = `${title} may lose every key, before its spec is overwritten`;
      note(ledger, write, { severity: "DataLoss", reason: "KeysAtRisk", summary });
    }
    const { namespace, name } = redkey.metadata;
    const labels = { ...redkey.spec?.labels, ...baseLabels(name) };
    for (const kind of found.steps.length > 0 ? madeKinds : [])
      ledger.unforeseen.push({ kind, namespace, namePrefix: name, labels, cause: write });
  }
}

function notesOn(title: string, found: Preview, isNew: boolean): Note[] {
  const { steps, slotsToMove, restarts, wipe, refusal, unverified } = found;
  const details = steps.map((step, index) => `${index + 1}. ${step}`);
  const notes: Note[] = [];
  if (refusal)
    notes.push({
      severity: "Refused",
      reason: "RedkeyRefused",
      summary: `${title} refuses its spec`,
      details: [refusal],
    });
  if (unverified)
    notes.push({
      severity: "Unverified",
      reason: "RedkeyUnverified",
      summary: `${title} is not planned to its end`,
      details: [unverified],
    });
  if (wipe !== "none") {
    const [reason, summary] =
      wipe === "certain"
        ? ["KeysLost", `${title} loses every key`]
        : ["KeysAtRisk", `${title} loses every key if its pods have to be replaced after all`];
    return [...notes, { severity: "DataLoss", reason, summary, details }];
  }
  if (notes.length > 0) return notes.map((one) => ({ ...one, details: [...details, ...(one.details ?? [])] }));
  const work = [
    slotsToMove > 0 && `moves ${slotsToMove} slots`,
    restarts > 0 && `restarts ${restarts === 1 ? "1 pod" : `${restarts} pods`}`,
  ].filter(Boolean);
  const change = [work.join(", "), "keeps every key"].filter(Boolean).join(" and ");
  const summary = `${title} ${steps.length === 0 ? "changes nothing on its servers" : isNew ? "starts its servers" : change}`;
  return [{ severity: work.length > 0 ? "Attention" : "Change", reason: "RedkeySteps", summary, details }];
}

/** A Redkey follows the passwords and the certificate in its Secrets, with no edit of its own. */
async function assessSecret(ledger: Ledger, { before, after, last: cause }: ObjectChange<Secret>): Promise<void> {
  const { namespace, name } = cause.entry.ref;
  if (before === undefined || sameJson(before.data, after?.data)) return;
  await ledger.attempt(`the Redkeys in namespace ${namespace}`, async ({ client }: Overlay) => {
    for (const redkey of (await client.list(Redkey, { namespace }).catch(ignoring(404))) ?? []) {
      const { spec } = redkey;
      if (spec === undefined || spec.primaries === 0 || !secretNamesOf(spec).includes(name)) continue;
      const object = plannedObjectOf(redkey);
      const problem = await secretProblemOf(client, { ...redkey, spec }, []);
      const found: Note = problem
        ? {
            severity: "Refused",
            reason: "RedkeyRefused",
            summary: `${titleOf(object)} is blocked`,
            details: [problem.message],
          }
        : {
            severity: "Attention",
            reason: "RedkeySteps",
            summary: `${titleOf(object)} takes the Secret's new content, live`,
          };
      ledger.findings.add({ ...found, object, cause });
    }
  });
}
