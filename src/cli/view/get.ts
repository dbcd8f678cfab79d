import { isJsonObject, type JsonObject } from "../../formats/json.ts";
import { parseSelector } from "../../formats/selector.ts";
import { escapeControls } from "../../formats/text.ts";
import { pause } from "../../kube/async/timing.ts";
import { hasCode } from "../../kube/errors.ts";
import {
  type ViewConnection,
  type ViewServerChoice,
  withViewServer,
} from "../../modules/pipelines/views/client/connection.ts";
import {
  chooseView,
  listViews,
  mapsAt,
  readDocument,
  readEvents,
  shortName,
  type ViewEvent,
  type ViewName,
} from "../../modules/pipelines/views/client/reader.ts";
import { cellsOf, columnNames } from "../../modules/pipelines/views/columns.ts";
import { type Format, printData, printObjects, printProgress, printTable, printText } from "../common/print.ts";

interface Flags extends ViewServerChoice {
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly selector?: string;
  readonly output?: Format;
  readonly watch?: boolean;
}

interface Wanted {
  readonly view: ViewName;
  /** Absent means every namespace; empty means none. */
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  readonly selector: string | undefined;
}

const headings = columnNames.map((name) => name.toUpperCase());
const relistAfterMs = 250;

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
  await withViewServer(flags, stop, async (connection) => {
    const views = await listViews(connection);
    if (kind === undefined) return printViews(views, output);
    const namespace = flags.allNamespaces ? undefined : (flags.namespace ?? connection.namespace);
    const wanted = { view: chooseView(kind, views), namespace, name, selector };
    return watch ? follow(connection, wanted, output, stop) : printOnce(connection, wanted, output);
  });
}

function printViews(views: readonly ViewName[], output: Format | undefined): void {
  if (output !== undefined) printData(views, output);
  else if (views.length === 0) printProgress("No Operator has a view.");
  else
    printTable([["NAME", "KIND", "APIVERSION"], ...views.map((view) => [shortName(view), view.kind, view.apiVersion])]);
}

async function printOnce(connection: ViewConnection, wanted: Wanted, output: Format | undefined): Promise<void> {
  const { view, namespace, name } = wanted;
  if (name !== undefined && namespace !== undefined) {
    const path = `${collectionPath(wanted)}/${encodeURIComponent(name)}`;
    const object = await readDocument(connection, path, `get ${shortName(view)}`);
    if (output === undefined) printTable([headings, cellsOf(object)]);
    else printData(object, output);
    return;
  }
  const objects = mapsAt(await readDocument(connection, selectingPath(wanted), `list ${shortName(view)}`), "items");
  if (objects.length === 0 && name !== undefined) throw new Error(`no namespace has a ${view.kind} ${name}`);
  if (output !== undefined) printObjects(objects, output);
  else if (objects.length > 0) printRows(objects.map(cellsOf), headings);
  if (objects.length === 0) {
    printProgress(
      `No ${view.kind} found${namespace === undefined ? "" : ` in namespace "${namespace}"; -A looks in all`}.`,
    );
  }
}

async function follow(
  connection: ViewConnection,
  wanted: Wanted,
  output: Format | undefined,
  stop: AbortSignal | undefined,
): Promise<void> {
  const action = `watch ${shortName(wanted.view)}`;
  while (!stop?.aborted) {
    const list = await readDocument(connection, selectingPath(wanted), action);
    const print = startEvents(mapsAt(list, "items"), output);
    let resourceVersion = versionOf(list);
    try {
      while (!stop?.aborted) {
        const path = selectingPath(wanted, { watch: "true", allowWatchBookmarks: "true", resourceVersion });
        for await (const event of readEvents(connection, path, action)) {
          resourceVersion = versionOf(event.object);
          if (event.type !== "BOOKMARK") print(event);
        }
      }
    } catch (error) {
      if (!hasCode(error, 410)) throw error;
      printProgress("Changes may have been missed; listing again.");
      await pause(relistAfterMs, stop);
    }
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

function collectionPath({ view, namespace }: Wanted): string {
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  return `/apis/${view.apiVersion}${scope}/${encodeURIComponent(view.resource)}`;
}

function selectingPath(wanted: Wanted, more: Readonly<Record<string, string>> = {}): string {
  const { namespace, name, selector = "" } = wanted;
  const fields = [
    ...(name === undefined ? [] : [`metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`]),
    ...(namespace === "" ? ["metadata.namespace="] : []),
  ];
  const query = new URLSearchParams({ labelSelector: selector, fieldSelector: fields.join(","), ...more });
  return `${collectionPath(wanted)}?${query}`;
}

function versionOf({ metadata }: JsonObject): string {
  return isJsonObject(metadata) ? String(metadata.resourceVersion) : "";
}
