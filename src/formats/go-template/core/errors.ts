/** A `Fault` says what went wrong, a `Failure` adds where, and a `TemplateError` is what callers see. */
import { messageOf } from "../../text.ts";
import { LimitFault } from "./budget.ts";
import { type Bytes, countRunes, decodeUtf8 } from "./bytes.ts";
import { Fault, LookupFault, type Shown, shown } from "./fault.ts";

/** Where something is written, for errors. `label` is a piece of the template: a function's name, a field, a keyword. */
export interface SourceLocation {
  readonly source: Bytes;
  readonly offset: number;
  readonly label: Bytes;
}

/**
 * A template does not parse, or a render failed. `message` never holds data, so it may go to status, events and logs.
 * `cause` is set only when a lookup was rejected.
 */
export class TemplateError extends Error {
  override readonly name = "TemplateError";
  readonly line: number;
  /** In characters, from 1. */
  readonly column: number;
  /** A larger limit might have let it through. */
  readonly overLimit: boolean;
  readonly #detail: string;

  constructor({ place, fault }: Failure) {
    const { line, column } = positionOf(place);
    const prefix = `line ${line}, column ${column}: ${excerpt(place.label).shown}: `;
    super(prefix + fault.message, fault instanceof LookupFault ? { cause: fault.cause } : undefined);
    this.line = line;
    this.column = column;
    this.overLimit = fault instanceof LimitFault;
    this.#detail = prefix + fault.detail;
  }

  /** The message with the data left in, for a terminal. Not an own property, so loggers do not pick it up. */
  get detail(): string {
    return this.#detail;
  }
}

/** A fault and its place, on its way out of the parser or the executor. */
export class Failure extends Error {
  readonly place: SourceLocation;
  readonly fault: Fault;

  constructor(place: SourceLocation, fault: Fault) {
    super(fault.message);
    this.place = place;
    this.fault = fault;
  }
}

/** The innermost place wins. The message of an exception that is not a `Fault` may hold data, so it is hidden. */
export function failureAt(place: SourceLocation, error: unknown): Failure {
  if (error instanceof Failure) return error;
  return new Failure(place, error instanceof Fault ? error : new Fault("failed", `failed: ${messageOf(error)}`));
}

const longestExcerpt = 60;

/** A piece of the template's own text, cut to fit a message. */
export function excerpt(text: Bytes): Shown {
  const [line = ""] = text.slice(0, longestExcerpt).split("\n");
  return shown(decodeUtf8(line) + (line.length < text.length ? "..." : ""));
}

function positionOf({ source, offset }: SourceLocation): { line: number; column: number } {
  let line = 1;
  let lineStart = 0;
  for (let at = source.indexOf("\n"); at >= 0 && at < offset; at = source.indexOf("\n", at + 1)) {
    line += 1;
    lineStart = at + 1;
  }
  return { line, column: countRunes(source.slice(lineStart, offset)) + 1 };
}
