/**
 * The one way from a file's YAML to values. The `yaml` package reads the syntax. Values are built here, because its own
 * checks of repeated keys and aliases take quadratic time, and its alias limit counts uses where it is size that harms.
 */
import {
  Composer,
  CST,
  type DocumentOptions,
  isAlias,
  isPair,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  type Pair,
  type ParsedNode,
  type ParseOptions,
  Parser,
  type Scalar,
  type SchemaOptions,
} from "yaml";
import { bytesPerValue, FileFault, maxAliasBytes, maxFileDepth, maxYamlTokens, tooDeep } from "../file-limits.ts";
import { isJsonObject, type Json, stringifyJson } from "../json.ts";

export interface Dialect {
  /** For messages. */
  readonly name: string;
  readonly options: ParseOptions & DocumentOptions & SchemaOptions;
  readonly repeatedKeys: "refuse" | "lastWins";
  /** `undefined` for a scalar that has no value in this dialect. */
  scalar(node: Scalar): Json | undefined;
}

/** The `yaml` package takes no lone carriage return for a line break, and no mark where two files were joined. */
export function plainLines(text: string): string {
  return text.replace(/\r\n?/g, "\n").replace(/(?<=^|\n)\ufeff/g, "");
}

/** What pasting leaves on a line, and the parser's own words would not point to. */
const slips = [
  [/^\s*```/, "a Markdown fence; remove it"],
  [/^\s*\/[/*]/, "a comment must start with #"],
  [/(?:^ *|[:-])\u00a0/, "a no-break space; use a plain one"],
] as const;

/** Every document, an empty one as null. Throws only `FileFault`. */
export function yamlDocuments(written: string, dialect: Dialect): { value: Json; line: number }[] {
  const text = plainLines(written);
  const nul = text.indexOf("\0");
  if (nul >= 0)
    throw new FileFault(lineAt(text, nul), "holds a NUL; save it as UTF-8, or as UTF-16 with a byte-order mark");
  if (text.length > maxYamlTokens) checkTokens(text);

  const lines = new LineCounter();
  const lineOf = (offset: number): number => lines.linePos(offset).line;
  let first: FileFault | undefined;
  const invalid = (offset: number, code: string): FileFault => {
    const { line, col } = lines.linePos(offset);
    const [faulty = ""] = text.slice(offset - col + 1).split("\n", 1);
    const why = slips.find(([pattern]) => pattern.test(faulty))?.[1] ?? code.toLowerCase().replaceAll("_", " ");
    first ??= new FileFault(line, `not valid ${dialect.name} (${why})`);
    return first;
  };
  // Left to itself, the composer keeps an error with a stack for each of what may be millions of faults.
  const composer = new Composer({ ...dialect.options, uniqueKeys: false });
  Object.assign(composer, {
    onError(at: number | number[] | { offset: number }, code: string, _message: string, isWarning?: boolean): void {
      if (!isWarning) throw invalid(typeof at === "number" ? at : Array.isArray(at) ? (at[0] ?? 0) : at.offset, code);
    },
  });

  const builder = new Builder(dialect, lineOf);
  const documents: { value: Json; line: number }[] = [];
  for (const { contents, errors } of composer.compose(syntaxOf(text, lines, invalid))) {
    if (errors[0]) throw invalid(errors[0].pos[0], errors[0].code);
    documents.push({ value: builder.document(contents), line: lineOf(contents?.range[0] ?? 0) });
  }
  return documents;
}

function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line += 1;
  return line;
}

/** A pass of its own, since the lexer alone needs no memory. */
function checkTokens(text: string): void {
  let [tokens, offset, start] = [0, 0, 0];
  for (const token of new Lexer().lex(text)) {
    if (token === CST.SCALAR || token === CST.DOCUMENT || token === CST.FLOW_END) continue;
    if (token === "---" && text[offset - 1] === "\n") [tokens, start] = [0, offset];
    tokens += 1;
    offset += token.length;
    if (tokens > maxYamlTokens) {
      const problem = `a document of over ${maxYamlTokens / 1e6} million YAML tokens; split it, or make it valid JSON`;
      throw new FileFault(lineAt(text, start), problem);
    }
  }
}

function* syntaxOf(
  text: string,
  lines: LineCounter,
  invalid: (offset: number, code: string) => FileFault,
): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === "error") throw invalid(token.offset, "unexpected token");
      yield token;
    }
    // Beside the collections, the stack holds the document and a scalar.
    if (parser.stack.length > maxFileDepth + 2) throw new FileFault(lines.linePos(parser.offset).line, tooDeep);
  }
  yield* parser.end();
}

interface Anchored {
  readonly value: Json;
  readonly bytes: number;
  readonly height: number;
}

/** An alias shares its anchor's value and is charged its full size, so a refusal costs no more than the text. */
class Builder {
  readonly #dialect: Dialect;
  readonly #lineOf: (offset: number) => number;
  /** An anchor whose value is still being built is absent. */
  readonly #anchors = new Map<string, Anchored>();
  #bytes = 0;
  #aliasBytes = 0;
  #deepest = 0;

  constructor(dialect: Dialect, lineOf: (offset: number) => number) {
    this.#dialect = dialect;
    this.#lineOf = lineOf;
  }

  document(root: ParsedNode | null): Json {
    this.#anchors.clear();
    return this.#value(root, 0);
  }

  #value(node: ParsedNode | null, depth: number): Json {
    if (node?.anchor === undefined) return this.#content(node, depth);
    const [bytes, deepest] = [this.#bytes, this.#deepest];
    this.#anchors.delete(node.anchor);
    this.#deepest = depth;
    const value = this.#content(node, depth);
    // An anchor of the same name within this one is the later, and stands.
    if (!this.#anchors.has(node.anchor))
      this.#anchors.set(node.anchor, { value, bytes: this.#bytes - bytes, height: this.#deepest - depth });
    this.#deepest = Math.max(deepest, this.#deepest);
    return value;
  }

  #content(node: ParsedNode | null, depth: number): Json {
    this.#bytes += bytesPerValue;
    if (node === null) return null;
    if (isAlias(node)) return this.#alias(node, node.source, depth);
    if (isScalar(node)) {
      const value = typeof node.value === "symbol" ? "<<" : this.#dialect.scalar(node);
      if (value === undefined) throw this.#fault(node, "a value that JSON cannot hold, such as .inf; quote it");
      this.#bytes += node.range ? node.range[1] - node.range[0] : 0;
      return value;
    }
    this.#reach(node, depth + 1);
    if (!isSeq(node)) return this.#map(node, node.items, depth + 1);
    return node.items.map((item: ParsedNode | Pair<ParsedNode, ParsedNode | null>) =>
      isPair(item) ? this.#map(node, [item], depth + 2) : this.#value(item, depth + 1),
    );
  }

  #alias(node: ParsedNode, name: string, depth: number): Json {
    const anchored = this.#anchors.get(name);
    if (anchored === undefined)
      throw this.#fault(
        node,
        "an alias cannot be resolved, being unknown or within itself; quote any value that starts with *",
      );
    this.#reach(node, depth + anchored.height);
    this.#bytes += anchored.bytes;
    this.#aliasBytes += anchored.bytes;
    if (this.#aliasBytes > maxAliasBytes)
      throw this.#fault(node, `aliases stand for more than ${maxAliasBytes / 2 ** 20} MiB`);
    return anchored.value;
  }

  #map(node: ParsedNode, pairs: readonly Pair<ParsedNode, ParsedNode | null>[], depth: number): Json {
    const fields = new Map<string, Json | undefined>();
    const written = new Set<string>();
    for (const pair of pairs) {
      const place = pair.key?.range ? pair.key : node;
      if (isScalar(pair.key) && typeof pair.key.value === "symbol") {
        for (const source of [this.#value(pair.value, depth)].flat()) {
          if (!isJsonObject(source)) throw this.#fault(place, "<< merges something that is not a map");
          for (const [name, value] of Object.entries(source)) if (!fields.has(name)) fields.set(name, value);
        }
        continue;
      }
      const name = this.#key(pair.key, depth);
      if (written.has(name) && this.#dialect.repeatedKeys === "refuse")
        throw this.#fault(place, `not valid ${this.#dialect.name} (duplicate key)`);
      written.add(name);
      fields.set(name, this.#value(pair.value, depth));
    }
    return Object.fromEntries(fields);
  }

  /** An unrendered `{{ x }}` is a map as a key. It passes, as a folder of CRDs may hold templates that are skipped. */
  #key(node: ParsedNode, depth: number): string {
    const key = this.#value(node, depth);
    if (typeof key !== "object" || key === null) return String(key);
    // With its quotes and backslashes, the text would double at each key within a key.
    return stringifyJson(key).replace(/["\\]/g, "");
  }

  #reach(node: ParsedNode, depth: number): void {
    if (depth > maxFileDepth) throw this.#fault(node, tooDeep);
    this.#deepest = Math.max(this.#deepest, depth);
  }

  #fault(node: ParsedNode, problem: string): FileFault {
    return new FileFault(this.#lineOf(node.range?.[0] ?? 0), problem);
  }
}
