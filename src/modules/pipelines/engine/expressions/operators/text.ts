import type { Json } from "../../../../../formats/json.ts";
import { chargeSearch, countCharacters, offsetAfter, splitText } from "../values/code-points.ts";
import { chargeText, type EvalContext, type Evaluate } from "../values/context.ts";
import { asInteger, asList, asText, type CallSite, isNull } from "../values/convert.ts";
import { compareText } from "../values/text-order.ts";
import {
  aggregate,
  binary,
  type Call,
  listOperand,
  type Operand,
  type Operator,
  type Operators,
  operand,
  unary,
} from "./define.ts";

const all = Number.POSITIVE_INFINITY;

function joined(pieces: readonly string[], separator: string, { location }: CallSite, context: EvalContext): string {
  const length = pieces.reduce((sum, piece) => sum + piece.length + separator.length, 0);
  chargeText(context, length, location);
  return pieces.join(separator);
}

function asListOrScalar(value: Json | undefined, site: CallSite, context: EvalContext): readonly Json[] {
  return isNull(value) || typeof value === "object" ? asList(value, site, context) : [value];
}

function optionalCount(call: Call, index: number): Operand<number> {
  return index < call.args.length ? operand(call, index, asInteger) : () => all;
}

function extreme(direction: 1 | -1): Operator {
  return aggregate(asText, (texts, { location }, context) => {
    if (texts.length === 0) return null;
    return texts.reduce((best, text) => (compareText(text, best, context, location) === direction ? text : best));
  });
}

export const text: Operators = {
  "@string": unary(asText, (value) => value, "value"),
  "@upper": unary(asText, (value) => value.toUpperCase()),
  "@lower": unary(asText, (value) => value.toLowerCase()),
  "@trim": unary(asText, (value) => value.trim()),
  "@startswith": binary(asText, (value, start) => value.startsWith(start)),
  "@endswith": binary(asText, (value, end) => value.endsWith(end)),
  "@contains": binary(asText, (value, sought, { location }, context) => {
    chargeSearch(value, sought, context, location);
    return value.includes(sought);
  }),
  "@lexmin": extreme(-1),
  "@lexmax": extreme(1),
  "@split": binary(asText, (value, separator, { location }, context) => {
    const pieces = splitText(value, separator, all, context, location);
    return separator === "" ? pieces.slice(1, -1) : pieces;
  }),
  "@concat": {
    arity: "value",
    compile(call): Evaluate {
      const pieces = listOperand(call, 0, asText, asListOrScalar);
      return (row, context) => pieces(row, context).join("");
    },
  },
  "@join": {
    arity: [2, 2],
    compile(call): Evaluate {
      const pieces = listOperand(call, 0, asText);
      const separator = operand(call, 1, asText);
      return (row, context) => joined(pieces(row, context), separator(row, context), call, context);
    },
  },
  "@replace": {
    arity: [3, 4],
    compile(call): Evaluate {
      const whole = operand(call, 0, asText);
      const sought = operand(call, 1, asText);
      const replacement = operand(call, 2, asText);
      const count = optionalCount(call, 3);
      return (row, context) => {
        const most = count(row, context);
        const maxCuts = most < 0 ? all : most;
        const pieces = splitText(whole(row, context), sought(row, context), maxCuts, context, call.location);
        return joined(pieces, replacement(row, context), call, context);
      };
    },
  },
  "@substring": {
    arity: [2, 3],
    compile(call): Evaluate {
      const whole = operand(call, 0, asText);
      const position = operand(call, 1, asInteger);
      const length = optionalCount(call, 2);
      return (row, context) => {
        const value = whole(row, context);
        const first = position(row, context);
        const skipped = first < 0 ? countCharacters(value, context, call.location) + first : first - 1;
        const start = offsetAfter(value, 0, skipped);
        return value.slice(start, offsetAfter(value, start, length(row, context)));
      };
    },
  },
};
