/** Sprig's date and duration functions. */
import type { Bytes } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { fault } from "../../core/fault.ts";
import { type CallContext, Integer, type Value } from "../../core/values.ts";
import { floorDivide } from "./calendar.ts";
import {
  clampDuration,
  formatDuration,
  hourNs,
  minuteNs,
  parseDurationNs,
  roundDuration,
  secondNs,
} from "./duration.ts";
import { formatTime } from "./format.ts";
import { parseTime } from "./parse.ts";
import { Time, timeParameter, zeroTimeNs } from "./time-value.ts";
import { zoneNamed } from "./zones.ts";

function nowNs({ nowMs }: CallContext): bigint {
  return BigInt(Math.floor(nowMs())) * 1_000_000n;
}

/** A time, or seconds since 1970. Sprig takes anything else for the present, floats and strings included. */
function instantNs(value: Value, context: CallContext): bigint {
  if (value instanceof Time) return value.epochNs;
  if (typeof value === "bigint") return value * secondNs;
  return value instanceof Integer && value.type.startsWith("int") ? value.value * secondNs : nowNs(context);
}

function elapsedNs(value: Value, context: CallContext): bigint {
  const presentNs = nowNs(context);
  return clampDuration(presentNs - instantNs(value, context));
}

/** Only an int64 or its digits count. Anything else is zero, an int included. */
function wholeSeconds(value: Value): bigint {
  if (typeof value === "bigint") return value;
  const digits = typeof value === "string" ? /^([-+]?)0*([1-9]\d{0,19})\d*$/.exec(value) : null;
  return digits === null ? 0n : clampDuration(BigInt(`${digits[1]}${digits[2]}`));
}

const roundUnits: readonly (readonly [string, bigint])[] = [
  ["y", 365n * 24n * hourNs],
  ["mo", 30n * 24n * hourNs],
  ["d", 24n * hourNs],
  ["h", hourNs],
  ["m", minuteNs],
  ["s", secondNs],
];

/** Whole units of the largest that the duration exceeds, so one hour is `60m`. The sign is dropped. */
function largestUnit(ns: bigint): Bytes {
  const size = ns < 0n ? -ns : ns;
  const unit = roundUnits.find(([, unitNs]) => size > unitNs);
  return unit === undefined ? "0s" : `${size / unit[1]}${unit[0]}`;
}

const mustDateModify = define([param.string, timeParameter], ([change, time]) => {
  const ns = parseDurationNs(change);
  if (ns === undefined) throw fault`${change} is not a duration such as 1h30m`;
  return new Time(time.epochNs + ns, time.zone);
});

export const timeFunctions: FunctionTable = {
  ago: define([param.any], ([value], context) => formatDuration(roundDuration(elapsedNs(value, context), secondNs))),
  duration: define([param.any], ([value]) => formatDuration(BigInt.asIntN(64, wholeSeconds(value) * secondNs))),
  durationRound: define([param.any], ([value], context) => {
    if (value instanceof Time) return largestUnit(elapsedNs(value, context));
    return largestUnit(
      typeof value === "string" ? (parseDurationNs(value) ?? 0n) : typeof value === "bigint" ? value : 0n,
    );
  }),
  toDate: define([param.string, param.string], ([layout, text]) => {
    const moment = parseTime(layout, text);
    return new Time(moment?.epochNs ?? zeroTimeNs, moment?.zone);
  }),
  mustToDate: define([param.string, param.string], ([layout, text]) => {
    const moment = parseTime(layout, text);
    if (moment === undefined) throw fault`${text} is not a time in the layout ${layout}`;
    return new Time(moment.epochNs, moment.zone);
  }),
  unixEpoch: define([timeParameter], ([time]) => String(floorDivide(time.epochNs, secondNs))),
  mustDateModify,
  must_date_modify: mustDateModify,
};

function inZone(layout: Bytes, value: Value, zone: Bytes, context: CallContext): Bytes {
  return formatTime({ epochNs: instantNs(value, context), zone: zoneNamed(zone) }, layout, context.budget);
}

const dateInZone = define([param.string, param.any, param.string], (args, context) => inZone(...args, context));
const dateModify = define(
  [param.string, timeParameter],
  ([change, time]) => new Time(time.epochNs + (parseDurationNs(change) ?? 0n), time.zone),
);

export const clockFunctions: FunctionTable = {
  now: define([], (_, context) => new Time(nowNs(context))),
  date: define([param.string, param.any], ([layout, value], context) => inZone(layout, value, "Local", context)),
  dateInZone,
  date_in_zone: dateInZone,
  dateModify,
  date_modify: dateModify,
  htmlDate: define([param.any], ([value], context) => inZone("2006-01-02", value, "Local", context)),
  htmlDateInZone: define([param.any, param.string], ([value, zone], context) =>
    inZone("2006-01-02", value, zone, context),
  ),
};
