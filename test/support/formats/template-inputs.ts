/** Model-written generators of function calls, as template text. */
import fc, { type Arbitrary } from "fast-check";
import type { Callable } from "../../../src/formats/go-template/execution/frame.ts";
import type { JsonObject } from "../../../src/formats/json.ts";
import { filled, oneOf, runOf } from "./text-generators.ts";

type Text = Arbitrary<string>;

export const sampleDot: JsonObject = {
  s: "hello wörld",
  e: "",
  i: 42,
  z: 0,
  neg: -7,
  big: 9007199254740993n,
  f: 2.5,
  t: true,
  no: false,
  n: null,
  l: ["a", "b", "c"],
  el: [],
  mix: [1, "two", null, true, { k: "v" }, [1.5]],
  m: { b: 2, a: 1, C: "three", n: null, in: { x: [1], y: "" } },
  em: {},
};

export function mostly(usual: Text, unusual: Text, weight = 8): Text {
  return fc.oneof({ arbitrary: usual, weight }, unusual);
}

const quoted = (text: Text): Text => filled`"${text}"`;
const blank = fc.constantFrom(" ", " ", "\\n", "\\t");
const plainPiece = fc.oneof(oneOf("a b ab A Hello WORLD x9 1 0 _ - . , / : = é"), blank);
const oddPiece = oneOf(
  String.raw`ß İ ǆ ᾳ ა 世 😀 \u00a0 \u2028 \ufeff \ufffd \xff \xc3 \x00 \x7f \r \" ' \\ < & % # $1`,
);
const text = quoted(runOf(mostly(plainPiece, oddPiece, 4), 6));
const shortText = quoted(runOf(mostly(plainPiece, oddPiece), 2));
const numeric = quoted(
  fc.oneof(
    runOf(oneOf("0 1 7 9 12 - + . _ e x 0x 0b 0o f p"), 4),
    oneOf("42 -5 010 1.0 2.50 1e3 Inf nan 9223372036854775807 9223372036854775808 -99999999999999999999 0x1.8p1"),
  ),
);
const smallInt = fc.integer({ min: -3, max: 12 }).map(String);
const float = fc.oneof(
  oneOf("0.0 -0.0 0.5 1.5 2.5 -2.5 0.1 0.125 1.0 1e6 1e21 1e-5 1e-7 123456.789 999999.5 5e-324 1.7e308"),
  fc.integer({ min: -99_999, max: 99_999 }).map((whole) => (whole / 1000).toFixed(3)),
  fc.double({ noNaN: true, min: -1e18, max: 1e18 }).map((value) => value.toExponential()),
);
const integer = fc.oneof(smallInt, oneOf("65 255 10003 128512 55296 -9223372036854775808 9223372036854775807 'x'"));
const key = quoted(oneOf("a b C in x n"));

/** Go's own literals and the fields of the sample dot: what needs no Sprig. */
export const plainValue: Text = fc.oneof(
  text,
  integer,
  float,
  oneOf("true false nil"),
  fc.constantFrom(...Object.keys(sampleDot).map((name) => `.${name}`), "(index .s 1)"),
);

const { value, list, map } = fc.letrec<Record<"value" | "list" | "map", string>>((tie) => ({
  value: fc.oneof({ maxDepth: 2 }, plainValue, shortText, smallInt, tie("list"), tie("map"), oneOf(".m .l .i")),
  list: fc.oneof(
    oneOf(".l .el .mix"),
    filled`(list ${runOf(tie("value"), 4, " ")})`,
    filled`(list ${runOf(oneOf('1 1.0 "a" "" .z .m nil (list)'), 5, " ")})`,
    fc.constantFrom("(until 4)", '(splitList "," "b,a,,b")', "(rest .el)", "(chunk 2 .l)"),
  ),
  map: fc.oneof(oneOf(".em"), fc.constant("(deepCopy .m)"), {
    arbitrary: filled`(dict ${runOf(filled`${key} ${tie("value")}`, 4, " ")})`,
    weight: 4,
  }),
}));

// Merging a value into a map that holds it makes a cycle, on which Go's stack overflows.
const ownMap = filled`(deepCopy ${map})`;
const number = mostly(fc.oneof(smallInt, integer, float, numeric), value);

const directive = filled`%${runOf(oneOf("+ - # 0").map(String), 2)}${fc.constantFrom("", "", "", " ")}${mostly(
  fc.constantFrom("", "", "1", "7", "12"),
  oneOf("* [1] [2] [9] [x] [2]* ["),
)}${mostly(fc.constantFrom("", "", "", ".0", ".2", ".7", ".20"), oneOf(". .* .[1]*"))}${mostly(
  oneOf("v v v s s d d q x X f f e g G E t T c U b o O F"),
  oneOf("% z é w"),
)}`;
export const format: Text = quoted(runOf(mostly(directive, oneOf("| % a")), 3));

const patternPiece = oneOf(String.raw`a b . \\w \\d \\s [a-z] [^a] (a|b) * + ? ^ $ \\b (?i) é ( {2}`);
const pattern = quoted(filled`${fc.constantFrom("", "(?P<n>[a-z])")}${runOf(patternPiece, 4)}`);
const version = filled`${fc.constantFrom("", "", "v")}${oneOf("0 1 2")}${runOf(oneOf(".0 .1 .2 .10"), 2)}${fc.constantFrom("", "", "", "-rc.1", "-0", "+b5")}`;
const range = runOf(
  filled`${fc.constantFrom("", "=", "!=", ">", "<", ">=", "<=", "~", "^")}${mostly(version, oneOf("1.x * 1.2.x"))}`,
  2,
  ", ",
);
const path = quoted(runOf(oneOf("a b.c .. . / / .d"), 6));
const url = quoted(
  filled`${fc.constantFrom("", "https://", "x:", "//")}${oneOf("host u:p@host a.io:80")}${runOf(oneOf(".io / /a %20 %zz ?q=1 #f é"), 5)}`,
);
const span = quoted(runOf(oneOf("1h 30m 90s 1.5h 400h 9000h 10ms - 5"), 2));
const json = fc.oneof(
  filled`(toJson ${value})`,
  quoted(runOf(oneOf(String.raw`{ } [ ] , : \"a\" 1 1.5 null true`), 6)),
);
const yaml = fc.oneof(
  filled`(toYaml ${value})`,
  quoted(runOf(fc.constantFrom("a: ", "- ", "\\n", "  ", "yes", "010", "b: [1]\\n", "~"), 6)),
);
const day = fc.constantFrom('"2024-02-29"', '"1999-12-31"', '"2023-02-29"', '"soon"');
const time = filled`(toDate "2006-01-02" ${day})`;

/** Arguments that reach further into a function than its parameters' types alone would. The first match counts. */
const tailored: readonly (readonly [RegExp, Text])[] = [
  [/^printf$/, filled`${format} ${runOf(value, 3, " ")}`],
  [/^index$/, filled`${value} ${runOf(fc.oneof(key, smallInt), 2, " ")}`],
  [/^(int|int64|float64|toDecimal|add1f?|ceil|floor)$/, number],
  [/^atoi$/, numeric],
  // Sprig 3.2.2 lowers the capitals inside a word, and the later Sprig in Helm keeps them.
  [/^camelcase$/, quoted(runOf(oneOf("a bc é 9 _ -"), 6))],
  [/^(snake|kebab|swap)case$/, quoted(runOf(plainPiece, 6))],
  [/^((add|sub|mul|div|max|min)f?|mod|biggest)$/, filled`${number} ${number} ${mostly(fc.constant(""), number)}`],
  [/^round$/, filled`${number} ${smallInt} ${fc.constantFrom("", "", "0.2")}`],
  [
    /^(eq|ne|lt|le|gt|ge|deepEqual)$/,
    fc.oneof(
      filled`${value} ${value}`,
      value.map((same) => `${same} ${same}`),
    ),
  ],
  [/^(must)?(first|last|rest|initial|reverse|uniq|compact)$|^(sortAlpha|toStrings)$/i, mostly(list, value)],
  [/^(must)?(append|push|prepend|without)$/i, filled`${mostly(list, value)} ${value}`],
  [/^(must)?has$/i, filled`${value} ${mostly(list, value)}`],
  // Go lets a slice reach past its length into spare capacity, which a copy does not have.
  [/^(must)?slice$/i, filled`(deepCopy (initial (append ${list} 0))) ${runOf(smallInt, 2, " ")}`],
  [/^(must)?chunk$/i, filled`${oneOf("1 2 3 9")} ${mostly(list, value)}`],
  [/^concat$/, runOf(mostly(list, value), 3, " ")],
  [/^join$/, filled`${shortText} ${mostly(list, value)}`],
  [/^(get|unset|hasKey|pick|omit)$/, filled`${mostly(map, value)} ${key}`],
  [/^pluck$/, filled`${key} ${runOf(map, 3, " ")}`],
  [/^dig$/, filled`${runOf(key, 2, " ")} ${value} ${map}`],
  [/merge/i, filled`${ownMap} ${runOf(ownMap, 2, " ")}`],
  [/^(keys|values)$/, filled`${map} | sortAlpha`],
  [/^(typeIs|typeIsLike|kindIs)$/, filled`${quoted(oneOf("string int int64 map slice invalid"))} ${value}`],
  [/^(contains|has(Pre|Suf)fix|trim(All|all|Prefix|Suffix)|split|splitList)$/, filled`${shortText} ${text}`],
  [/^replace$/, filled`${shortText} ${shortText} ${text}`],
  [/^splitn$/, filled`${shortText} ${smallInt} ${text}`],
  [/regex(Match|Find)$/i, filled`${pattern} ${text}`],
  [/regex(FindAll|Split)$/i, filled`${pattern} ${text} ${smallInt}`],
  [/regexReplace/i, filled`${pattern} ${text} ${quoted(runOf(oneOf("- $1 $n $0 $$ $"), 2))}`],
  [/^semver$/, quoted(version)],
  [/^semverCompare$/, filled`${quoted(range)} ${quoted(version)}`],
  [/^(os)?(base|dir|clean|ext|isAbs)$/i, path],
  [/^urlParse$/, url],
  [/^urlJoin$/, filled`(urlParse ${url})`],
  [/^b64dec$/, fc.oneof(filled`(b64enc ${text})`, text)],
  [/^b32dec$/, fc.oneof(filled`(b32enc ${text})`, text)],
  [/fromJson/i, json],
  [/^fromYaml/, yaml],
  [/^toToml$/, map],
  [/^duration$/, fc.oneof(numeric, oneOf(".i .neg 7"))],
  [/^durationRound$/, span],
  [/toDate$/i, filled`"2006-01-02" ${day}`],
  [/^unixEpoch$/, time],
  [/date_?modify$/i, filled`${span} ${time}`],
  [/^decryptAES$/, filled`"key" (encryptAES "key" ${text})`],
];

const byType = new Map([
  ["string", text],
  ["int", mostly(smallInt, oneOf("2.0 1.5 .i"), 20)],
  ["bool", oneOf("true false .t")],
  ["map[string]interface {}", ownMap],
]);

function untailored({ parameters, rest }: Callable): Text {
  const argument = ({ type }: { type: string }): Text => mostly(byType.get(type) ?? value, value, 30);
  const fixed = fc.tuple(...parameters.map(argument)).map((args) => args.join(" "));
  return filled`${fixed} ${rest === undefined ? fc.constant("") : runOf(argument(rest), 3, " ")}`;
}

/** Bad input to Helm's `from…` functions gives an error's text as data. Ours is worded differently. */
function withoutWording(name: string): string {
  if (/^from(Json|Yaml)$/.test(name)) return '{{ if $r.Error }}{{ $_ := set $r "Error" "…" }}{{ end }}';
  if (!/^from.*Array$/.test(name)) return "";
  return '{{ if and (eq (len $r) 1) (kindIs "string" (first $r)) }}{{ $r = list "…" }}{{ end }}';
}

/** A template that calls the function and shows the type, the text and the JSON of the result. */
export function callOf(name: string, callable: Callable): Text {
  const args = tailored.find(([names]) => names.test(name))?.[1] ?? untailored(callable);
  const show = `${withoutWording(name)}{{ typeOf $r }} {{ print $r }} {{ toJson $r }}`;
  return args.map((given) => `{{ $r := ${name} ${given} }}${show}`);
}
