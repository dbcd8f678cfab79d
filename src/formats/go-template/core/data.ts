import { FileFault } from "../../file-limits.ts";
import { isJsonObject, type Json } from "../../json.ts";
import { type Dialect, yamlDocuments } from "../../yaml/documents.ts";
import { resolvePlain, resolveTagged } from "../../yaml/resolve.ts";
import { encodeUtf8 } from "./bytes.ts";
import { fromWholeNumber, GoMap, Slice, type Value } from "./values.ts";

/** A dot that, unlike `Json`, tells `1.0` from `1`. */
export class TemplateData {
  readonly #tree: unknown;

  /** Like `Json`, but with every integer a `bigint`. */
  constructor(tree: unknown) {
    this.#tree = tree;
  }

  copy(): Value {
    return fromTree(this.#tree);
  }
}

const goData: Dialect = {
  name: "JSON or YAML",
  options: { schema: "failsafe", merge: true },
  repeatedKeys: "lastWins",
  scalar({ value, tag, type, source = "" }): Json {
    const text = typeof value === "string" ? value : source;
    if (tag !== undefined) return resolveTagged(tag.replace(/^.*:/, ""), text) ?? text;
    return type === "PLAIN" ? resolvePlain(text) : text;
  },
};

/**
 * The first document of JSON or YAML that is not empty. Integers become int64, and numbers with a fraction or an
 * exponent float64. No error quotes the text.
 */
export function parseData(text: string): TemplateData {
  try {
    return new TemplateData(yamlDocuments(text, goData).find(({ value }) => value !== null)?.value ?? null);
  } catch (cause) {
    throw cause instanceof FileFault ? new Error(`line ${cause.line}: ${cause.message}`, { cause }) : cause;
  }
}

function fromTree(node: unknown): Value {
  if (typeof node === "string") return encodeUtf8(node);
  if (typeof node === "bigint") return fromWholeNumber(node);
  if (typeof node === "number" || typeof node === "boolean") return node;
  if (Array.isArray(node)) return new Slice(() => node.map(fromTree));
  if (!isJsonObject(node)) return null;
  return new GoMap(() => new Map(Object.entries(node).map(([key, item]) => [encodeUtf8(key), fromTree(item)])));
}
