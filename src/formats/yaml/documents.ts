/** Reads the documents of a file: splits it, applies the limits for files, and explains common mistakes. */
import { bytesPerAliasedValue, maxAliasBytes, maxYamlValues } from "../file-limits.ts";
import type { Json } from "../json.ts";
import { Composer, type ReadOptions } from "./compose.ts";
import { Cursor } from "./cursor.ts";
import { positionAt, YamlError, YamlLimitError } from "./errors.ts";
import { readLeadingJson } from "./json-stream.ts";
import { readDocument, refuseUnprintable } from "./read.ts";
import { kubectlNumber } from "./resolve.ts";

export interface Document {
  readonly value: Json;
  /** Where the value starts. */
  readonly line: number;
}

type FileOptions = Partial<Pick<ReadOptions, "duplicateKeys" | "toNumber">>;

const afterDocument = "text after the end of the document; check the indentation, or put --- before it";
const badLineEnd = "kubectl separates documents only at lines that end with LF or CRLF";

/**
 * The documents of a manifest file, but for the empty ones. Like kubectl, this reads JSON for as long as it can,
 * then cuts the rest at each `---` line and reads each part alone. It refuses what kubectl would silently drop.
 * Throws only `YamlError`.
 */
export function readManifestDocuments(file: string): Document[] {
  const text = file.replace(/^\ufeff/, "");
  const { documents, end } = readLeadingJson(text);
  const jsonObjects = documents.length;
  const { rest, firstLine } = jsonObjects === 0 ? { rest: text, firstLine: 1 } : textAfter(text, end);
  const reader = new FileReader({});
  for (const { part, line } of splitAtSeparators(rest, firstLine))
    documents.push(...readManifestPart(reader, part, line));
  if (jsonObjects > 1 && rest.trim() !== "")
    throw new YamlError(firstLine, 1, "only JSON may follow several JSON objects; put --- between them");
  return documents;
}

/** The text after the JSON that ends at `end`. It starts on the next line, unless more follows on the same one. */
function textAfter(text: string, end: number): { rest: string; firstLine: number } {
  const [line, column] = positionAt(text, end);
  const rest = text.slice(end);
  const [space = "", lineEnd] = /^[ \t\r]*(\n)?/.exec(rest) ?? [];
  if (lineEnd !== undefined || space === rest) return { rest: rest.slice(space.length), firstLine: line + 1 };
  if (space.includes("\r")) throw new YamlError(line, column, badLineEnd);
  return { rest: " ".repeat(column - 1) + rest, firstLine: line };
}

/**
 * The documents of a file that is not a manifest, such as a kubeconfig, but for the empty ones. Go reads such a file
 * without cutting it first, so it may have directives, and text after a `---`. Throws only `YamlError`.
 */
export function readConfigDocuments(text: string, options: FileOptions = {}): Json[] {
  const reader = new FileReader(options);
  return reader.withCursor(text.replace(/(?<=[\r\n])\ufeff/g, ""), 1, (cursor) => {
    const values: Json[] = [];
    while (cursor.peek() !== "") {
      const { value } = reader.readNext(cursor);
      if (value !== null) values.push(value);
      if (!cursor.atDocumentBoundary() && !cursor.atDirective()) cursor.fail(afterDocument);
    }
    return values;
  });
}

/** Follows `YAMLReader` of k8s.io/apimachinery, which knows no YAML: any line that starts with `---` is a separator. */
function* splitAtSeparators(text: string, firstLine: number): Generator<{ part: string; line: number }> {
  let [start, line] = [0, firstLine];
  for (const { 0: separator, 1: rest = "", index } of text.matchAll(/(?<=^|\n)---([^\n]*)\n?/g)) {
    const part = text.slice(start, index);
    // A separator with nothing before it stays in the next part, and is read there as YAML.
    const staysInPart = part === "";
    if (!staysInPart) yield { part, line };
    const separatorLine = line + countLineEnds(part);
    if (/\r[^\r]/.test(rest)) throw new YamlError(separatorLine, 1, badLineEnd);
    if (/^\s*[^\s#]/.test(rest)) throw new YamlError(separatorLine, 1, "only a comment may follow --- on its line");
    if (!staysInPart) [start, line] = [index + separator.length, separatorLine + countLineEnds(separator)];
  }
  yield { part: text.slice(start), line };
}

function countLineEnds(text: string): number {
  const lineEnd = /\r\n?|\n/g;
  let count = 0;
  while (lineEnd.test(text)) count += 1;
  return count;
}

function readManifestPart(reader: FileReader, part: string, firstLine: number): Document[] {
  // kubectl ends every line with LF, also the last, which shows in a block scalar at the end of a file.
  const text = part.replaceAll("\r\n", "\n") + (part.endsWith("\n") ? "" : "\n");
  return reader.withCursor(text, firstLine, (cursor) => {
    const refuseDirective = (): void => {
      if (cursor.atDirective()) cursor.fail("a manifest cannot have a directive such as %YAML; remove this line");
    };
    const mark = cursor.text.indexOf("\n\ufeff");
    if (mark !== -1) cursor.fail("a byte-order mark in the middle of the file; remove it", mark + 1);
    cursor.skipSpace("inLine");
    refuseDirective();
    const { value, offset } = reader.readNext(cursor);
    refuseDirective();
    if (cursor.peek() !== "") cursor.fail(cursor.atMarker("---") ? badLineEnd : afterDocument);
    return value === null ? [] : [{ value, line: firstLine - 1 + positionAt(cursor.text, offset)[0] }];
  });
}

/** Reads the documents of one file, which share one limit on the expansion of aliases. */
class FileReader {
  readonly #options: ReadOptions;
  #expandedBytes = 0;
  #needsCounting = false;

  constructor({ duplicateKeys = "refuse", toNumber = kubectlNumber }: FileOptions) {
    const limits = { maxCount: Number.POSITIVE_INFINITY, maxBytes: maxAliasBytes, bytesPerValue: bytesPerAliasedValue };
    // Without copies, a file that expands past the limit is refused in no more memory than its text takes.
    this.#options = { duplicateKeys, toNumber, aliases: { ...limits, areCopies: false } };
  }

  /** Runs `read` on text that starts at `firstLine` of its file, and words any error for the file's author. */
  withCursor<T>(text: string, firstLine: number, read: (cursor: Cursor) => T): T {
    const cursor = new Cursor(text);
    this.#needsCounting = mayHaveTooManyValues(text);
    try {
      const nul = cursor.text.indexOf("\0");
      if (nul !== -1) cursor.fail("a NUL; save the file as UTF-8, or as UTF-16 with a byte-order mark", nul);
      refuseUnprintable(cursor);
      return read(cursor);
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      if (error instanceof YamlLimitError)
        throw new YamlLimitError(firstLine - 1 + error.line, error.column, error.problem);
      const { line, column, problem } = commonMistake(cursor.text, error) ?? error;
      throw new YamlError(firstLine - 1 + line, column, `not valid YAML (${problem})`);
    }
  }

  /** Reads the document at the cursor, and the `...` lines after it. */
  readNext(cursor: Cursor): { value: Json; offset: number } {
    if (this.#needsCounting) this.#countValues(cursor);
    const composer = new Composer(cursor, this.#options, undefined, this.#expandedBytes);
    const document = readDocument(cursor, composer);
    this.#expandedBytes = composer.expandedBytes;
    for (; cursor.atMarker("..."); cursor.skipSpace("inLine")) cursor.advance(3);
    return document;
  }

  /** A pass that keeps no value, so that a document with too many is refused before it fills the heap. */
  #countValues(cursor: Cursor): void {
    const start = cursor.mark();
    let values = 0;
    const onValue = (): void => {
      values += 1;
      if (values > maxYamlValues)
        cursor.failLimit(`a document of over ${maxYamlValues / 1e6} million values; split it, or make it valid JSON`);
    };
    readDocument(cursor, new Composer(cursor, { ...this.#options, discardsValues: true }, { onValue }));
    cursor.rewind(start);
  }
}

/** A quick upper bound: every value in a collection needs one of these indicators. */
function mayHaveTooManyValues(text: string): boolean {
  if (text.length < maxYamlValues) return false;
  const indicator = /[,:?[{]|-\s/g;
  let count = 0;
  while (count < maxYamlValues && indicator.test(text)) count += 1;
  return count === maxYamlValues;
}

export const unrenderedTemplate = "an unrendered template; render it, or quote the value";

/** What pasting leaves in a file, and the grammar's own message would not point to. */
const pastingMistakes = [
  [/^\s*```/, "a Markdown fence; remove it"],
  [/^\s*(?:\/[/*]|\*\/)/, "a comment must start with #"],
  [/(?:^ *|[:-])\u00a0/, "a no-break space; use a plain one"],
] as const;

const maxLinesBack = 20;

function commonMistake(text: string, { line, column, problem }: YamlError): YamlError | undefined {
  const lines = linesBackFrom(text, line);
  if (column > 1 && lines[0]?.startsWith("{{", column - 2)) return new YamlError(line, column, unrenderedTemplate);
  // A line with such a mistake often starts an unquoted string, which runs on until the colon of the next key.
  const mayStartEarlier = /^(?:unexpected colon|a key and its colon)/.test(problem);
  for (const [linesBack, suspect] of lines.entries()) {
    for (const [pattern, mistake] of pastingMistakes) {
      const match = pattern.exec(suspect);
      if (match) return new YamlError(line - linesBack, match.index + 1, mistake);
    }
    if (!mayStartEarlier || (linesBack > 0 && /:(?: |$)/.test(suspect))) break;
  }
  return undefined;
}

/** The text of `line`, and then that of the lines before it. */
function linesBackFrom(text: string, line: number): string[] {
  const count = Math.min(line, maxLinesBack);
  let start = 0;
  for (let skipped = 0; skipped < line - count; skipped += 1) start = text.indexOf("\n", start) + 1;
  return text.slice(start).split("\n", count).reverse();
}
