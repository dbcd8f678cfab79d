import { copyBytes } from "./bytes.ts";
import { DamagedRdb } from "./errors.ts";
import { expandLzf } from "./lzf.ts";

/** What a read returns when its bytes have not all arrived. The position is then unchanged. */
export const incomplete = -1;

/** The first bytes of strings that are not stored as they are. */
const [int8, int32, lzf] = [0xc0, 0xc2, 0xc3];

/** Reads RDB's lengths and strings from a buffer that may end in the middle of one. */
export class Cursor {
  bytes: Buffer = Buffer.alloc(0);
  position = 0;
  end = 0;
  /** The first byte of the string whose header was read last. */
  #marker = 0;
  #storedBytes = 0;
  #expandedBytes = 0;

  /** A length above 2^53 is rounded. Those are IDs and counters, which are only ever skipped. */
  length(): number {
    const { bytes, position, end } = this;
    if (position >= end) return incomplete;
    const first = bytes[position] as number;
    if (first < 0x40) {
      this.position = position + 1;
      return first;
    }
    if (first > 0x81) throw new DamagedRdb("a length has an unknown encoding");
    const size = first < 0x80 ? 2 : first === 0x80 ? 5 : 9;
    if (position + size > end) return incomplete;
    this.position = position + size;
    if (size === 2) return ((first & 0x3f) << 8) | (bytes[position + 1] as number);
    const word = bytes.readUInt32BE(position + 1);
    return size === 5 ? word : word * 2 ** 32 + bytes.readUInt32BE(position + 5);
  }

  /** Moves to a string's contents, and returns how many bytes they take in the file. */
  stringHeader(): number {
    const start = this.position;
    if (start >= this.end) return incomplete;
    const marker = this.bytes[start] as number;
    this.#marker = marker;
    if (marker < int8 || marker > lzf) {
      this.#storedBytes = this.length();
    } else if (marker <= int32) {
      this.position += 1;
      this.#storedBytes = 1 << (marker - int8);
    } else {
      this.position += 1;
      this.#storedBytes = this.length();
      this.#expandedBytes = this.#storedBytes === incomplete ? incomplete : this.length();
      if (this.#expandedBytes === incomplete) {
        this.position = start;
        return incomplete;
      }
    }
    return this.#storedBytes;
  }

  /** Moves past a string, if all of it is here. */
  skipString(): boolean {
    const start = this.position;
    const size = this.stringHeader();
    const isWhole = size !== incomplete && this.position + size <= this.end;
    this.position = isWhole ? this.position + size : start;
    return isWhole;
  }

  /** After `stringHeader`: whether the contents are the text itself. */
  get isPlain(): boolean {
    return this.#marker < int8;
  }

  /** After `stringHeader`, with the contents here: the size of the text. */
  textBytes(): number {
    if (this.isPlain) return this.#storedBytes;
    return this.#marker === lzf ? this.#expandedBytes : this.#digits().length;
  }

  /** After `stringHeader`, with the contents here: writes the text, and returns the offset after it. */
  copyText(target: Buffer, offset: number): number {
    const { bytes, position } = this;
    if (this.isPlain) return copyBytes(bytes, position, position + this.#storedBytes, target, offset);
    if (this.#marker !== lzf) return offset + target.write(this.#digits(), offset, "latin1");
    const last = offset + this.#expandedBytes;
    expandLzf(bytes, position, position + this.#storedBytes, target, offset, last);
    return last;
  }

  #digits(): string {
    return `${this.bytes.readIntLE(this.position, this.#storedBytes)}`;
  }
}
