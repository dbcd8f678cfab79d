import { inParallel } from "../../../../kube/async/parallel.ts";
import { Namespace, ServiceAccount } from "../../../../kube/objects/kinds.ts";
import { idOf, idOfObject } from "../../../../runtime/overlay/objects.ts";
import type { Overlay } from "../../../../runtime/overlay/overlay.ts";
import { type Finding, type Ledger, plannedObjectOf, titleOf, type Write } from "../../../../runtime/plan/ledger.ts";
import { touches, writeToFooting } from "../../../../runtime/plan/watchers.ts";
import { SecretPatchRecords } from "../../act/revert/record-store.ts";
import { type Entries, parseEntries } from "../../api/entry.ts";
import { asFailure, Failure } from "../../api/failure.ts";
import { hasRevertPolicy, type Patch, revertFinalizer, serviceAccountOf } from "../../api/kind.ts";
import { describeTarget, matchesRef, selects, type TargetRef, targetId } from "../../api/target.ts";
import { listCandidates } from "../candidates.ts";
import { planTarget, readerOn } from "./plan-target.ts";
import { PlannedRecords } from "./planned-records.ts";
import { watcherOf } from "./watcher.ts";

/** The writes of one round, and the one among them that concerns the Patch as a whole, if any. */
interface Round {
  readonly byId: ReadonlyMap<string, Write>;
  readonly own: Write | undefined;
}

/** Follows one Patch through a plan. */
export class PatchPlan {
  readonly #ledger: Ledger;
  /** As it is today. */
  readonly #live: Patch | undefined;
  readonly #recordsNamespace: string | undefined;
  /** By target, and under "" for the Patch itself. A later round replaces what an earlier one found. */
  readonly #findings = new Map<string, readonly Finding[]>();
  #records: Promise<{ records: PlannedRecords; failure?: Failure }> | undefined;

  constructor(ledger: Ledger, live: Patch | undefined, recordsNamespace: string | undefined) {
    this.#ledger = ledger;
    this.#live = live;
    this.#recordsNamespace = recordsNamespace;
  }

  get findings(): Finding[] {
    return [...this.#findings.values()].flat();
  }

  /** `patch` is as the plan has it by now. With `isDeleted`, it is as it was last. */
  async answer(patch: Patch, isDeleted: boolean, byId: ReadonlyMap<string, Write>): Promise<void> {
    const writes = [...byId.values()];
    const watcher = watcherOf(patch);
    if (!byId.has(idOfObject(patch)) && (patch.spec?.suspend || (isDeleted && !this.#reverts(patch)))) return;
    const footing = (fork: Overlay): Promise<Write | undefined> =>
      writeToFooting(fork, watcher, serviceAccountOf(patch), writes);
    const own = byId.get(idOfObject(patch)) ?? (await this.#ledger.attempt(titleOf(watcher.object), footing));
    const cause = own ?? writes.find((write) => touches(watcher.reads, write));
    if (cause === undefined) return;

    const entries = parseEntries(isDeleted ? { ...patch, spec: {} } : patch);
    await this.#ledger.attempt(titleOf(watcher.object), async (fork) => {
      const obstacle = await this.#obstacle(fork, patch, isDeleted, cause);
      if (obstacle !== undefined) {
        if (own !== undefined) this.#findings.clear();
        return void (own && this.#findings.set("", [obstacle]));
      }
      const written = writes.flatMap((write) => this.#asTargets(write, entries));
      const isWhole = own !== undefined || writes.some((write) => touches(watcher.sources, write));
      const { refs, failures } = isWhole ? await this.#allTargets(fork, patch, entries) : { refs: [], failures: [] };
      if (own !== undefined) {
        const isEmpty = !isDeleted && entries.valid.length + entries.invalid.size === 0;
        const invalid = [...entries.invalid].map(([name, failure]) => failure.within(`entry ${name}`));
        const all = [
          ...(isEmpty ? [new Failure("InvalidSpec", "spec.patches has no entry")] : []),
          ...invalid,
          ...failures,
        ];
        this.#findings.set("", fork.isBlind ? [] : all.map((failure) => refusal(patch, failure, own)));
      }
      const targets = new Map([...refs, ...written].map((ref) => [targetId(ref), ref]));
      await inParallel([...targets.values()], (ref) => this.#answerFor(patch, entries, ref, { byId, own }), 16);
    });
  }

  #reverts(patch: Patch): boolean {
    return hasRevertPolicy(patch) && this.#live?.metadata.finalizers?.includes(revertFinalizer) === true;
  }

  /** Why the Patch does not run, if it does not. */
  async #obstacle(fork: Overlay, patch: Patch, isDeleted: boolean, cause: Write): Promise<Finding | undefined> {
    const by = plannedObjectOf(patch);
    const note = (severity: Finding["severity"], reason: string, text: string): Finding => {
      return { severity, reason, by, cause, summary: `${titleOf(by)} ${text}` };
    };
    if (isDeleted && !this.#reverts(patch)) return note("Change", "Retained", "leaves its targets as they are");
    if (patch.spec?.suspend && !isDeleted) return note("Attention", "Suspended", "is suspended, and writes nothing");
    const account = serviceAccountOf(patch);
    const isGone =
      fork.layer.find(Namespace, { name: account.namespace })?.object === undefined &&
      this.#ledger.writesTo(idOf(Namespace, { name: account.namespace })).length > 0;
    if (isGone) return note("Attention", "Retained", "goes with its namespace, and may leave its targets as they are");
    const failure = patch.spec?.suspend
      ? new Failure("Suspended", "spec.suspend is true")
      : (await fork.get(ServiceAccount, account)) === undefined &&
        new Failure("ServiceAccountNotFound", `there is no ServiceAccount ${account.namespace}/${account.name}`);
    return failure
      ? refusal(patch, isDeleted ? failure.within("cannot revert", "RevertBlocked") : failure, cause)
      : undefined;
  }

  #asTargets({ before, entry }: Write, { valid }: Entries): TargetRef[] {
    return valid.flatMap(({ targets }) => {
      const ref = { ...entry.ref, apiVersion: targets.apiVersion, kind: targets.kind };
      const isSelected = [before, entry.object].some((object) => object && selects(targets, object));
      return idOf(targets, ref) === idOf(entry.resource, ref) && matchesRef(targets, ref) && isSelected ? ref : [];
    });
  }

  async #allTargets(
    fork: Overlay,
    patch: Patch,
    { valid }: Entries,
  ): Promise<{ refs: TargetRef[]; failures: Failure[] }> {
    const [refs, failures] = [[...((await this.#recordsOf(patch))?.records.targets ?? [])], [] as Failure[]];
    for (const entry of valid) {
      const found = await listCandidates(entry, readerOn(fork, patch)).catch(asFailure);
      if (found instanceof Failure) failures.push(found.within(`entry ${entry.name}`));
      else refs.push(...found.map(({ ref }) => ref));
    }
    return { refs, failures };
  }

  async #answerFor(patch: Patch, entries: Entries, ref: TargetRef, { byId, own }: Round): Promise<void> {
    const ledger = this.#ledger;
    const by = plannedObjectOf(patch);
    const stored = await this.#recordsOf(patch);
    const onTarget = byId.get(idOf(ref, ref));
    if (stored?.failure && (own || (onTarget && isDeselecting(onTarget, entries))))
      ledger.gaps.add(`What ${titleOf(by)} gives back is unknown: ${stored.failure.text}`);
    await ledger.attempt(`what ${titleOf(by)} does to ${describeTarget(ref)}`, async (fork) => {
      const {
        failures,
        isRevert,
        skipped = [],
      } = await planTarget(readerOn(fork, patch), ref, entries, stored?.records);
      const read = [...fork.seen].flatMap((id) => byId.get(id) ?? []).find((write) => write !== onTarget);
      // A target that the Patch has just written is tried again, and that write is no reason for what is found then.
      const cause = (onTarget?.by && titleOf(onTarget.by) === titleOf(by) ? undefined : onTarget) ?? own ?? read;
      for (const entry of cause || onTarget ? fork.takeWritten() : [])
        ledger.commit(entry, { cause: cause ?? onTarget, by, givesBack: isRevert });
      if (cause === undefined) return;
      const known =
        failures.length > 0 && !ledger.writesTo(idOfObject(patch)).length ? await this.#failuresToday(ref) : [];
      const fresh = fork.isBlind ? [] : failures.filter(({ message }) => !known.includes(message));
      const object = plannedObjectOf({ resource: { ...ref, plural: "", namespaced: false }, ref });
      const summary = `${describeTarget(ref)} keeps fields of ${titleOf(by)}, as someone else has changed them since`;
      const kept: Finding = {
        severity: "Attention",
        reason: "RevertSkipped",
        object,
        by,
        summary,
        details: skipped,
        cause,
      };
      const findings = fresh.map((failure) => ({ ...refusal(patch, failure, cause), object }));
      this.#findings.set(targetId(ref), skipped.length > 0 ? [...findings, kept] : findings);
    });
  }

  /** A failure that is there without the change is not the change's doing. */
  async #failuresToday(ref: TargetRef): Promise<string[]> {
    if (this.#live === undefined) return [];
    const reader = readerOn(this.#ledger.overlay.baseline(), this.#live);
    const { failures } = await planTarget(reader, ref, parseEntries(this.#live), undefined);
    return failures.map(({ message }) => message);
  }

  #recordsOf(patch: Patch): Promise<{ records: PlannedRecords; failure?: Failure }> | undefined {
    if (!hasRevertPolicy(patch)) return undefined;
    const read = async (): Promise<{ records: PlannedRecords; failure?: Failure }> => {
      if (this.#live === undefined || !this.#reverts(patch)) return { records: new PlannedRecords() };
      const live = new SecretPatchRecords(this.#ledger.overlay.shared.live.client, this.#recordsNamespace, this.#live);
      const headers = await live.headers().catch(asFailure);
      return headers instanceof Failure
        ? { records: new PlannedRecords(), failure: headers }
        : { records: new PlannedRecords(live, headers) };
    };
    this.#records ??= read();
    return this.#records;
  }
}

function isDeselecting({ before, entry: { object } }: Write, { valid }: Entries): boolean {
  return valid.some(({ targets }) => before && object && selects(targets, before) && !selects(targets, object));
}

function refusal(patch: Patch, { reason, text }: Failure, cause: Write): Finding {
  const by = plannedObjectOf(patch);
  return {
    severity: "Refused",
    reason: "PatchFails",
    by,
    summary: `${titleOf(by)} fails with ${reason}`,
    details: [text],
    cause,
  };
}
