import { LineCounter, parseDocument, visit } from "yaml";
import { resolvePlain, resolveTagged } from "../go-yaml/resolve.ts";
import { encodeUtf8 } from "./bytes.ts";
import { fromWholeNumber, GoMap, Slice, type Value } from "./values.ts";

/** A dot that, unlike `Json`, tells `1.0` from `1`. */
export class TemplateData {
  readonly #tree: unknown;

  /** Made of `Map`, arrays and scalars, with integers as `bigint`. */
  constructor(tree: unknown) {
    this.#tree = tree;
  }

  copy(): Value {
    return fromTree(this.#tree);
  }
}

/** JSON or YAML. Integers become int64, and numbers with a fraction or an exponent float64. No error quotes the text. */
export function parseData(text: string): TemplateData {
  const lineCounter = new LineCounter();
  const options = { schema: "failsafe", merge: true, uniqueKeys: false, logLevel: "silent", lineCounter } as const;
  const document = parseDocument(text.replace(/\r\n?/g, "\n"), options);
  const [problem] = document.errors;
  if (problem !== undefined) {
    const why = problem.code.toLowerCase().replaceAll("_", " ");
    throw new Error(`line ${lineCounter.linePos(problem.pos[0]).line}: not valid JSON or YAML (${why})`);
  }
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value !== "string") return;
      if (node.tag !== undefined) node.value = resolveTagged(node.tag.replace(/^.*:/, ""), node.value) ?? node.value;
      else if (node.type === "PLAIN") node.value = resolvePlain(node.value);
    },
  });
  try {
    return new TemplateData(document.toJS({ mapAsMap: true }));
  } catch {
    throw new Error("an alias is unknown, is used over 100 times, or merges something that is not a map");
  }
}

function fromTree(node: unknown): Value {
  if (typeof node === "string") return encodeUtf8(node);
  if (typeof node === "bigint") return fromWholeNumber(node);
  if (typeof node === "number" || typeof node === "boolean") return node;
  if (Array.isArray(node)) return new Slice(() => node.map(fromTree));
  if (!(node instanceof Map)) return null;
  return new GoMap(() => new Map([...node].map(([key, item]) => [encodeUtf8(String(key)), fromTree(item)])));
}
