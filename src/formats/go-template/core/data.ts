import { isJsonObject } from "../../json.ts";
import { readConfigDocuments } from "../../yaml/documents.ts";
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

/**
 * The first document of JSON or YAML that is not empty. Integers become int64, and numbers with a fraction or an
 * exponent float64. No error quotes the text.
 */
export function parseData(text: string): TemplateData {
  const [first = null] = readConfigDocuments(text, { duplicateKeys: "lastWins", toNumber: (value) => value });
  return new TemplateData(first);
}

function fromTree(node: unknown): Value {
  if (typeof node === "string") return encodeUtf8(node);
  if (typeof node === "bigint") return fromWholeNumber(node);
  if (typeof node === "number" || typeof node === "boolean") return node;
  if (Array.isArray(node)) return new Slice(() => node.map(fromTree));
  if (!isJsonObject(node)) return null;
  return new GoMap(() => new Map(Object.entries(node).map(([key, item]) => [encodeUtf8(key), fromTree(item)])));
}
