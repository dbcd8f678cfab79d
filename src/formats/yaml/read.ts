/**
 * YAML as Kubernetes' Go libraries read it. The grammar is our own, because the `yaml` package refuses what templates
 * often produce and Go accepts (quoted or bracketed text whose later lines are not indented), and takes seconds and
 * hundreds of megabytes on the largest output that a template may have.
 */
import type { Json } from "../json.ts";
import { readBlockNode, refuseColon } from "./block.ts";
import { Composer, type Meter } from "./compose.ts";
import { Cursor } from "./cursor.ts";
import { standardTags } from "./flow.ts";

export { YamlError } from "./cursor.ts";

const unprintable = /[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;

/**
 * The first document of a YAML or JSON text, or null if it has none. As in Go, whatever follows that document's root
 * value is not read. Takes linear time, and throws only `YamlError`.
 */
export function parseGoYaml(text: string): Json {
  return parseGoYamlMetered(text, undefined);
}

export function parseGoYamlMetered(text: string, meter: Meter | undefined): Json {
  const cursor = new Cursor(text);
  const control = cursor.text.search(unprintable);
  if (control !== -1) cursor.fail("control characters and invalid Unicode are not allowed", control);
  const handles = readPreamble(cursor);
  const composer = new Composer(cursor, meter);
  const { offset } = cursor;
  const root = readBlockNode({ cursor, composer, handles }, -1, "document");
  cursor.skipSpace("inLine");
  refuseColon(cursor);
  return composer.value(root, offset);
}

/** Steps over directives and `---`, and returns the tag handles in force. */
function readPreamble(cursor: Cursor): Map<string, string> {
  const handles = new Map([
    ["!", "!"],
    ["!!", standardTags],
  ]);
  let directives = 0;
  for (cursor.skipSpace("inLine"); cursor.column === 0 && cursor.peek() === "%"; cursor.skipSpace("inLine")) {
    const [name, handle = "", prefix = ""] = cursor
      .take(/%YAML[ \t]+1\.1\b|%TAG[ \t]+!(?:[\w-]*!)?[ \t]+\S+/y)
      .split(/\s+/);
    if (name === "") cursor.fail("only %YAML 1.1 and %TAG directives are known");
    if (name === "%TAG") handles.set(handle, prefix);
    directives += 1;
  }
  if (cursor.atMarker("---")) cursor.advance(3);
  else if (directives > 0 || cursor.atMarker("...")) cursor.fail("expected --- to start the document");
  return handles;
}
