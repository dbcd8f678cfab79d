/** What the controller would write for a Patch, by dry runs as its account. */
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import type { Change } from "../../../formats/patch/field-changes.ts";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import type { Client } from "../../../kube/client/client.ts";
import { hasCode, ignoring, UnavailableError } from "../../../kube/errors.ts";
import { ServiceAccount } from "../../../kube/objects/kinds.ts";
import { userOf } from "../../../kube/rbac/access-review.ts";
import type { RecordHeader } from "../../../runtime/targets/revert-records.ts";
import { Schemas } from "../../../runtime/targets/schemas.ts";
import { SecretRecords } from "../act/revert/record-store.ts";
import { changesOf, Ledger } from "../act/revert/recorder.ts";
import { Account, type Writer } from "../act/target-writer.ts";
import { type Entry, entriesOf } from "../api/entry.ts";
import { asResult, Failure } from "../api/failure.ts";
import { accountOf, Patch, revertFinalizer } from "../api/kind.ts";
import { refused } from "../api/request-failures.ts";
import {
  candidateQuery,
  covers,
  describeTarget,
  namedTarget,
  nominates,
  type TargetRef,
  targetId,
  targetRefOf,
} from "../api/target.ts";
import { contentOf } from "../decide/apply-in-memory.ts";
import type { Field } from "../decide/revert/changed-fields.ts";
import type { Subject } from "../observe/object-reader.ts";
import { type Step, type Trial, tryOn } from "./preview-target.ts";

export type Finding =
  | ({ readonly is: "write"; readonly changes: readonly Change[] } & Step)
  /** Fields that a revert would leave, as someone else has changed them. */
  | { readonly is: "skipped"; readonly ref: TargetRef; readonly fields: readonly string[] }
  | { readonly is: "failure"; readonly failure: Failure }
  | { readonly is: "note"; readonly text: string };

const maxConflicts = 5;

export async function* preview(patch: Patch, client: Client): AsyncGenerator<Finding> {
  const accountRef = accountOf(patch);
  // Whoever may not read accounts can still try one.
  const isMissing = await client.get(ServiceAccount, accountRef).then((found) => !found, ignoring(403));
  if (isMissing) {
    const text = `there is no ServiceAccount ${accountRef.namespace}/${accountRef.name}`;
    return yield { is: "failure", failure: new Failure("ServiceAccountNotFound", text) };
  }
  if (patch.spec?.suspend) yield { is: "note", text: "it is suspended; this is what it would write once resumed" };
  const account = new Account(client, new Schemas(client), userOf(accountRef));
  const isDeleted = patch.metadata.deletionTimestamp !== undefined;
  const { usable, invalid } = entriesOf(isDeleted ? { ...patch, spec: {} } : patch);
  if (usable.length + invalid.size === 0 && !isDeleted)
    yield { is: "failure", failure: new Failure("InvalidSpec", "spec.patches has no entry") };
  for (const [name, failure] of invalid) yield { is: "failure", failure: failure.within(`entry ${name}`) };

  const targets = new Map<string, { ref: TargetRef; namedBy?: Entry; recorded?: RecordHeader }>();
  for (const entry of usable) {
    const found = await nominate(entry, account, client).catch(asResult);
    if (found instanceof Failure) yield { is: "failure", failure: found.within(`entry ${entry.name}`) };
    else for (const one of found) targets.set(targetId(one.ref), { ...targets.get(targetId(one.ref)), ...one });
  }
  const records = await recordsOf(patch, client);
  const heads = (await records?.heads().catch(asResult)) ?? [];
  if (heads instanceof Failure) yield { is: "note", text: `what it would revert is not shown: ${heads.text}` };
  else
    for (const head of heads)
      targets.set(targetId(head.target), { ...targets.get(targetId(head.target)), ref: head.target, recorded: head });

  for (const { ref, namedBy, recorded } of targets.values()) {
    const entries = usable.filter((entry) => covers(entry.targets, ref));
    let skipped: readonly Field[] = [];
    const attempt = async (): Promise<Trial | undefined> => {
      skipped = [];
      const live = await account.get(ref);
      if (live === undefined) return undefined;
      const [writer, { world }] = [dryWriter(account, live), account];
      const ledger =
        records && recorded?.uid === live.metadata.uid
          ? new Ledger({
              records: {
                load: (head) => records.load(head),
                save: async () => undefined,
                remove: async () => undefined,
              },
              memory: { recorded },
              invalid: [...invalid.keys()],
              onLeft: (fields) => {
                skipped = fields;
              },
              entries,
              world,
              writer,
            })
          : undefined;
      return tryOn(live, entries, world, writer, ledger);
    };
    const trial = await despiteConflicts(attempt).catch(asResult);
    if (trial instanceof Failure) {
      yield { is: "failure", failure: trial.within(describeTarget(ref)) };
    } else if (trial !== undefined) {
      for (const step of trial.steps)
        yield { is: "write", ...step, changes: await changesOf(step.before, step.after, account.world) };
      for (const failure of trial.failures) yield { is: "failure", failure };
      if (skipped.length > 0) yield { is: "skipped", ref, fields: skipped.map(({ shown }) => shown) };
    } else if (namedBy !== undefined) {
      yield {
        is: "failure",
        failure: new Failure("TargetNotFound", `entry ${namedBy.name}: ${describeTarget(ref)} does not exist`),
      };
    }
  }
}

async function nominate(
  entry: Entry,
  account: Account,
  client: Client,
): Promise<{ ref: TargetRef; namedBy?: Entry }[]> {
  const resource = await account.world.resolve(entry.targets);
  const namespace = resource.namespaced ? entry.targets.namespace : undefined;
  const named = namedTarget(entry.targets, resource.namespaced);
  if (named !== undefined) return [{ ref: named, namedBy: entry }];
  const found = await client
    .with({ as: account.user })
    .list(resource, { ...candidateQuery(entry.targets), namespace, metadataOnly: true })
    .catch(refused({ user: account.user, verb: "list", resource, namespace }));
  return found.filter((object) => nominates(entry.targets, object)).map((object) => ({ ref: targetRefOf(object) }));
}

/** Those of the Patch of this name that is in the cluster now. */
async function recordsOf(patch: Patch, client: Client): Promise<SecretRecords | undefined> {
  if (patch.spec?.deletionPolicy !== "Revert") return undefined;
  const live = await client.get(Patch, patch.metadata).catch((error: unknown) => {
    if (!(error instanceof UnavailableError) && !hasCode(error, 403)) throw error;
  });
  return live?.metadata.finalizers?.includes(revertFinalizer) ? new SecretRecords(client, undefined, live) : undefined;
}

/** The server rehearses each write on the object as it is stored, so a later one must carry the earlier ones along. */
function dryWriter(account: Account, live: Subject): Writer {
  return {
    patch: (target, entry, plan) =>
      target === live
        ? account.patch(live, entry, plan, true)
        : account.rewrite(live, plan.predicted, true, plan.draft.template),
    rewrite: (_, wanted) => account.rewrite(live, wanted, true),
    handBack: async (target) => target,
    apply: async (target, entry, draft) => {
      const effect = mergePatchBetween(contentOf(live), contentOf(await account.apply(live, entry, draft, true)));
      return applyMergePatch(target, effect) as Subject;
    },
  };
}

async function despiteConflicts<T>(attempt: () => Promise<T>): Promise<T> {
  for (let conflicts = 0; ; conflicts += 1) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      if (conflicts >= maxConflicts)
        throw new Failure("Contested", "it changes faster than a patch can be tried on it");
    }
  }
}
