/** Text, actions and control structures. */
import { LimitFault } from "../core/budget.ts";
import type { Bytes } from "../core/bytes.ts";
import { excerpt, failureAt } from "../core/errors.ts";
import { fault, shown } from "../core/fault.ts";
import { GoMap, Integer, int, integerOf, isTrue, noValue, Slice, typeOf, type Value } from "../core/values.ts";
import { printValue } from "../fmt/print.ts";
import type { Body, Clause, Statement } from "../syntax/tree.ts";
import { evaluate } from "./evaluate.ts";
import { definitionNamed, type Frame, type MaybeValue, variableNamed } from "./frame.ts";
import { onFreshStack, type Task } from "./tasks.ts";

const bytesSortedPerKey = 256;
const nullWord = /^(?:null|Null|NULL|~)\n?$/;

/** How a body was left, if not by its end. */
type Jump = "break" | "continue" | undefined;

type StatementOf<Is> = Statement & { readonly is: Is };

/** Runs a template that sees no variable but `$`. */
export function runTemplate(frame: Omit<Frame, "variables">, body: Body, dot: MaybeValue): Task<unknown> {
  const { render, definitions, depth, writer } = frame;
  const { limits } = render.budget;
  if (depth > limits.depth) throw new LimitFault(limits.depth, "templates calling each other");
  return execute({ render, definitions, depth, writer, variables: [{ name: "$", value: dot }] }, dot, body);
}

function* execute(frame: Frame, dot: MaybeValue, body: Body): Task<Jump> {
  const { budget } = frame.render;
  for (const statement of body) {
    let jump: Jump;
    try {
      budget.step();
      if (budget.shouldPause()) yield "pause";
      frame.render.missing?.startStatement(frame.variables);
      switch (statement.is) {
        case "text":
          write(frame, statement.text);
          break;
        case "action": {
          const value = yield* evaluate(frame, dot, statement.pipeline);
          if (statement.pipeline.variables.length === 0) print(frame, value);
          break;
        }
        case "if":
        case "with":
          jump = yield* branch(frame, dot, statement);
          break;
        case "range":
          jump = yield* range(frame, dot, statement);
          break;
        case "template":
          yield* invoke(frame, dot, statement);
          break;
        case "break":
        case "continue":
          jump = statement.is;
      }
    } catch (error) {
      throw failureAt(statement.place, error);
    }
    if (jump !== undefined) return jump;
  }
  return undefined;
}

function print(frame: Frame, value: MaybeValue): void {
  const { render, writer } = frame;
  const missingMark = render.missing?.markIn(value);
  if (missingMark !== undefined && writer === render.output)
    throw fault`prints a value that is missing (<no value>); correct the key, or use default, with or if`;
  if (missingMark !== undefined && render.missingMarks.get(writer) !== "corruptText")
    render.missingMarks.set(writer, missingMark);
  if (typeof value === "string" && nullWord.test(value)) render.printedNullWord = true;
  write(frame, value === undefined ? noValue : printValue(value, render.budget));
}

function write({ render, writer }: Frame, text: Bytes): void {
  const { outputBytes } = render.budget.limits;
  if (writer === render.output && writer.length + text.length > outputBytes)
    throw new LimitFault(outputBytes, "bytes of output");
  writer.write(text);
}

function* branch(frame: Frame, dot: MaybeValue, { is, clauses, otherwise }: StatementOf<"if" | "with">): Task<Jump> {
  const mark = frame.variables.length;
  let chosen = otherwise;
  let innerDot = dot;
  for (const { pipeline, body } of clauses) {
    const value = yield* evaluate(frame, dot, pipeline);
    if (!isTrue(value)) continue;
    chosen = body;
    if (is === "with") innerDot = value;
    break;
  }
  const jump = yield* execute(frame, innerDot, chosen);
  frame.variables.length = mark;
  return jump;
}

function* range(frame: Frame, dot: MaybeValue, { loop, otherwise }: StatementOf<"range">): Task<Jump> {
  const { budget } = frame.render;
  const outerMark = frame.variables.length;
  const subject = yield* evaluate(frame, dot, loop.pipeline);
  const innerMark = frame.variables.length;
  const targets = loop.pipeline.variables.map((name, index, { length }) =>
    loop.pipeline.assigns ? variableNamed(frame, name) : frame.variables[innerMark - length + index],
  );
  const [itemTarget, keyTarget] = targets.reverse();
  if (subject instanceof GoMap) budget.scan(subject.entries.size * bytesSortedPerKey);
  let ran = false;
  for (const [key, item] of iterationsOf(subject, loop)) {
    ran = true;
    budget.step();
    if (budget.shouldPause()) yield "pause";
    if (keyTarget !== undefined) keyTarget.value = typeof key === "number" ? int(key) : key;
    if (itemTarget !== undefined) itemTarget.value = item;
    const jump = yield* execute(frame, item, loop.body);
    frame.variables.length = innerMark;
    if (jump === "break") break;
  }
  const jump = ran ? undefined : yield* execute(frame, dot, otherwise);
  frame.variables.length = outerMark;
  // In Go a break in the else branch ends only this range, while a continue there reaches the range around it.
  return jump === "continue" ? jump : undefined;
}

function iterationsOf(subject: MaybeValue, { pipeline }: Clause): Iterable<readonly [number | Bytes, Value]> {
  if (subject === undefined || subject === null) return [];
  if (subject instanceof Slice) return subject.items.entries();
  if (subject instanceof GoMap) return subject.sorted();
  const count = integerOf(subject);
  if (count === undefined) throw fault`cannot range over ${shown(typeOf(subject))}`;
  if (pipeline.variables.length > 1) throw fault`a range over an integer takes one variable`;
  return countTo(count, subject);
}

function* countTo(count: bigint, sameTypeAs: Value): Iterable<readonly [number, Value]> {
  for (let index = 0n; index < count; index += 1n)
    yield [0, sameTypeAs instanceof Integer ? new Integer(sameTypeAs.type, index) : index];
}

function* invoke(frame: Frame, dot: MaybeValue, { name, pipeline }: StatementOf<"template">): Task<void> {
  const body = definitionNamed(frame, name);
  if (body === undefined) throw fault`no template is defined as "${excerpt(name)}"`;
  const argument = pipeline === undefined ? undefined : yield* evaluate(frame, dot, pipeline);
  yield* onFreshStack(runTemplate({ ...frame, depth: frame.depth + 1 }, body, argument));
}
