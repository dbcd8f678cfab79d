import { slotCount } from "../../topology/model/types.ts";

const [openBrace, closeBrace] = [123, 125];

/** CRC-16/XMODEM of each byte. */
const table = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit += 1) crc = (crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0);
  return crc;
});

/** The cluster slot of the key in these bytes, which is that of its hash tag if it has one. */
export function keySlot(bytes: Uint8Array, start = 0, end = bytes.length): number {
  let crc = 0;
  let hasBrace = false;
  for (let at = start; at < end; at += 1) {
    const byte = bytes[at] as number;
    if (byte === openBrace && !hasBrace) {
      hasBrace = true;
      let close = at + 1;
      while (close < end && bytes[close] !== closeBrace) close += 1;
      // A tag has no closing brace in it, so this goes one level deep.
      if (close < end && close > at + 1) return keySlot(bytes, at + 1, close);
    }
    crc = ((crc << 8) & 0xffff) ^ (table[(crc >> 8) ^ byte] as number);
  }
  return crc & (slotCount - 1);
}
