/** The grammar of block collections: the maps and lists that are shaped by indentation. */
import type { Json } from "../json.ts";
import { blank, type Mapping, type Node } from "./compose.ts";
import { type Cursor, isBlank } from "./cursor.ts";
import { atProperty, noProperties, type Parser, readInline, scanAnchorName, scanProperty } from "./flow.ts";
import { scanBlockScalar, scanPlain, scanQuoted, startsPlain } from "./scan-scalars.ts";

/** What precedes a node. After `-` and `?` a collection may start on the same line; after a key it may not. */
type Preceding = "document" | "dash" | "key" | "explicit";

/** Reads the node that belongs to a collection in column `indent`, which is -1 for the root. */
export function readBlockNode(parser: Parser, indent: number, preceding: Preceding): Node {
  const { cursor, composer } = parser;
  let properties = noProperties;
  for (;;) {
    const compact = properties === noProperties && (preceding === "dash" || preceding === "explicit");
    cursor.skipSpace(compact ? "nowhere" : "inLine");
    const { column, offset } = cursor;
    const dash = cursor.atIndicator("-");
    const blockScalar = cursor.peek() === "|" || cursor.peek() === ">";
    const mayAlign = blockScalar || (dash && preceding !== "dash");
    if (atEnd(cursor) || (cursor.startsLine && column < indent + (mayAlign ? 0 : 1)))
      return composer.scalar("", true, properties, offset);
    if (blockScalar) return composer.scalar(scanBlockScalar(cursor, indent), false, properties, offset);
    if (compact || cursor.startsLine) {
      if (dash) return composer.collection(properties.anchor, () => readSequence(parser, column, preceding));
      if (cursor.atIndicator("?") || atKey(parser, indent))
        return composer.collection(properties.anchor, () => readMapping(parser, column));
    }
    if (!atProperty(cursor)) return readInline(parser, properties, indent, false);
    properties = scanProperty(parser, properties);
  }
}

function atEnd(cursor: Cursor): boolean {
  return cursor.atDocumentBoundary() || cursor.atDirective();
}

/** Whether a scalar or alias and its colon follow on this line. Leaves the cursor where it was. */
function atKey(parser: Parser, indent: number): boolean {
  const { cursor } = parser;
  const start = cursor.mark();
  for (; atProperty(cursor); skipBlanks(cursor)) scanProperty(parser, noProperties);
  if (cursor.peek() === "*") scanAnchorName(cursor);
  else if (cursor.peek() === '"' || cursor.peek() === "'") scanQuoted(cursor);
  else if (startsPlain(cursor, false)) scanPlain(cursor, indent, false);
  skipBlanks(cursor);
  const found = cursor.lineOffset === start.lineOffset && cursor.atIndicator(":");
  cursor.rewind(start);
  return found;
}

function skipBlanks(cursor: Cursor): void {
  while (isBlank(cursor.peek())) cursor.offset += 1;
}

function readSequence(parser: Parser, column: number, preceding: Preceding): Json[] {
  const { cursor, composer } = parser;
  const list: Json[] = [];
  do {
    const { offset } = cursor;
    cursor.advance();
    composer.push(list, readBlockNode(parser, column, "dash"), offset);
  } while (continuesAt(cursor, column) && cursor.atIndicator("-"));
  if (preceding === "document" && !atEnd(cursor) && cursor.column === column) cursor.fail("expected another list item");
  return list;
}

function readMapping(parser: Parser, column: number): Mapping {
  const { cursor, composer } = parser;
  const mapping: Mapping = {};
  do {
    const { offset } = cursor;
    if (cursor.atIndicator("?")) {
      cursor.advance();
      const key = readBlockNode(parser, column, "explicit");
      const hasValue = continuesAt(cursor, column) && cursor.atIndicator(":");
      if (hasValue) cursor.advance();
      composer.put(mapping, key, hasValue ? readBlockNode(parser, column, "explicit") : blank, offset);
    } else composer.put(mapping, readKey(parser, column), readBlockNode(parser, column, "key"), offset);
  } while (continuesAt(cursor, column));
  return mapping;
}

/** Reads a key and its colon. */
function readKey(parser: Parser, column: number): Node {
  const { cursor } = parser;
  const { offset, lineOffset } = cursor;
  if (cursor.atIndicator("-")) cursor.fail("a list item cannot stand among the keys of a map");
  let properties = noProperties;
  for (; atProperty(cursor); skipBlanks(cursor)) properties = scanProperty(parser, properties);
  const key = readInline(parser, properties, column, false);
  skipBlanks(cursor);
  if (cursor.lineOffset !== lineOffset || !cursor.atIndicator(":"))
    cursor.fail("expected a key, a colon and a space", offset);
  cursor.advance();
  return key;
}

/** Moves on from a finished entry, and tells whether the next thing is in the same column. */
function continuesAt(cursor: Cursor, column: number): boolean {
  cursor.skipSpace("inLine");
  if (atEnd(cursor)) return false;
  refuseColon(cursor);
  if (!cursor.startsLine) cursor.fail("unexpected text after a value");
  if (cursor.column > column) cursor.fail("bad indentation");
  return cursor.column === column;
}

export function refuseColon(cursor: Cursor): void {
  if (!cursor.startsLine && cursor.atIndicator(":"))
    cursor.fail("unexpected colon; check the indentation, or quote the value");
}
