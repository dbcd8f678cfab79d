import { headBytes } from "../../text.ts";
import { PatchError, type PatchErrorKind } from "../errors.ts";
import type { MergeSchema } from "../schema.ts";

/** The field that a strategic merge is working on. A list and its items share one position. */
export interface Position {
  readonly schema: MergeSchema | undefined;
  readonly custom: boolean;
  /** Field names only: the merge key of an item is a value, and must stay out of messages. */
  readonly path: string;
}

export function descend({ schema, custom, path }: Position, field: string): Position {
  return { schema: schema?.field(field), custom, path: path === "" ? field : `${path}.${field}` };
}

export function refuse({ path }: Position, problem: string, kind: PatchErrorKind = "malformed"): never {
  throw new PatchError(kind, path === "" ? problem : `${headBytes(path, 200)}: ${problem}`);
}
