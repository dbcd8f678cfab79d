/** Values as Go's `encoding/json` writes them. */
import { type Budget, Writer } from "../../core/budget.ts";
import { type Bytes, runeAt } from "../../core/bytes.ts";
import { Fault } from "../../core/fault.ts";
import { GoMap, Integer, Opaque, Slice, type Value } from "../../core/values.ts";

/** The format cannot represent a value. Most functions return a fallback for this instead of failing. */
export class EncodeFault extends Fault {
  constructor(reason: string) {
    super(reason, reason);
  }
}

export interface JsonStyle {
  readonly pretty: boolean;
  readonly escapeHtml: boolean;
}

export function finite(value: number): number {
  if (!Number.isFinite(value)) throw new EncodeFault("JSON has no infinity or NaN");
  return value;
}

export function jsonText(root: Value, style: JsonStyle, budget: Budget): Bytes {
  const out = new Writer(budget);
  const startLine = (depth: number): string => (style.pretty ? `\n${"  ".repeat(depth)}` : "");

  function writeAll<T>(brackets: string, items: readonly T[], depth: number, writeOne: (item: T) => void): void {
    out.write(brackets.charAt(0));
    items.forEach((item, index) => {
      out.write((index > 0 ? "," : "") + startLine(depth + 1));
      writeOne(item);
    });
    out.write((items.length > 0 ? startLine(depth) : "") + brackets.charAt(1));
  }

  function write(value: Value, depth: number): void {
    budget.visit(depth);
    if (value instanceof Opaque) write(value.marshal(), depth);
    else if (typeof value === "string") writeQuoted(out, value, style);
    else if (typeof value === "number") out.write(Object.is(value, -0) ? "-0" : String(finite(value)));
    else if (value instanceof Integer) out.write(String(value.value));
    else if (!(value instanceof Slice || value instanceof GoMap)) out.write(String(value));
    else if (value.isNil) out.write("null");
    else if (value instanceof Slice) writeAll("[]", value.items, depth, (item) => write(item, depth + 1));
    else {
      writeAll("{}", value.sorted(), depth, ([key, item]) => {
        writeQuoted(out, key, style);
        out.write(style.pretty ? ": " : ":");
        write(item, depth + 1);
      });
    }
  }

  write(root, 0);
  return out.finish();
}

function writeQuoted(out: Writer, text: Bytes, { escapeHtml }: JsonStyle): void {
  const notable = escapeHtml ? /[^ !#-%'-;=?-[\]-\x7f]/g : /[^ !#-[\]-\x7f]/g;
  let copied = 0;
  out.write('"');
  while (notable.test(text)) {
    const at = notable.lastIndex - 1;
    const { rune, size } = runeAt(text, at);
    notable.lastIndex = at + size;
    if (size > 1 && rune !== 0x2028 && rune !== 0x2029) continue;
    const short = rune < 0x80 ? JSON.stringify(text.charAt(at)).slice(1, -1) : "";
    out.write(text.slice(copied, at) + (short.length === 2 ? short : `\\u${rune.toString(16).padStart(4, "0")}`));
    copied = at + size;
  }
  out.write(`${text.slice(copied)}"`);
}
