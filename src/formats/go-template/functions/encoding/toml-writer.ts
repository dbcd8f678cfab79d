/** Values as Helm's `toToml` writes them. */
import { formatFloat } from "../../../yaml/resolve.ts";
import { type Budget, Writer } from "../../core/budget.ts";
import type { Bytes } from "../../core/bytes.ts";
import { fault } from "../../core/fault.ts";
import { rewrite } from "../../core/runes.ts";
import { GoMap, Integer, isNil, Opaque, Slice, type Value } from "../../core/values.ts";
import { EncodeFault } from "./json-writer.ts";

interface Output {
  readonly out: Writer;
  readonly budget: Budget;
}

export function tomlText(root: Value, budget: Budget): Bytes {
  if (root === null) throw fault`nil cannot be written as TOML`;
  const output = { out: new Writer(budget), budget };
  const table = tableOf(root);
  if (table !== undefined) writeTable(output, table, []);
  else if (tablesOf(root) !== undefined) throw new EncodeFault("toml: top-level values must be Go maps or structs");
  else if (!isNil(root)) writeInline(output, root, 0);
  return output.out.finish();
}

function tableOf(value: Value): GoMap | undefined {
  const plain = value instanceof Opaque ? value.marshal() : value;
  return plain instanceof GoMap && !plain.isNil ? plain : undefined;
}

/** The items of a list that holds nothing but tables. */
function tablesOf(value: Value): GoMap[] | undefined {
  if (!(value instanceof Slice) || value.items.length === 0) return undefined;
  if (value.items.some(isNil)) throw new EncodeFault("toml: cannot encode array with nil element");
  const tables = value.items.flatMap((item) => tableOf(item) ?? []);
  return tables.length === value.items.length ? tables : undefined;
}

/** Plain values come first, as a header would claim whatever follows it. */
function entriesOf(table: GoMap, budget: Budget): [Bytes, Value][] {
  const plain: [Bytes, Value][] = [];
  const nested: [Bytes, Value][] = [];
  for (const [key, value] of table.sorted()) {
    budget.step();
    if (!isNil(value)) ((tableOf(value) ?? tablesOf(value)) === undefined ? plain : nested).push([key, value]);
  }
  return [...plain, ...nested];
}

function writeTable(output: Output, table: GoMap, path: readonly Bytes[]): void {
  const { out, budget } = output;
  budget.visit(path.length);
  const margin = "  ".repeat(path.length);
  for (const [key, value] of entriesOf(table, budget)) {
    const inner = [...path, keyText(key, budget)];
    const single = tableOf(value);
    const tables = single === undefined ? tablesOf(value) : [single];
    if (tables === undefined) {
      out.write(`${margin}${inner.at(-1)} = `);
      writeInline(output, value, inner.length);
      out.write("\n");
    }
    for (const child of tables ?? []) {
      if (out.length > 0 && (single === undefined || path.length === 0)) out.write("\n");
      out.write(single === undefined ? `${margin}[[${inner.join(".")}]]\n` : `${margin}[${inner.join(".")}]\n`);
      writeTable(output, child, inner);
    }
  }
}

function writeInline(output: Output, value: Value, depth: number): void {
  const { out, budget } = output;
  budget.visit(depth);
  if (value === null) throw new EncodeFault("toml: cannot encode array with nil element");
  if (value instanceof Slice) {
    out.write("[");
    value.items.forEach((item, index) => {
      if (index > 0) out.write(", ");
      writeInline(output, item, depth + 1);
    });
    out.write("]");
  } else if (value instanceof GoMap) {
    out.write("{");
    entriesOf(value, budget).forEach(([key, item], index) => {
      out.write(`${index > 0 ? ", " : ""}${keyText(key, budget)} = `);
      writeInline(output, item, depth + 1);
    });
    out.write("}");
  } else if (value instanceof Opaque) {
    const plain = value.type === "time.Duration" ? (value.text() ?? "") : value.marshal();
    if (value.type === "time.Time") out.write(String(plain));
    else writeInline(output, plain, depth);
  } else if (typeof value === "string") out.write(quote(value, budget));
  else if (typeof value === "number") out.write(floatText(value));
  else out.write(String(value instanceof Integer ? value.value : value));
}

function floatText(value: number): Bytes {
  const text = formatFloat(value);
  if (!Number.isFinite(value)) return text.replace(".", "");
  return /[.e]/.test(text) ? text : `${text}.0`;
}

function keyText(key: Bytes, budget: Budget): Bytes {
  return /^[\w-]+$/.test(key) ? key : quote(key, budget);
}

function quote(text: Bytes, budget: Budget): Bytes {
  const escaped = rewrite(text, /[^ !#-[\]-~\x80-\xff]/g, budget, ([byte]) =>
    byte === "\x7f" ? "\\u007f" : JSON.stringify(byte).slice(1, -1),
  );
  return `"${escaped}"`;
}
