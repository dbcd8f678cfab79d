import type { Path } from "../../../formats/field-path.ts";
import type { Json } from "../../../formats/json.ts";

/** A short hash of a value. Annotations hold digests, never values. */
export type Digest = (value: Json | undefined) => string;

/** One field that a controller has written. */
export interface OwnedField {
  readonly path: Path;
  readonly digest: string;
  /** The digest of the value that the server stored, if that differs from the value sent. */
  readonly stored?: string;
  /** The value that this field overwrote. It is restored when the field is retracted. */
  readonly original?: Json;
}

/** What a controller has written to an object. */
export interface Ownership {
  readonly type: "Updater" | "Patcher";
  readonly created: boolean;
  /** The digest of the whole row. */
  readonly row: string;
  readonly fields: readonly OwnedField[];
  /**
   * Maps and lists that existed, empty, before we wrote in them. They stay on retraction: an empty selector differs
   * from none.
   */
  readonly empties?: readonly Path[];
  /** Defaults that the server added beside our fields. They are removed with the last of those fields. */
  readonly defaults?: readonly OwnedField[];
  /** If the object was taken over because it matched the row, the matching fields. Only they may be overwritten. */
  readonly agreed?: readonly Path[];
  /** The object was taken over without saving its values. Retraction leaves it as it is. */
  readonly letsGo?: boolean;
  /** The hash of the pipelines under which an Updater last had a row for the object. */
  readonly revision?: string;
  /** The target's `retain`, which is still needed after the controller has been removed from the spec. */
  readonly retain?: boolean;
  /** The object has lost its row and was kept. */
  readonly orphaned?: boolean;
  /** The chain of pipeline-created objects that this one was made from, oldest first. */
  readonly ancestors?: readonly string[];
}

/** Whether `found` is the value that we wrote, or the form in which the server stored it. */
export function hasOwnValue({ digest: written, stored }: OwnedField, found: Json | undefined, digest: Digest): boolean {
  const seen = digest(found ?? null);
  return seen === written || (stored !== undefined && stored === (found == null ? digest(found) : seen));
}
