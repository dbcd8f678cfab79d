/** Padded base64 and base32, read as strictly as Go does. A number is the offset that Go reports for bad input. */
import { type Bytes, fromBuffer, toBuffer } from "../../core/bytes.ts";

export function encodeBase64(bytes: Bytes): Bytes {
  return toBuffer(bytes).toString("base64");
}

/** Line breaks are skipped wherever they stand. */
export function decodeBase64(text: Bytes): Bytes | number {
  return base64Fault(text) ?? fromBuffer(Buffer.from(text, "base64"));
}

function base64Fault(text: Bytes): number | undefined {
  const stop = text.search(/[^A-Za-z\d+/\r\n]/);
  const end = stop === -1 ? text.length : stop;
  let symbols = 0;
  for (let at = 0; at < end; at += 1) if (text.charCodeAt(at) > 0x20) symbols += 1;
  const leftover = symbols % 4;
  if (stop === -1) return leftover === 0 ? undefined : text.length - leftover;
  if (text[stop] !== "=" || leftover < 2) return stop;
  let after = skipBreaks(text, stop + 1);
  if (leftover === 2) {
    if (text[after] !== "=") return after === text.length ? after : after - 1;
    after = skipBreaks(text, after + 1);
  }
  return after === text.length ? undefined : after;
}

function skipBreaks(text: Bytes, start: number): number {
  let at = start;
  while (text[at] === "\r" || text[at] === "\n") at += 1;
  return at;
}

const alphabet32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

export function encodeBase32(bytes: Bytes): Bytes {
  const out = Buffer.alloc(Math.ceil(bytes.length / 5) * 8, "=");
  for (let bit = 0; bit < bytes.length * 8; bit += 5) {
    const pair = (bytes.charCodeAt(bit >> 3) << 8) | bytes.charCodeAt((bit >> 3) + 1);
    out[bit / 5] = alphabet32.charCodeAt((pair >> (11 - (bit & 7))) & 31);
  }
  return fromBuffer(out);
}

/** Offsets do not count line breaks. */
export function decodeBase32(lines: Bytes): Bytes | number {
  const text = lines.replace(/[\r\n]+/g, "");
  const stop = text.search(/[^A-Z2-7]/);
  const symbols = stop === -1 ? text.length : stop;
  const fault = base32Fault(text, symbols);
  if (fault !== undefined) return fault;
  const out = Buffer.alloc(Math.floor((symbols * 5) / 8));
  let bits = 0;
  for (let at = 0; at < symbols; at += 1) {
    bits = (bits << 5) | alphabet32.indexOf(text.charAt(at));
    const read = (at + 1) * 5;
    if (read % 8 < 5) out[(read >> 3) - 1] = bits >> (read % 8);
  }
  return fromBuffer(out);
}

function base32Fault(text: Bytes, symbols: number): number | undefined {
  const leftover = symbols % 8;
  if (symbols === text.length) return leftover === 0 ? undefined : symbols - leftover;
  const tail = text.slice(symbols);
  if (!tail.startsWith("=") || leftover < 2 || tail.length > 8) return symbols;
  if (leftover + tail.length < 8) return text.length;
  const stray = tail.slice(0, 8 - leftover).search(/[^=]/);
  if (stray !== -1) return symbols + stray - 1;
  return leftover === 3 || leftover === 6 ? symbols : undefined;
}
