/** What `keelson patch diff` finds, and the text for it. */
import type { Change } from "../../../formats/patch/field-changes.ts";
import { isSecret } from "../../../kube/objects/secrets.ts";
import { describeChanges } from "../../../runtime/targets/describe-changes.ts";
import type { AppliedWrite } from "../act/apply-entries.ts";
import type { Failure } from "../api/failure.ts";
import { describeTarget, type TargetRef, targetRefOf } from "../api/target.ts";

export type Finding =
  | ({ readonly type: "write"; readonly changes: readonly Change[] } & AppliedWrite)
  /** Fields that a revert would leave, as someone else has changed them. */
  | { readonly type: "skipped"; readonly ref: TargetRef; readonly paths: readonly string[] }
  | { readonly type: "failure"; readonly failure: Failure }
  | { readonly type: "note"; readonly text: string };

/** `title` names the Patch. Without `showSecrets`, values that may come from a Secret are hidden. */
export function describeFinding(finding: Finding, title: string, showSecrets: boolean): string {
  switch (finding.type) {
    case "write": {
      const { entry, before, readSecret, changes } = finding;
      const isMasked = !showSecrets && (readSecret || isSecret(before));
      const mayShow = (key: string): boolean => entry?.text.source.includes(key) ?? false;
      const heading = `${describeTarget(targetRefOf(before))} (${title}, ${entry ? `entry ${entry.name}` : "revert"})`;
      return [heading, ...describeChanges(changes, isMasked ? mayShow : undefined)].join("\n");
    }
    case "skipped": {
      const lines = finding.paths.map((path) => `! ${path}: stays, as someone else has changed it since`);
      return [`${describeTarget(finding.ref)} (${title}, revert skipped)`, ...lines].join("\n");
    }
    case "failure":
      return `${title}: ${showSecrets ? finding.failure.detail : finding.failure.message}`;
    case "note":
      return `${title}: ${finding.text}`;
  }
}
