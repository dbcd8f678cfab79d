/** The string formats that the API server checks, each bounded by two patterns. It ignores any other format. */
import { ownField } from "../../api/path.ts";
import type { Schema } from "../../api/schema.ts";

export interface Format {
  /** What matches this is valid. */
  readonly sufficient: string;
  /** What is valid matches this. */
  readonly necessary: string;
}

const exactly = (pattern: string): Format => ({ sufficient: pattern, necessary: pattern });
const uuid = (version: string, variant: string): Format =>
  exactly(`(?i)^[0-9a-f]{8}-?[0-9a-f]{4}-?${version}[0-9a-f]{3}-?${variant}[0-9a-f]{3}-?[0-9a-f]{12}$`);
const day = "(19[7-9]\\d|2\\d{3})-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])";
const octet = "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
const ipv4 = `(${octet}\\.){3}${octet}`;
const label = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
const uri = { sufficient: "^(https?://[a-z]+(\\.[a-z]+)*(/[a-z0-9]*)*|(/[a-z0-9]+)+)$", necessary: "^[/*]|:" };

const formats: Readonly<Record<string, Format>> = {
  bsonobjectid: exactly("^[0-9a-fA-F]{24}$"),
  byte: {
    sufficient: "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)$",
    necessary: "^[A-Za-z0-9+/=\\r\\n]*$",
  },
  cidr: { sufficient: `^${ipv4}/([12]?\\d|3[0-2])$`, necessary: "^[0-9a-fA-F:.]+/\\d+$" },
  creditcard: { sufficient: "^4111111111111111$", necessary: "\\d" },
  date: { sufficient: `^${day}$`, necessary: "^\\d{4}-\\d\\d-\\d\\d$" },
  datetime: {
    sufficient: `^${day}T([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\dZ$`,
    necessary: "^\\d{4}-\\d\\d-\\d\\d[Tt]\\d\\d:\\d\\d:\\d\\d",
  },
  duration: { sufficient: "^(\\d{1,4}(ms|s|m|h)){1,3}$", necessary: "\\d" },
  email: { sufficient: "^[a-z0-9]+@[a-z0-9]+(\\.[a-z]+)+$", necessary: "@" },
  hexcolor: exactly("^#?([0-9a-fA-F]{3}|[0-9a-fA-F]{6})$"),
  hostname: { sufficient: "^([a-z0-9]{1,20}|([a-z0-9]{1,20}\\.){1,3}[a-z]{2,20})$", necessary: "^[^ !/:@_]+$" },
  ipv4: { sufficient: `^${ipv4}$`, necessary: "^[0-9a-fA-F:]*\\d+(\\.\\d+){3}$" },
  ipv6: { sufficient: "^([0-9a-f]{1,4})?::[0-9a-f]{1,4}$", necessary: "^[0-9a-fA-F]*:[0-9a-fA-F:.]+$" },
  isbn: { sufficient: "^(0{10}|0{13})$", necessary: "\\d" },
  isbn10: { sufficient: "^0{10}$", necessary: "^[\\s-]*([\\dX][\\s-]*){10}$" },
  isbn13: { sufficient: "^0{13}$", necessary: "^[\\s-]*(\\d[\\s-]*){13}$" },
  mac: { sufficient: "^[0-9a-f]{2}(:[0-9a-f]{2}){5}$", necessary: "^[0-9a-fA-F:.-]{12,}$" },
  password: exactly(""),
  rgbcolor: { sufficient: `^rgb\\(${octet},${octet},${octet}\\)$`, necessary: "^rgb\\(" },
  ssn: { sufficient: "^\\d{3}-\\d\\d-\\d{4}$", necessary: "^\\d{3}[- ]?\\d\\d[- ]?\\d{4}$" },
  uri,
  uuid: uuid("[0-9a-f]", "[0-9a-f]"),
  uuid3: uuid("3", "[0-9a-f]"),
  uuid4: uuid("4", "[89ab]"),
  uuid5: uuid("5", "[89ab]"),
  // Only some servers check these two, so no string is surely invalid.
  k8sshortname: { sufficient: `^${label}$`, necessary: "" },
  k8slongname: { sufficient: `^${label}(\\.${label}){0,2}$`, necessary: "" },
};

/** Kubernetes' own CEL functions that test a string. */
const functions: Readonly<Record<string, Format>> = {
  isURL: uri,
  isIP: { sufficient: `^(${ipv4}|::1)$`, necessary: "^[0-9a-fA-F]*[:.][0-9a-fA-F:.]+$" },
  isCIDR: { sufficient: `^${ipv4}/32$`, necessary: "^[0-9a-fA-F:.]+/\\d+$" },
  isQuantity: { sufficient: "^\\d{1,6}(m|[KMG]i)?$", necessary: "^[-+.\\deEinumkKMGTP]+$" },
};

/** To the server, `date-time` and `datetime` are one format. */
export function formatName({ format }: Schema): string {
  return String(format ?? "").replaceAll("-", "");
}

/** In a test that comes from a rule, `format` names a function. */
export function formatOf(test: Schema & { readonly isExact?: boolean }): Format | undefined {
  return ownField(test.isExact ? functions : formats, formatName(test));
}

/** The range of a number's format. Kubernetes 1.34 ignores it, and a later server may not. */
export function rangeOf({ format }: Schema): Schema | undefined {
  if (format === "int32") return { minimum: -(2 ** 31), maximum: 2 ** 31 - 1 };
  return format === "float" ? { minimum: -3.4e38, maximum: 3.4e38 } : undefined;
}

/** The format, if it makes a rule see a timestamp, a duration or bytes in place of the string. */
export function celFormatOf({ format = "" }: Schema): string | undefined {
  return ["date", "date-time", "duration", "byte"].includes(format) ? format : undefined;
}
