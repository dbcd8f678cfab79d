import { readFileSync } from "node:fs";
import { isMap, isScalar, parseDocument, type YAMLMap } from "yaml";
import { inRepository } from "../common/paths.ts";
import { code, page, table } from "./markdown.ts";

const charts = {
  keelson: "As a subchart it also takes `enabled` and `global`. Any other value is refused.",
  "keelson-crds": "",
  redkey: "It also takes every other field of a [Redkey's spec](redkey.generated.md#spec).",
};

export function valuesReference(): string {
  const sections = Object.entries(charts).flatMap(([chart, remark]) => {
    const { contents } = parseDocument(readFileSync(inRepository(`charts/${chart}/values.yaml`), "utf8"));
    return [`## ${chart}`, remark, table(["Value", "Default", "Meaning"], rowsOf(contents as YAMLMap, ""))];
  });
  return page("Chart values", "OpenFGA's chart has [a page of its own](../openfga.md).", ...sections);
}

/** A value's meaning is the comment just above it, so one without a comment fails the generator. */
function rowsOf(map: YAMLMap, prefix: string): string[][] {
  return map.items.flatMap(({ key, value }, index) => {
    if (!isScalar(key)) return [];
    const name = `${prefix}${key.value}`;
    const comment = key.commentBefore ?? (index === 0 ? map.commentBefore : undefined);
    const meaning = comment?.split("\n\n").at(-1)?.replaceAll("\n", "").trim() ?? "";
    const inner = isMap(value) && value.items.length > 0 ? value : undefined;
    if (inner !== undefined && (inner.commentBefore || meaning === ""))
      return [...(meaning ? [[code(name), "", meaning]] : []), ...rowsOf(inner, `${name}.`)];
    if (meaning === "") throw new Error(`the value ${name} needs a comment`);
    const fallback = JSON.stringify(value);
    return [[code(name), fallback.length > 80 ? "see values.yaml" : code(fallback), meaning]];
  });
}
