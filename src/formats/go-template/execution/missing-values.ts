/**
 * Follows missing values through a render. Go prints one as `<no value>`, `<nil>`, `null` or nothing, depending on the
 * function, and other functions may then encode that text. A template may still test or replace such text: only
 * printing it is a fault.
 */
import type { Budget } from "../core/budget.ts";
import type { Bytes } from "../core/bytes.ts";
import { GoMap, noValue, Slice, type Value } from "../core/values.ts";

/** `null` is how JSON and YAML spell a missing value, so a checksum of it is valid. Any other text is `corruptText`. */
export type MissingMark = "null" | "corruptText";

const serializers = /^(?:mustTo|to)(?:Json|PrettyJson|RawJson|Yaml|Toml)$/;
const printers = /^(?:print|printf|println|toString|quote|squote|html|js|urlquery)$/;
const builders = /^(?:dict|set|list|tuple|append|push|prepend|mustAppend|mustPush|mustPrepend)$/;
const digests = /sum$/;

/** Whether the function mutates an argument and returns it. */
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
  readonly #texts = new Map<Bytes, MissingMark>();
  /** Lists and maps in which a nil stands for a missing value. */
  readonly #collectionsWithMissing = new Set<Value>();

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  /** What printing `value` would show of a missing value. */
  markIn(value: Value | undefined): MissingMark | undefined {
    if (value === undefined) return "corruptText";
    return this.#isClean ? undefined : this.#search(value, false, 0);
  }

  mark(text: Bytes, mark: MissingMark): void {
    this.#texts.set(text, mark);
  }

  /** Marks the result of a call if it was made from a missing value. */
  trackCall(call: Call, result: Value): void {
    const { name, args, lacksArgument } = call;
    if (typeof result === "string") {
      const mark = this.#markOfText(call, result);
      if (mark !== undefined) this.mark(result, mark);
    } else if (result instanceof Slice || result instanceof GoMap) {
      const inherits =
        !this.#isClean && args.some((arg) => this.#collectionsWithMissing.has(arg) || this.#markOfArgument(arg));
      if (inherits || (lacksArgument && builders.test(name))) this.#collectionsWithMissing.add(result);
    }
  }

  /** Valid data also gives "" and "null", so they stay marked after a statement only if a variable holds them. */
  startStatement(variables: readonly { readonly value: Value | undefined }[]): void {
    if (this.#texts.size === 0) return;
    for (const text of ["", "null"]) if (!variables.some(({ value }) => value === text)) this.#texts.delete(text);
  }

  get #isClean(): boolean {
    return this.#texts.size === 0 && this.#collectionsWithMissing.size === 0;
  }

  #markOfText({ name, args, lacksArgument, literals }: Call, result: Bytes): MissingMark | undefined {
    if (lacksArgument && printers.test(name)) return "corruptText";
    const [first] = args;
    const isNil = lacksArgument || ((first instanceof Slice || first instanceof GoMap) && first.isNil);
    if (isNil && serializers.test(name)) return "null";
    if (this.#isClean) return undefined;
    // The template has removed the marker itself, as in `replace "<no value>" ""`.
    if (literals.some((literal) => literal !== undefined && hasMarker(literal)) && !hasMarker(result)) return undefined;
    const prints = printers.test(name) || serializers.test(name);
    const marks = args.map((arg) => (prints ? this.markIn(arg) : this.#markOfArgument(arg)));
    if (marks.includes("corruptText")) return "corruptText";
    return marks.includes("null") && !digests.test(name) ? "null" : undefined;
  }

  /** Functions such as `join` skip the nils of a list, but not its texts. */
  #markOfArgument(arg: Value): MissingMark | undefined {
    const items = arg instanceof Slice && this.#collectionsWithMissing.has(arg) ? arg.items : [arg];
    for (const item of items) {
      const mark = typeof item === "string" ? this.#search(item, false, 0) : undefined;
      if (mark !== undefined) return mark;
    }
    return undefined;
  }

  #search(value: Value, nilIsMissing: boolean, depth: number): MissingMark | undefined {
    if (value === null) return nilIsMissing ? "null" : undefined;
    if (typeof value === "string") {
      this.#budget.scan(value.length);
      return this.#texts.get(value) ?? (this.#texts.size > 0 && hasMarker(value) ? "corruptText" : undefined);
    }
    if (!(value instanceof Slice || value instanceof GoMap)) return undefined;
    this.#budget.visit(depth);
    for (const item of value instanceof Slice ? value.items : value.entries.values()) {
      const mark = this.#search(item, nilIsMissing || this.#collectionsWithMissing.has(value), depth + 1);
      if (mark !== undefined) return mark;
    }
    return undefined;
  }
}

function hasMarker(text: Bytes): boolean {
  return text.includes(noValue) || text.includes("<nil>");
}
