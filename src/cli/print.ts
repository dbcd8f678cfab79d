import { parseJson, stringifyJson } from "../formats/json.ts";
import { escapeControls } from "../formats/text.ts";
import { toYaml } from "../formats/yaml.ts";

export type Format = "json" | "yaml";

export function printText(text: string): void {
  process.stdout.write(`${escapeControls(text.trimEnd())}\n`);
}

export function printProgress(text: string): void {
  process.stderr.write(`${escapeControls(text)}\n`);
}

export function printData(value: unknown, format: Format): void {
  const compact = stringifyJson(value);
  printText(format === "yaml" ? toYaml(parseJson(compact)) : indented(compact));
}

/** As kubectl takes them back: YAML documents, or one JSON `List`. */
export function printObjects(objects: readonly unknown[], format: Format): void {
  if (format === "json") printData({ apiVersion: "v1", kind: "List", items: objects }, format);
  else if (objects.length > 0)
    printText(objects.map((object) => toYaml(parseJson(stringifyJson(object)))).join("---\n"));
}

/** Works on the text, so that large integers keep their digits. */
function indented(compact: string): string {
  let depth = 0;
  const newline = (): string => `\n${"  ".repeat(depth)}`;
  return compact.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (token.length > 1) return token;
    return token === ":" ? ": " : "}]".includes(token) ? newline() + token : token + newline();
  });
}

/** Aligned columns. A cell of several lines is put on one. */
export function printTable(rows: readonly (readonly string[])[]): void {
  const cells = rows.map((row) => row.map((cell) => escapeControls(cell.replace(/\s*\n\s*/g, " "))));
  const width = (column: number): number => Math.max(...cells.map((row) => row[column]?.length ?? 0));
  const widths = (cells[0] ?? []).map((_, column) => width(column));
  printText(
    cells
      .map((row) =>
        row
          .map((cell, column) => cell.padEnd(widths[column] ?? 0))
          .join("   ")
          .trimEnd(),
      )
      .join("\n"),
  );
}
