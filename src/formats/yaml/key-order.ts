/** Go's order for keys: letters after everything else, and runs of digits by their value, so `a9` precedes `a10`. */
export function compareKeys(left: string, right: string): number {
  let at = 0;
  while (at < left.length && at < right.length && left.codePointAt(at) === right.codePointAt(at)) at += 1;
  const one = left.codePointAt(at);
  const other = right.codePointAt(at);
  if (one === undefined || other === undefined) return left.length - right.length;
  if (isLetter(one) || isLetter(other)) return Number(isLetter(one)) - Number(isLetter(other)) || one - other;

  const carry = (one === zero || other === zero) && followsNonZero(left, at) ? 1n : 0n;
  const leftDigits = digitsAt(left, at);
  const rightDigits = digitsAt(right, at);
  return (
    Number(numberIn(leftDigits, carry) - numberIn(rightDigits, carry)) ||
    leftDigits.length - rightDigits.length ||
    one - other
  );
}

const zero = 0x30;

function isLetter(code: number): boolean {
  return /\p{L}/u.test(String.fromCodePoint(code));
}

/** Whether a zero here is inside a number, rather than leading one. */
function followsNonZero(key: string, at: number): boolean {
  let before = at - 1;
  while (key[before] === "0") before -= 1;
  return /\p{Nd}/u.test(key.charAt(before));
}

function digitsAt(key: string, at: number): string {
  const digits = /\p{Nd}*/uy;
  digits.lastIndex = at;
  return digits.exec(key)?.[0] ?? "";
}

/** Wraps around as Go's int64 does, in which only the last 64 digits count. */
function numberIn(digits: string, carry: bigint): bigint {
  let value = carry;
  for (const digit of digits.slice(-64)) value = value * 10n + BigInt(digit.charCodeAt(0) - zero);
  return BigInt.asIntN(64, value);
}
