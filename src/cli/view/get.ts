import type { JsonObject } from "../../formats/json.ts";
import { parseSelector } from "../../formats/selector.ts";
import { escapeControls } from "../../formats/text.ts";
import {
  cellsOf,
  chooseView,
  columnNames,
  shortName,
  type ViewEvent,
  type ViewName,
  type ViewQuery,
  type ViewReader,
  type ViewServerChoice,
  withViewReader,
} from "../../modules/pipelines/commands.ts";
import { type Format, printData, printObjects, printProgress, printTable, printText } from "../common/print.ts";

interface Flags extends ViewServerChoice {
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly selector?: string;
  readonly output?: Format;
  readonly watch?: boolean;
}

const headings = columnNames.map((name) => name.toUpperCase());
export async function get(
  kind: string | undefined,
  name: string | undefined,
  flags: Flags,
  stop?: AbortSignal,
): Promise<void> {
  const { selector, output, watch } = flags;
  if (kind === undefined && (watch || selector !== undefined)) throw new Error("--watch and --selector need a kind");
  if (name !== undefined && selector !== undefined) throw new Error("give either a name or --selector");
  if (name === "") throw new Error("the name is empty");
  parseSelector(selector ?? "");
  await withViewReader(flags, stop, async (reader) => {
    const views = await reader.views();
    if (kind === undefined) return printViews(views, output);
    const namespace = flags.allNamespaces ? undefined : (flags.namespace ?? reader.namespace);
    const query = { view: chooseView(kind, views), namespace, name, selector };
    if (!watch) return printOnce(reader, query, output);
    const onExpired = (): void => printProgress("Changes may have been missed; listing again.");
    return reader.watch(query, { onList: (objects) => startEvents(objects, output), onExpired }, stop);
  });
}

function printViews(views: readonly ViewName[], output: Format | undefined): void {
  if (output !== undefined) printData(views, output);
  else if (views.length === 0) printProgress("No Operator has a view.");
  else
    printTable([["NAME", "KIND", "APIVERSION"], ...views.map((view) => [shortName(view), view.kind, view.apiVersion])]);
}

async function printOnce(reader: ViewReader, query: ViewQuery, output: Format | undefined): Promise<void> {
  const { view, namespace, name } = query;
  if (name !== undefined && namespace !== undefined) {
    const object = await reader.get(query, name);
    if (output === undefined) printTable([headings, cellsOf(object)]);
    else printData(object, output);
    return;
  }
  const objects = await reader.list(query);
  if (objects.length === 0 && name !== undefined) throw new Error(`no namespace has a ${view.kind} ${name}`);
  if (output !== undefined) printObjects(objects, output);
  else if (objects.length > 0) printRows(objects.map(cellsOf), headings);
  if (objects.length === 0) {
    printProgress(
      `No ${view.kind} found${namespace === undefined ? "" : ` in namespace "${namespace}"; -A looks in all`}.`,
    );
  }
}

/** Prints `objects` as added, and returns the function that prints what follows. */
function startEvents(objects: readonly JsonObject[], output: Format | undefined): (event: ViewEvent) => void {
  if (output === undefined) {
    const rows = objects.map((object) => ["ADDED", ...cellsOf(object)]);
    const printRow = printRows(rows, ["EVENT".padEnd("MODIFIED".length), ...headings]);
    return ({ type, object }) => printRow([type, ...cellsOf(object)]);
  }
  const print = (event: ViewEvent): void => {
    if (output === "yaml") printText("---");
    printData(event, output);
  };
  for (const object of objects) print({ type: "ADDED", object });
  return print;
}

/** A table of any length, to which the function returned adds rows. Columns only ever widen. */
function printRows(rows: readonly (readonly string[])[], titles: readonly string[]): (row: readonly string[]) => void {
  const widths: number[] = [];
  const measure = (row: readonly string[]): string[] =>
    row.map((cell, column) => {
      const text = escapeControls(cell).replaceAll("\n", " ");
      widths[column] = Math.max(widths[column] ?? 0, text.length);
      return text;
    });
  const print = (cells: readonly string[]): void =>
    printText(cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("   "));
  for (const cells of [titles, ...rows].map(measure)) print(cells);
  return (row) => print(measure(row));
}
