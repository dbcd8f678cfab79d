import { parseJson, stringifyJson } from "../../formats/json.ts";
import { escapeControls } from "../../formats/text.ts";
import { toYaml } from "../../formats/yaml/to-yaml.ts";

export type Format = "json" | "yaml";

const colourCodes = { bold: 1, red: 31, green: 32, yellow: 33 } as const;
export type Colour = keyof typeof colourCodes;

/** Escapes control characters, and adds colour if stdout is a terminal that accepts it. */
export function paint(text: string, colour?: Colour): string {
  const { NO_COLOR, TERM } = process.env;
  const isWanted = colour !== undefined && process.stdout.isTTY && !NO_COLOR && TERM !== "dumb";
  return isWanted ? `\x1b[${colourCodes[colour]}m${escapeControls(text)}\x1b[0m` : escapeControls(text);
}

export function printText(text: string): void {
  process.stdout.write(`${escapeControls(text.trimEnd())}\n`);
}

export function printProgress(text: string): void {
  process.stderr.write(`${escapeControls(text)}\n`);
}

export function printData(value: unknown, format: Format): void {
  const compact = stringifyJson(value);
  printText(format === "yaml" ? toYaml(parseJson(compact)) : indentJson(compact));
}

/** Prints objects in a form that `kubectl apply` reads: YAML documents, or one JSON `List`. */
export function printObjects(objects: readonly unknown[], format: Format): void {
  if (format === "json") printData({ apiVersion: "v1", kind: "List", items: objects }, format);
  else if (objects.length > 0)
    printText(objects.map((object) => toYaml(parseJson(stringifyJson(object)))).join("---\n"));
}

/** Works on the text, so that large integers keep their digits. */
function indentJson(compact: string): string {
  let depth = 0;
  const newline = (): string => `\n${"  ".repeat(depth)}`;
  return compact.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (token.length > 1) return token;
    return token === ":" ? ": " : "}]".includes(token) ? newline() + token : token + newline();
  });
}

/** Prints aligned columns, with each cell on one line. `colourOf` is also called for the headings. */
export function printTable(
  rows: readonly (readonly string[])[],
  colourOf?: (cell: string, heading: string) => Colour | undefined,
): void {
  const cells = rows.map((row) => row.map((cell) => escapeControls(cell.replace(/\s*\n\s*/g, " "))));
  const [headings = []] = cells;
  const widths = headings.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const padded = (cell: string, column: number): string =>
    paint(cell, colourOf?.(cell, headings[column] ?? "")) +
    " ".repeat(Math.max(0, (widths[column] ?? 0) - cell.length));
  process.stdout.write(`${cells.map((row) => row.map(padded).join("   ").trimEnd()).join("\n")}\n`);
}

/** Indented `Label: text` lines. Text of several lines stays under its label, and an empty one is left out. */
export function printFields(fields: Readonly<Record<string, string | undefined>>): void {
  const width = Math.max(...Object.keys(fields).map((label) => label.length)) + 4;
  for (const [label, text] of Object.entries(fields))
    if (text) printText(`  ${label}:`.padEnd(width) + text.trim().replaceAll("\n", `\n${" ".repeat(width)}`));
}
