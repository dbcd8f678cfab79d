/** Go's time layouts, which spell out how Monday, January 2, 2006 at 15:04:05 -0700 would look. */
import type { Budget } from "../../core/budget.ts";
import type { Bytes } from "../../core/bytes.ts";
import { rewrite } from "../../core/runes.ts";
import { dayNames, floorDivide, type LocalTime, localTimeOf, type Moment, monthNames } from "./calendar.ts";
import { secondNs } from "./duration.ts";

/** The parts of a layout that stand for something. The rest stands for itself. */
export const layoutField =
  /January|Monday|(?:Jan|Mon)(?![a-z])|MST|0[1-6]|002|15|2006|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?:0000|:00:00|00|:00)?|[.,](?:0+|9+)(?!\d)/g;

/** Without a budget, the layout must be one of our own. */
export function formatTime(moment: Moment, layout: Bytes, budget?: Budget): Bytes {
  const localTime = localTimeOf(moment);
  let zoneName: Bytes | undefined;
  const formatOne = (field: string): Bytes => {
    if (field !== "MST") return formatField(field, localTime);
    zoneName ??= moment.zone.abbreviation(floorDivide(moment.epochNs, secondNs)) || formatField("-0700", localTime);
    return zoneName;
  };
  return budget === undefined
    ? layout.replace(layoutField, formatOne)
    : rewrite(layout, layoutField, budget, ([field]) => formatOne(field));
}

function padded(value: number, width: number, filler = "0"): string {
  return (value < 0 ? "-" : "") + String(Math.abs(value)).padStart(width, filler);
}

function formatField(field: string, localTime: LocalTime): Bytes {
  const { year, month, day, hour, minute, second } = localTime;
  switch (field) {
    case "January":
    case "Jan":
      return (monthNames[month - 1] ?? "").slice(0, field === "Jan" ? 3 : undefined);
    case "Monday":
    case "Mon":
      return (dayNames[localTime.weekday] ?? "").slice(0, field === "Mon" ? 3 : undefined);
    case "2006":
      return padded(year, 4);
    case "06":
      return padded(Math.max(year, 0) % 100, 2);
    case "_2":
      return padded(day, 2, " ");
    case "002":
    case "__2":
      return padded(localTime.yearDay, 3, field === "002" ? "0" : " ");
    case "15":
      return padded(hour, 2);
    case "PM":
      return hour < 12 ? "AM" : "PM";
    case "pm":
      return hour < 12 ? "am" : "pm";
    default:
      if (/^[.,]/.test(field)) return formatFraction(field, localTime.nanosecond);
      if (/^[-Z]/.test(field)) return formatOffset(field, localTime.offsetSeconds);
      return padded([month, day, hour % 12 || 12, minute, second][Number(field) - 1] ?? 0, field.length);
  }
}

function formatFraction(field: string, nanosecond: number): Bytes {
  const text = field.charAt(0) + padded(nanosecond, 9).slice(0, field.length - 1);
  return field.endsWith("9") ? text.replace(/[.,]?0*$/, "") : text;
}

function formatOffset(field: string, offsetSeconds: number): Bytes {
  if (offsetSeconds === 0 && field.startsWith("Z")) return "Z";
  const size = Math.abs(offsetSeconds);
  const parts = [Math.floor(size / 3600), Math.floor(size / 60) % 60, size % 60];
  return (offsetSeconds < 0 ? "-" : "+") + field.slice(1).replace(/\d\d/g, () => padded(parts.shift() ?? 0, 2));
}
