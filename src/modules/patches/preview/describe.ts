import type { Change } from "../../../formats/patch/field-changes.ts";
import { isSecret } from "../../../kube/objects/secrets.ts";
import { describeChanges } from "../../../runtime/targets/describe-changes.ts";
import { describeTarget, type TargetRef, targetRefOf } from "../api/target.ts";
import type { Step } from "./preview-target.ts";

export function describeSkipped(ref: TargetRef, fields: readonly string[], title: string): string {
  const lines = fields.map((field) => `! ${field}: stays, as someone else has changed it since`);
  return [`${describeTarget(ref)} (${title}, revert skipped)`, ...lines].join("\n");
}

/** One write as text: a heading, then each changed field with `-` before its old value and `+` before its new. */
export function describeStep(
  step: Step & { readonly changes: readonly Change[] },
  title: string,
  showSecrets: boolean,
): string {
  const { entry, before, readSecret, changes } = step;
  const isMasked = !showSecrets && (readSecret || isSecret(before));
  const mayShow = (key: string): boolean => entry?.text.source.includes(key) ?? false;
  const body = describeChanges(changes, isMasked ? mayShow : undefined);
  const heading = `${describeTarget(targetRefOf(before))} (${title}, ${entry ? `entry ${entry.name}` : "revert"})`;
  return [heading, ...body].join("\n");
}
