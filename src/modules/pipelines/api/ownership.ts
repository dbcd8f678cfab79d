import type { Path } from "../../../formats/field-path.ts";
import type { Json } from "../../../formats/json.ts";

export type Digest = (value: Json | undefined) => string;

export interface OwnedField {
  readonly path: Path;
  readonly digest: string;
  /** Of what the server made of the value, if that differs. */
  readonly stored?: string;
  /** The value that it replaced, if there was one. */
  readonly original?: Json;
}

/** What a controller has written to an object. */
export interface Ownership {
  readonly type: "Updater" | "Patcher";
  readonly created: boolean;
  /** The digest of the whole row. */
  readonly row: string;
  readonly fields: readonly OwnedField[];
  /** Maps and lists that were there, empty, before we wrote in them. An empty selector is not an absent one. */
  readonly empties?: readonly Path[];
  /** What the server added beside our leaves. It goes with the last of them. */
  readonly defaults?: readonly OwnedField[];
  /** It was taken over because it agreed with the row, in these fields. No other value of its own is overwritten. */
  readonly agreed?: readonly Path[];
  /** It was taken over with no record of what it held, so it cannot be given back, and is let go as it is. */
  readonly letsGo?: boolean;
  /** Of the pipelines under which an Updater last had a row for it. */
  readonly revision?: string;
  /** The target's setting, kept for when its controller has been removed. */
  readonly retain?: boolean;
  /** It has no row, and has been kept. */
  readonly orphaned?: boolean;
  /** The created objects that it descends from, oldest first. */
  readonly ancestors?: readonly string[];
}

/** Whether `found` is what we wrote. */
export function holds({ digest: written, stored }: OwnedField, found: Json | undefined, digest: Digest): boolean {
  const seen = digest(found ?? null);
  return seen === written || (stored !== undefined && stored === (found == null ? digest(found) : seen));
}
