/**
 * Reads one YAML document as Kubernetes' Go libraries do. The grammar is our own, because the `yaml` package reads some
 * numbers and merges differently, refuses text that Go accepts, and needs many times the memory.
 */
import type { Json } from "../json.ts";
import { readBlockNode, refuseColon } from "./block.ts";
import { Composer, type ReadHooks, type ReadOptions } from "./compose.ts";
import { Cursor } from "./cursor.ts";
import { standardTagPrefix } from "./flow.ts";
import { jsonNumber } from "./resolve.ts";

export { YamlError } from "./errors.ts";

const unprintable = /[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;

/** For text that the operator reads, such as a template's output. Files have wider limits. */
const operatorOptions: ReadOptions = {
  duplicateKeys: "lastWins",
  toNumber: jsonNumber,
  aliases: { maxCount: 100, maxBytes: 3 * 2 ** 20, bytesPerValue: 0, areCopies: true },
};

/**
 * The first document of a YAML or JSON text, or null if it has none. As in Go, whatever follows that document's root
 * value is not read. Takes linear time, and throws only `YamlError`.
 */
export function parseGoYaml(text: string): Json {
  return parseGoYamlMetered(text, undefined);
}

/** `parseGoYaml` for a caller that has limits of its own. */
export function parseGoYamlMetered(text: string, hooks: ReadHooks | undefined): Json {
  const cursor = new Cursor(text);
  refuseUnprintable(cursor);
  return readDocument(cursor, new Composer(cursor, operatorOptions, hooks)).value;
}

export function refuseUnprintable(cursor: Cursor): void {
  const offset = cursor.text.search(unprintable);
  if (offset !== -1) cursor.fail("control characters and invalid Unicode are not allowed", offset);
}

/** Reads the document at the cursor, and stops at whatever follows its root value. `offset` is where that value starts. */
export function readDocument(cursor: Cursor, composer: Composer): { value: Json; offset: number } {
  const tagHandles = readDirectives(cursor);
  const start = cursor.offset;
  cursor.skipSpace("inLine");
  const { offset } = cursor;
  const root = readBlockNode({ cursor, composer, tagHandles }, -1, "document");
  cursor.skipSpace("inLine");
  refuseColon(cursor);
  return { value: composer.value(root, start), offset };
}

/** Steps over directives and `---`, and returns the tag handles in force. */
function readDirectives(cursor: Cursor): Map<string, string> {
  const tagHandles = new Map([
    ["!", "!"],
    ["!!", standardTagPrefix],
  ]);
  let directives = 0;
  for (cursor.skipSpace("inLine"); cursor.atDirective(); cursor.skipSpace("inLine")) {
    const [name, handle = "", prefix = ""] = cursor
      .take(/%YAML[ \t]+1\.1\b|%TAG[ \t]+!(?:[\w-]*!)?[ \t]+\S+/y)
      .split(/\s+/);
    if (name === "") cursor.fail("only %YAML 1.1 and %TAG directives are known");
    if (name === "%TAG") tagHandles.set(handle, prefix);
    directives += 1;
  }
  if (cursor.atMarker("---")) cursor.advance(3);
  else if (directives > 0 || cursor.atMarker("...")) cursor.fail("expected --- to start the document");
  return tagHandles;
}
