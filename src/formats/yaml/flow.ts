/** The grammar of flow nodes, which need no indentation to be read: aliases, plain and quoted scalars, `[…]` and `{…}`. */
import { unescape as unescapeUri } from "node:querystring";
import type { Json } from "../json.ts";
import { blank, type Composer, type Mapping, type Node, type Properties } from "./compose.ts";
import { type Cursor, isSpaceOrEnd } from "./cursor.ts";
import { scanPlain, scanQuoted, startsPlain } from "./scan-scalars.ts";

/** What the grammar functions share while they read one document. */
export interface Parser {
  readonly cursor: Cursor;
  readonly composer: Composer;
  /** What each tag handle, such as `!!`, stands for. */
  readonly tagHandles: ReadonlyMap<string, string>;
}

export const standardTagPrefix = "tag:yaml.org,2002:";
export const noProperties: Properties = {};

export function atProperty(cursor: Cursor): boolean {
  return cursor.peek() === "&" || cursor.peek() === "!";
}

/** Reads the anchor or tag here, and adds it to those that the node already has. */
export function scanProperty({ cursor, tagHandles }: Parser, known: Properties): Properties {
  const isAnchor = cursor.peek() === "&";
  if ((isAnchor ? known.anchor : known.tag) !== undefined) cursor.fail("a value has at most one anchor and one tag");
  if (isAnchor) return { ...known, anchor: scanAnchorName(cursor) };
  const start = cursor.offset;
  const verbatim = cursor.take(/!<[^\s<>]+>/y).slice(2, -1);
  const handle = verbatim === "" ? cursor.take(/!(?:[\w-]*!)?/y) : "";
  const suffix = verbatim || cursor.take(/[\w;/?:@&=+$,.!~*'()[\]%-]*/y);
  const prefix = handle === "" ? "" : tagHandles.get(handle);
  if (
    prefix === undefined ||
    !isSpaceOrEnd(cursor.peek()) ||
    (handle !== "!" && suffix === "") ||
    /%(?![\da-f]{2})/i.test(suffix)
  )
    cursor.fail("bad tag; quote a value that starts with !", start);
  const tag = prefix + unescapeUri(suffix);
  if (tag.startsWith(standardTagPrefix)) return { ...known, tag: tag.slice(standardTagPrefix.length) };
  return { ...known, tag: tag === "!" ? tag : "" };
}

export function scanAnchorName(cursor: Cursor): string {
  const start = cursor.offset;
  cursor.advance();
  const name = cursor.take(/[\w-]*/y);
  if (name === "" || !(isSpaceOrEnd(cursor.peek()) || "?:,]}%@`".includes(cursor.peek())))
    cursor.fail("bad anchor name; quote a value that starts with * or &", start);
  return name;
}

/** Reads a node whose properties have been read. `indent` is the column of the enclosing block collection. */
export function readInline(parser: Parser, properties: Properties, indent: number, inFlow: boolean): Node {
  const { cursor, composer } = parser;
  const { offset } = cursor;
  const first = cursor.peek();
  if (first === "[") return composer.collection(properties.anchor, () => readList(parser, indent));
  if (first === "{") return composer.collection(properties.anchor, () => readMap(parser, indent));
  if (first === '"' || first === "'") return composer.scalar(scanQuoted(cursor), false, properties, offset);
  if (startsPlain(cursor, inFlow)) return composer.scalar(scanPlain(cursor, indent, inFlow), true, properties, offset);
  if (properties !== noProperties) return composer.scalar("", true, properties, offset);
  if (first === "*") return composer.alias(scanAnchorName(cursor), offset);
  return cursor.fail("no value can start with this character; quote it");
}

function readList(parser: Parser, indent: number): Json[] {
  const { cursor, composer } = parser;
  const list: Json[] = [];
  readEntries(cursor, "]", () => {
    const { offset } = cursor;
    const { key, value } = readEntry(parser, indent);
    if (value === undefined) composer.push(list, key, offset);
    else composer.pushPair(list, key, value, offset);
  });
  return list;
}

function readMap(parser: Parser, indent: number): Mapping {
  const mapping: Mapping = {};
  readEntries(parser.cursor, "}", () => {
    const { offset } = parser.cursor;
    const { key, value = blank } = readEntry(parser, indent);
    parser.composer.put(mapping, key, value, offset);
  });
  return mapping;
}

function readEntries(cursor: Cursor, close: string, readOne: () => void): void {
  const start = cursor.offset;
  const next = (): string => {
    cursor.skipSpace("anywhere");
    if (cursor.atDocumentBoundary()) cursor.fail("this bracket is never closed", start);
    return cursor.peek();
  };
  cursor.advance();
  while (next() !== close) {
    readOne();
    if (next() === ",") cursor.advance();
    else if (cursor.peek() !== close) cursor.fail(`expected a comma or ${close}`);
  }
  cursor.advance();
}

/** `key: value`, or a lone node as `key`. */
function readEntry(parser: Parser, indent: number): { key: Node; value?: Node } {
  const { cursor } = parser;
  const explicit = cursor.peek() === "?";
  if (explicit) cursor.advance();
  const { lineOffset } = cursor;
  const key = readFlowNode(parser, indent);
  cursor.skipSpace("anywhere");
  if (cursor.peek() !== ":") return explicit ? { key, value: blank } : { key };
  if (!explicit && cursor.lineOffset !== lineOffset) cursor.fail("a key and its colon must be on one line");
  cursor.advance();
  cursor.skipSpace("anywhere");
  return { key, value: ",]}".includes(cursor.peek()) ? blank : readFlowNode(parser, indent) };
}

function readFlowNode(parser: Parser, indent: number): Node {
  const { cursor } = parser;
  let properties = noProperties;
  for (cursor.skipSpace("anywhere"); atProperty(cursor); cursor.skipSpace("anywhere")) {
    properties = scanProperty(parser, properties);
  }
  if (cursor.atDocumentBoundary()) cursor.fail("the document ends inside brackets");
  return readInline(parser, properties, indent, true);
}
