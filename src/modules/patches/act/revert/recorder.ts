import { type Path, valueAt } from "../../../../formats/field-path.ts";
import { hashJson } from "../../../../formats/hash.ts";
import { canonicalJson, sameJson } from "../../../../formats/json.ts";
import { type Change, changesBetween, sameValue } from "../../../../formats/patch/field-changes.ts";
import type { MergeSchema } from "../../../../formats/patch/schema.ts";
import type { RecordHeader } from "../../../../runtime/targets/revert-records.ts";
import type { Entry } from "../../api/entry.ts";
import { asResult, Failure } from "../../api/failure.ts";
import { selects, targetRefOf } from "../../api/target.ts";
import { contentOf, predict, sameContent } from "../../decide/apply-in-memory.ts";
import { asStored, type Field, undo, withAdoptions, withWrite } from "../../decide/revert/changed-fields.ts";
import { isInQuestion, release } from "../../decide/revert/release-fields.ts";
import type { Subject, World } from "../../observe/object-reader.ts";
import type { OutputShare } from "../../plan/output-budget.ts";
import { draftFor } from "../../plan/plan-entry.ts";
import type { Writer } from "../target-writer.ts";
import type { Records } from "./record-store.ts";

export interface LedgerSurroundings {
  readonly records: Records;
  /** Kept between passes. It is set before a record is written, so a record may be missing but never unknown. */
  readonly memory: { recorded?: RecordHeader };
  /** Those whose kind, namespace and name take in the target. */
  readonly entries: readonly Entry[];
  /** Names of entries that cannot be parsed. */
  readonly invalid: readonly string[];
  readonly world: World;
  readonly writer: Writer;
  /** Told of fields that were to be restored, but that someone else has changed. */
  readonly onLeft: (fields: readonly Field[]) => void;
}

/** The revert record of one target, for the length of one pass. The record always changes before the target does. */
export class Ledger {
  readonly #surroundings: LedgerSurroundings;
  #fields: readonly Field[] | undefined;

  constructor(surroundings: LedgerSurroundings) {
    this.#surroundings = surroundings;
  }

  get hasRecord(): boolean {
    return this.#surroundings.memory.recorded !== undefined;
  }

  /** Drops the record of an object that is gone, or has been replaced by another of its name. */
  async forgetUnless(target: Subject | undefined): Promise<void> {
    const { recorded } = this.#surroundings.memory;
    if (recorded !== undefined && recorded.uid !== target?.metadata.uid) await this.#store(recorded, []);
  }

  /** Restores what the entries no longer ask for, and resolves to the target as that leaves it. */
  async rebase(target: Subject, share: OutputShare): Promise<Subject> {
    const { memory, entries, invalid, world, writer, onLeft } = this.#surroundings;
    const { recorded } = memory;
    const isSelected = entries.some(({ targets }) => selects(targets, target));
    if (recorded === undefined || (isSelected && recorded.basis === this.#basis(target))) return target;

    const fields = withAdoptions(await this.#load(recorded), target);
    const original = undo(target, fields).object as Subject;
    // One that selects the target only as it was has deselected it itself.
    const applying = entries.filter(({ targets }) => selects(targets, target) || selects(targets, original));
    const roster = { applying: applying.map(({ name, hash }) => ({ name, hash })), undecided: invalid };
    if (fields.length > 0 && !fields.some((field) => isInQuestion(field, roster))) {
      const basis = this.#basis(target);
      if (basis !== recorded.basis) await this.#store({ ...recorded, basis }, fields);
      return target;
    }
    const { result: wanted, failed } = await foresee(applying, original, world, share);
    const { result: next } = await foresee(applying, target, world, share);
    const schema = applying.length === 0 ? undefined : await mergeSchemaOf(target, world);
    const released = release(target, fields, {
      ...roster,
      undecided: [...invalid, ...failed],
      original,
      wanted,
      next,
      schema,
    });
    const restored = released.object as Subject;
    let [result, kept] = [target, released.fields];
    if (!sameContent(target, restored)) {
      const all = fields.map((field) => kept.find(({ path }) => path === field.path) ?? field);
      // With their old authors they stay in question, so a write that does not land is made again.
      const ahead = all.map((field, at) => ({ ...field, authors: fields[at]?.authors ?? field.authors }));
      if (!sameJson(ahead, fields)) await this.#store(recorded, ahead);
      world.signal?.throwIfAborted();
      result = await writer.rewrite(target, restored);
      // A default that came with a field of ours is put back by the server, and is still ours to take away.
      const isBack = ({ path, written, original }: Field): boolean =>
        kept.length > 0 &&
        applying.length > 0 &&
        sameValue(valueAt(result, path), written.value) &&
        !sameValue(written.value, original.value);
      const staying = all.flatMap((field) =>
        kept.includes(field) ? [field] : isBack(field) ? [{ ...field, authors: roster.applying }] : [],
      );
      kept = asStored(staying, restored, result);
    }
    if (released.left.length > 0) onLeft(released.left);
    const basis = failed.length > 0 ? "" : this.#basis(result);
    if (kept.length === 0 || basis !== recorded.basis || !sameJson(kept, fields))
      await this.#store({ ...recorded, basis }, kept);
    return result;
  }

  /** Makes a write after recording what its dry run changes. `ownPart` leaves out of a result what others added to it. */
  async record(
    entry: Entry,
    target: Subject,
    write: (dryRun: boolean) => Promise<Subject>,
    ownPart: (result: Subject) => Subject,
  ): Promise<Subject> {
    const { memory, world } = this.#surroundings;
    const rehearsed = ownPart(await write(true));
    if (sameContent(target, rehearsed)) return target;
    const head = memory.recorded ?? {
      target: targetRefOf(target),
      uid: target.metadata.uid,
      basis: this.#basis(target),
    };
    const earlier = await this.#load(head);
    const added = new Set(
      earlier.flatMap(({ path, original }) => (original.value === undefined ? canonicalJson(path) : [])),
    );
    const fieldsFor = async (result: Subject): Promise<Field[]> =>
      withWrite(earlier, {
        author: { name: entry.name, hash: entry.hash },
        template: entry.text.source,
        before: target,
        after: result,
        changes: await changesOf(target, result, world, (path) => added.has(canonicalJson(path))),
      });
    await this.#store(head, await fieldsFor(rehearsed));
    const result = await write(false);
    // What the server allocates, such as a port, differs from its dry run.
    const stored = ownPart(result);
    if (!sameContent(rehearsed, stored)) await this.#store(head, await fieldsFor(stored));
    return result;
  }

  #basis(target: Subject): string {
    const { entries, invalid } = this.#surroundings;
    return hashJson([entries.map(({ name, hash, targets }) => [name, hash, selects(targets, target)]), invalid], 16);
  }

  /** It asks even if no record is known, since a restore of etcd brings back records that were removed. */
  async #load(head: RecordHeader): Promise<readonly Field[]> {
    this.#fields ??= await this.#surroundings.records.load(head);
    return this.#fields;
  }

  async #store(head: RecordHeader, fields: readonly Field[]): Promise<void> {
    const { records, memory } = this.#surroundings;
    if (fields.length === 0) {
      await records.remove(head);
      memory.recorded = undefined;
    } else {
      memory.recorded ??= head;
      await records.save(head, fields);
      memory.recorded = head;
    }
    this.#fields = fields;
  }
}

/** What the entries would make of `object`, and which of them could not say. */
async function foresee(
  entries: readonly Entry[],
  object: Subject,
  world: World,
  share: OutputShare,
): Promise<{ result: Subject; failed: string[] }> {
  const failed: string[] = [];
  let result = object;
  for (const entry of entries) {
    const before = result;
    const after = await draftFor(entry, before, { world, share })
      .then((draft) => predict(before, draft, world))
      .catch(asResult);
    if (after instanceof Failure) failed.push(entry.name);
    else result = after;
  }
  return { result, failed };
}

export async function changesOf(
  before: Subject,
  after: Subject,
  world: World,
  isOwnItem?: (path: Path) => boolean,
): Promise<Change[]> {
  return changesBetween(contentOf(before), contentOf(after), await mergeSchemaOf(before, world), isOwnItem);
}

/** Where no schema is published, every list counts as one field. */
async function mergeSchemaOf(object: Subject, world: World): Promise<MergeSchema | undefined> {
  const schema = await world.schema(object).catch((error: unknown) => {
    if (error instanceof Failure && error.reason === "KindNotFound") return undefined;
    throw error;
  });
  return schema?.root;
}
