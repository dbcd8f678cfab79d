import { Cursor, incomplete } from "./cursor.ts";
import { Entry } from "./entry.ts";
import { DamagedRdb, UnsupportedRdb } from "./errors.ts";
import { type Dialect, ignoredLayouts, keyMetadata, opcodes, stringType, valueLayouts } from "./layouts.ts";
import { Skipper } from "./skipper.ts";

export interface RdbListener {
  onKey(entry: Entry): void;
  onLibrary?(code: Buffer): void;
  onAuxiliary?(name: string, value: Buffer): void;
}

const headerBytes = 9;
const checksumBytes = 8;
/** A key's name, its metadata and a function library have to be in memory whole. */
const maxTextBytes = 16 * 2 ** 20;

/**
 * Reads an RDB file in chunks of any size, and reports its keys without decoding their values. A value over
 * `maxBufferedBytes` is measured and not kept, so memory depends neither on the number of keys nor on their size.
 */
export class RdbScanner {
  /** Known once the header has been read. */
  version = 0;
  /** Known once the file has ended. A server with `rdbchecksum no` writes none. */
  hasChecksum = false;
  readonly #listener: RdbListener;
  readonly #maxBufferedBytes: number;
  readonly #cursor = new Cursor();
  readonly #skipper = new Skipper();
  readonly #entry = new Entry();
  #dialect: Dialect = "REDIS";
  #state: "header" | "record" | "value" | "ignored" | "ended" = "header";
  /** Added to the cursor's position, it gives the offset in the file. */
  #shift = 0;
  #decodedKey: Buffer = Buffer.alloc(0);

  constructor(listener: RdbListener, maxBufferedBytes = 2 * 2 ** 20) {
    this.#listener = listener;
    this.#maxBufferedBytes = maxBufferedBytes;
  }

  get hasEnded(): boolean {
    return this.#state === "ended";
  }

  /** Returns how many of these bytes belong to the file, which is all of them until it ends. */
  push(chunk: Buffer): number {
    if (this.hasEnded) return 0;
    const cursor = this.#cursor;
    this.#append(chunk);
    while (this.#step());
    if (this.hasEnded) return chunk.length - (cursor.end - cursor.position);
    if (cursor.end - cursor.position > maxTextBytes) throw tooLong();
    return chunk.length;
  }

  /** Drops what has been read, except the key under way and as much of its value as may be buffered. */
  #append(chunk: Buffer): void {
    const cursor = this.#cursor;
    const entry = this.#entry;
    const first = this.#state === "value" ? entry.prefixStart : cursor.position;
    if (this.#state === "value") {
      if (this.#valueBytesSoFar() > this.#maxBufferedBytes) this.#drop(entry.valueStart, cursor.position);
      entry.prefixStart -= first;
      entry.prefixEnd -= first;
      entry.valueStart -= first;
    }
    if (first > 0) this.#drop(0, first);
    if (cursor.end + chunk.length > cursor.bytes.length) {
      const larger = Buffer.allocUnsafe(2 * (cursor.end + chunk.length));
      cursor.bytes.copy(larger, 0, 0, cursor.end);
      cursor.bytes = larger;
    }
    cursor.end += chunk.copy(cursor.bytes, cursor.end);
  }

  #drop(start: number, end: number): void {
    const cursor = this.#cursor;
    cursor.bytes.copyWithin(start, end, cursor.end);
    cursor.position -= end - start;
    cursor.end -= end - start;
    this.#shift += end - start;
  }

  #valueBytesSoFar(): number {
    return this.#shift + this.#cursor.position - this.#entry.valueOffset;
  }

  /** False when it needs more bytes. */
  #step(): boolean {
    const cursor = this.#cursor;
    switch (this.#state) {
      case "record": {
        const start = cursor.position;
        if (start < cursor.end && this.#record()) return true;
        cursor.position = start;
        return false;
      }
      case "value":
      case "ignored":
        if (!this.#skipper.advance(cursor)) return false;
        if (this.#state === "value") this.#reportKey();
        this.#state = "record";
        return true;
      case "header":
        return this.#header();
      case "ended":
        return false;
    }
  }

  #header(): boolean {
    if (!this.#take(headerBytes)) return false;
    const header = this.#cursor.bytes.toString("latin1", 0, headerBytes);
    const digits = /^(?:REDIS|VALKEY)(\d+)$/.exec(header)?.[1];
    if (digits === undefined) throw new DamagedRdb("it does not begin as an RDB file does");
    this.#dialect = header.startsWith("REDIS") ? "REDIS" : "VALKEY";
    this.version = Number(digits);
    this.#state = "record";
    return true;
  }

  /** Reads an opcode with its operands, or a key up to its value. If it returns false, it has changed nothing else. */
  #record(): boolean {
    const cursor = this.#cursor;
    const { bytes } = cursor;
    const start = cursor.position++;
    const opcode = bytes[start] as number;
    if (opcode < opcodes.keyMetadata) return this.#key(start, opcode);
    const ignored = ignoredLayouts[this.#dialect][opcode];
    if (ignored !== undefined) {
      this.#skipper.begin(ignored);
      this.#state = "ignored";
      return true;
    }
    switch (opcode) {
      case opcodes.expiryMs:
        if (!this.#take(8)) return false;
        this.#entry.expiresAtMs = timeAt(bytes, start + 1);
        return true;
      case opcodes.expirySeconds:
        if (!this.#take(4)) return false;
        this.#entry.expiresAtMs = 1000 * bytes.readInt32LE(start + 1);
        return true;
      case opcodes.keyMetadata:
        this.#skipper.begin(keyMetadata);
        if (!this.#skipper.advance(cursor) || !this.#take(1)) return false;
        return this.#key(start, bytes[cursor.position - 1] as number);
      case opcodes.selectDatabase: {
        const database = cursor.length();
        if (database !== incomplete) this.#entry.database = database;
        return database !== incomplete;
      }
      case opcodes.auxiliary: {
        const name = this.#text();
        const value = name && this.#text();
        if (value !== undefined) this.#listener.onAuxiliary?.(`${name}`, value);
        return value !== undefined;
      }
      case opcodes.functionLibrary: {
        const code = this.#text();
        if (code !== undefined) this.#listener.onLibrary?.(code);
        return code !== undefined;
      }
      case opcodes.end:
        if (!this.#take(checksumBytes)) return false;
        this.hasChecksum = bytes.readBigUInt64LE(start + 1) !== 0n;
        this.#state = "ended";
        return true;
      default:
        throw this.#unknown(opcode);
    }
  }

  #key(prefixStart: number, type: number): boolean {
    const cursor = this.#cursor;
    const entry = this.#entry;
    const layout = valueLayouts[this.#dialect][type];
    if (layout === undefined) throw this.#unknown(type);
    entry.prefixStart = prefixStart;
    entry.prefixEnd = cursor.position;
    if (!cursor.skipString()) return false;
    entry.valueStart = cursor.position;
    entry.valueOffset = this.#shift + cursor.position;
    if (type === stringType && cursor.skipString()) {
      this.#reportKey();
    } else {
      this.#skipper.begin(layout);
      this.#state = "value";
    }
    return true;
  }

  #reportKey(): void {
    const cursor = this.#cursor;
    const entry = this.#entry;
    const after = cursor.position;
    entry.bytes = cursor.bytes;
    entry.valueBytes = this.#valueBytesSoFar();
    entry.isBuffered = entry.valueBytes <= this.#maxBufferedBytes;
    cursor.position = entry.prefixEnd;
    cursor.stringHeader();
    const size = cursor.textBytes();
    if (size > maxTextBytes) throw tooLong();
    if (cursor.isPlain) {
      entry.key = cursor.bytes;
      entry.keyStart = cursor.position;
    } else {
      if (size > this.#decodedKey.length) this.#decodedKey = Buffer.allocUnsafe(size);
      cursor.copyText(this.#decodedKey, 0);
      entry.key = this.#decodedKey;
      entry.keyStart = 0;
    }
    entry.keyEnd = entry.keyStart + size;
    cursor.position = after;
    this.#listener.onKey(entry);
    entry.expiresAtMs = undefined;
  }

  #text(): Buffer | undefined {
    const cursor = this.#cursor;
    const stored = cursor.stringHeader();
    if (stored === incomplete || cursor.position + stored > cursor.end) return undefined;
    if (cursor.textBytes() > maxTextBytes) throw tooLong();
    const text = Buffer.allocUnsafe(cursor.textBytes());
    cursor.copyText(text, 0);
    cursor.position += stored;
    return text;
  }

  #take(count: number): boolean {
    const cursor = this.#cursor;
    if (cursor.position + count > cursor.end) return false;
    cursor.position += count;
    return true;
  }

  #unknown(type: number): UnsupportedRdb {
    return new UnsupportedRdb(`it has the unknown type ${type} of RDB version ${this.version}`);
  }
}

function timeAt(bytes: Buffer, offset: number): number | bigint {
  const time = bytes.readInt32LE(offset + 4) * 2 ** 32 + bytes.readUInt32LE(offset);
  return Number.isSafeInteger(time) ? time : bytes.readBigInt64LE(offset);
}

function tooLong(): UnsupportedRdb {
  return new UnsupportedRdb("it has a key's name or a function library of over 16 MiB");
}
