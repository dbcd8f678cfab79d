/** The grammar of text, control structures and definitions. */
import type { Budget } from "../core/budget.ts";
import type { Bytes } from "../core/bytes.ts";
import { Failure } from "../core/errors.ts";
import { fault } from "../core/fault.ts";
import { isSpace, trimRunes } from "../core/runes.ts";
import { Lexer, type Token } from "./lexer.ts";
import { readString } from "./literals.ts";
import { deeper, type PipelineParserState, parsePipeline, unexpected } from "./pipelines.ts";
import { Scope } from "./scope.ts";
import type { Body, Clause, Statement, Tree } from "./tree.ts";

interface ParserState extends PipelineParserState {
  readonly insideRange: boolean;
  readonly definitions: Map<Bytes, Body>;
}

/** A body, and the `end` or `else` or end of text that stopped it. The rest of that action is still unread. */
interface Section {
  readonly body: Body;
  readonly stop: Token;
}

/** Throws `Failure`. The budget bounds the size of the tree. */
export function parse(source: Bytes, refuse: PipelineParserState["refuse"], budget: Budget): Tree {
  const state: ParserState = {
    lexer: new Lexer(source, budget),
    scope: new Scope(),
    depth: 0,
    refuse,
    lookups: [],
    insideRange: false,
    definitions: new Map(),
  };
  const { body, stop } = parseSection(state);
  if (stop.kind !== "end of text") throw new Failure(stop, fault`there is no if, with or range that it belongs to`);
  return { body, definitions: state.definitions, lookups: state.lookups };
}

function parseSection(state: ParserState): Section {
  const { lexer } = state;
  const body: Statement[] = [];
  for (;;) {
    const token = lexer.next();
    if (token.kind === "end of text") return { body, stop: token };
    if (token.kind === "text") {
      body.push({ is: "text", place: { ...token, label: "text" }, text: token.label });
      continue;
    }
    const { label } = lexer.peek();
    if (label === "end" || label === "else") return { body, stop: lexer.next() };
    if (label === "define") parseDefine(state, lexer.next());
    else body.push(parseAction(state, token));
  }
}

function parseAction(state: ParserState, open: Token): Statement {
  const { lexer, scope } = state;
  const { label: is } = lexer.peek();
  switch (is) {
    case "if":
    case "with": {
      const place = lexer.next();
      return { is, place, ...scope.within(() => parseBranches(deeper(state, place), place)) };
    }
    case "range":
      return scope.within(() => parseRange(state, lexer.next()));
    case "break":
    case "continue": {
      const place = lexer.next();
      expectClose(lexer);
      if (!state.insideRange) throw new Failure(place, fault`only allowed inside a range`);
      return { is, place };
    }
    case "template":
    case "block":
      return parseInvocation(state, lexer.next());
    default: {
      const pipeline = parsePipeline(state, open, "}}");
      return { is: "action", place: pipeline.commands[0]?.head.place ?? open, pipeline };
    }
  }
}

function parseBranches(state: ParserState, keyword: Token): { clauses: Clause[]; otherwise: Body } {
  const { lexer } = state;
  const clauses: Clause[] = [];
  for (let owner = keyword; ; owner = lexer.next()) {
    const pipeline = parsePipeline(state, owner, "}}");
    const { body, stop } = parseSection(state);
    clauses.push({ pipeline, body });
    if (stop.label !== "else" || lexer.peek().label !== keyword.label)
      return { clauses, otherwise: parseElse(state, keyword, stop) };
  }
}

function parseRange(outer: ParserState, place: Token): Statement {
  const state = deeper(outer, place);
  const pipeline = parsePipeline(state, place, "}}");
  const { body, stop } = parseSection({ ...state, insideRange: true });
  return { is: "range", place, loop: { pipeline, body }, otherwise: parseElse(state, place, stop) };
}

function parseElse(state: ParserState, keyword: Token, stop: Token): Body {
  if (stop.label !== "else") return expectEnd(state, keyword, { body: [], stop });
  expectClose(state.lexer);
  return expectEnd(state, keyword, parseSection(state));
}

function expectEnd({ lexer }: ParserState, keyword: Token, { body, stop }: Section): Body {
  if (stop.kind === "end of text") throw new Failure(keyword, fault`is never closed with {{ end }}`);
  if (stop.label !== "end") throw unexpected(stop, "end");
  expectClose(lexer);
  return body;
}

function parseInvocation(state: ParserState, place: Token): Statement {
  const { lexer } = state;
  const name = parseName(lexer);
  if (place.label === "template" && lexer.peek().kind === "}}") {
    lexer.next();
    return { is: "template", place, name, pipeline: undefined };
  }
  const pipeline = parsePipeline(state, place, "}}");
  if (place.label === "block") parseDefinition(state, place, name);
  return { is: "template", place, name, pipeline };
}

function parseDefine(state: ParserState, keyword: Token): void {
  if (state.depth > 0) throw new Failure(keyword, fault`only allowed at the top level`);
  const name = parseName(state.lexer);
  expectClose(state.lexer);
  parseDefinition(state, keyword, name);
}

/** A name may be defined again only if all but one of its definitions are blank. */
function parseDefinition(state: ParserState, keyword: Token, name: Bytes): void {
  const inner = { ...deeper(state, keyword), scope: new Scope(), insideRange: false };
  const body = expectEnd(inner, keyword, parseSection(inner));
  const earlier = state.definitions.get(name);
  if (earlier === undefined || isBlank(earlier)) state.definitions.set(name, body);
  else if (!isBlank(body)) throw new Failure(keyword, fault`a template of this name is already defined`);
}

const blankness = new WeakMap<Body, boolean>();

/** Remembered, because one long definition may be compared with any number of later ones. */
function isBlank(body: Body): boolean {
  const blank = blankness.get(body) ?? body.every((item) => item.is === "text" && trimRunes(item.text, isSpace) === "");
  blankness.set(body, blank);
  return blank;
}

function parseName(lexer: Lexer): Bytes {
  const token = lexer.next();
  if (token.kind !== "string") throw unexpected(token, "a template's name in quotes");
  return readString(token);
}

function expectClose(lexer: Lexer): void {
  const token = lexer.next();
  if (token.kind !== "}}") throw unexpected(token, "}}");
}
