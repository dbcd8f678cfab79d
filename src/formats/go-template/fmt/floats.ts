/** Go's `strconv.FormatFloat` for float64. It rounds exact ties to even, where `toFixed` rounds them up. */

/** The number 0.`digits` × 10^`point`, without trailing zeros. Zero has no digits. */
export interface Digits {
  readonly digits: string;
  readonly point: number;
}

const zero: Digits = { digits: "", point: 0 };

/** `verb` is one of `b e E f g G x X`. A `precision` of -1 asks for the fewest digits that read back as `value`. */
export function formatFloat(value: number, verb = "g", precision = -1): string {
  if (Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return value > 0 ? "+Inf" : "-Inf";
  const text = formatSize(Math.abs(value), verb.toLowerCase(), precision);
  return (value < 0 || Object.is(value, -0) ? "-" : "") + (verb < "a" ? text.toUpperCase() : text);
}

function formatSize(size: number, verb: string, precision: number): string {
  if (verb === "x") return hexadecimal(size, precision);
  if (verb === "b") {
    const { mantissa, exponent } = binaryParts(size);
    return `${mantissa}p${signed(exponent, 1)}`;
  }
  const shortest = precision < 0;
  const all = shortest ? shortestDigits(size) : exactDigits(size);
  const keep = (count: number): Digits => (shortest ? all : rounded(all, count));
  if (verb === "e") return scientific(keep(precision + 1), precision);
  if (verb === "f") return plain(keep(all.point + precision), precision);
  const significant = shortest ? 6 : Math.max(precision, 1);
  const number = keep(significant);
  return number.point < -3 || number.point > significant ? scientific(number, -1) : plain(number, -1);
}

export function shortestDigits(size: number): Digits {
  if (size === 0) return zero;
  const [mantissa = "", exponent] = size.toExponential().split("e");
  return { digits: mantissa.replace(".", ""), point: Number(exponent) + 1 };
}

function exactDigits(size: number): Digits {
  if (size === 0) return zero;
  const { mantissa, exponent } = binaryParts(size);
  const whole = String(exponent >= 0 ? mantissa << BigInt(exponent) : mantissa * 5n ** BigInt(-exponent));
  return trimmed(whole, whole.length + Math.min(exponent, 0));
}

function trimmed(digits: string, point: number): Digits {
  let end = digits.length;
  while (digits[end - 1] === "0") end -= 1;
  return end === 0 ? zero : { digits: digits.slice(0, end), point };
}

function rounded(number: Digits, count: number): Digits {
  if (count >= number.digits.length) return number;
  if (count < 0) return zero;
  const kept = BigInt(number.digits.slice(0, count));
  const dropped = number.digits.slice(count);
  const result = String(dropped > "5" || (dropped === "5" && kept % 2n === 1n) ? kept + 1n : kept);
  return trimmed(result, number.point + result.length - count);
}

function scientific({ digits, point }: Digits, decimals: number): string {
  return `${digits[0] ?? "0"}${fraction(digits.slice(1), decimals)}e${signed(digits === "" ? 0 : point - 1, 2)}`;
}

function plain({ digits, point }: Digits, decimals: number): string {
  if (point <= 0) return `0${fraction("0".repeat(-point) + digits, decimals)}`;
  return digits.slice(0, point).padEnd(point, "0") + fraction(digits.slice(point), decimals);
}

function fraction(digits: string, decimals: number): string {
  return digits === "" && decimals <= 0 ? "" : `.${digits.padEnd(decimals, "0")}`;
}

function signed(exponent: number, width: number): string {
  return (exponent < 0 ? "-" : "+") + String(Math.abs(exponent)).padStart(width, "0");
}

/** `size` is exactly mantissa × 2^exponent. */
function binaryParts(size: number): { mantissa: bigint; exponent: number } {
  const view = new DataView(new ArrayBuffer(8));
  view.setFloat64(0, size);
  const bits = view.getBigUint64(0);
  const biased = Number(bits >> 52n);
  const stored = BigInt.asUintN(52, bits);
  return biased === 0
    ? { mantissa: stored, exponent: -1074 }
    : { mantissa: stored | (1n << 52n), exponent: biased - 1075 };
}

function hexadecimal(size: number, precision: number): string {
  if (size === 0) return `0x0${fraction("", precision)}p+00`;
  const { mantissa, exponent } = binaryParts(size);
  const length = mantissa.toString(2).length;
  const fractionBits = 4 * (precision < 0 ? 13 : Math.min(precision, 13));
  let scaled = shiftToNearestEven(mantissa, length - 1 - fractionBits);
  let power = exponent + length - 1;
  if (scaled >> BigInt(fractionBits) > 1n) [scaled, power] = [scaled >> 1n, power + 1];
  return `0x1${fraction(scaled.toString(16).slice(1).replace(/0+$/, ""), precision)}p${signed(power, 2)}`;
}

/** `value` ÷ 2^`bits`. */
export function shiftToNearestEven(value: bigint, bits: number): bigint {
  if (bits <= 0) return value << BigInt(-bits);
  const kept = value >> BigInt(bits);
  const dropped = BigInt.asUintN(bits, value);
  const half = 1n << BigInt(bits - 1);
  return dropped > half || (dropped === half && kept % 2n === 1n) ? kept + 1n : kept;
}
