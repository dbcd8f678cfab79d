/** Model-written generators of template actions that call the library functions with awkward arguments. */
import fc from "fast-check";
import { filled, oneOf, runOf } from "./text-generators.ts";

type Texts = fc.Arbitrary<string>;

/** A Go string literal. A buffer may hold invalid UTF-8. */
export function literal(text: string | Buffer): string {
  const bytes = Buffer.from(text).toString("latin1");
  return `"${bytes.replace(/[^ !#-[\]-~]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`)}"`;
}

const quoted = (texts: Texts): Texts => texts.map(literal);
const between = (min: number, max: number): fc.Arbitrary<number> => fc.integer({ min, max });
const rawBytes = fc.uint8Array({ maxLength: 12 }).map((bytes) => literal(Buffer.from(bytes)));

const words = quoted(
  runOf(oneOf("a foo Bar HTTP X 2 20 _ - . ! $ + é É ß İ Σ 中 あ ٣ 😀", " ", " ", "\t", "\u00a0"), 8),
);
// Newer Sprig keeps the capitals inside a word in `camelcase`.
const plainWords = quoted(runOf(filled`${oneOf("foo Bar HTTP x é Émile 2x", "")}${oneOf("_ - __ _-", " ")}`, 4));
const prose = quoted(runOf(oneOf("a word extraordinarily é", " ", " ", " ", "\n"), 14));

export const textActions: Texts = fc.oneof(
  { weight: 4, arbitrary: filled`${oneOf("snakecase kebabcase swapcase untitle initials nospace")} ${words}` },
  filled`camelcase ${plainWords}`,
  filled`${oneOf("abbrev wrap")} ${between(-1, 20)} ${prose}`,
  filled`abbrevboth ${between(-1, 30)} ${between(2, 16)} ${prose}`,
  filled`wrapWith ${between(-1, 12)} ${quoted(oneOf("| <br>", ""))} ${prose}`,
);

export const encodingActions: Texts = fc.oneof(
  filled`${oneOf("b64enc b32enc sha1sum sha256sum adler32sum toJson toRawJson")} ${rawBytes}`,
  // Helm gives nothing for text with U+007F to U+009F.
  filled`toYaml ${rawBytes.filter((text) => !/\\x7f|\\xc2\\x[89]/.test(text))}`,
  filled`b32enc ${rawBytes} | b32dec`,
  filled`b64dec ${quoted(runOf(oneOf("aGk/ aGk/ aG aGk a = == $ -", "\n", "\r\n", " "), 5))}`,
  filled`b32dec ${quoted(runOf(oneOf("NBSWY3DP NB NBUQ N = === ==== ====== a", "\n"), 5))}`,
);

const path = quoted(runOf(oneOf("/ / / . .. a b.c .d é"), 8));
export const pathActions: Texts = filled`${oneOf("base dir clean ext isAbs osBase osDir osClean osExt osIsAbs")} ${path}`;

const urlText = runOf(oneOf("a B / / . %20 %2f %C3%A9 é : @ + ; = & * ! ( ' ~ \" < ? #", " "), 4);
// Newer Go also checks what is inside brackets, and refuses a host with several colons.
const host = oneOf(
  "example.com Example.COM:8443 h: 10.0.0.1:80 [::1] [fe80::1%25en0]:53 é.example %C3%A9 h:x a%20b [::1",
  "",
  "a b",
);
const userinfo = oneOf("u u:p u: :p u%40x:p%3A a@b:c:d u!$ é", "");
const url = fc.oneof(
  filled`${oneOf("https:// HTTP:// // git+ssh://")}${fc.oneof(oneOf(""), filled`${userinfo}@`)}${host}${oneOf("/ ? #")}${urlText}`,
  filled`${oneOf("mailto: file:/// /// /x : 1a: x %", "")}${oneOf("a *")}${urlText}`,
);
const urlPart = fc.oneof(
  filled`${quoted(oneOf("path query fragment host opaque"))} ${quoted(urlText)}`,
  filled`"scheme" "https"`,
  filled`"userinfo" ${quoted(userinfo)}`,
);
export const urlActions: Texts = fc.oneof(
  filled`urlParse ${quoted(url)} | ${oneOf("toJson urlJoin")}`,
  filled`urlJoin (dict ${runOf(urlPart, 5, " ")})`,
);

const atom = oneOf(
  String.raw`a b c é . \d \w \s \W \b \B ^ $ \A \z [ab] [^a] [[:alpha:]] \pL \p{Greek} \x41 \Qa.\E (?i) (?m) (?s) (?U) |`,
);
const repeat = oneOf("* + ? *? +? {2} {1,2}", "", "", "", "", "", "");
const simple = runOf(filled`${atom}${repeat}`, 3);
const group = filled`${oneOf("( ( (?: (?P<n> (?i:")}${simple})${repeat}`;
const broken = oneOf(String.raw`( ) [ (?=a) (?<!a) \1 \Z a{1001} [b-a] \pX \e a**`);
const pattern = quoted(filled`${simple}${fc.oneof(group, simple)}${oneOf("(b)? (.)", "", "")}`);
const subject = fc.oneof(
  { weight: 9, arbitrary: quoted(runOf(oneOf("a a b c A é É λ 1 . 😀", " ", "\n"), 9)) },
  rawBytes,
);
const replacement = quoted(runOf(oneOf("$0 $1 $2 $9 $01 $n $1x $$ $ - é \\1 { } {1} {n}"), 4));

export const regexActions: Texts = fc.oneof(
  filled`${oneOf("regexMatch mustRegexMatch regexFind mustRegexFind")} ${pattern} ${subject}`,
  filled`${oneOf("regexFindAll mustRegexFindAll regexSplit mustRegexSplit")} ${pattern} ${subject} ${between(-2, 3)} | toJson`,
  filled`${oneOf("regexReplaceAll mustRegexReplaceAll regexReplaceAllLiteral")} ${pattern} ${subject} ${replacement}`,
  filled`regexMatch ${quoted(filled`|${fc.oneof(simple, broken)}${simple}`)} ""`,
  filled`regexQuoteMeta ${fc.oneof(pattern, rawBytes)}`,
);

const digit = oneOf("0 0 1 1 2 10");
const numbers = (last: Texts): Texts => fc.oneof(last, filled`${digit}.${last}`, filled`${digit}.${digit}.${last}`);
const prerelease = oneOf("-0 -1 -alpha -alpha.1 -alpha.beta -rc.2 -rc.10 -x-y");
const release = filled`${oneOf("v", "", "")}${numbers(digit)}`;
const version = filled`${release}${fc.oneof(oneOf(""), prerelease)}${oneOf("+b.5", "", "")}`;
const operator = oneOf("= != > < >= => <= =< ~ ~> ^", "", ">= ");
const rangeOf = (bound: Texts): Texts => {
  const comparison = filled`${operator}${bound}`;
  const condition = fc.oneof({ weight: 6, arbitrary: comparison }, filled`${bound} - ${bound}`);
  const pair = filled`${condition}${oneOf(",", ", ", " || ")}${condition}`;
  return quoted(fc.oneof(condition, pair, filled`${condition} ${comparison}`));
};
const openBound = numbers(fc.oneof(digit, oneOf("x X *")));
const versionMethod = oneOf(
  "Major Minor Patch Prerelease Metadata Original String IncMajor IncMinor IncPatch IncPatch.String",
);

// Newer Sprig lets one condition admit prereleases for its neighbours, so here all conditions name one or none does.
export const semverActions: Texts = fc.oneof(
  { weight: 5, arbitrary: filled`semverCompare ${rangeOf(openBound)} ${quoted(release)}` },
  { weight: 3, arbitrary: filled`semverCompare ${rangeOf(filled`${release}${prerelease}`)} ${quoted(version)}` },
  filled`semverCompare ${quoted(filled`${oneOf("= > < >= <= ~ ^")}${openBound}`)} ${quoted(version)}`,
  filled`(semver ${quoted(version)}).${versionMethod}`,
  filled`(semver ${quoted(version)}).${oneOf("Compare LessThan GreaterThan Equal")} (semver ${quoted(version)})`,
  filled`semver ${quoted(filled`${version}${oneOf(".4 -01 - + _", "", "", "", "", " ")}`)} | ${oneOf("toJson toYaml typeOf")}`,
);

const fields = oneOf(
  "2006 06 January Jan 01 1 Monday Mon 02 2 _2 002 __2 15 03 3 04 4 05 5 PM pm MST Z07:00 Z0700 Z07 -07:00 -0700 -07 -07:00:00 Z070000 .000 .999 ,000000 .999999999 Month _2006",
);
const layout = quoted(runOf(filled`${fields}${oneOf("- : / T", " ", "  ", "")}`, 7));
const twoDigits = (min: number, max: number): Texts => between(min, max).map((value) => String(value).padStart(2, "0"));
const rfc3339 = filled`${oneOf("0001 1900 1969 2000 2023 2024 9999")}-${twoDigits(1, 13)}-${twoDigits(1, 31)}T${twoDigits(0, 24)}:${twoDigits(0, 60)}:${twoDigits(0, 60)}${oneOf(".5 .000123 ,1234567891", "", "")}${oneOf("Z Z +00:00 +05:30 -08:00")}`;
const time = filled`(toDate "2006-01-02T15:04:05Z07:00" ${quoted(rfc3339)})`;
const duration = quoted(
  filled`${oneOf("- +", "", "")}${runOf(filled`${oneOf("0 1 30 90 1.5 .25 1. 0.000001 9000 3000000")}${oneOf("h h h m m s s ms us µs ns d")}`, 3)}`,
);
const seconds = fc.oneof(between(-100_000, 100_000), between(-2e9, 2e9));
const zone = quoted(
  oneOf(
    "UTC Local Europe/Berlin America/New_York Asia/Kolkata Australia/Sydney Asia/Tokyo Asia/Kathmandu No/Where",
    "",
  ),
);
const timeMethod = oneOf(
  "Year Month Day Hour Minute Second Nanosecond Weekday YearDay Unix UnixMilli UnixNano IsZero UTC String",
);

export const timeActions: Texts = fc.oneof(
  filled`${time}.Format ${layout}`,
  {
    weight: 3,
    arbitrary: layout.chain((same) => filled`${time}.Format ${fc.constant(same)} | toDate ${fc.constant(same)}`),
  },
  filled`toDate ${quoted(oneOf("MST 15MST _2 06 Jan 3PM 5.000 002"))} ${quoted(runOf(oneOf("GMT CEST PST UTC +03 -7 1 12 jan AM .5", " "), 3))}`,
  filled`${time}.${timeMethod}`,
  filled`${time} | ${oneOf("unixEpoch toJson toYaml htmlDate")}`,
  filled`${time}.${oneOf("Before After Equal Sub")} ${time}`,
  filled`(${time}.Sub ${time}).${oneOf("Hours Seconds Milliseconds Abs")}`,
  filled`${time}.AddDate ${between(-3, 3)} ${between(-30, 30)} ${between(-400, 400)}`,
  filled`${time}.${oneOf("Add Round Truncate")} ${oneOf("0 1000000 3600000000000 -5")}`,
  filled`${oneOf("dateModify date_modify mustDateModify")} ${duration} ${time}`,
  filled`durationRound ${fc.oneof(
    duration,
    filled`(int64 ${seconds}000000000)`.filter((text) => !text.includes(" 0")),
  )}`,
  filled`duration ${fc.oneof(filled`${seconds}`, filled`"${seconds}"`, filled`(int64 ${seconds})`, oneOf('1.5 "1.5" "+007" "99999999999999999999"'))}`,
  filled`dateInZone "2006-01-02 15:04 -0700 MST" ${between(1e9, 2e9)} ${zone}`,
);
