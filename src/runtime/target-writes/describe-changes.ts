import { describePath } from "../../formats/field-path.ts";
import type { Json } from "../../formats/json.ts";
import type { Change } from "../../formats/patch/field-changes.ts";
import { toYaml } from "../../formats/yaml/to-yaml.ts";

/**
 * Each changed field, with `-` before its old value and `+` before its new. With `mayShow`, values are hidden, and so is
 * each key that it refuses, since a key too may have been made from a Secret's value.
 */
export function describeChanges(changes: readonly Change[], mayShow?: (key: string) => boolean): string[] {
  const lines = (sign: string, path: string, value: Json | undefined): string[] => {
    if (value === undefined) return [];
    if (mayShow !== undefined) return [`${sign} ${path}: (hidden)`];
    const text = toYaml({ _: value }).slice(1).trimEnd();
    return `${path}${text}`.split("\n").map((line) => `${sign} ${line}`);
  };
  return changes.flatMap(({ path, before, after }) => {
    const shown = describePath(path, mayShow && ((key) => key === path[0] || mayShow(key)));
    return [...lines("-", shown, before), ...lines("+", shown, after)];
  });
}
