/** RFC 3339 in whole seconds, as `metav1.Time` is stored. */
export function timestamp(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+Z$/, "Z");
}

/** RFC 3339 with six fractional digits: the API server refuses any other number for a `MicroTime`. */
export function microTimestamp(epochMs: number): string {
  return new Date(epochMs).toISOString().replace("Z", "000Z");
}

/** As kubectl shows an age, to the two largest units: `45s`, `11m3s`, `2h5m`. */
export function durationText(seconds: number): string {
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m${seconds % 60}s` : `${Math.floor(minutes / 60)}h${minutes % 60}m`;
}

const unitNs = new Map([
  ["ns", 1n],
  ["us", 1000n],
  ["µs", 1000n],
  ["μs", 1000n],
  ["ms", 1_000_000n],
  ["s", 1_000_000_000n],
  ["m", 60_000_000_000n],
  ["h", 3_600_000_000_000n],
]);

/** Go's syntax without a sign, such as `90s` or `1.5h30m`, and of any size; `undefined` if it is not a duration. */
export function parseUnsignedDurationNs(text: string): bigint | undefined {
  if (text === "0") return 0n;
  let total = 0n;
  let read = 0;
  for (const [part, whole = "", fraction = "", name = ""] of text.matchAll(/(\d*)(?:\.(\d*))?([^\d.]+)/gy)) {
    const unit = unitNs.get(name);
    if (unit === undefined || whole + fraction === "") return undefined;
    // Go scales the fraction in floating point, which shows in the last digit.
    const digits = fraction.slice(0, 18);
    total += BigInt(whole) * unit + BigInt(Math.trunc(Number(digits) * (Number(unit) / 10 ** digits.length)));
    read += part.length;
  }
  return text !== "" && read === text.length ? total : undefined;
}

/** A duration as kubectl takes one, such as `90s` or `1h30m`; `undefined` if it is not one. */
export function parseDurationMs(text: string): number | undefined {
  const ns = parseUnsignedDurationNs(text);
  return ns === undefined ? undefined : Number(ns / 1_000_000n) + Number(ns % 1_000_000n) / 1e6;
}
