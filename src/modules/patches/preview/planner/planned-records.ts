import type { RecordHeader } from "../../../../runtime/target-writes/revert-records.ts";
import type { PatchRecords } from "../../act/revert/record-store.ts";
import type { ChangedField } from "../../api/revert-record.ts";
import { type TargetRef, targetId } from "../../api/target.ts";

/** A Patch's revert records in a plan. What is saved stays in memory, over the records that the cluster has. */
export class PlannedRecords implements PatchRecords {
  readonly #live: PatchRecords | undefined;
  readonly #headers = new Map<string, RecordHeader>();
  readonly #fields = new Map<string, readonly ChangedField[]>();

  /** `headers` are those of `live`. */
  constructor(live?: PatchRecords, headers: readonly RecordHeader[] = []) {
    this.#live = live;
    for (const header of headers) this.#headers.set(targetId(header.target), header);
  }

  get targets(): TargetRef[] {
    return [...this.#headers.values()].map(({ target }) => target);
  }

  headerOf(target: TargetRef): RecordHeader | undefined {
    return this.#headers.get(targetId(target));
  }

  async load(header: RecordHeader): Promise<readonly ChangedField[]> {
    const isStored = this.headerOf(header.target)?.uid === header.uid;
    return this.#fields.get(header.uid) ?? (isStored ? await this.#live?.load(header) : undefined) ?? [];
  }

  async save(header: RecordHeader, fields: readonly ChangedField[]): Promise<void> {
    this.#headers.set(targetId(header.target), header);
    this.#fields.set(header.uid, fields);
  }

  async remove(header: RecordHeader): Promise<void> {
    this.#headers.delete(targetId(header.target));
    this.#fields.delete(header.uid);
  }
}
