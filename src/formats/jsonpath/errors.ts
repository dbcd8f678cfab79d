/** The message gives the column in the path, and never a value from the object, which may be a Secret. */
export class JsonPathError extends Error {
  override readonly name = "JsonPathError";
  /** Counted from 1. */
  readonly column: number;

  /** `offset` is counted from 0. */
  constructor(offset: number, problem: string) {
    super(`column ${offset + 1}: ${problem}`);
    this.column = offset + 1;
  }
}
