/** The grammar of what stands between `{{` and `}}`, keywords aside. */
import { defaultLimits, LimitFault } from "../core/budget.ts";
import type { Bytes } from "../core/bytes.ts";
import { excerpt, Failure, type SourceLocation } from "../core/errors.ts";
import { type Fault, fault, shown } from "../core/fault.ts";
import type { Lexer, Token } from "./lexer.ts";
import { readCharacterConstant, readNumber, readString } from "./literals.ts";
import type { Scope } from "./scope.ts";
import type { Command, Operand, Pipeline, Term } from "./tree.ts";

export interface PipelineParserState {
  readonly lexer: Lexer;
  readonly scope: Scope;
  /** Of parentheses and control structures together. */
  readonly depth: number;
  /** Why a function may not be used, or `undefined` if it may. */
  readonly refuse: (name: Bytes) => Fault | undefined;
  readonly lookups: Command["literals"][];
}

const keywords = new Set(["block", "break", "continue", "define", "else", "end", "if", "range", "template", "with"]);

export function deeper<R extends PipelineParserState>(state: R, place: SourceLocation): R {
  if (state.depth >= defaultLimits.depth)
    throw new Failure(place, new LimitFault(defaultLimits.depth, "levels of nesting"));
  return { ...state, depth: state.depth + 1 };
}

/** Reads up to and including `end`. `owner` is the keyword, `{{` or `(` that the pipeline belongs to. */
export function parsePipeline(state: PipelineParserState, owner: Token, end: "}}" | ")"): Pipeline {
  const { lexer } = state;
  const place = lexer.peek();
  const { variables, assigns } = parseDeclarations(state, owner);
  const commands: Command[] = [];
  while (lexer.peek().kind !== end) {
    if (lexer.peek().kind === "}}") throw new Failure(owner, fault`the parenthesis is never closed`);
    commands.push(parseCommand(state, commands.at(-1)));
  }
  lexer.next();
  if (commands.length === 0) throw new Failure(owner, fault`a value is missing`);
  return { place, variables, assigns, commands };
}

function parseDeclarations(
  { lexer, scope }: PipelineParserState,
  owner: Token,
): Pick<Pipeline, "variables" | "assigns"> {
  const variables: Bytes[] = [];
  while (lexer.peek().kind === "variable") {
    const { kind } = lexer.peek(1);
    if (kind !== "," && kind !== "=" && kind !== ":=") break;
    const { label } = lexer.next();
    lexer.next();
    variables.push(label);
    scope.declare(label);
    if (kind !== ",") return { variables, assigns: kind === "=" };
    if (owner.label !== "range" || variables.length > 1) throw new Failure(owner, fault`declares too many variables`);
    if (lexer.peek().kind !== "variable") throw new Failure(lexer.peek(), fault`a variable must follow the comma`);
  }
  return { variables, assigns: false };
}

function parseCommand(state: PipelineParserState, previous: Command | undefined): Command {
  const { lexer } = state;
  const head = parseOperand(state);
  if (previous !== undefined && head.fields.length === 0 && takesNoFields(head.term))
    throw new Failure(head.place, fault`nothing can be piped into this, as it is not a function`);
  const args: Operand[] = [];
  for (let token = lexer.peek(); !["|", ")", "}}"].includes(token.kind); token = lexer.peek()) {
    if (!token.followsSpace) throw new Failure(token, fault`unexpected here; is a space missing?`);
    args.push(parseOperand(state));
  }
  if (lexer.peek().kind === "|") lexer.next();
  const literals = args.map(literalOf);
  if (previous !== undefined) literals.push(previous.args.length === 0 ? literalOf(previous.head) : undefined);
  if (head.term.is === "function" && head.term.name === "lookup") state.lookups.push(literals);
  return { head, args, literals };
}

function literalOf({ term }: Operand): Bytes | undefined {
  return term.is === "constant" && typeof term.value === "string" ? term.value : undefined;
}

function takesNoFields({ is }: Term): boolean {
  return is === "constant" || is === "number" || is === "nil" || is === "dot";
}

function parseOperand(state: PipelineParserState): Operand {
  const { lexer } = state;
  const first = lexer.next();
  const term = parseTerm(state, first);
  const fields = first.kind === "field" ? [first.label.slice(1)] : [];
  while (lexer.peek().kind === "field" && !lexer.peek().followsSpace) {
    if (fields.length === 0 && takesNoFields(term)) throw new Failure(first, fault`cannot be followed by a field`);
    fields.push(lexer.next().label.slice(1));
  }
  const start = first.kind === "field" ? "" : first.kind === "(" ? "(...)" : first.label;
  const label = fields.length === 0 ? start : `${start}.${fields.join(".")}`;
  return { place: { source: first.source, offset: first.offset, label }, term, fields };
}

function parseTerm(state: PipelineParserState, token: Token): Term {
  const { kind, label } = token;
  if (kind === "dot" || kind === "field") return { is: "dot" };
  if (kind === "string") return { is: "constant", value: readString(token) };
  if (kind === "number") return { is: "number", numeral: readNumber(token) };
  if (kind === "character") return { is: "number", numeral: readCharacterConstant(token) };
  if (kind === "(") return { is: "group", pipeline: parsePipeline(deeper(state, token), token, ")") };
  if (kind === "variable") {
    if (!state.scope.has(label)) throw new Failure(token, fault`no such variable is declared here`);
    return { is: "variable", name: label };
  }
  if (kind !== "word" || keywords.has(label)) throw unexpected(token, "a value");
  if (label === "nil") return { is: "nil" };
  if (label === "true" || label === "false") return { is: "constant", value: label === "true" };
  const refusal = state.refuse(label);
  if (refusal !== undefined) throw new Failure(token, refusal);
  return { is: "function", name: label };
}

export function unexpected(token: Token, wanted: string): Failure {
  return new Failure(token, fault`expected ${shown(wanted)}, not ${excerpt(token.label)}`);
}
