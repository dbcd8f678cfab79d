import fc from "fast-check";
import { expect, test } from "vitest";
import { contextOf, evaluate, languageOf } from "../../../../../test/support/pipelines/expressions.ts";
import { type Json, parseJson, stringifyJson } from "../../../../formats/json.ts";
import { EvaluationError, PipelineError } from "../api/errors.ts";
import { loadRegexpIfUsed } from "./operators/regexp.ts";
import { builtInNames } from "./operators/registry.ts";
import { indexKey, sortValues } from "./values/compare.ts";

const dialect = fc.constantFrom("classic" as const, "successor" as const);
const secrets = /hunter|31337/;
const row = {
  a: "hunter(",
  b: [{ a: 31337, hunter: null }, "31337.5", [31337n ** 4n]],
  c: { hunter: { a: true }, matchExpressions: [{ key: "hunter", operator: "hunter" }] },
  d: 31337,
  e: { hunter: "hunter" },
};

/** Any error but ours fails the test, as does one that shows the row. */
function attempt(json: Json, name: "classic" | "successor"): "refused" | "failed" | "evaluated" {
  let result: Json;
  try {
    result = evaluate(json, row, { dialect: name, limits: { stepsPerRow: 5000 } }) ?? null;
  } catch (error) {
    if (!(error instanceof EvaluationError || error instanceof PipelineError)) throw error;
    expect(error.message).not.toMatch(secrets);
    expect(error.cause).toBeUndefined();
    return error instanceof PipelineError ? "refused" : "failed";
  }
  expect(parseJson(stringifyJson(result))).toEqual(result);
  return "evaluated";
}

test("any text after $ is a path or is refused, whether it reads or writes", () => {
  const token = fc.oneof(
    {
      weight: 3,
      arbitrary: fc.constantFrom(".a", ".b", ".c", "..", ".*", "[0]", "[-1]", "[1:]", "['a',0]", "[?(@.a)]"),
    },
    fc.constantFrom("[", "]", "[?(", ")]", "@", "$", "'", "\\", "==", "<", "&&", "!", " in ", ":", ",", "1", "."),
  );
  const seen = new Set<string>();

  fc.assert(
    fc.property(fc.array(token, { maxLength: 7 }), (tokens) => {
      const path = `$${tokens.join("")}`;
      seen.add(attempt(path, "classic")).add(attempt({ "$.": "$.", [path]: 1 }, "classic"));
    }),
    { seed: 1, numRuns: 3000 },
  );

  expect(seen.size).toBe(3);
});

test("any expression gives JSON or one of our errors, and no error shows the row", async () => {
  await loadRegexpIfUsed({ "@regexp": [] });
  const leaf = fc.constantFrom<Json>(
    "$",
    "$.a",
    "$.b",
    "$.c",
    "$.d",
    "$.e",
    "$.b[1]",
    "$.b[2][0]",
    "$.x",
    "$$",
    "$$.a",
    null,
    true,
    0,
    -1,
    2.5,
    "",
  );
  const call = (argument: fc.Arbitrary<Json>) =>
    fc
      .tuple(
        fc.constantFrom(...builtInNames),
        fc.oneof(argument, fc.tuple(argument, argument), fc.array(argument, { maxLength: 4 })),
      )
      .map(([name, value]) => ({ [name]: value }));
  const inner = fc.oneof(
    { weight: 4, arbitrary: leaf },
    call(leaf),
    fc.dictionary(fc.constantFrom("a", "$.", "$.a[1]", "$.*.a"), leaf),
  );
  const seen = new Set<string>();

  fc.assert(
    fc.property(call(inner), dialect, (json, name) => void seen.add(attempt(json, name))),
    { seed: 2, numRuns: 10_000 },
  );

  expect(seen.size).toBe(3);
});

const scalar = fc.constantFrom<Json>(
  null,
  true,
  0,
  -0,
  1,
  1n,
  "1",
  "\u00001",
  "null",
  2 ** 60,
  2n ** 60n,
  2n ** 60n + 1n,
  1e21,
  10n ** 21n,
);
const value = fc.oneof(
  scalar,
  fc.array(scalar, { maxLength: 1 }),
  fc.dictionary(fc.constantFrom("a", "b"), fc.constantFrom(1, 1n, null, undefined)),
);

test("two values share an index key exactly when @eq holds", () => {
  const side = fc.option(value, { nil: undefined });

  fc.assert(
    fc.property(side, side, dialect, (a, b, name) => {
      const [left, right] = [a, b].map((one) => indexKey(one, languageOf({ dialect: name }).dialect, contextOf(), "e"));

      expect(left !== undefined && left === right).toBe(
        evaluate({ "@eq": ["$.a", "$.b"] }, { a, b }, { dialect: name }),
      );
    }),
    { seed: 3, numRuns: 5000 },
  );
});

test("values sort the same from any order: numbers, strings, then the rest by their JSON", () => {
  const sorted: Json[] = [-1, 2, 10, 2n ** 60n, "10", "2", "\uffff", "😀", [1], false, null, { b: 1, a: 1 }, { a: 2 }];

  fc.assert(
    fc.property(fc.shuffledSubarray(sorted, { minLength: sorted.length }), (values) => {
      expect(sortValues(values, contextOf(), "e")).toEqual(sorted);
    }),
    { seed: 4 },
  );
});
