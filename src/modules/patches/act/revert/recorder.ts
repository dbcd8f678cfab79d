import { valueAt } from "../../../../formats/field-path.ts";
import { hashJson } from "../../../../formats/hash.ts";
import { canonicalJson, sameJson } from "../../../../formats/json.ts";
import { sameValue } from "../../../../formats/patch/field-changes.ts";
import type { RecordHeader } from "../../../../runtime/target-writes/revert-records.ts";
import type { Entry } from "../../api/entry.ts";
import { asFailure, Failure } from "../../api/failure.ts";
import type { Unstructured } from "../../api/object.ts";
import type { ChangedField } from "../../api/revert-record.ts";
import { selects, targetRefOf } from "../../api/target.ts";
import { sameContent } from "../../decide/content.ts";
import { undo, withRedeclaredOriginals, withStoredValues, withWrite } from "../../decide/revert/changed-fields.ts";
import { needsReview, releaseFields } from "../../decide/revert/release-fields.ts";
import type { ObjectReader } from "../../observe/object-reader.ts";
import type { OutputReservation } from "../../plan/output-budget.ts";
import { renderEntry } from "../../plan/plan-entry.ts";
import { changesOf, mergeSchemaOf, predict } from "../../plan/predict.ts";
import type { PatchRecords } from "./record-store.ts";

export interface RecorderOptions {
  readonly records: PatchRecords;
  /** Kept between reconciles. `recorded` is set before a record is saved, so no record exists without it. */
  readonly state: { recorded?: RecordHeader };
  /** Those whose kind, namespace and name match the target. */
  readonly entries: readonly Entry[];
  /** Names of entries that cannot be parsed. */
  readonly invalid: readonly string[];
  readonly reader: ObjectReader;
  readonly writer: { rewrite(target: Unstructured, wanted: Unstructured): Promise<Unstructured> };
  /** Called with the paths of fields that were to be restored, but that someone else has changed. */
  readonly onSkipped: (paths: readonly string[]) => void;
}

/** Keeps one target's revert record during one reconcile. The record is always saved before the target is written. */
export class RevertRecorder {
  readonly #options: RecorderOptions;
  #fields: readonly ChangedField[] | undefined;

  constructor(options: RecorderOptions) {
    this.#options = options;
  }

  get hasRecord(): boolean {
    return this.#options.state.recorded !== undefined;
  }

  /** Drops the record of an object that is gone, or has been replaced by another of its name. */
  async dropStaleRecord(target: Unstructured | undefined): Promise<void> {
    const { recorded } = this.#options.state;
    if (recorded !== undefined && recorded.uid !== target?.metadata.uid) await this.#store(recorded, []);
  }

  /** Restores what the entries no longer ask for, and resolves to the resulting target. */
  async revertUnwanted(target: Unstructured, reservation: OutputReservation): Promise<Unstructured> {
    const { state, entries, invalid, reader, writer, onSkipped } = this.#options;
    const { recorded } = state;
    const isSelected = entries.some(({ targets }) => selects(targets, target));
    if (recorded === undefined || (isSelected && recorded.basis === this.#basis(target))) return target;

    const fields = withRedeclaredOriginals(await this.#load(recorded), target);
    const original = undo(target, fields).object as Unstructured;
    // An entry that selects only the original has deselected the target by its own patch, and still applies.
    const applying = entries.filter(({ targets }) => selects(targets, target) || selects(targets, original));
    const current = { applying: applying.map(({ name, hash }) => ({ name, hash })), failing: invalid };
    if (fields.length > 0 && !fields.some((field) => needsReview(field, current))) {
      const basis = this.#basis(target);
      if (basis !== recorded.basis) await this.#store({ ...recorded, basis }, fields);
      return target;
    }
    const { result: wanted, failed } = await predictEntries(applying, original, reader, reservation);
    const { result: next } = await predictEntries(applying, target, reader, reservation);
    const schema = applying.length === 0 ? undefined : await mergeSchemaOf(target, reader);
    const released = releaseFields(target, fields, {
      ...current,
      failing: [...invalid, ...failed],
      original,
      wanted,
      next,
      schema,
    });
    const restored = released.object as Unstructured;
    let [result, kept] = [target, released.fields];
    if (!sameContent(target, restored)) {
      const all = fields.map((field) => kept.find(({ path }) => path === field.path) ?? field);
      // Saved with their old authors, the fields still need review, so the write is repeated if it fails.
      const pending = all.map((field, at) => ({ ...field, authors: fields[at]?.authors ?? field.authors }));
      if (!sameJson(pending, fields)) await this.#store(recorded, pending);
      reader.signal?.throwIfAborted();
      result = await writer.rewrite(target, restored);
      // The server puts back a default that came with a field of ours. It stays recorded, to be removed with that field.
      const isDefaultedAgain = ({ path, written, original }: ChangedField): boolean =>
        kept.length > 0 &&
        applying.length > 0 &&
        sameValue(valueAt(result, path), written.value) &&
        !sameValue(written.value, original.value);
      const staying = all.flatMap((field) =>
        kept.includes(field) ? [field] : isDefaultedAgain(field) ? [{ ...field, authors: current.applying }] : [],
      );
      kept = withStoredValues(staying, restored, result);
    }
    if (released.skipped.length > 0) onSkipped(released.skipped.map(({ shown }) => shown));
    const basis = failed.length > 0 ? "" : this.#basis(result);
    if (kept.length === 0 || basis !== recorded.basis || !sameJson(kept, fields))
      await this.#store({ ...recorded, basis }, kept);
    return result;
  }

  /** Makes a write after recording what its dry run changes. `ownPart` strips what webhooks added to a result. */
  async recordAndWrite(
    entry: Entry,
    target: Unstructured,
    write: (dryRun: boolean) => Promise<Unstructured>,
    ownPart: (result: Unstructured) => Unstructured,
  ): Promise<Unstructured> {
    const { state, reader } = this.#options;
    const predicted = ownPart(await write(true));
    if (sameContent(target, predicted)) return target;
    const header = state.recorded ?? {
      target: targetRefOf(target),
      uid: target.metadata.uid,
      basis: this.#basis(target),
    };
    const earlier = await this.#load(header);
    const added = new Set(
      earlier.flatMap(({ path, original }) => (original.value === undefined ? canonicalJson(path) : [])),
    );
    const fieldsFor = async (result: Unstructured): Promise<ChangedField[]> =>
      withWrite(earlier, {
        author: { name: entry.name, hash: entry.hash },
        template: entry.text.source,
        before: target,
        after: result,
        changes: await changesOf(target, result, reader, (path) => added.has(canonicalJson(path))),
      });
    await this.#store(header, await fieldsFor(predicted));
    const result = await write(false);
    // What the server allocates, such as a port, differs from its dry run.
    const stored = ownPart(result);
    if (!sameContent(predicted, stored)) await this.#store(header, await fieldsFor(stored));
    return result;
  }

  /** A hash of the entries, and of which select the target. While it is unchanged, there is nothing to revert. */
  #basis(target: Unstructured): string {
    const { entries, invalid } = this.#options;
    return hashJson([entries.map(({ name, hash, targets }) => [name, hash, selects(targets, target)]), invalid], 16);
  }

  /** It reads the Secret even if no record is known, since a restore of etcd brings back records that were removed. */
  async #load(header: RecordHeader): Promise<readonly ChangedField[]> {
    this.#fields ??= await this.#options.records.load(header);
    return this.#fields;
  }

  async #store(header: RecordHeader, fields: readonly ChangedField[]): Promise<void> {
    const { records, state } = this.#options;
    if (fields.length === 0) {
      await records.remove(header);
      state.recorded = undefined;
    } else {
      state.recorded ??= header;
      await records.save(header, fields);
      state.recorded = header;
    }
    this.#fields = fields;
  }
}

/** `object` with the entries applied in memory, and the names of those that failed. */
async function predictEntries(
  entries: readonly Entry[],
  object: Unstructured,
  reader: ObjectReader,
  reservation: OutputReservation,
): Promise<{ result: Unstructured; failed: string[] }> {
  const failed: string[] = [];
  let result = object;
  for (const entry of entries) {
    const before = result;
    const after = await renderEntry(entry, before, { reader, reservation })
      .then((patch) => predict(before, patch, reader))
      .catch(asFailure);
    if (after instanceof Failure) failed.push(entry.name);
    else result = after;
  }
  return { result, failed };
}
