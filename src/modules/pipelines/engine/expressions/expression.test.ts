import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { evaluate, holds, languageOf } from "../../../../../test/support/pipelines/expressions.ts";
import type { Json } from "../../../../formats/json.ts";
import { EvaluationError, PipelineError } from "../api/errors.ts";
import { parseExpression } from "./expression.ts";
import { isDeterministic, pathsRead } from "./syntax/analysis.ts";

const big = 2n ** 63n - 1n;
const row = { nil: null, list: [1, 2], word: "abc", big, code: ["$.word", "@now", { "@len": "$" }] };
const fails = Symbol("fails");
const boom = { "@div": [1, 0] };

function outcome(run: () => unknown): unknown {
  try {
    return run();
  } catch (error) {
    if (error instanceof EvaluationError) return fails;
    throw error;
  }
}

test.each<[Json, unknown]>([
  ["$.absent", undefined],
  ["$.nil", null],
  [{ "@map": ["$$", "$.code"] }, row.code],
  [{ "@concat": ["$.code[0]", "$.code[1]"] }, "$.word@now"],
  [
    { "@a": 1, "@b": 2 },
    { "@a": 1, "@b": 2 },
  ],
  ["$$.word", "abc"],
  [
    [[1], 2],
    [[1], 2],
  ],
  [{ "@len": ["$.list"] }, 2],
  [{ "@len": ["$.word"] }, 3],
  [{ "@len": ["abc"] }, 1],
  [{ "@len": "a😀" }, 2],
  [{ "@and": [] }, true],
  [{ "@or": [] }, false],
  [{ "@and": true }, true],
  [{ "@and": [false, boom] }, false],
  [{ "@or": [true, boom] }, true],
  [{ "@cond": [false, boom] }, null],
  [{ "@switch": [[false, boom]] }, null],
  [{ "@definedOr": [null, false, boom] }, false],
  [{ "@eq": { "@list": [1, 1] } }, true],
  [
    {
      "@eq": [
        { a: null, b: 1 },
        { b: 1, a: null },
      ],
    },
    true,
  ],
  [{ "@eq": ["$.absent", "$.absent"] }, false],
  [{ "@eq": ["$.big", big - 1n] }, false],
  [{ "@in": ["$.absent", [null]] }, false],
  [{ "@lt": [String(big - 1n), "$.big"] }, true],
  [{ "@sub": ["$.big", big - 2n] }, 2],
  [{ "@max": [1, "$.big"] }, big],
  [{ "@string": "$.big" }, "9223372036854775807"],
  [{ "@add": ["$.big", 1] }, fails],
  [{ "@add": [Number.MAX_SAFE_INTEGER, 1] }, fails],
  [{ "@add": [null, 1] }, fails],
  [{ "@add": ["", 1] }, fails],
  [{ "@add": ["0x10", 1] }, fails],
  [{ "@mod": [1, 0] }, fails],
  [{ "@neg": 0 }, 0],
  [{ "@div": [{ "@mul": [{ "@float": 1 }, 100] }, 8] }, 12.5],
  [{ "@map": [[{ "@map": ["$$", [7, 8]] }, "$$"], [1]] }, [[[7, 8], 1]]],
  [{ "@substring": ["a😀bc", -3, 2] }, "😀b"],
  [{ "@substring": ["abc", -9, 99] }, "abc"],
  [{ "@substring": ["abc", 2, -1] }, ""],
  [{ "@replace": ["aXa", "a", "$$.word"] }, "abcXabc"],
  [{ "@replace": ["a", "a", "x$&"] }, "x$&"],
  [{ "@replace": ["a😀", "", "-"] }, "-a-😀-"],
  [{ "@split": ["a😀", ""] }, ["a", "😀"]],
  [{ "@split": ["", ","] }, [""]],
  [{ "@lexmax": ["\uffff", "😀"] }, "😀"],
  [{ "$.": "$.list" }, fails],
  [{ "@selector": [{}, {}] }, true],
  [{ "@selector": [{}, "$.absent"] }, false],
  [{ "@selector": [{ matchLabels: { a: "$.absent" } }, {}] }, false],
  [{ "@selector": [{ matchLabels: "$.absent" }, {}] }, false],
  [{ "@selector": [{ v: 1 }, { v: "1" }] }, true],
  [{ "@selector": [{ v: "1" }, { v: 1 }] }, fails],
  [{ "@selector": [{ matchExpressions: [{ key: "a", operator: "NotIn", values: ["x"] }] }, { a: "y" }] }, true],
  [{ "@selector": [{ matchExpressions: [{ key: "toString", operator: "Exists" }] }, {}] }, false],
  [{ "@selector": [{ matchExpressions: [{ key: "a", operator: "Near" }] }, {}] }, fails],
])("in every dialect, %o gives %o", (json, expected) => {
  for (const dialect of ["classic", "successor"] as const) {
    expect(
      outcome(() => evaluate(json, row, { dialect })),
      dialect,
    ).toEqual(expected);
  }
});

test.each<[Json, unknown, unknown]>([
  [{ "@in": [null, [null]] }, false, true],
  [{ "@len": "$.absent" }, fails, 0],
  [{ "@map": [1, "$.nil"] }, fails, []],
  [{ "@bool": "yes" }, fails, fails],
  [{ "@div": [-7, 2] }, -3.5, -3],
  [{ "@int": -2.5 }, fails, -2],
  [{ "@rnd": [1, 4] }, 3, 4],
])("%o gives %o in classic and %o in the successor", (json, classic, successor) => {
  expect(outcome(() => evaluate(json, row, { random: 0.999 }))).toEqual(classic);
  expect(outcome(() => evaluate(json, row, { random: 0.999, dialect: "successor" }))).toEqual(successor);
});

test.each<[Json, unknown, unknown]>([
  ["$.absent", fails, false],
  ["$.list[0]", fails, true],
  [{ "@not": "$.nil" }, fails, true],
  [{ "@not": "$.absent" }, fails, false],
  [{ "@gt": ["$.absent", 1] }, fails, false],
  [{ "@gt": ["$.nil", 1] }, fails, fails],
  [{ "@or": [{ "@eq": ["$.absent", 1] }, true] }, true, false],
  [{ "@or": [true, "$.absent"] }, true, true],
  [{ "@not": { "@exists": "$.absent" } }, true, true],
  [{ "@definedOr": ["$.absent", true] }, true, true],
  [{ "@any": [{ "@gt": ["$$.n", 1] }, [{}, { n: 2 }]] }, fails, true],
  [
    { "@all": [{ "@cond": [{ "@gt": [{ "@sum": { "@map": [{ "@neg": "$$.n" }, [7]] } }, 0] }, false, "$$"] }, [true]] },
    fails,
    true,
  ],
])("the predicate %j is %o in classic and %o in the successor", (json, classic, successor) => {
  expect(outcome(() => holds(json, row))).toEqual(classic);
  expect(outcome(() => holds(json, row, { dialect: "successor" }))).toEqual(successor);
});

describe("@hash", () => {
  test("gives the names of live endpoint views", () => {
    const spec = {
      serviceName: "testsvc",
      type: "ClusterIP",
      port: 80,
      targetPort: 80,
      protocol: "TCP",
      address: "10.244.1.69",
    };

    expect(evaluate({ "@hash": "$" }, spec)).toBe("b9p5tj");
  });

  test("digests JSON as Go writes it", () => {
    const value = { "😀": 1e21, "\uffff": big, 9: "<>&\u2028\u2029", 10: 1e-7 };
    const text = '{"10":1e-7,"9":"\\u003c\\u003e\\u0026\\u2028\\u2029","\uffff":9223372036854775807,"😀":1e+21}';

    const digest = evaluate({ "@hash": "$" }, value, { dialect: "successor" });

    expect(digest).toBe(createHash("sha256").update(text).digest("hex").slice(0, 16));
  });

  test("keeps the leading zero of a small MD5", () => {
    const small = Array.from({ length: 500 }, (_, n) => n).find((n) =>
      createHash("md5").update(`${n}`).digest("hex").startsWith("0"),
    );

    expect(evaluate({ "@hash": small })).toMatch(/^0[\da-z]{5}$/);
  });
});

test.each<[Json, string]>([
  [{ a: [{ "@concatt": [] }] }, "e.a[0].@concatt: unknown operator @concatt; did you mean @concat?"],
  [{ "@merge": [] }, "e.@merge: @merge is not supported; give @project a list"],
  [{ "@set": [] }, "e.@set: @set is not supported; give @project a list"],
  [{ "@eq": "$.pair" }, "e.@eq: @eq takes 2 arguments, got 1"],
  [{ "@not": [true, true] }, "@not takes 1 argument, got 2"],
  [{ "@cond": [true] }, "@cond takes 2 or 3 arguments, got 1"],
  [{ "@add": [1] }, "@add takes at least 2 arguments, got 1"],
  [{ "@now": 1 }, "@now takes no arguments, got 1"],
  [{ "@switch": [] }, "at least 1 [condition, result] pair"],
  [{ "@switch": [[true, 1], [true]] }, "e.@switch[1]: expected a [condition, result] pair"],
  [{ "@getField": { "@concat": ["a"] } }, "e.@getField: expected a path"],
  [{ "@setField": ["a", 1] }, "e.@setField[0]: expected a path"],
  ["$HOME", "use @literal"],
  [{ "$$.a": 1 }, "start it with $, not $$"],
])("%j does not compile", (json, message) => {
  expect(() => evaluate(json)).toThrow(PipelineError);
  expect(() => evaluate(json)).toThrow(message);
});

test("an error in a row names the operand and its type", () => {
  const json = { metadata: { name: { "@concat": ["a", "-", "$.data"] } } };

  expect(() => evaluate(json, { data: { password: "hunter2" } })).toThrow(
    /^e\.metadata\.name\.@concat\[2\]: expected a string, got a map$/,
  );
});

describe("a custom operator", () => {
  test("gets its evaluated argument, and its result is data", () => {
    const operators = { "@wrap": (value: Json) => ["$.word", value] };

    expect(evaluate({ "@wrap": ["$.word", 1] }, row, { operators })).toEqual(["$.word", ["abc", 1]]);
  });

  test.each(["@len", "@literal", "@merge", "slug"])("cannot be named %s", (name) => {
    expect(() => evaluate(1, row, { operators: { [name]: () => 1 } })).toThrow(PipelineError);
  });

  test("does not pass on what it throws", () => {
    const operators = { "@parse": (value: Json) => JSON.parse(String(value)) };

    expect(() => evaluate({ "@parse": "$.word" }, row, { operators })).toThrow(
      new EvaluationError("e.@parse", "the operator threw an exception, which is not shown as it may hold data"),
    );
  });

  test.each([Number.NaN, Promise.resolve(1), { at: new Date(0) }, [undefined]])("cannot give %o", (result) => {
    expect(() => evaluate({ "@odd": 1 }, row, { operators: { "@odd": () => result as Json } })).toThrow("not JSON");
  });
});

test.each<[Json, string[][], boolean]>([
  [{ "@eq": ["$.a.b[0].c", { "@getField": "$['d']" }] }, [["a", "b"], ["d"]], true],
  [{ "@map": ["$$.x[?(@.y == $.z)]", "$.list"] }, [["z"], ["list"]], true],
  [{ "$.out[?(@ == $.a)]": "@now" }, [["a"]], false],
  [{ "@copy": null }, [[]], true],
  [{ "@setField": ["$.a", { "@rnd": [1, 9] }] }, [[], ["a"]], false],
  ["$$.a", [["a"]], true],
  [{ "@literal": ["$.a", "@now"] }, [], true],
])("%j reads %j, and being deterministic is %s", (json, paths, deterministic) => {
  const tree = parseExpression(json, "e", languageOf());

  expect([pathsRead(tree), isDeterministic(tree)]).toEqual([paths, deterministic]);
});
