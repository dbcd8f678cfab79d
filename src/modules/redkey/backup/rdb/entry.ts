import { footerBytes } from "../../redis/slot-migration/dump-format.ts";
import { keySlot } from "./key-slot.ts";

/** One key of an RDB file. The scanner reuses the object and its buffers, so a listener must copy what it keeps. */
export class Entry {
  database = 0;
  /** A `bigint` only where a number would be rounded. */
  expiresAtMs: number | bigint | undefined = undefined;
  key: Buffer = Buffer.alloc(0);
  keyStart = 0;
  keyEnd = 0;
  /** Holds the prefix, and the value if `isBuffered`. */
  bytes: Buffer = this.key;
  /** The prefix is the key's metadata, if it has any, and its type. A dump is the prefix, the value and a footer. */
  prefixStart = 0;
  prefixEnd = 0;
  isBuffered = true;
  valueStart = 0;
  valueBytes = 0;
  /** Where the value begins in the file. */
  valueOffset = 0;

  slot(): number {
    return keySlot(this.key, this.keyStart, this.keyEnd);
  }

  dumpBytes(): number {
    return this.prefixEnd - this.prefixStart + this.valueBytes + footerBytes;
  }
}
