/** Go's `time.Duration`: a signed 64-bit count of nanoseconds. */
import { parseUnsignedDurationNs } from "../../../time.ts";
import { type Bytes, decodeUtf8 } from "../../core/bytes.ts";
import { define } from "../../core/define-function.ts";
import { Integer, Opaque, type Parameter, type TemplateFunction, type Value } from "../../core/values.ts";

export const secondNs = 1_000_000_000n;
export const minuteNs = 60n * secondNs;
export const hourNs = 60n * minuteNs;
const longestNs = 2n ** 63n - 1n;

/** Such as `-1.5h30m`. Undefined if the text is not a duration, or is one of more than 292 years. */
export function parseDurationNs(text: Bytes): bigint | undefined {
  const body = text.replace(/^[-+]/, "");
  const size = body.length > 1024 ? undefined : parseUnsignedDurationNs(decodeUtf8(body));
  if (size === undefined) return undefined;
  const signed = text.startsWith("-") ? -size : size;
  return clampDuration(signed) === signed ? signed : undefined;
}

export function clampDuration(ns: bigint): bigint {
  return ns > longestNs ? longestNs : ns < -longestNs - 1n ? -longestNs - 1n : ns;
}

export function formatDuration(ns: bigint): Bytes {
  if (ns < 0n) return `-${formatDuration(-ns)}`;
  if (ns === 0n) return "0s";
  if (ns < 1000n) return `${ns}ns`;
  if (ns < 1_000_000n) return `${decimal(ns, 3)}\xc2\xb5s`;
  if (ns < secondNs) return `${decimal(ns, 6)}ms`;
  const hours = ns >= hourNs ? `${ns / hourNs}h` : "";
  const minutes = ns >= minuteNs ? `${(ns % hourNs) / minuteNs}m` : "";
  return `${hours}${minutes}${decimal(ns % minuteNs, 9)}s`;
}

function decimal(scaled: bigint, places: number): string {
  const digits = String(scaled).padStart(places + 1, "0");
  return digits.slice(0, -places) + `.${digits.slice(-places)}`.replace(/\.?0*$/, "");
}

/** Halves go away from zero. */
export function roundDuration(ns: bigint, unit: bigint): bigint {
  if (unit <= 0n) return ns;
  const half = ns < 0n ? -unit : unit;
  return clampDuration(((2n * ns + half) / (2n * unit)) * unit);
}

export class Duration extends Opaque {
  readonly type = "time.Duration";
  readonly ns: bigint;

  constructor(ns: bigint) {
    super();
    this.ns = ns;
  }

  override text(): Bytes {
    return formatDuration(this.ns);
  }

  override underlying(): bigint {
    return this.ns;
  }

  override method(name: string): TemplateFunction | undefined {
    const { ns } = this;
    const inUnits = (unit: bigint): TemplateFunction =>
      define([], () => Number(ns / unit) + Number(ns % unit) / Number(unit));
    const methods: Readonly<Record<string, TemplateFunction>> = {
      Hours: inUnits(hourNs),
      Minutes: inUnits(minuteNs),
      Seconds: inUnits(secondNs),
      Milliseconds: define([], () => ns / 1_000_000n),
      Microseconds: define([], () => ns / 1000n),
      Nanoseconds: define([], () => ns),
      Abs: define([], () => new Duration(clampDuration(ns < 0n ? -ns : ns))),
      Round: define([durationParameter], ([unit]) => new Duration(roundDuration(ns, unit))),
      Truncate: define([durationParameter], ([unit]) => new Duration(unit > 0n ? ns - (ns % unit) : ns)),
    };
    return Object.hasOwn(methods, name) ? methods[name] : undefined;
  }
}

/** A number written in the template arrives as an int, and counts nanoseconds. */
export const durationParameter: Parameter<bigint> = {
  type: "time.Duration",
  accept: (value: Value) => (value instanceof Duration ? value.ns : value instanceof Integer ? value.value : undefined),
};
