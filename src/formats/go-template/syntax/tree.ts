/** The syntax tree of a template. */
import type { Bytes } from "../core/bytes.ts";
import type { SourceLocation } from "../core/errors.ts";

/** A number written in a template has no type until it is used. */
export interface Numeral {
  /** What it is where any type will do. Absent if that would be an int, and it is too large for one. */
  readonly natural: "int" | "float64" | undefined;
  readonly whole: bigint | undefined;
  readonly float: number;
}

export type Term =
  | { readonly is: "dot" | "nil" }
  | { readonly is: "constant"; readonly value: Bytes | boolean }
  | { readonly is: "number"; readonly numeral: Numeral }
  | { readonly is: "variable" | "function"; readonly name: Bytes }
  | { readonly is: "group"; readonly pipeline: Pipeline };

/** A term and the fields read from it. `.a.b` is the dot with two fields. */
export interface Operand {
  readonly place: SourceLocation;
  readonly term: Term;
  readonly fields: readonly Bytes[];
}

export interface Command {
  readonly head: Operand;
  readonly args: readonly Operand[];
  /** For each argument, a piped one included, its text if it is a string literal. */
  readonly literals: readonly (Bytes | undefined)[];
}

export interface Pipeline {
  readonly place: SourceLocation;
  readonly variables: readonly Bytes[];
  /** `=` rather than `:=`. */
  readonly assigns: boolean;
  readonly commands: readonly Command[];
}

export interface Clause {
  readonly pipeline: Pipeline;
  readonly body: Body;
}

export type Statement = { readonly place: SourceLocation } & (
  | { readonly is: "text"; readonly text: Bytes }
  | { readonly is: "action"; readonly pipeline: Pipeline }
  // A chain of `else if` is a flat list, so that its length does not count as nesting.
  | { readonly is: "if" | "with"; readonly clauses: readonly Clause[]; readonly otherwise: Body }
  | { readonly is: "range"; readonly loop: Clause; readonly otherwise: Body }
  | { readonly is: "template"; readonly name: Bytes; readonly pipeline: Pipeline | undefined }
  | { readonly is: "break" | "continue" }
);

export type Body = readonly Statement[];

export interface Tree {
  readonly body: Body;
  readonly definitions: ReadonlyMap<Bytes, Body>;
  /** The `literals` of every call of `lookup`. */
  readonly lookups: readonly Command["literals"][];
}
