/**
 * The YAML that Keelson prints. It keeps the order of keys, indents lists and folds no line, so `writeGoYaml`, which
 * must match Helm byte for byte, cannot serve here. This is the product's only use of the `yaml` package.
 */
import { Document, visit } from "yaml";

/** White space at the end of a line or of the text, and characters that a terminal must not be sent. */
const needsEscapes = /[^\S\n](?:\n|$)|(?:^|\n)\n$|(?!\n)[\p{Cc}\u2028-\u202e\u2066-\u2069]/u;

/** YAML 1.1 and 1.2 readers both read the result as `value`, even after a terminal or an editor trims its lines. */
export function toYaml(value: unknown): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === "string" && needsEscapes.test(node.value)) node.type = "QUOTE_DOUBLE";
    },
  });
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replace(/[\x7f-\x9f\u2028\u2029]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
