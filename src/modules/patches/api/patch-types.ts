import type { Json } from "../../../formats/json.ts";

export const patchTypes = {
  "application/json-patch+json": "json",
  "application/merge-patch+json": "merge",
  "application/strategic-merge-patch+json": "strategic",
  "application/apply-patch+yaml": "apply",
} as const;
export type PatchType = (typeof patchTypes)[keyof typeof patchTypes];

/** A template's output, parsed. */
export interface RenderedPatch {
  readonly type: PatchType;
  readonly body: Json;
  /** The template's text. A key that appears in it did not come from a Secret, so messages may show that key. */
  readonly template: string;
}
