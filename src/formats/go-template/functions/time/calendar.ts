/** Instants, zones and the Gregorian calendar. The local zone is UTC everywhere, so that a render is the same everywhere. */
import type { Bytes } from "../../core/bytes.ts";
import { secondNs } from "./duration.ts";

export interface Zone {
  readonly offsetSeconds: (epochSeconds: bigint) => number;
  /** Such as `CET`, or empty for a zone known only by its offset. */
  readonly abbreviation: (epochSeconds: bigint) => Bytes;
}

export interface Moment {
  readonly epochNs: bigint;
  readonly zone: Zone;
}

/** What a clock and a calendar on the wall show. Months and days count from 1. */
export interface WallTime {
  year: number;
  month: number;
  day: number;
  hour: number;
  minute: number;
  second: number;
  nanosecond: number;
}

export interface LocalTime extends Readonly<WallTime> {
  /** Sunday is 0. */
  readonly weekday: number;
  readonly yearDay: number;
  readonly offsetSeconds: number;
}

export const monthNames = "January February March April May June July August September October November December".split(
  " ",
);
export const dayNames = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

export function fixedZone(abbreviation: Bytes, offsetSeconds: number): Zone {
  return { offsetSeconds: () => offsetSeconds, abbreviation: () => abbreviation };
}

export const utc = fixedZone("UTC", 0);

export function floorDivide(dividend: bigint, divisor: bigint): bigint {
  return dividend / divisor - (dividend % divisor < 0n ? 1n : 0n);
}

// The calendar repeats every 400 years, weekdays included, which brings any instant within the range of `Date`.
const cycleSeconds = 146_097n * 86_400n;

export function localTimeOf({ epochNs, zone }: Moment): LocalTime {
  const epochSeconds = floorDivide(epochNs, secondNs);
  const offsetSeconds = zone.offsetSeconds(epochSeconds);
  const wallSeconds = epochSeconds + BigInt(offsetSeconds);
  const date = new Date(Number(wallSeconds % cycleSeconds) * 1000);
  return {
    year: date.getUTCFullYear() + Number(wallSeconds / cycleSeconds) * 400,
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    nanosecond: Number(epochNs - epochSeconds * secondNs),
    weekday: date.getUTCDay(),
    yearDay: Math.floor((date.getTime() - Date.UTC(date.getUTCFullYear(), 0)) / 86_400_000) + 1,
    offsetSeconds,
  };
}

/** A month or day beyond its range carries over, so October 32 is November 1. */
export function epochNsOf(wall: Readonly<WallTime>, offsetSeconds: number): bigint {
  const months = wall.year * 12 + wall.month - 1;
  const monthStart =
    BigInt(Date.UTC(2000, months % 4800) / 1000) + BigInt(Math.trunc(months / 4800) - 5) * cycleSeconds;
  const seconds = (wall.day - 1) * 86_400 + wall.hour * 3600 + wall.minute * 60 + wall.second - offsetSeconds;
  return (monthStart + BigInt(seconds)) * secondNs + BigInt(wall.nanosecond);
}
