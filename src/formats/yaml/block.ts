/** Collections that are shaped by indentation. */
import type { Json } from "../json.ts";
import { blank, type Mapping, type Node } from "./compose.ts";
import { type Cursor, isBlank } from "./cursor.ts";
import { atProperty, noProperties, type Reading, readInline, scanName, scanProperty } from "./flow.ts";
import { scanBlockScalar, scanPlain, scanQuoted, startsPlain } from "./scan-scalars.ts";

/** What precedes a node. After `-` and `?` a collection may start on the same line; after a key it may not. */
type Place = "document" | "dash" | "key" | "explicit";

/** Reads the node that belongs to a collection in column `indent`, which is -1 for the root. */
export function readBlockNode(reading: Reading, indent: number, place: Place): Node {
  const { cursor, composer } = reading;
  let properties = noProperties;
  for (;;) {
    const compact = properties === noProperties && (place === "dash" || place === "explicit");
    cursor.skipSpace(compact ? "nowhere" : "inLine");
    const { column, offset } = cursor;
    const dash = cursor.atIndicator("-");
    const blockScalar = cursor.peek() === "|" || cursor.peek() === ">";
    const mayAlign = blockScalar || (dash && place !== "dash");
    if (atEnd(cursor) || (cursor.startsLine && column < indent + (mayAlign ? 0 : 1)))
      return composer.scalar("", true, properties, offset);
    if (blockScalar) return composer.scalar(scanBlockScalar(cursor, indent), false, properties, offset);
    if (compact || cursor.startsLine) {
      if (dash) return composer.collection(properties.anchor, () => readSequence(reading, column, place));
      if (cursor.atIndicator("?") || atKey(reading, indent))
        return composer.collection(properties.anchor, () => readMapping(reading, column));
    }
    if (!atProperty(cursor)) return readInline(reading, properties, indent, false);
    properties = scanProperty(reading, properties);
  }
}

function atEnd(cursor: Cursor): boolean {
  return cursor.atDocumentEdge() || cursor.atDirective();
}

/** Whether a scalar or alias and its colon follow on this line. Leaves the cursor where it was. */
function atKey(reading: Reading, indent: number): boolean {
  const { cursor } = reading;
  const start = cursor.mark();
  for (; atProperty(cursor); skipBlanks(cursor)) scanProperty(reading, noProperties);
  if (cursor.peek() === "*") scanName(cursor);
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

function readSequence(reading: Reading, column: number, place: Place): Json[] {
  const { cursor, composer } = reading;
  const list: Json[] = [];
  do {
    const { offset } = cursor;
    cursor.advance();
    composer.push(list, readBlockNode(reading, column, "dash"), offset);
  } while (continuesAt(cursor, column) && cursor.atIndicator("-"));
  if (place === "document" && !atEnd(cursor) && cursor.column === column) cursor.fail("expected another list item");
  return list;
}

function readMapping(reading: Reading, column: number): Mapping {
  const { cursor, composer } = reading;
  const mapping: Mapping = {};
  do {
    const { offset } = cursor;
    if (cursor.atIndicator("?")) {
      cursor.advance();
      const key = readBlockNode(reading, column, "explicit");
      const hasValue = continuesAt(cursor, column) && cursor.atIndicator(":");
      if (hasValue) cursor.advance();
      composer.put(mapping, key, hasValue ? readBlockNode(reading, column, "explicit") : blank, offset);
    } else composer.put(mapping, readKey(reading, column), readBlockNode(reading, column, "key"), offset);
  } while (continuesAt(cursor, column));
  return mapping;
}

/** Reads a key and its colon. */
function readKey(reading: Reading, column: number): Node {
  const { cursor } = reading;
  const { offset, lineOffset } = cursor;
  if (cursor.atIndicator("-")) cursor.fail("a list item cannot stand among the keys of a map");
  let properties = noProperties;
  for (; atProperty(cursor); skipBlanks(cursor)) properties = scanProperty(reading, properties);
  const key = readInline(reading, properties, column, false);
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
