import type { Json } from "../../../formats/json.ts";
import { toYaml } from "../../../formats/yaml.ts";
import { isSecret } from "../../../kube/secrets.ts";
import type { Change } from "../../../runtime/targets/changes.ts";
import { describePath } from "../../../runtime/targets/paths.ts";
import { describeTarget, type TargetRef, targetRefOf } from "../api/target.ts";
import type { Step } from "./try-on.ts";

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
  const lines = (sign: string, path: string, value: Json | undefined): string[] => {
    if (value === undefined) return [];
    if (isMasked) return [`${sign} ${path}: (hidden)`];
    const text = toYaml({ _: value }).slice(1).trimEnd();
    return `${path}${text}`.split("\n").map((line) => `${sign} ${line}`);
  };
  // A key, too, may have been made from a Secret's value.
  const mayShow = (key: string): boolean => !isMasked || (entry?.text.source.includes(key) ?? false);
  const body = changes.flatMap(({ path, before: old, after }) => {
    const shown = describePath(path, (key) => key === path[0] || mayShow(key));
    return [...lines("-", shown, old), ...lines("+", shown, after)];
  });
  const heading = `${describeTarget(targetRefOf(before))} (${title}, ${entry ? `entry ${entry.name}` : "revert"})`;
  return [heading, ...body].join("\n");
}
