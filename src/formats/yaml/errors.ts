/** An error in YAML or JSON text. The message never quotes the text, which may hold Secret values. */
export class YamlError extends Error {
  override readonly name = "YamlError";
  readonly line: number;
  readonly column: number;
  /** The message without the line and column. */
  readonly problem: string;

  constructor(line: number, column: number, problem: string) {
    super(`line ${line}, column ${column}: ${problem}`);
    this.line = line;
    this.column = column;
    this.problem = problem;
  }
}

/** The text may be valid, but it is too deep or too large. */
export class YamlLimitError extends YamlError {}

/** The line and column of `offset`, both counted from 1. */
export function positionAt(text: string, offset: number): [line: number, column: number] {
  let line = 1;
  let lineOffset = 0;
  for (let at = text.indexOf("\n"); at !== -1 && at < offset; at = text.indexOf("\n", at + 1)) {
    line += 1;
    lineOffset = at + 1;
  }
  return [line, offset - lineOffset + 1];
}
