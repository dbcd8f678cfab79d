import type { Bytes } from "../../core/bytes.ts";

/** Four bytes for an IPv4 address, however it is written, and sixteen for any other. */
export function parseIpAddress(text: Bytes): Uint8Array | undefined {
  if (text.length > 45) return undefined;
  if (!text.includes(":")) return parseDotted(text);
  if (!/^[\da-f:.]+$/i.test(text) || !URL.canParse(`x://[${text}]`)) return undefined;
  // The URL class checks the address and rewrites it in hexadecimal groups alone.
  const sides = new URL(`x://[${text}]`).hostname.slice(1, -1).split("::");
  const [head = "", tail = ""] = sides.map((side) =>
    side.replace(/([^:]+):?/g, (_, group: string) => group.padStart(4, "0")),
  );
  const hex = head + tail.padStart(32 - head.length, "0");
  return Buffer.from(hex.replace(/^0{20}ffff/, ""), "hex");
}

function parseDotted(text: Bytes): Uint8Array | undefined {
  const parts = text.split(".");
  const valid = parts.length === 4 && parts.every((part) => /^(?:0|[1-9]\d*)$/.test(part) && Number(part) < 256);
  return valid ? Uint8Array.from(parts, Number) : undefined;
}
