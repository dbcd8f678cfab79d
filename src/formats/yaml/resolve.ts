/** Decides, as Go does, whether a scalar is a string, a number, a boolean or null. */

/** An integer is a `bigint` and a float is a `number`. */
export type Scalar = null | boolean | bigint | number | string;

function spellings(value: Scalar, words: string): [string, Scalar][] {
  return words.split(" ").map((word) => [word, value]);
}

const keywords = new Map([
  ...spellings(true, "y Y yes Yes YES true True TRUE on On ON"),
  ...spellings(false, "n N no No NO false False FALSE off Off OFF"),
  ...spellings(null, " ~ null Null NULL"),
  ...spellings(Number.NaN, ".nan .NaN .NAN"),
  ...spellings(Number.POSITIVE_INFINITY, ".inf .Inf .INF +.inf +.Inf +.INF"),
  ...spellings(Number.NEGATIVE_INFINITY, "-.inf -.Inf -.INF"),
]);

export function resolvePlain(text: string): Scalar {
  const keyword = text.length <= 5 ? keywords.get(text) : undefined;
  if (keyword !== undefined) return keyword;
  if (!/^[-+.\d]/.test(text)) return text;
  // After a leading dot, an underscore must have a digit on each side. Elsewhere it may stand anywhere.
  if (text.startsWith(".") && /\D_|_(?!\d)/.test(text)) return text;
  const digits = text.replaceAll("_", "");
  return integerOf(digits) ?? floatOf(digits) ?? text;
}

function integerOf(text: string): bigint | undefined {
  if (/^-?[1-9]\d{0,17}$/.test(text)) return BigInt(text);
  const match = /^([-+]?)(0x[\da-f]+|0o[0-7]+|0b[01]+|0[0-7]*|[1-9]\d{0,19})$/i.exec(text.replace(/^0b([-+])/, "$10b"));
  if (match === null) return undefined;
  const [, sign, digits = ""] = match;
  const size = BigInt(digits.replace(/^0(?=\d)/, "0o"));
  if (sign === "-") return size <= 2n ** 63n ? -size : undefined;
  return size < (sign === "+" ? 2n ** 63n : 2n ** 64n) ? size : undefined;
}

function floatOf(text: string): number | undefined {
  if (!/^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i.test(text)) return undefined;
  const value = Number(text);
  return Number.isFinite(value) ? value : undefined;
}

const timestamp =
  /^(\d{4})-(\d\d?)-(\d\d?)(?:([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,]\d+)?(Z|[-+](?:[01]\d|2[0-4]):(?:[0-5]\d|60))?)?$/;

/** Whether Go takes the text for a date. It reads one as a string, but quotes it when writing. */
export function isTimestamp(text: string): boolean {
  const match = timestamp.exec(text);
  if (match === null) return false;
  const [, year, month, day, separator = " ", hour = 0, minute = 0, second = 0, zone] = match;
  if (separator.startsWith(" ") !== (zone === undefined)) return false;
  const date = new Date(0);
  date.setUTCFullYear(Number(year), Number(month) - 1, Number(day));
  return date.getUTCMonth() === Number(month) - 1 && Number(hour) < 24 && Number(minute) < 60 && Number(second) < 60;
}

/** The value of a scalar under a standard tag such as `int`, or undefined if it does not fit. Others give strings. */
export function resolveTagged(tag: string, text: string): Scalar | undefined {
  if (tag === "binary") return decodeBinary(text.replace(/[\r\n]/g, ""));
  if (tag === "timestamp") return isTimestamp(text) ? text : undefined;
  const value = resolvePlain(text);
  if (tag === "null") return value === null ? value : undefined;
  if (tag === "bool") return typeof value === "boolean" ? value : undefined;
  if (tag === "int") return typeof value === "bigint" ? value : undefined;
  if (tag !== "float") return text;
  return typeof value === "number" || (typeof value === "bigint" && value < 2n ** 63n) ? Number(value) : undefined;
}

function decodeBinary(text: string): string | undefined {
  if (text.length % 4 !== 0 || !/^[A-Za-z\d+/]*={0,2}$/.test(text)) return undefined;
  // Go puts U+FFFD for each byte of a UTF-8 sequence that is cut short, where Node puts one for the whole sequence.
  const cutShort = /(?:[\xe0-\xef][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{1,2})(?![\x80-\xbf])/g;
  const bytes = Buffer.from(text, "base64").toString("latin1");
  return Buffer.from(
    bytes.replace(cutShort, (cut) => "\xff".repeat(cut.length)),
    "latin1",
  ).toString();
}

/** A number as `Json` holds it, or undefined for infinity and NaN. */
export function jsonNumber(value: bigint | number): bigint | number | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? value : undefined;
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** `jsonNumber` for a Kubernetes object, in which an integer past int64 becomes a float. */
export function kubectlNumber(value: bigint | number): bigint | number | undefined {
  return jsonNumber(typeof value === "bigint" && BigInt.asIntN(64, value) !== value ? Number(value) : value);
}

/** A float as Go's YAML writes it: the shortest digits, with an exponent below 0.0001 and from a million up. */
export function formatFloat(value: number): string {
  if (Number.isNaN(value)) return ".nan";
  if (!Number.isFinite(value)) return value > 0 ? ".inf" : "-.inf";
  if (value === 0) return Object.is(value, -0) ? "-0" : "0";
  const size = Math.abs(value);
  return size >= 1e-4 && size < 1e6 ? String(value) : value.toExponential().replace(/(?<=e.)\d$/, "0$&");
}

/** A float used as a key keeps only single precision. */
export function formatFloatKey(value: number): string {
  const single = Math.fround(value);
  for (let digits = 1; digits <= 9; digits += 1) {
    const short = Number(single.toPrecision(digits));
    if (Math.fround(short) === single && single !== 0) return formatFloat(short);
  }
  return formatFloat(single);
}
