// Model-written generators. Paths are built to fit the shape of the objects, so that many of them match.
import fc from "fast-check";
import type { Json, JsonObject } from "../../../src/formats/json.ts";

const pick = fc.constantFrom;
const text = (...parts: fc.Arbitrary<string>[]): fc.Arbitrary<string> => fc.tuple(...parts).map((all) => all.join(""));

const word = pick("a", "b", "a)b", 'q"', "é", "");
const integer = pick<Json[]>(0, 1, 2, -1, 9007199254740992n, 9007199254740993n);
const item = fc.record(
  {
    s: word,
    n: integer,
    m: integer,
    f: pick(0.5, 1.5),
    t: fc.boolean(),
    l: fc.array(integer, { maxLength: 3 }),
    "x.y": word,
  },
  { requiredKeys: [] },
);

export const searchable: fc.Arbitrary<JsonObject> = fc.record({
  items: fc.array(fc.oneof({ arbitrary: item, weight: 20 }, pick<Json[]>(null, "ab", [1, 2])), { maxLength: 5 }),
  map: item,
});

const field = pick(".s", ".n", ".f", ".l", ".x\\.y", "['s']", "['x\\.y']", "['x.y']", "['s','n']", ".none");
const bound = pick("", "0", "1", "2", "-1", "-2", "4");
const subscript = fc.oneof(
  pick("[*]", "[0]", "[1]", "[-1]", "[3]", "[]", "[0,1]", "[1, -1]", "[0:1,0]"),
  text(pick("["), bound, pick(":"), bound, pick("]", "]", ":2]", ":]")),
);
const operator = pick("==", "!=", "<", "<=", ">", ">=", " == ");
const condition = fc.oneof(
  text(pick("@.s", "@.x\\.y"), operator, pick('"a"', "'b'", '"a)b"', '"q\\""', '"\\u00e9"', '"\\xc3\\xa9"', "''")),
  text(pick("@.n", "@.l[0]", "1"), operator, pick("1", "-1", "+2", "9007199254740993", "@.m")),
  text(pick("@.f", "@.t", "@.n", "@.l[*]", "@"), operator, pick("0.5", "1.0", "true", '"1"', "1")),
  pick("@.s", "@.l[1]", "@.l", "@.none", "@.s[0]"),
);
const selector = fc.oneof(subscript, text(pick("[?("), condition, pick(")]")));
const start = pick("", "", "$", "@");
const rest = fc.oneof(pick(""), field, text(pick(".l"), subscript));

/** Paths below `.data` whose matches have one order in kubectl. */
export const orderedPath = fc.oneof(
  { arbitrary: text(start, pick(".data.items", ".data['items']", "['data'].items"), selector, rest), weight: 6 },
  text(start, pick(".data.map"), fc.oneof(rest, subscript)),
);

/** Paths below `.data` that walk a map, which kubectl does in random order. */
export const unorderedPath = text(
  pick(".data", ".data.items", ".data.map"),
  pick(".*", ".*.*", "..s", "..l", "..", "..['n']", "['*']", ".*.s"),
);

/** Mostly not paths at all. */
export const pathLikeText = fc
  .array(pick(..."..[[]]()?@$*,:-'\"\\ =<!&{}01sné\n", "[?(", ")]", ".data", ".items", "==", "true"), { maxLength: 12 })
  .map((parts) => parts.join(""));
