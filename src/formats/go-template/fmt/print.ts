/** Any value as Go's `fmt` prints it. */
import { type Budget, Writer } from "../core/budget.ts";
import type { Bytes } from "../core/bytes.ts";
import { anyType, GoMap, Integer, Opaque, Slice, typeOf, type Value } from "../core/values.ts";
import { type Directive, formatFloat64, formatInteger, formatString, pad } from "./scalars.ts";

export const defaultDirective: Directive = { verb: "v" };

/** `%v`, which is also what Sprig's `toString` gives. */
export function printValue(value: Value, budget: Budget): Bytes {
  if (typeof value === "string") return value;
  if (typeof value === "bigint" || typeof value === "boolean") return String(value);
  if (value instanceof Integer) return String(value.value);
  const printer = new Printer(budget);
  printer.argument(value, defaultDirective);
  return printer.finish();
}

/** `fmt.Sprint`, which puts a space between two values if neither is a string. */
export function sprint(values: readonly Value[], budget: Budget): Bytes {
  const printer = new Printer(budget);
  values.forEach((value, index) => {
    if (index > 0 && typeof value !== "string" && typeof values[index - 1] !== "string") printer.write(" ");
    printer.argument(value, defaultDirective);
  });
  return printer.finish();
}

export class Printer extends Writer {
  readonly #budget: Budget;

  constructor(budget: Budget) {
    super(budget);
    this.#budget = budget;
  }

  argument(value: Value, directive: Directive): void {
    const { verb } = directive;
    if (value === null) this.write(verb === "v" || verb === "T" ? pad("<nil>", directive) : `%!${verb}(<nil>)`);
    else if (verb === "T") this.#value(typeOf(value), { ...directive, verb: "s" }, 0);
    else if (verb === "p" || verb === "w") this.#wrongVerb(value, directive, 0);
    else this.#value(value, directive, 0);
  }

  #value(value: Value, directive: Directive, depth: number): void {
    this.#budget.visit(depth);
    if (value === null) this.write(directive.goSyntax ? `${anyType}(nil)` : "<nil>");
    else if (value instanceof Opaque) this.#opaque(value, directive, depth);
    else if (value instanceof Slice || value instanceof GoMap) this.#collection(value, directive, depth);
    else this.#scalar(value, this.#format(value, directive), directive, depth);
  }

  #format(value: boolean | Bytes | number | bigint | Integer, directive: Directive): Bytes | undefined {
    if (typeof value === "string") return formatString(value, directive, this.#budget);
    if (typeof value === "number") return formatFloat64(value, directive);
    if (typeof value === "bigint") return formatInteger(value, false, directive);
    if (value instanceof Integer) return formatInteger(value.value, value.type.startsWith("u"), directive);
    return "tv".includes(directive.verb) ? pad(String(value), directive) : undefined;
  }

  #scalar(value: Value, formatted: Bytes | undefined, directive: Directive, depth: number): void {
    // A precision can make formatting slow and its result short.
    this.#budget.scan(directive.precision ?? 0);
    if (formatted === undefined) this.#wrongVerb(value, directive, depth);
    else this.write(formatted);
  }

  #wrongVerb(value: Value, directive: Directive, depth: number): void {
    this.write(`%!${directive.verb}(${typeOf(value)}=`);
    this.#value(value instanceof Opaque ? (value.underlying() ?? value) : value, { ...directive, verb: "v" }, depth);
    this.write(")");
  }

  #collection(value: Slice | GoMap, directive: Directive, depth: number): void {
    const { goSyntax } = directive;
    if (goSyntax && value.isNil) {
      this.write(`${typeOf(value)}(nil)`);
      return;
    }
    this.write(goSyntax ? `${typeOf(value)}{` : value instanceof GoMap ? "map[" : "[");
    const entries = value instanceof GoMap ? value.sorted() : value.items.entries();
    let separator = "";
    for (const [key, item] of entries) {
      this.write(separator);
      separator = goSyntax ? ", " : " ";
      if (typeof key === "string") {
        this.#scalar(key, this.#format(key, directive), directive, depth);
        this.write(":");
      }
      this.#value(item, directive, depth + 1);
    }
    this.write(goSyntax ? "}" : "]");
  }

  #opaque(value: Opaque, directive: Directive, depth: number): void {
    const { verb, goSyntax, fieldNames } = directive;
    const scalar = (!goSyntax && "vsxXq".includes(verb) ? value.text() : undefined) ?? value.underlying();
    if (scalar !== undefined) {
      this.#scalar(value, this.#format(scalar, directive), directive, depth);
      return;
    }
    this.write(`${goSyntax ? value.type : ""}{`);
    let separator = "";
    for (const [name, field] of value.fields()) {
      this.write(goSyntax || fieldNames ? `${separator}${name}:` : separator);
      separator = goSyntax ? ", " : " ";
      this.#value(field, directive, depth + 1);
    }
    this.write("}");
  }
}
