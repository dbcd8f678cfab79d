import { Crc64, footerBytes, writeFooter } from "../../redis/slot-migration/dump-format.ts";
import { copyBytes } from "../rdb/bytes.ts";
import type { Cursor } from "../rdb/cursor.ts";
import type { Entry } from "../rdb/entry.ts";

/** More than a command takes beside its key and its value, with the SELECT before it. */
export const framingBytes = 160;
/** So that an MSETNX's count of words has at most three digits. */
const maxRunKeys = 499;
const [star, dollar, zero, carriageReturn, lineFeed] = [42, 36, 48, 13, 10];

const wire = {
  msetnx: Buffer.from("*000\r\n$6\r\nMSETNX\r\n"),
  setnx: Buffer.from("*3\r\n$5\r\nSETNX\r\n"),
  set: Buffer.from("*6\r\n$3\r\nSET\r\n"),
  nxPxat: Buffer.from("$2\r\nNX\r\n$4\r\nPXAT\r\n"),
  restore: Buffer.from("*5\r\n$7\r\nRESTORE\r\n"),
  absttl: Buffer.from("$6\r\nABSTTL\r\n"),
  select: Buffer.from("*2\r\n$6\r\nSELECT\r\n"),
  ping: Buffer.from("*1\r\n$4\r\nPING\r\n"),
};

/** Where the keys and values of one MSETNX are in a batch. */
export interface Run {
  readonly start: number;
  readonly end: number;
  readonly database: number;
}

/** Commands that never overwrite a key, encoded straight into one buffer. The caller checks that there is room. */
export class Batch {
  readonly bytes: Buffer;
  end = 0;
  commands = 0;
  /** The MSETNX commands that have several keys, by their index among the commands. */
  readonly runs = new Map<number, Run>();
  #database = 0;
  #runStart = 0;
  #runKeys = 0;
  #runGroup = 0;

  constructor(bytes: Buffer, database: number) {
    this.bytes = bytes;
    this.#database = database;
  }

  /** The connection's database after these commands. */
  get database(): number {
    return this.#database;
  }

  select(database: number): void {
    if (database === this.#database) return;
    this.#begin(wire.select);
    this.#number(database);
    this.#database = database;
  }

  ping(): void {
    this.#begin(wire.ping);
  }

  /** `value` is at the string's contents. Strings of one `group` that follow each other share an MSETNX. */
  addString(entry: Entry, value: Cursor, textBytes: number, group: number): void {
    const { expiresAtMs } = entry;
    if (expiresAtMs !== undefined) {
      this.#begin(wire.set);
    } else if (this.#runKeys === 0 || this.#runKeys === maxRunKeys || group !== this.#runGroup) {
      this.#begin(wire.msetnx);
      this.#runStart = this.end;
      this.#runGroup = group;
    }
    this.#key(entry);
    this.#header(textBytes);
    this.#lineEnd(value.copyText(this.bytes, this.end));
    if (expiresAtMs === undefined) {
      this.#runKeys += 1;
    } else {
      this.#raw(wire.nxPxat);
      this.#number(expiresAtMs);
    }
  }

  addDump(entry: Entry, rdbVersion: number): void {
    const { bytes } = this;
    this.#begin(wire.restore);
    this.#key(entry);
    this.#number(entry.expiresAtMs ?? 0);
    this.#header(entry.dumpBytes());
    const afterPrefix = copyBytes(entry.bytes, entry.prefixStart, entry.prefixEnd, bytes, this.end);
    const footer = copyBytes(entry.bytes, entry.valueStart, entry.valueStart + entry.valueBytes, bytes, afterPrefix);
    writeFooter(bytes, footer, rdbVersion, new Crc64().update(bytes, this.end, footer));
    this.#lineEnd(footer + footerBytes);
    this.#raw(wire.absttl);
  }

  /** `pair` is a key and a value, already encoded. */
  addSetnx(pair: Buffer): void {
    this.#begin(wire.setnx);
    this.#raw(pair);
  }

  /** Fills in the open MSETNX's count of words, and closes the gap if that has fewer than three digits. */
  endRun(): void {
    if (this.#runKeys === 0) return;
    const { bytes } = this;
    const first = this.#runStart - wire.msetnx.length;
    bytes[first] = star;
    const afterCount = writeDigits(bytes, first + 1, 2 * this.#runKeys + 1);
    const gap = first + 4 - afterCount;
    if (gap > 0) bytes.copyWithin(afterCount, first + 4, this.end);
    this.end -= gap;
    if (this.#runKeys > 1)
      this.runs.set(this.commands - 1, { start: this.#runStart - gap, end: this.end, database: this.#database });
    this.#runKeys = 0;
  }

  /** Each key of a run with its value, still encoded. */
  *pairsIn({ start, end }: Run): Generator<Buffer, void> {
    for (let at = start; at < end; ) {
      const next = afterWord(this.bytes, afterWord(this.bytes, at));
      yield this.bytes.subarray(at, next);
      at = next;
    }
  }

  #begin(command: Buffer): void {
    this.endRun();
    this.commands += 1;
    this.#raw(command);
  }

  #raw(text: Buffer): void {
    this.bytes.set(text, this.end);
    this.end += text.length;
  }

  #key({ key, keyStart, keyEnd }: Entry): void {
    this.#header(keyEnd - keyStart);
    this.#lineEnd(copyBytes(key, keyStart, keyEnd, this.bytes, this.end));
  }

  #number(value: number | bigint): void {
    if (typeof value === "number" && value >= 1e12 && value < 1e13) {
      // Nearly every time has 13 digits, and making a string of one costs more than the rest of its command.
      this.#header(13);
      const high = Math.floor(value / 1e8);
      const middle = this.end + 5;
      // The leading 1 keeps the zeros of the lower part, and is then written over.
      writeDigits(this.bytes, middle - 1, 1e8 + (value - high * 1e8));
      writeDigits(this.bytes, this.end, high);
      this.#lineEnd(middle + 8);
      return;
    }
    const digits = `${value}`;
    this.#header(digits.length);
    for (let index = 0; index < digits.length; index += 1) this.bytes[this.end + index] = digits.charCodeAt(index);
    this.#lineEnd(this.end + digits.length);
  }

  #header(size: number): void {
    this.bytes[this.end] = dollar;
    this.#lineEnd(writeDigits(this.bytes, this.end + 1, size));
  }

  #lineEnd(offset: number): void {
    this.bytes[offset] = carriageReturn;
    this.bytes[offset + 1] = lineFeed;
    this.end = offset + 2;
  }
}

/** For values below 2^31. Returns the offset after the digits. */
function writeDigits(bytes: Buffer, offset: number, value: number): number {
  let end = offset + 1;
  for (let limit = 10; limit <= value; limit *= 10) end += 1;
  for (let at = end - 1, rest = value | 0; at >= offset; at -= 1, rest = (rest / 10) | 0)
    bytes[at] = zero + (rest % 10);
  return end;
}

function afterWord(bytes: Buffer, start: number): number {
  let size = 0;
  let at = start + 1;
  for (; bytes[at] !== carriageReturn; at += 1) size = 10 * size + (bytes[at] as number) - zero;
  return at + 2 + size + 2;
}
