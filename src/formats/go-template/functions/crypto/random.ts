/** Sprig's random strings, bytes and UUIDs. */
import { encodeUtf8, fromBuffer } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { fault } from "../../core/fault.ts";
import { decodeRunes } from "../../core/runes.ts";
import type { CallContext, TemplateFunction } from "../../core/values.ts";

/** Draws whole numbers below a bound, each equally likely. */
function randomIntegers({ randomBytes, budget }: CallContext): (bound: number) => number {
  let pool = Buffer.alloc(0);
  let used = 0;
  return (bound) => {
    for (;;) {
      if (used === pool.length) {
        budget.checkTime();
        pool = Buffer.from(randomBytes(Math.min(64 + pool.length * 2, 65_536)));
        used = 0;
      }
      const draw = pool.readUInt32BE(used);
      used += 4;
      if (draw < 2 ** 32 - (2 ** 32 % bound)) return draw % bound;
    }
  };
}

const printable = Array.from({ length: 95 }, (_, index) => String.fromCharCode(0x20 + index));

function randomText(allowed: RegExp): TemplateFunction {
  const alphabet = printable.filter((character) => allowed.test(character)).join("");
  return define([param.int], ([count], context) => {
    if (count <= 0) return "";
    context.budget.reserveString(count);
    const nextBelow = randomIntegers(context);
    return fromBuffer(new Uint8Array(count).map(() => alphabet.charCodeAt(nextBelow(alphabet.length))));
  });
}

export const shuffle: TemplateFunction = define([param.string], ([text], context) => {
  const decoded = decodeRunes(text, context.budget);
  context.budget.reserveBytes(decoded.length * 16);
  const characters = [...decoded];
  const nextBelow = randomIntegers(context);
  for (let last = characters.length - 1; last > 0; last -= 1) {
    const other = nextBelow(last + 1);
    [characters[last], characters[other]] = [characters[other] ?? "", characters[last] ?? ""];
  }
  return encodeUtf8(characters.join(""));
});

export const randomFunctions: FunctionTable = {
  randAlpha: randomText(/[a-z]/i),
  randAlphaNum: randomText(/[a-z\d]/i),
  randAscii: randomText(/./),
  randNumeric: randomText(/\d/),
  randBytes: define([param.int], ([count], { budget, randomBytes }) => {
    if (count < 0) throw fault`the count ${count} is negative`;
    budget.reserveString(Math.ceil(count / 3) * 4);
    return Buffer.from(randomBytes(count)).toString("base64");
  }),
  uuidv4: define([], (_, { randomBytes }) => {
    const bytes = Buffer.from(randomBytes(16));
    bytes[6] = (bytes.readUInt8(6) & 0x0f) | 0x40;
    bytes[8] = (bytes.readUInt8(8) & 0x3f) | 0x80;
    return bytes.toString("hex").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }),
};
