/** `keelson patch diff`: what the controller would write for a Patch, found by dry runs as its ServiceAccount. */

import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import type { Change } from "../../../formats/patch/field-changes.ts";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import type { Client } from "../../../kube/client/client.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { hasCode, ignoring, UnavailableError } from "../../../kube/errors.ts";
import { ServiceAccount } from "../../../kube/objects/kinds.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { isSecret } from "../../../kube/objects/secrets.ts";
import { serviceAccountUsername } from "../../../kube/rbac/access-review.ts";
import { describeChanges } from "../../../runtime/target-writes/describe-changes.ts";
import type { RecordHeader } from "../../../runtime/target-writes/revert-records.ts";
import { Schemas } from "../../../runtime/target-writes/schemas.ts";
import type { AppliedWrite } from "../act/apply-entries.ts";
import { type PatchRecords, SecretPatchRecords } from "../act/revert/record-store.ts";
import { RevertRecorder } from "../act/revert/recorder.ts";
import { ClusterWriter, type TargetWriter } from "../act/target-writer.ts";
import { type Entries, parseEntries } from "../api/entry.ts";
import { asFailure, Failure } from "../api/failure.ts";
import { hasRevertPolicy, Patch, revertFinalizer, serviceAccountOf } from "../api/kind.ts";
import type { Unstructured } from "../api/object.ts";
import { describeTarget, matchesRef, type TargetRef, targetId, targetRefOf } from "../api/target.ts";
import { type Manifest, requirePatchesIn } from "../commands/manifests.ts";
import { contentOf } from "../decide/content.ts";
import { type ClusterReader, clusterReader, readTarget } from "../observe/cluster-reader.ts";
import { changesOf } from "../plan/predict.ts";
import { type Candidate, listCandidates } from "./candidates.ts";
import { previewTarget, type TargetPreview } from "./preview-target.ts";

type Finding =
  | ({ readonly type: "write"; readonly changes: readonly Change[] } & AppliedWrite)
  /** Fields that a revert would leave, as someone else has changed them. */
  | { readonly type: "skipped"; readonly ref: TargetRef; readonly paths: readonly string[] }
  | { readonly type: "failure"; readonly failure: Failure }
  | { readonly type: "note"; readonly text: string };

interface DiffOptions {
  readonly namespace: string;
  /** A Patch in the cluster. Without it, the Patches are taken from `manifests`. */
  readonly name: string | undefined;
  readonly manifests: readonly Manifest[];
  readonly showSecrets: boolean;
}

interface RecordedCandidate extends Candidate {
  readonly recorded?: RecordHeader;
}

interface DiffContext extends Entries {
  readonly reader: ClusterReader;
  readonly records: PatchRecords | undefined;
}

const maxAttempts = 6;

export async function* diffPatches(
  client: Client,
  { namespace, name, manifests, showSecrets }: DiffOptions,
): AsyncGenerator<{ type: Finding["type"]; text: string }> {
  const live = name === undefined ? undefined : await client.get(Patch, { namespace, name });
  if (name !== undefined && live === undefined) throw new Error(`there is no Patch ${namespace}/${name}`);
  for (const patch of live ? [live] : requirePatchesIn(manifests, namespace)) {
    for await (const finding of findChanges(patch, client))
      yield { type: finding.type, text: describeFinding(finding, `Patch ${keyOf(patch.metadata)}`, showSecrets) };
  }
}

async function* findChanges(patch: Patch, client: Client): AsyncGenerator<Finding> {
  const account = serviceAccountOf(patch);
  // A user who may not read ServiceAccounts may still be allowed to impersonate this one.
  const isMissing = await client.get(ServiceAccount, account).then((found) => !found, ignoring(403));
  if (isMissing) {
    const text = `there is no ServiceAccount ${account.namespace}/${account.name}`;
    return yield failed(new Failure("ServiceAccountNotFound", text));
  }
  if (patch.spec?.suspend) yield { type: "note", text: "it is suspended; this is what it would write once resumed" };
  const reader = clusterReader(client, new Schemas(client), serviceAccountUsername(account));
  const isDeleted = patch.metadata.deletionTimestamp !== undefined;
  const { valid, invalid } = parseEntries(isDeleted ? { ...patch, spec: {} } : patch);
  if (valid.length + invalid.size === 0 && !isDeleted)
    yield failed(new Failure("InvalidSpec", "spec.patches has no entry"));
  for (const [name, failure] of invalid) yield failed(failure.within(`entry ${name}`));

  const candidates = new Map<string, RecordedCandidate>();
  const add = (candidate: RecordedCandidate): void => {
    const id = targetId(candidate.ref);
    candidates.set(id, { ...candidates.get(id), ...candidate });
  };
  for (const entry of valid) {
    const found = await listCandidates(entry, reader).catch(asFailure);
    if (found instanceof Failure) yield failed(found.within(`entry ${entry.name}`));
    else found.forEach(add);
  }
  const records = await liveRecordsOf(patch, client);
  const headers = (await records?.headers().catch(asFailure)) ?? [];
  if (headers instanceof Failure) yield { type: "note", text: `what it would revert is not shown: ${headers.text}` };
  else for (const header of headers) add({ ref: header.target, recorded: header });

  for (const candidate of candidates.values()) yield* diffTarget(candidate, { valid, invalid, reader, records });
}

async function* diffTarget(candidate: RecordedCandidate, context: DiffContext): AsyncGenerator<Finding> {
  const { ref, namedBy } = candidate;
  const preview = await retryingConflicts(maxAttempts, () => dryRun(candidate, context)).catch((error: unknown) =>
    hasCode(error, 409)
      ? new Failure("Contested", "it changes faster than a patch can be tried on it")
      : asFailure(error),
  );
  if (preview instanceof Failure) {
    yield failed(preview.within(describeTarget(ref)));
  } else if (preview !== undefined) {
    for (const write of preview.writes)
      yield { type: "write", ...write, changes: await changesOf(write.before, write.after, context.reader) };
    yield* preview.failures.map(failed);
    if (preview.skipped.length > 0) yield { type: "skipped", ref, paths: preview.skipped };
  } else if (namedBy !== undefined) {
    yield failed(new Failure("TargetNotFound", `entry ${namedBy.name}: ${describeTarget(ref)} does not exist`));
  }
}

/** Resolves to `undefined` if the object does not exist. */
async function dryRun(
  { ref, recorded }: RecordedCandidate,
  { valid, invalid, reader, records }: DiffContext,
): Promise<(TargetPreview & { readonly skipped: readonly string[] }) | undefined> {
  const live = await readTarget(reader, ref);
  if (live === undefined) return undefined;
  const entries = valid.filter((entry) => matchesRef(entry.targets, ref));
  const context = { entries, reader, writer: dryRunWriter(new ClusterWriter(reader), live) };
  const skipped: string[] = [];
  const recorder =
    records && recorded?.uid === live.metadata.uid
      ? new RevertRecorder({
          ...context,
          records: { load: (header) => records.load(header), save: async () => {}, remove: async () => {} },
          state: { recorded },
          invalid: [...invalid.keys()],
          onSkipped: (paths) => skipped.push(...paths),
        })
      : undefined;
  return { ...(await previewTarget(live, { ...context, recorder })), skipped };
}

function failed(failure: Failure): Finding {
  return { type: "failure", failure };
}

/** The revert records of the Patch that has this name in the cluster now. */
async function liveRecordsOf(patch: Patch, client: Client): Promise<SecretPatchRecords | undefined> {
  if (!hasRevertPolicy(patch)) return undefined;
  const live = await client.get(Patch, patch.metadata).catch((error: unknown) => {
    if (!(error instanceof UnavailableError) && !hasCode(error, 403)) throw error;
  });
  if (!live?.metadata.finalizers?.includes(revertFinalizer)) return undefined;
  return new SecretPatchRecords(client, undefined, live);
}

/** The server runs each dry run on the stored object, so a later write must include the effect of the earlier ones. */
function dryRunWriter(writer: ClusterWriter, live: Unstructured): TargetWriter {
  return {
    patch: (target, entry, plan) =>
      target === live
        ? writer.patch(live, entry, plan, true)
        : writer.rewrite(live, plan.predicted, true, plan.patch.template),
    rewrite: (_, wanted) => writer.rewrite(live, wanted, true),
    handBack: async (target) => target,
    apply: async (target, entry, patch) => {
      const effect = mergePatchBetween(contentOf(live), contentOf(await writer.apply(live, entry, patch, true)));
      return applyMergePatch(target, effect) as Unstructured;
    },
  };
}

/** `title` names the Patch. Without `showSecrets`, values that may come from a Secret are hidden. */
function describeFinding(finding: Finding, title: string, showSecrets: boolean): string {
  switch (finding.type) {
    case "write": {
      const { entry, before, readSecret, changes } = finding;
      const isMasked = !showSecrets && (readSecret || isSecret(before));
      const mayShow = (key: string): boolean => entry?.text.source.includes(key) ?? false;
      const heading = `${describeTarget(targetRefOf(before))} (${title}, ${entry ? `entry ${entry.name}` : "revert"})`;
      return [heading, ...describeChanges(changes, isMasked ? mayShow : undefined)].join("\n");
    }
    case "skipped": {
      const lines = finding.paths.map((path) => `! ${path}: stays, as someone else has changed it since`);
      return [`${describeTarget(finding.ref)} (${title}, revert skipped)`, ...lines].join("\n");
    }
    case "failure":
      return `${title}: ${showSecrets ? finding.failure.detail : finding.failure.message}`;
    case "note":
      return `${title}: ${finding.text}`;
  }
}
