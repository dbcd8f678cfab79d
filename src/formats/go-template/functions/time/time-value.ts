/** Go's `time.Time`, with the methods that a template can call. */
import type { Bytes } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { type Integer, int, Opaque, type Parameter, type TemplateFunction, type Value } from "../../core/values.ts";
import { EncodeFault } from "../encoding/json-writer.ts";
import {
  dayNames,
  epochNsOf,
  floorDivide,
  type LocalTime,
  localTimeOf,
  type Moment,
  monthNames,
  utc,
  type Zone,
} from "./calendar.ts";
import { clampDuration, Duration, durationParameter, secondNs } from "./duration.ts";
import { formatTime } from "./format.ts";

/** The start of the year 1. */
export const zeroTimeNs = -62_135_596_800n * secondNs;

export class Time extends Opaque implements Moment {
  readonly type = "time.Time";
  readonly epochNs: bigint;
  readonly zone: Zone;

  constructor(epochNs: bigint, zone: Zone = utc) {
    super();
    this.epochNs = epochNs;
    this.zone = zone;
  }

  override text(): Bytes {
    return formatTime(this, "2006-01-02 15:04:05.999999999 -0700 MST");
  }

  override marshal(): Value {
    const { year, offsetSeconds } = localTimeOf(this);
    if (year < 0 || year > 9999 || Math.abs(offsetSeconds) >= 86_400)
      throw new EncodeFault("the time does not fit RFC 3339");
    return formatTime(this, "2006-01-02T15:04:05.999999999Z07:00");
  }

  override method(name: string): TemplateFunction | undefined {
    const methods = methodsOf(this);
    return Object.hasOwn(methods, name) ? methods[name] : undefined;
  }
}

export const timeParameter: Parameter<Time> = param.opaque("time.Time", Time);

/** A month or a weekday: a number that prints as a name. */
class Named extends Opaque {
  readonly type: string;
  readonly #number: number;
  readonly #name: Bytes | undefined;

  constructor(type: string, number: number, name: Bytes | undefined) {
    super();
    this.type = type;
    this.#number = number;
    this.#name = name;
  }

  override text(): Bytes | undefined {
    return this.#name;
  }

  override underlying(): Integer {
    return int(this.#number);
  }
}

function methodsOf(time: Time): FunctionTable {
  const { epochNs, zone } = time;
  const onClock = (get: (localTime: LocalTime) => Value): TemplateFunction => define([], () => get(localTimeOf(time)));
  const sinceEpoch = (unit: bigint): TemplateFunction =>
    define([], () => BigInt.asIntN(64, floorDivide(epochNs, unit)));
  const against = (result: (aheadNs: bigint) => Value): TemplateFunction =>
    define([timeParameter], ([other]) => result(epochNs - other.epochNs));
  const multipleBelow = (ns: bigint, unit: bigint): Time =>
    unit > 0n ? new Time(floorDivide(ns - zeroTimeNs, unit) * unit + zeroTimeNs, zone) : time;
  return {
    Format: define([param.string], ([layout], { budget }) => formatTime(time, layout, budget)),
    Year: onClock(({ year }) => int(year)),
    Month: onClock(({ month }) => new Named("time.Month", month, monthNames[month - 1])),
    Day: onClock(({ day }) => int(day)),
    Hour: onClock(({ hour }) => int(hour)),
    Minute: onClock(({ minute }) => int(minute)),
    Second: onClock(({ second }) => int(second)),
    Nanosecond: onClock(({ nanosecond }) => int(nanosecond)),
    Weekday: onClock(({ weekday }) => new Named("time.Weekday", weekday, dayNames[weekday])),
    YearDay: onClock(({ yearDay }) => int(yearDay)),
    Unix: sinceEpoch(secondNs),
    UnixMilli: sinceEpoch(1_000_000n),
    UnixMicro: sinceEpoch(1000n),
    UnixNano: sinceEpoch(1n),
    IsZero: define([], () => epochNs === zeroTimeNs),
    UTC: define([], () => new Time(epochNs)),
    Local: define([], () => new Time(epochNs)),
    Before: against((aheadNs) => aheadNs < 0n),
    After: against((aheadNs) => aheadNs > 0n),
    Equal: against((aheadNs) => aheadNs === 0n),
    Compare: against((aheadNs) => int(Math.sign(Number(aheadNs)))),
    Sub: against((aheadNs) => new Duration(clampDuration(aheadNs))),
    Add: define([durationParameter], ([ns]) => new Time(epochNs + ns, zone)),
    Truncate: define([durationParameter], ([unit]) => multipleBelow(epochNs, unit)),
    Round: define([durationParameter], ([unit]) => multipleBelow(epochNs + unit / 2n, unit)),
    AddDate: define([param.int, param.int, param.int], ([years, months, days]) => {
      const now = localTimeOf(time);
      const then = { ...now, year: now.year + years, month: now.month + months, day: now.day + days };
      return new Time(epochNsOf(then, now.offsetSeconds), zone);
    }),
  };
}
