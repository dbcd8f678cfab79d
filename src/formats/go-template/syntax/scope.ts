import type { Bytes } from "../core/bytes.ts";

/** The variables that may be named at the point the parser has reached. */
export class Scope {
  readonly #declared: Bytes[] = [];
  readonly #visible = new Set<Bytes>(["$"]);

  declare(name: Bytes): void {
    if (this.#visible.has(name)) return;
    this.#visible.add(name);
    this.#declared.push(name);
  }

  has(name: Bytes): boolean {
    return this.#visible.has(name);
  }

  /** Forgets afterwards whatever `parse` declared. */
  within<T>(parse: () => T): T {
    const mark = this.#declared.length;
    const result = parse();
    for (const name of this.#declared.splice(mark)) this.#visible.delete(name);
    return result;
  }
}
