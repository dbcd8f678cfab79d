/** Numbers as Go's `strconv` reads them. Each reader gives `undefined` for text that is no such number. */
import { shiftToNearestEven } from "./floats.ts";

export const minInt64 = -(2n ** 63n);
export const maxInt64 = 2n ** 63n - 1n;

export function fitsInt64(value: bigint): boolean {
  return value >= minInt64 && value <= maxInt64;
}

const digitsOfBase = { "0b": /^[01]+$/, "0o": /^[0-7]+$/, "": /^\d+$/, "0x": /^[\da-f]+$/i } as const;

/** An optional sign and digits, in the base that `prefix` names. Anything far beyond 64 bits reads as ±2^80. */
export function parseDigits(text: string, prefix: keyof typeof digitsOfBase): bigint | undefined {
  const digits = text.replace(/^[+-]/, "");
  if (!digitsOfBase[prefix].test(digits)) return undefined;
  const significant = digits.replace(/^0+/, "");
  const size = significant.length > 80 ? 2n ** 80n : BigInt(`${prefix}0${significant}`);
  return text.startsWith("-") ? -size : size;
}

/** An integer as Go source has it: `-12`, `0x1f`, `0o17`, `017`, `0b11`, `1_000`. */
export function parseInteger(text: string): bigint | undefined {
  const bare = withoutUnderscores(text);
  if (bare === undefined) return undefined;
  const [head = "", sign = "", marker = ""] = /^([+-]?)(0[box]|0(?=\d))?(?![+-])/i.exec(bare) ?? [];
  const prefix = marker === "0" ? "0o" : marker.toLowerCase();
  return parseDigits(sign + bare.slice(head.length), prefix as keyof typeof digitsOfBase);
}

/** An underscore may only separate digits, or follow a base's prefix. */
function withoutUnderscores(text: string): string | undefined {
  if (!text.includes("_")) return text;
  const misplaced = /^[+-]?0x/i.test(text) ? /(?<![\da-fx])_|_(?![\da-f])/i : /(?<!\d|^[+-]?0[bo])_|_(?!\d)/i;
  return misplaced.test(text) ? undefined : text.replaceAll("_", "");
}

const decimal = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const hexadecimal = /^([+-]?)0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?p([+-]?\d+)$/i;

/** Takes `1.5`, `1e3`, `0x1p-2`, `Inf` and `NaN`; refuses a number too large for a float64. */
export function parseFloat64(text: string): number | undefined {
  if (/^nan$/i.test(text)) return Number.NaN;
  if (/^[+-]?inf(?:inity)?$/i.test(text)) return (text.startsWith("-") ? -1 : 1) * Number.POSITIVE_INFINITY;
  const bare = withoutUnderscores(text) ?? "";
  const value = decimal.test(bare) ? Number(bare) : parseHexadecimal(bare);
  return Number.isFinite(value) ? value : undefined;
}

function parseHexadecimal(text: string): number {
  const [matched, sign, whole = "", fraction = "", power] = hexadecimal.exec(text) ?? [];
  if (matched === undefined) return Number.NaN;
  const direction = sign === "-" ? -1 : 1;
  const mantissa = BigInt(`0x${whole}${fraction}`);
  const exponent = Number(power) - 4 * fraction.length;
  const length = mantissa.toString(2).length;
  if (mantissa === 0n || exponent + length < -1075) return direction * 0;
  const surplus = Math.max(length - 53, -1074 - exponent, 0);
  return direction * Number(shiftToNearestEven(mantissa, surplus)) * 2 ** (exponent + surplus);
}
