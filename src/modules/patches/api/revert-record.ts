/** The stored format of a revert record: the fields that one Patch has changed on one target. */
import * as z from "zod/mini";
import type { Path } from "../../../formats/field-path.ts";
import type { Json } from "../../../formats/json.ts";
import { optionalValueSchema, pathSchema } from "../../../runtime/target-writes/revert-records.ts";

/** On a record's Secret. It names the Patch. */
export const ownerAnnotation = "keelson.dev/patch";

/** A value that may be absent. */
export interface OptionalValue {
  readonly value?: Json;
}

/** The entry that made a write, with the hash that its spec had then. */
export interface Author {
  readonly name: string;
  readonly hash: string;
}

export interface ChangedField {
  /** The entries that have written the field, or a part of it. */
  readonly authors: readonly Author[];
  readonly path: Path;
  /** The path for a report, with the keys that came from a source left out. */
  readonly shown: string;
  /** The value to restore. */
  readonly original: OptionalValue;
  readonly written: OptionalValue;
  /** The previous `written`. The record is saved before each write, which may then fail and leave this value. */
  readonly earlier?: OptionalValue;
  /** As in a `Change`. */
  readonly existed?: number;
  readonly index?: number;
}

const count = z.int().check(z.nonnegative());

export const recordSchema = z.object({
  fields: z.array(
    z.object({
      authors: z.array(z.object({ name: z.string(), hash: z.string() })),
      path: pathSchema,
      shown: z.string(),
      original: optionalValueSchema,
      written: optionalValueSchema,
      earlier: z.optional(optionalValueSchema),
      existed: z.optional(count),
      index: z.optional(count),
    }),
  ),
});
