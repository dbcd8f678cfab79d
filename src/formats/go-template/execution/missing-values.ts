/**
 * Follows missing values through a render. Go prints one as `<no value>`, `<nil>`, `null` or nothing, depending on the
 * function, and other functions may then encode that text. A template may still test or replace such text: only
 * printing it is a fault.
 */
import type { Budget } from "../core/budget.ts";
import type { Bytes } from "../core/bytes.ts";
import { GoMap, noValue, Slice, type Value } from "../core/values.ts";

/** `null` is how JSON and YAML spell a missing value, so its checksum is sound. Any other text is `garbled`. */
export type Trace = "null" | "garbled";

const serializers = /^(?:mustTo|to)(?:Json|PrettyJson|RawJson|Yaml|Toml)$/;
const printers = /^(?:print|printf|println|toString|quote|squote|html|js|urlquery)$/;
const builders = /^(?:dict|set|list|tuple|append|push|prepend|mustAppend|mustPush|mustPrepend)$/;
const digests = /sum$/;

/** These return an argument, with something new in it. */
export function changesInPlace(name: Bytes): boolean {
  return name === "set" || /^(?:mustM|m)erge/.test(name);
}

export interface Call {
  readonly name: Bytes;
  readonly args: readonly Value[];
  /** An argument is nil, and the template does not say `nil`. */
  readonly lacksArgument: boolean;
  readonly literals: readonly (Bytes | undefined)[];
}

export class MissingValues {
  readonly #budget: Budget;
  /** Strings have no identity, so they are known by their content. */
  readonly #texts = new Map<Bytes, Trace>();
  /** Lists and maps in which a nil stands for a missing value. */
  readonly #holders = new Set<Value>();

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  /** What printing `value` would show of a missing value. */
  traceIn(value: Value | undefined): Trace | undefined {
    if (value === undefined) return "garbled";
    return this.#isClean ? undefined : this.#search(value, false, 0);
  }

  mark(text: Bytes, trace: Trace): void {
    this.#texts.set(text, trace);
  }

  /** For a function that makes its result from its arguments. */
  follow(call: Call, result: Value): void {
    const { name, args, lacksArgument } = call;
    if (typeof result === "string") {
      const trace = this.#traceOfText(call, result);
      if (trace !== undefined) this.mark(result, trace);
    } else if (result instanceof Slice || result instanceof GoMap) {
      const inherits = !this.#isClean && args.some((arg) => this.#holders.has(arg) || this.#traceOfArgument(arg));
      if (inherits || (lacksArgument && builders.test(name))) this.#holders.add(result);
    }
  }

  /** Sound data gives these texts too, so they are only remembered beyond a statement if a variable may hold them. */
  startStatement(kept: readonly { readonly value: Value | undefined }[]): void {
    if (this.#texts.size === 0) return;
    for (const text of ["", "null"]) if (!kept.some(({ value }) => value === text)) this.#texts.delete(text);
  }

  get #isClean(): boolean {
    return this.#texts.size === 0 && this.#holders.size === 0;
  }

  #traceOfText({ name, args, lacksArgument, literals }: Call, result: Bytes): Trace | undefined {
    if (lacksArgument && printers.test(name)) return "garbled";
    const [first] = args;
    const isNil = lacksArgument || ((first instanceof Slice || first instanceof GoMap) && first.isNil);
    if (isNil && serializers.test(name)) return "null";
    if (this.#isClean) return undefined;
    // As in `replace "<no value>" ""`.
    if (literals.some((literal) => literal !== undefined && hasMarker(literal)) && !hasMarker(result)) return undefined;
    const prints = printers.test(name) || serializers.test(name);
    const traces = args.map((arg) => (prints ? this.traceIn(arg) : this.#traceOfArgument(arg)));
    if (traces.includes("garbled")) return "garbled";
    return traces.includes("null") && !digests.test(name) ? "null" : undefined;
  }

  /** Functions such as `join` skip the nils of a list, but not its texts. */
  #traceOfArgument(arg: Value): Trace | undefined {
    const items = arg instanceof Slice && this.#holders.has(arg) ? arg.items : [arg];
    for (const item of items) {
      const trace = typeof item === "string" ? this.#search(item, false, 0) : undefined;
      if (trace !== undefined) return trace;
    }
    return undefined;
  }

  #search(value: Value, isHeld: boolean, depth: number): Trace | undefined {
    if (value === null) return isHeld ? "null" : undefined;
    if (typeof value === "string") {
      this.#budget.scan(value.length);
      return this.#texts.get(value) ?? (this.#texts.size > 0 && hasMarker(value) ? "garbled" : undefined);
    }
    if (!(value instanceof Slice || value instanceof GoMap)) return undefined;
    this.#budget.visit(depth);
    for (const item of value instanceof Slice ? value.items : value.entries.values()) {
      const trace = this.#search(item, isHeld || this.#holders.has(value), depth + 1);
      if (trace !== undefined) return trace;
    }
    return undefined;
  }
}

function hasMarker(text: Bytes): boolean {
  return text.includes(noValue) || text.includes("<nil>");
}
