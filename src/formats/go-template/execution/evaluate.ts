/** Pipelines, fields and calls. */
import type { Budget } from "../core/budget.ts";
import type { Bytes } from "../core/bytes.ts";
import { define, param } from "../core/define-function.ts";
import { excerpt, failureAt } from "../core/errors.ts";
import { fault, shown } from "../core/fault.ts";
import { anyType, GoMap, isTrue, Opaque, Slice, type TemplateFunction, type Value } from "../core/values.ts";
import type { Command, Operand, Pipeline, Term } from "../syntax/tree.ts";
import { checkCount, convert, describe, numberAs } from "./arguments.ts";
import { type Callable, type Frame, type MaybeValue, variableNamed } from "./frame.ts";
import { changesInPlace } from "./missing-values.ts";
import { awaited, type Task } from "./tasks.ts";

/** What a command is given: its own arguments, and then the result of the command before it, if there is one. */
interface CallArguments extends Pick<Command, "args" | "literals"> {
  readonly piped: readonly MaybeValue[];
}

const noArguments: CallArguments = { args: [], literals: [], piped: [] };

export function* evaluate(frame: Frame, dot: MaybeValue, pipeline: Pipeline): Task<MaybeValue> {
  let piped: readonly MaybeValue[] = [];
  for (const { head, args, literals } of pipeline.commands) {
    if (head.term.is === "nil") throw failureAt(head.place, fault`is only allowed as an argument`);
    piped = [(yield* evaluateOperand(frame, dot, head, { args, literals, piped }, anyType)) ?? undefined];
  }
  const [value] = piped;
  for (const name of pipeline.variables) {
    if (pipeline.assigns) variableNamed(frame, name).value = value;
    else frame.variables.push({ name, value });
  }
  return value;
}

/** `given` goes to the last field if there are any, and otherwise to the term. */
function* evaluateOperand(
  frame: Frame,
  dot: MaybeValue,
  operand: Operand,
  given: CallArguments,
  type: string,
): Task<MaybeValue> {
  const { term, fields } = operand;
  const { budget } = frame.render;
  try {
    budget.step();
    if (budget.shouldPause()) yield "pause";
    let value: MaybeValue;
    if (term.is === "function")
      value = yield* callNamed(frame, dot, term.name, fields.length > 0 ? noArguments : given);
    else {
      if (fields.length === 0) refuseArguments(given);
      value = term.is === "group" ? yield* evaluate(frame, dot, term.pipeline) : read(frame, dot, term, type);
    }
    let remaining = fields.length;
    for (const name of fields) {
      if (value === undefined) break;
      budget.scan(name.length);
      remaining -= 1;
      const fieldArguments = remaining === 0 ? given : noArguments;
      const method = value instanceof Opaque ? methodOf(value, name) : undefined;
      if (method !== undefined) value = yield* call(frame, dot, name, method, fieldArguments);
      else {
        value = fieldOf(frame, value, name);
        refuseArguments(fieldArguments);
      }
    }
    return value;
  } catch (error) {
    throw failureAt(operand.place, error);
  }
}

function read(frame: Frame, dot: MaybeValue, term: Term, type: string): MaybeValue {
  if (term.is === "dot") return dot;
  if (term.is === "constant") return term.value;
  if (term.is === "number") return numberAs(term.numeral, type);
  return term.is === "variable" ? variableNamed(frame, term.name).value : undefined;
}

function refuseArguments({ args, piped }: CallArguments): void {
  if (args.length + piped.length > 0) throw fault`is not a function, so it takes no arguments`;
}

function methodOf(receiver: Opaque, name: Bytes): TemplateFunction | undefined {
  const text = name === "String" ? receiver.text() : undefined;
  return text === undefined ? receiver.method(name) : define([], () => text);
}

function fieldOf({ render }: Frame, receiver: Value, name: Bytes): MaybeValue {
  if (receiver instanceof GoMap) {
    const value = receiver.entries.get(name);
    return value === undefined && receiver === render.root ? render.rootFields?.entries.get(name) : value;
  }
  const field = receiver instanceof Opaque ? receiver.fields().get(name) : undefined;
  if (field === undefined) throw fault`${shown(describe(receiver))} has no field ${excerpt(name)}`;
  return field;
}

function callNamed(frame: Frame, dot: MaybeValue, name: Bytes, given: CallArguments): Task<MaybeValue> {
  const callable = frame.render.functions.get(name);
  if (callable === undefined) throw fault`no such function`;
  if (name !== "and" && name !== "or") return call(frame, dot, name, callable, given);
  checkCount(callable, given.args.length + given.piped.length);
  return shortCircuit(frame, dot, name === "or", given);
}

function* shortCircuit(
  frame: Frame,
  dot: MaybeValue,
  decisive: boolean,
  { args, piped }: CallArguments,
): Task<MaybeValue> {
  let value: MaybeValue;
  for (const operand of args) {
    value = yield* evaluateOperand(frame, dot, operand, noArguments, anyType);
    if (isTrue(value) === decisive) return value;
  }
  return piped.length > 0 ? piped[0] : value;
}

function* call(
  frame: Frame,
  dot: MaybeValue,
  name: Bytes,
  callable: Callable,
  { args, piped, literals }: CallArguments,
): Task<Value> {
  const { render } = frame;
  const count = args.length + piped.length;
  checkCount(callable, count);
  const converted: unknown[] = [];
  const values: Value[] = [];
  let lacksArgument = false;
  let argumentBytes = 0;
  for (let index = 0; index < count; index += 1) {
    const parameter = callable.parameters[index] ?? callable.rest ?? param.any;
    const operand = args[index];
    const value =
      operand === undefined ? piped[0] : yield* evaluateOperand(frame, dot, operand, noArguments, parameter.type);
    converted.push(convert(value, parameter, index));
    values.push(value ?? null);
    if ((value ?? null) === null && operand?.term.is !== "nil") lacksArgument = true;
    if (typeof value === "string") argumentBytes += value.length;
  }
  render.budget.checkArguments(argumentBytes);
  const before = render.budget.usedBytes;
  const started =
    "run" in callable ? callable.run(converted, render) : yield* callable.start(converted, frame, literals);
  const result = started instanceof Promise ? yield* awaited(started) : started;
  if (!callable.returnsArgument) charge(render.budget, before, result);
  if ("run" in callable && (!callable.returnsArgument || changesInPlace(name)))
    render.missing?.trackCall({ name, args: values, lacksArgument, literals }, result);
  render.budget.checkTime();
  return result;
}

function charge(budget: Budget, before: number, result: Value): void {
  if (typeof result === "string") budget.reserveRemainder(before, () => budget.reserveString(result.length));
  else if (result instanceof Slice) budget.reserveRemainder(before, () => budget.reserveItems(result.items.length));
  else if (result instanceof GoMap) budget.reserveRemainder(before, () => budget.reserveEntries(result.entries.size));
}
