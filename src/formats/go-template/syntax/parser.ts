/** The grammar of text, control structures and definitions. */
import type { Budget } from "../core/budget.ts";
import type { Bytes } from "../core/bytes.ts";
import { Failure } from "../core/errors.ts";
import { fault } from "../core/fault.ts";
import { isSpace, trimRunes } from "../core/runes.ts";
import { Lexer, type Token } from "./lexer.ts";
import { readString } from "./literals.ts";
import { deeper, parsePipeline, type Reading, unexpected } from "./pipelines.ts";
import { Scope } from "./scope.ts";
import type { Body, Clause, Statement, Tree } from "./tree.ts";

interface Parsing extends Reading {
  readonly insideRange: boolean;
  readonly definitions: Map<Bytes, Body>;
}

/** A body, and the `end` or `else` or end of text that stopped it. The rest of that action is still unread. */
interface Stretch {
  readonly body: Body;
  readonly stop: Token;
}

/** Throws `Failure`. The budget bounds the size of the tree. */
export function parse(source: Bytes, refuse: Reading["refuse"], budget: Budget): Tree {
  const parsing: Parsing = {
    lexer: new Lexer(source, budget),
    scope: new Scope(),
    depth: 0,
    refuse,
    lookups: [],
    insideRange: false,
    definitions: new Map(),
  };
  const { body, stop } = parseStretch(parsing);
  if (stop.kind !== "end of text") throw new Failure(stop, fault`there is no if, with or range that it belongs to`);
  return { body, definitions: parsing.definitions, lookups: parsing.lookups };
}

function parseStretch(parsing: Parsing): Stretch {
  const { lexer } = parsing;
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
    if (label === "define") parseDefine(parsing, lexer.next());
    else body.push(parseAction(parsing, token));
  }
}

function parseAction(parsing: Parsing, open: Token): Statement {
  const { lexer, scope } = parsing;
  const { label: is } = lexer.peek();
  switch (is) {
    case "if":
    case "with": {
      const place = lexer.next();
      return { is, place, ...scope.within(() => parseBranches(deeper(parsing, place), place)) };
    }
    case "range":
      return scope.within(() => parseRange(parsing, lexer.next()));
    case "break":
    case "continue": {
      const place = lexer.next();
      expectClose(lexer);
      if (!parsing.insideRange) throw new Failure(place, fault`only allowed inside a range`);
      return { is, place };
    }
    case "template":
    case "block":
      return parseInvocation(parsing, lexer.next());
    default: {
      const pipeline = parsePipeline(parsing, open, "}}");
      return { is: "action", place: pipeline.commands[0]?.head.place ?? open, pipeline };
    }
  }
}

function parseBranches(parsing: Parsing, keyword: Token): { clauses: Clause[]; otherwise: Body } {
  const { lexer } = parsing;
  const clauses: Clause[] = [];
  for (let owner = keyword; ; owner = lexer.next()) {
    const pipeline = parsePipeline(parsing, owner, "}}");
    const { body, stop } = parseStretch(parsing);
    clauses.push({ pipeline, body });
    if (stop.label !== "else" || lexer.peek().label !== keyword.label)
      return { clauses, otherwise: parseOtherwise(parsing, keyword, stop) };
  }
}

function parseRange(outer: Parsing, place: Token): Statement {
  const parsing = deeper(outer, place);
  const pipeline = parsePipeline(parsing, place, "}}");
  const { body, stop } = parseStretch({ ...parsing, insideRange: true });
  return { is: "range", place, loop: { pipeline, body }, otherwise: parseOtherwise(parsing, place, stop) };
}

function parseOtherwise(parsing: Parsing, keyword: Token, stop: Token): Body {
  if (stop.label !== "else") return ended(parsing, keyword, { body: [], stop });
  expectClose(parsing.lexer);
  return ended(parsing, keyword, parseStretch(parsing));
}

function ended({ lexer }: Parsing, keyword: Token, { body, stop }: Stretch): Body {
  if (stop.kind === "end of text") throw new Failure(keyword, fault`is never closed with {{ end }}`);
  if (stop.label !== "end") throw unexpected(stop, "end");
  expectClose(lexer);
  return body;
}

function parseInvocation(parsing: Parsing, place: Token): Statement {
  const { lexer } = parsing;
  const name = parseName(lexer);
  if (place.label === "template" && lexer.peek().kind === "}}") {
    lexer.next();
    return { is: "template", place, name, pipeline: undefined };
  }
  const pipeline = parsePipeline(parsing, place, "}}");
  if (place.label === "block") parseDefinition(parsing, place, name);
  return { is: "template", place, name, pipeline };
}

function parseDefine(parsing: Parsing, keyword: Token): void {
  if (parsing.depth > 0) throw new Failure(keyword, fault`only allowed at the top level`);
  const name = parseName(parsing.lexer);
  expectClose(parsing.lexer);
  parseDefinition(parsing, keyword, name);
}

/** A name may be defined again only if all but one of its definitions are blank. */
function parseDefinition(parsing: Parsing, keyword: Token, name: Bytes): void {
  const inner = { ...deeper(parsing, keyword), scope: new Scope(), insideRange: false };
  const body = ended(inner, keyword, parseStretch(inner));
  const earlier = parsing.definitions.get(name);
  if (earlier === undefined || isBlank(earlier)) parsing.definitions.set(name, body);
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
