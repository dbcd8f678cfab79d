import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../../../test/support/common/fuzzing.ts";
import { DamagedRdb, UnsupportedRdb } from "./errors.ts";
import { RdbScanner } from "./scanner.ts";

type Part = number | string | Buffer | readonly Part[];

/** A number is one byte, and text is an RDB string. */
function bytes(...parts: Part[]): Buffer {
  return Buffer.concat(
    parts.map((part) => {
      if (typeof part === "number") return Buffer.of(part);
      if (typeof part === "string") return bytes(length(part.length), Buffer.from(part, "latin1"));
      return Buffer.isBuffer(part) ? part : bytes(...part);
    }),
  );
}

const length = (count: number): Part => (count < 64 ? count : [0x40 | (count >> 8), count & 255]);
const raw = (count: number): Buffer => Buffer.alloc(count, 0xff);
const length32 = [0x80, 0, 0, 0, 2];
const length64 = [0x81, raw(8)];
/** One `a`, and a reference that repeats it 99 times. */
const hundredAs = [0xc3, 5, 0x40, 100, 0, 97, 0xe0, 90, 0];
const moduleFields = [1, 5, 2, length64, 3, raw(4), 4, raw(8), 5, "text", 0];
const pending = [1, raw(16), raw(8), 1];
const streamHead = [1, "id", "listpack", 1, length64, 0];
const streamCounters = [1, 1, 0, 0, 1];
const group = (...rest: Part[]): Part => [1, "group", 1, 1, 1, pending, 1, "consumer", raw(8), rest];
const producers = [length(100), length(100), 1, "producer", 1, "message", length64, 0, 1, 0];

/** By type. They include those of servers that the other tests do not run. */
const shared: Record<number, Part> = {
  0: "x".repeat(300),
  2: [length32, "a", [0xc1, 1, 2]],
  4: [1, "field", hundredAs],
  5: [1, "member", raw(8)],
  7: [length64, moduleFields],
  10: "ziplist",
  13: "ziplist",
  14: [2, "ziplist", "ziplist"],
  15: [streamHead, 1, "group", 1, 1, pending, 1, "consumer", raw(8), 1, raw(16)],
  18: [1, 2, "listpack"],
  19: [streamHead, streamCounters, group(1, raw(16))],
  21: [streamHead, streamCounters, group(raw(8), 0)],
};
const values = {
  REDIS0014: {
    ...shared,
    22: [1, 0, "field", "value"],
    24: [raw(8), 1, 1, "field", "value"],
    25: [raw(8), "listpack"],
    26: [streamHead, streamCounters, group(raw(8), 0), producers],
    27: [streamHead, streamCounters, group(raw(8), 0, 1, raw(16)), producers],
    28: [3, 1, 7, 0, 0, "text", 1, 1, raw(8), 9, 2, raw(8)],
  },
  VALKEY080: { ...shared, 22: [1, "field", "value", raw(8)] },
};
const magics = ["REDIS0014", "VALKEY080"] as const;

function file(magic: string, ...parts: Part[]): Buffer {
  return bytes(Buffer.from(magic), parts, 255, Buffer.alloc(8));
}

function sample(magic: keyof typeof values): Buffer {
  const slotImport = magic === "VALKEY080" ? [243, "job", 1, 0, length(900)] : [];
  const preamble = [250, "redis-bits", 0xc0, 64, 247, length64, 2, 1, moduleFields, 245, "code", slotImport];
  const keys = Object.entries(values[magic]).map(([type, value]) => [
    248,
    9,
    249,
    1,
    Number(type),
    `key-${type}`,
    value,
  ]);
  return file(magic, preamble, 254, 3, 251, 1, 0, 244, 1, 1, 0, keys);
}

function scan(input: Buffer, sizes: readonly number[] = [input.length], maxBufferedBytes?: number) {
  const keys: Record<string, unknown>[] = [];
  const texts: string[] = [];
  const scanner = new RdbScanner(
    {
      onKey: (entry) => {
        const inFile = input.subarray(entry.valueOffset, entry.valueOffset + entry.valueBytes);
        const buffered = entry.bytes.subarray(entry.valueStart, entry.valueStart + entry.valueBytes);
        keys.push({
          key: entry.key.toString("latin1", entry.keyStart, entry.keyEnd),
          prefix: entry.bytes.toString("hex", entry.prefixStart, entry.prefixEnd),
          value: (entry.isBuffered ? buffered : inFile).toString("hex"),
          database: entry.database,
          expiresAtMs: entry.expiresAtMs,
        });
      },
      onLibrary: (code) => texts.push(`${code}`),
      onAuxiliary: (name, value) => texts.push(`${name}=${value}`),
    },
    maxBufferedBytes,
  );
  let consumed = 0;
  for (let at = 0, index = 0; at < input.length; index += 1) {
    const size = sizes[index % sizes.length] ?? 1;
    consumed += scanner.push(input.subarray(at, at + size));
    at += size;
  }
  return { keys, texts, consumed, hasEnded: scanner.hasEnded };
}

const chunkSizes = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1 });

test.for(magics)("every value of %s is found exactly, whatever the chunks and the buffer's limit", (magic) => {
  const keys = Object.entries(values[magic]).map(([type, value]) => ({
    key: `key-${type}`,
    prefix: bytes(Number(type)).toString("hex"),
    value: bytes(value).toString("hex"),
    database: 3,
  }));
  const expected = { keys, texts: ["redis-bits=64", "code"], consumed: sample(magic).length, hasEnded: true };
  const followed = bytes(sample(magic), raw(40));
  expect(scan(followed, [1], 0)).toEqual(expected);
  const property = fc.property(chunkSizes, fc.nat(400), (sizes, limit) => {
    expect(scan(followed, sizes, limit)).toEqual(expected);
  });
  fc.assert(property, fuzzing());
});

test("names are decoded, and an expiry time or metadata belongs to the next key only", () => {
  const metadata = [243, 1, raw(4), moduleFields];
  const input = file(
    "REDIS0014",
    [252, 1, 0, 0, 0, 1, 0, 0, 0, metadata, 0, hundredAs, "v"],
    [0, 0xc1, 0xd4, 0xfe, "v"],
    [253, 2, 0, 0, 0, 0, "", "v"],
    [252, raw(7), 0x7f, 0, "last", "v"],
  );
  for (const size of [1, input.length])
    expect(scan(input, [size], 0).keys).toMatchObject([
      { key: "a".repeat(100), expiresAtMs: 2 ** 32 + 1, prefix: bytes(metadata, 0).toString("hex") },
      { key: "-300", expiresAtMs: undefined, prefix: "00" },
      { key: "", expiresAtMs: 2000 },
      { key: "last", expiresAtMs: 2n ** 63n - 1n },
    ]);
});

test.for(magics)("no part of a file of %s passes for the whole", (magic) => {
  const whole = sample(magic);
  for (let size = 0; size < whole.length; size += 1) expect(scan(whole.subarray(0, size)).hasEnded).toBe(false);
});

test("a damaged file gives the same keys, or the same error of the scanner's own, whatever the chunks", () => {
  const outcome = (input: Buffer, sizes?: number[]): unknown => {
    try {
      return scan(input, sizes, 20);
    } catch (error) {
      if (error instanceof DamagedRdb || error instanceof UnsupportedRdb) return error.message;
      throw error;
    }
  };
  const changes = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const property = fc.property(fc.constantFrom(...magics), changes, chunkSizes, (magic, damage, sizes) => {
    const input = sample(magic);
    for (const [at, byte] of damage) input[at % input.length] = byte;
    expect(outcome(input, sizes)).toEqual(outcome(input));
  });
  fc.assert(property, fuzzing(300));
});

test.for([
  [file("REDIS0015", 29, "key", "value"), "it has the unknown type 29 of RDB version 15"],
  [file("VALKEY081", 23, "key", "value"), "it has the unknown type 23 of RDB version 81"],
  [file("REDIS0010", 246), "it has the unknown type 246 of RDB version 10"],
  [file("<html>..."), "it does not begin as an RDB file does"],
  [file("REDIS0011", 0, 0xc3, 2, 9, 0x20, 5, "value"), "a compressed string does not expand to its length"],
  [file("REDIS0011", 0, 0xc3, 2, 0x80, 9, 0, 0, 0, 0, 0, "value"), "of over 16 MiB"],
] as const)("what cannot be read is an error: %#", ([input, message]) => {
  expect(() => scan(input)).toThrow(message);
});

test("a string of 400 MB and a hash of two million fields are measured in a buffer of a few megabytes", () => {
  const seen: { valueBytes: number; isBuffered: boolean }[] = [];
  let bufferBytes = 0;
  const scanner = new RdbScanner({
    onKey: ({ valueBytes, isBuffered, bytes: buffer }) => {
      seen.push({ valueBytes, isBuffered });
      bufferBytes = buffer.length;
    },
  });
  // As a hash, this is 10,000 pairs of strings of four bytes.
  const chunk = Buffer.alloc(100_000, 4);
  scanner.push(bytes(Buffer.from("REDIS0011"), 0, "string", 0x80, Buffer.from("17d78400", "hex")));
  for (let count = 0; count < 4000; count += 1) scanner.push(chunk);
  scanner.push(bytes(4, "hash", 0x80, Buffer.from("001e8480", "hex")));
  for (let count = 0; count < 200; count += 1) scanner.push(chunk);
  expect(seen).toEqual([400_000_005, 20_000_005].map((valueBytes) => ({ valueBytes, isBuffered: false })));
  expect(bufferBytes).toBeLessThan(5 * 2 ** 20);
});
