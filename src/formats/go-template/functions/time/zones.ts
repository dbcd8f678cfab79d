/** Named time zones, from the tables that come with Node. */
import type { Bytes } from "../../core/bytes.ts";
import { utc, type Zone } from "./calendar.ts";

/** Each locale knows the abbreviations of its own region only. */
const locales = ["en-US", "en-GB", "en-AU", "en-IN", "en-ZA", "en-CA", "en-HK", "id-ID", "ja-JP"];
const maxCachedZones = 16;
const zones = new Map<Bytes, Zone>();

/** As in Sprig, an unknown name means UTC. */
export function zoneNamed(name: Bytes): Zone {
  if (name === "UTC" || name === "Local" || !/^[A-Z][\w+/-]{1,63}$/.test(name)) return utc;
  if (zones.size >= maxCachedZones) zones.clear();
  const zone = zones.get(name) ?? loadZone(name);
  zones.set(name, zone);
  return zone;
}

function loadZone(timeZone: string): Zone {
  let offsets: Intl.DateTimeFormat;
  try {
    offsets = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  } catch {
    return utc;
  }
  const names: Intl.DateTimeFormat[] = [];
  const offsetAt = (epochSeconds: bigint): string[] =>
    /([-+])(\d\d):(\d\d)(?::(\d\d))?/.exec(zoneText(offsets, epochSeconds))?.slice(1) ?? ["+", "00", "00"];
  return {
    offsetSeconds: (epochSeconds) => {
      const [sign, hours, minutes, seconds = 0] = offsetAt(epochSeconds);
      return (sign === "-" ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
    },
    abbreviation: (epochSeconds) => {
      for (const [index, locale] of locales.entries()) {
        names[index] ??= new Intl.DateTimeFormat(locale, { timeZone, timeZoneName: "short" });
        const name = zoneText(names[index], epochSeconds);
        if (/^[A-Z]+$/.test(name)) return name;
      }
      const [sign, hours, minutes] = offsetAt(epochSeconds);
      return `${sign}${hours}${minutes === "00" ? "" : minutes}`;
    },
  };
}

function zoneText(format: Intl.DateTimeFormat, epochSeconds: bigint): string {
  const epochMs = Math.min(Math.max(Number(epochSeconds) * 1000, -8e15), 8e15);
  return format.formatToParts(epochMs).find(({ type }) => type === "timeZoneName")?.value ?? "";
}
