import { describe, expect, test } from "vitest";
import { parseTemplate, type RenderOptions, TemplateError } from "../template.ts";

const nowMs = () => Date.UTC(2024, 2, 1, 12);

async function render(text: string, options: RenderOptions = {}): Promise<string> {
  return (await parseTemplate(text, { volatile: true }).render({ secret: "hunter2(%" }, { nowMs, ...options })).text;
}

test.each([
  ['snakecase "HTTP20xOK Bld4Floor3rd"', "http_20x_ok_bld4_floor_3rd"],
  ['kebabcase "NoHTTPS"', "no-https"],
  ['camelcase "_some__mixedCase words"', "_Some_MixedcaseWords"],
  ['swapcase "Straße 1"', "sTRAßE 1"],
  ['untitle "One TWO"', "one tWO"],
  ['abbrevboth 5 10 "1234 5678 9123"', "...5678..."],
  ['wrap 4 "ab cd lengthy e"', "ab\ncd\nlengthy\ne"],
  ['wrapWith 4 "|" "ab lengthy"', "ab|leng|thy"],
  ['b64dec "aG\\nk="', "hi"],
  ['b64dec "aGk=a"', "illegal base64 data at input byte 4"],
  ['b32enc "\\xff"', "74======"],
  ['clean "/../a/./b/../c/"', "/a/c"],
  ['(urlParse "//u:p%40@[::1]:80/a%20b").hostname', "::1"],
  ['urlJoin (dict "host" "h" "path" "a b" "fragment" "c d")', "//h/a%20b#c%20d"],
  ['toJson "<\\xff\\u2028>"', String.raw`"\u003c\ufffd\u2028\u003e"`],
  ['toRawJson "<>"', '"<>"'],
  ['toJson (float64 "nan")', ""],
  ['toToml (dict "t" (dict "a.b" 1.0) "z" (list 1 "x"))', 'z = [1, "x"]\n\n[t]\n  "a.b" = 1.0\n'],
  ['(fromYaml "a: 1").a | typeOf', "float64"],
  ['(fromYaml "- 1").Error', "the text is not a map"],
  ['fromJsonArray "[1e999]"', "[a number is too large for a float64]"],
  ['regexReplaceAll "a*" "baac" "-"', "-b-c-"],
  ['regexReplaceAll "(?P<n>a)" "a" "$n|$1x|$$|$constructor|$"', "a||$||$"],
  ['regexFindAll "." "é\\xff" -1 | len', "2"],
  ['regexSplit "," "a,b,c" 2', "[a b,c]"],
  ['regexMatch "(" ""', "false"],
  ['semverCompare "1.2 - 1.4 || ^3" "1.4.9"', "true"],
  ['semverCompare ">=1.20-0 <2" "1.28.3-eks"', "false"],
  ['semverCompare ">=1.20-0 <2-0" "1.28.3-eks"', "true"],
  ['semverCompare "!=1.0.0" "1.1.0-rc"', "true"],
  ['(semver "v1.2.3-rc").IncMinor', "1.3.0"],
  ["now", "2024-03-01 12:00:00 +0000 UTC"],
  ['now | dateModify "-1.5h" | ago', "1h30m0s"],
  ['now | dateModify "49h" | durationRound', "2d"],
  ['dateInZone "Jan _2 3:04PM MST" now "America/New_York"', "Mar  1 7:00AM EST"],
  ['htmlDate "not a time"', "2024-03-01"],
  ['toDate "2006-01-02" "2023-02-29"', "0001-01-01 00:00:00 +0000 UTC"],
  ["duration 90", "0s"],
  ['duration "90"', "1m30s"],
])("%s gives %j", async (action, text) => {
  expect(await render(`{{ ${action} }}`)).toBe(text);
});

test.each([
  ["randAlpha 500", /^[A-Za-z]{500}$/],
  ["randAlphaNum 500", /^(?=.*\d)[A-Za-z\d]{500}$/],
  ["randNumeric 500", /^\d{500}$/],
  ["randAscii 500", /^(?=.*\W)[ -~]{500}$/],
  ["randAlpha -1", /^$/],
  ["randBytes 4", /^[\w+/]{6}==$/],
  ["uuidv4", /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/],
])("%s has the right shape", async (action, shape) => {
  expect(await render(`{{ ${action} }}`)).toMatch(shape);
});

test("shuffle reorders whole characters", async () => {
  const text = "abcdefghijklmnopqrstuvwxyzé😀";

  const shuffled = await render(`{{ shuffle "${text}" }}`);

  expect(shuffled).not.toBe(text);
  expect([...shuffled].sort()).toEqual([...text].sort());
});

test.each([
  "mustFromJson .secret",
  'regexFind .secret ""',
  'mustRegexMatch .secret ""',
  "semver .secret",
  'semverCompare .secret "1"',
  "urlParse .secret",
  'urlJoin (dict "userinfo" .secret)',
  'mustToDate "2006" .secret',
  "mustDateModify .secret now",
  'decryptAES "key" .secret',
  "buildCustomCert (b64enc .secret) (b64enc .secret)",
  'genCAWithKey "ca" 1 .secret',
  'genSelfSignedCert "a" (list .secret) nil 1',
])("%s fails with a reason and without the data", async (action) => {
  const error = await render(`{{ ${action} }}`).catch((thrown) => thrown);

  expect(error).toBeInstanceOf(TemplateError);
  expect(error.message).not.toMatch(/hunter2|: failed$/);
});

describe("limits", () => {
  const cyclic = '{{ $v := dict }}{{ $_ := set $v "self" $v }}';
  const doubled = '{{ $v := dict }}{{ range until 60 }}{{ $v = dict "a" $v "b" $v }}{{ end }}';
  const sharedText = '{{ $v := repeat 4000000 "x" }}{{ $v = dict "k" (list $v $v $v) }}';

  test.each(["toJson", "toPrettyJson", "toYaml", "toToml"])("%s stops at cycles and at shared values", async (name) => {
    const limits = { steps: 10_000 };

    await expect(render(`${cyclic}{{ ${name} $v }}`, { limits })).rejects.toThrow("100 levels of nesting");
    await expect(render(`${doubled}{{ ${name} $v }}`, { limits })).rejects.toThrow("10,000 steps");
    await expect(render(`${sharedText}{{ ${name} $v }}`, { limits })).rejects.toThrow("bytes in a string");
  });

  test.each([
    ["randAlpha 100000000000", "bytes in a string"],
    ["randBytes 100000000000", "bytes in a string"],
    ['wrapWith 1 (repeat 100000 "-") (repeat 100000 "x")', "bytes in a string"],
    ['regexReplaceAll "" (repeat 100000 "x") (repeat 100000 "y")', "bytes in a string"],
    ['regexSplit "" (repeat 200000 "x") -1', "items in a list or map"],
    ['regexMatch (repeat 20000 "x") ""', "bytes in a pattern"],
    ['regexMatch (printf "(%s){1000}" (repeat 1000 "x")) ""', "with its repeats written out"],
    ['fromJson (repeat 2000000 "[")', "steps"],
    ['fromJsonArray (print (repeat 200 "[") (repeat 200 "]"))', "levels of nesting"],
    ['fromYamlArray (printf "[&a 1%s]" (repeat 101 ", *a"))', "100 YAML aliases"],
  ])("%s exceeds the limit on %s", async (action, limit) => {
    await expect(render(`{{ ${action} }}`, { elapsedMs: () => 0 })).rejects.toThrow(limit);
  });

  test("a search that would take hours is stopped by the deadline, even when the render's clock stands still", async () => {
    const quadratic = '{{ regexReplaceAll "x*[yz]|x" (repeat 1000000 "x") "" }}';

    await expect(render(quadratic, { limits: { computeMs: 50 }, elapsedMs: () => 0 })).rejects.toThrow(
      "50 ms of computing",
    );
    expect(await render('{{ regexReplaceAll "x*[yz]|x" "axb" "" }}')).toBe("ab");
  });

  test.each(['bcrypt "x"', 'genPrivateKey "rsa"', 'genCA "ca" 1', 'derivePassword 1 "pin" "a" "b" "c"'])(
    "%s pays in steps for the time that is not counted",
    async (action) => {
      await expect(render(`{{ ${action} }}`, { limits: { steps: 20_000 } })).rejects.toThrow("20,000 steps");
    },
  );
});
