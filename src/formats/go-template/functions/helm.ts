/** Helm's `include`, `tpl`, `lookup`, `fail` and `required`, which need access to the render itself. */
import { messageOf } from "../../text.ts";
import { LimitFault, Writer } from "../core/budget.ts";
import { type Bytes, decodeUtf8 } from "../core/bytes.ts";
import { param } from "../core/define-function.ts";
import { excerpt, Failure, TemplateError } from "../core/errors.ts";
import { Fault, fault, LookupFault } from "../core/fault.ts";
import { fromJsonObject, GoMap, type Value } from "../core/values.ts";
import { runTemplate } from "../execution/execute.ts";
import { definitionNamed, type EngineFunction, type Frame } from "../execution/frame.ts";
import { awaited, onFreshStack, type Task } from "../execution/tasks.ts";
import type { Body } from "../syntax/tree.ts";

function* capture(frame: Frame, body: Body, dot: Value): Task<Bytes> {
  const writer = new Writer(frame.render.budget);
  yield* onFreshStack(runTemplate({ ...frame, depth: frame.depth + 1, writer }, body, dot ?? undefined));
  const [text, missingMark] = [writer.finish(), frame.render.missingMarks.get(writer)];
  if (missingMark !== undefined) frame.render.missing?.mark(text, missingMark);
  frame.render.missingMarks.delete(writer);
  return text;
}

const include: EngineFunction = {
  parameters: [param.string, param.any],
  start(args, frame, [literal]): Task<Value> {
    const [name, dot] = args as [Bytes, Value];
    const body = definitionNamed(frame, name);
    if (body !== undefined) return capture(frame, body, dot);
    throw literal === undefined
      ? fault`no template is defined as ${name}`
      : fault`no template is defined as "${excerpt(literal)}"`;
  },
};

const tpl: EngineFunction = {
  parameters: [param.string, param.any],
  *start(args, frame, [literal]): Task<Value> {
    const [source, dot] = args as [Bytes, Value];
    try {
      const { body, definitions } = frame.render.parse(source);
      return yield* capture({ ...frame, definitions: [definitions, ...frame.definitions] }, body, dot);
    } catch (error) {
      throw error instanceof Failure ? faultInText(error, literal !== undefined) : error;
    }
  },
};

/** Text that was computed is data, so its names and literals stay out of the message. */
function faultInText(failure: Failure, isLiteral: boolean): Fault {
  if (failure.fault instanceof LimitFault) return failure.fault;
  const inner = new TemplateError(failure);
  const message = isLiteral ? `in its text, ${inner.message}` : "the text it was given fails as a template";
  const detail = `in its text, ${inner.detail}`;
  return "cause" in inner ? new LookupFault(message, detail, { cause: inner.cause }) : new Fault(message, detail);
}

const lookup: EngineFunction = {
  parameters: [param.string, param.string, param.string, param.string],
  returnsArgument: true,
  *start(args, { render }): Task<Value> {
    render.budget.countLookup();
    if (render.lookup === undefined) return new GoMap();
    const [apiVersion = "", kind = "", namespace = "", name = ""] = (args as Bytes[]).map(decodeUtf8);
    try {
      return fromJsonObject(yield* awaited(Promise.resolve(render.lookup(apiVersion, kind, namespace, name))));
    } catch (cause) {
      throw new LookupFault("the request failed", `the request failed: ${messageOf(cause)}`, { cause });
    }
  },
};

const maxMessageBytes = 1000;

function userFault(text: Bytes, literal: Bytes | undefined): Fault {
  const detail = decodeUtf8(text.slice(0, maxMessageBytes));
  return new Fault(literal === undefined ? "its message is hidden, as it is computed" : detail, detail);
}

const fail: EngineFunction = {
  parameters: [param.string],
  start(args, _frame, [literal]): Task<Value> {
    throw userFault(args[0] as Bytes, literal);
  },
};

const required: EngineFunction = {
  parameters: [param.string, param.any],
  returnsArgument: true,
  // biome-ignore lint/correctness/useYield: every engine function is a task, and this one has nothing to wait for
  *start(args, _frame, [literal]): Task<Value> {
    const [text, value] = args as [Bytes, Value];
    if (value === null || value === "") throw userFault(text, literal);
    return value;
  },
};

export const helmFunctions: Readonly<Record<string, EngineFunction>> = { include, tpl, lookup, fail, required };
