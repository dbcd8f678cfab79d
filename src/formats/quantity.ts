/** Kubernetes quantities, such as `500m` and `1.5Gi`. */
/** The value is `sign` × 0.`digits` × 10^`magnitude`, and `digits` neither starts nor ends with a zero. */
interface Decimal {
  readonly sign: number;
  readonly digits: string;
  readonly magnitude: bigint;
}

const syntax = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|[eE]([+-]?\d+)|([numkMGTPE]))?$/;
const powersOfTen: Readonly<Record<string, number>> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

function parse(text: string): Decimal | undefined {
  const match = syntax.exec(text);
  if (match === null) return undefined;
  const [, sign, whole = "", fraction = "", binary, exponent, decimal = ""] = match;
  const bits = binary === undefined ? 0 : 10 * ("KMGTPE".indexOf(binary) + 1);
  const digits = (BigInt(whole + fraction) << BigInt(bits)).toString();
  if (digits === "0") return { sign: 0, digits: "", magnitude: 0n };
  return {
    sign: sign === "-" ? -1 : 1,
    digits: digits.slice(0, [...digits].findLastIndex((digit) => digit !== "0") + 1),
    magnitude: BigInt(exponent ?? powersOfTen[decimal] ?? 0) + BigInt(digits.length - fraction.length),
  };
}

function order<T>(left: T, right: T): number {
  return left < right ? -1 : left > right ? 1 : 0;
}

/**
 * -1, 0 or 1 as `left` is less than, equal to or more than `right`; `undefined` if either is not a Kubernetes quantity.
 * Nothing is rounded, and a huge exponent costs no more than a small one.
 */
export function compareQuantities(left: string, right: string): number | undefined {
  const [a, b] = [parse(left), parse(right)];
  if (a === undefined || b === undefined) return undefined;
  if (a.sign !== b.sign) return order(a.sign, b.sign);
  const [x, y] = a.sign < 0 ? [b, a] : [a, b];
  return order(x.magnitude, y.magnitude) || order(x.digits, y.digits);
}

/** As near as a double comes; `undefined` if it is not a Kubernetes quantity. */
export function quantityValue(text: string): number | undefined {
  const value = parse(text);
  return value && value.sign * Number(`0.${value.digits}0e${value.magnitude}`);
}
