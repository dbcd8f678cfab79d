/** Reads a time by one of Go's layouts. */
import type { Bytes } from "../../core/bytes.ts";
import {
  dayNames,
  epochNsOf,
  fixedZone,
  localTimeOf,
  type Moment,
  monthNames,
  utc,
  type WallTime,
} from "./calendar.ts";
import { layoutField } from "./format.ts";

interface ParsedFields extends Partial<WallTime> {
  yearDay?: number;
  afternoon?: boolean;
  offsetSeconds?: number;
  zoneName?: Bytes;
  isUtc?: true;
}

/** What a field looks like, and how to read its text; `read` gives undefined if it is out of range. */
type Rule = readonly [shape: RegExp, read: (text: string) => ParsedFields | undefined];

const maxLayoutBytes = 1024;

function numberRule(key: keyof WallTime | "yearDay", shape: RegExp, least: number, most: number): Rule {
  return [shape, (text) => (Number(text) >= least && Number(text) <= most ? { [key]: Number(text) } : undefined)];
}

function nameRule(names: readonly string[], length: number | undefined, read: (index: number) => ParsedFields): Rule {
  const spellings = names.map((name) => name.slice(0, length).toLowerCase());
  return [new RegExp(`^(?:${spellings.join("|")})`, "i"), (text) => read(spellings.indexOf(text.toLowerCase()))];
}

const two = /^\d\d/;
const oneOrTwo = /^\d\d?/;

const rules: Readonly<Record<string, Rule>> = {
  "2006": numberRule("year", /^\d{4}/, 0, 9999),
  "06": [/^[-+\d]\d/, (text) => ({ year: Number(text) + (Number(text) >= 69 ? 1900 : 2000) })],
  January: nameRule(monthNames, undefined, (index) => ({ month: index + 1 })),
  Jan: nameRule(monthNames, 3, (index) => ({ month: index + 1 })),
  Monday: nameRule(dayNames, undefined, () => ({})),
  Mon: nameRule(dayNames, 3, () => ({})),
  "01": numberRule("month", two, 1, 12),
  "1": numberRule("month", oneOrTwo, 1, 12),
  // Days are checked against the calendar once every field is known.
  "02": numberRule("day", two, 0, 99),
  "2": numberRule("day", oneOrTwo, 0, 99),
  _2: numberRule("day", /^ ?\d\d?/, 0, 99),
  "002": numberRule("yearDay", /^\d{3}/, 0, 999),
  __2: numberRule("yearDay", /^ {0,2}\d{1,3}/, 0, 999),
  "15": numberRule("hour", oneOrTwo, 0, 23),
  "03": numberRule("hour", two, 0, 12),
  "3": numberRule("hour", oneOrTwo, 0, 12),
  "04": numberRule("minute", two, 0, 59),
  "4": numberRule("minute", oneOrTwo, 0, 59),
  "05": numberRule("second", two, 0, 59),
  "5": numberRule("second", oneOrTwo, 0, 59),
  PM: [/^[AP]M/, (text) => ({ afternoon: text === "PM" })],
  pm: [/^[ap]m/, (text) => ({ afternoon: text === "pm" })],
  MST: [
    /^(?=.{3})(?:UTC|ChST|MeST|(?:GMT)?[-+]0*(?:1?\d|2[0-3])(?!\d)|GMT|(?:[A-Z]{3,4}T|WITA|[A-Z]{3})(?![A-Z]))/,
    (text) => (text === "UTC" ? { isUtc: true } : { zoneName: text }),
  ],
};

function readFraction(text: string): ParsedFields {
  return text === "" ? {} : { nanosecond: Number(text.slice(1, 10).padEnd(9, "0")) };
}

const anyFraction: Rule = [/^(?:[.,]\d+)?/, readFraction];

function readOffset(text: string): ParsedFields | undefined {
  if (text === "Z") return { isUtc: true };
  const [hours = 0, minutes = 0, seconds = 0] = (text.match(/\d\d/g) ?? []).map(Number);
  if (hours > 24 || minutes > 60 || seconds > 60) return undefined;
  return { offsetSeconds: (text.startsWith("-") ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds) };
}

function ruleFor(field: string): Rule {
  if (/^[.,]9/.test(field)) return anyFraction;
  if (/^[.,]0/.test(field)) return [new RegExp(`^[.,]\\d{${field.length - 1}}`), readFraction];
  const offset = `[-+]${field.slice(1).replace(/\d/g, "\\d")}`;
  return rules[field] ?? [new RegExp(field.startsWith("Z") ? `^(?:Z|${offset})` : `^${offset}`), readOffset];
}

/** A run of spaces in the layout stands for any run of them, or for the end of the text. */
function literal(text: Bytes): Rule {
  const source = text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&").replace(/ +/g, "(?: +(?! )|$$)");
  return [new RegExp(`^${source}`), () => ({})];
}

function rulesOf(layout: Bytes): Rule[] {
  const fields = [...layout.matchAll(layoutField)];
  const sequence: Rule[] = [];
  let copied = 0;
  fields.forEach(({ 0: field, index }, position) => {
    sequence.push(literal(layout.slice(copied, index)), ruleFor(field));
    // Seconds may have a fraction that the layout does not mention.
    if (/^0?5$/.test(field) && !/^[.,]/.test(fields[position + 1]?.[0] ?? "")) sequence.push(anyFraction);
    copied = index + field.length;
  });
  return [...sequence, literal(layout.slice(copied))];
}

/** Undefined if the text does not fit the layout. */
export function parseTime(layout: Bytes, text: Bytes): Moment | undefined {
  if (layout.length > maxLayoutBytes) return undefined;
  const found: ParsedFields = {};
  let rest = text;
  for (const [shape, read] of rulesOf(layout)) {
    const taken = shape.exec(rest)?.[0];
    const fields = taken === undefined ? undefined : read(taken);
    if (taken === undefined || fields === undefined) return undefined;
    Object.assign(found, fields);
    rest = rest.slice(taken.length);
  }
  const wall = rest === "" ? wallTimeOf(found) : undefined;
  return wall && withZone(wall, found);
}

function wallTimeOf(found: ParsedFields): WallTime | undefined {
  const { year = 0, month = 1, day = 1, hour = 0, minute = 0, second = 0, nanosecond = 0, yearDay, afternoon } = found;
  const date = yearDay === undefined ? { year, month, day } : { year, month: 1, day: yearDay };
  const hourOfDay = afternoon === true && hour < 12 ? hour + 12 : afternoon === false && hour === 12 ? 0 : hour;
  const wall = localTimeOf({
    epochNs: epochNsOf({ ...date, hour: hourOfDay, minute, second, nanosecond }, 0),
    zone: utc,
  });
  const agrees =
    wall.year === year && wall.month === (found.month ?? wall.month) && wall.day === (found.day ?? wall.day);
  return agrees ? wall : undefined;
}

function withZone(wall: WallTime, { isUtc, offsetSeconds, zoneName = "" }: ParsedFields): Moment {
  if (isUtc || (!offsetSeconds && zoneName === "")) return { epochNs: epochNsOf(wall, 0), zone: utc };
  if (offsetSeconds !== undefined)
    return { epochNs: epochNsOf(wall, offsetSeconds), zone: fixedZone(zoneName, offsetSeconds) };
  // A name alone does not move the instant, though `GMT+3` moves the clock that shows it.
  const hours = zoneName.startsWith("GMT") ? Number(zoneName.slice(3)) : 0;
  return { epochNs: epochNsOf(wall, 0), zone: fixedZone(zoneName, hours * 3600) };
}
