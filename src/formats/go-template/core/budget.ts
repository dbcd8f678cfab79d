/** The limits of a render, and the accounting that enforces them. */
import type { Bytes } from "./bytes.ts";
import { Fault } from "./fault.ts";

/** What one render may use. */
export interface Limits {
  /** Actions, loop iterations, calls and values visited by a walk. */
  readonly steps: number;
  /** Of templates calling templates, and of values within values. */
  readonly depth: number;
  /** In one generated list or map. */
  readonly listItems: number;
  readonly stringBytes: number;
  /** Of all generated strings, lists and maps together. Memory that is freed still counts. */
  readonly totalBytes: number;
  readonly outputBytes: number;
  readonly lookups: number;
  /** In one YAML text. */
  readonly yamlAliases: number;
  /** Time spent computing. Waiting does not count. */
  readonly computeMs: number;
}

const mebibyte = 1024 * 1024;

export const defaultLimits: Limits = {
  steps: 1_000_000,
  depth: 100,
  listItems: 100_000,
  stringBytes: 8 * mebibyte,
  totalBytes: 64 * mebibyte,
  outputBytes: 3 * mebibyte,
  lookups: 50,
  yamlAliases: 100,
  computeMs: 2000,
};

/** A limit was reached. A function that turns errors into results, as `fromYaml` does, must let this one through. */
export class LimitFault extends Fault {
  constructor(limit: number, unit: string) {
    const message = `exceeds the limit of ${limit.toLocaleString("en-US")} ${unit}`;
    super(message, message);
  }
}

// Roughly what V8 takes, so that a great many empty maps count too.
const bytesPerList = 64;
const bytesPerItem = 8;
const bytesPerMap = 256;
const bytesPerEntry = 32;
const stepsPerClockReading = 256;
const bytesPerClockReading = 256 * 1024;
const sliceMs = 10;

/**
 * Counts what a render uses and throws `LimitFault` when that is too much.
 *
 * A function reserves *before* it allocates whenever its result can be much larger than its arguments. The executor
 * charges afterwards for a returned string, and for the top level of a returned list or map, as far as the function
 * reserved less; so a function such as `b64enc` need do nothing.
 */
export class Budget {
  readonly limits: Limits;
  readonly #elapsedMs: () => number;
  #steps = 0;
  #nextClockReading = stepsPerClockReading;
  #bytes = 0;
  #lookups = 0;
  #scannedBytes = 0;
  #computedMs = 0;
  #sliceStartedMs = 0;
  #earlierMs = 0;
  #resumedMs: number | undefined;

  /** `elapsedMs` is a monotonic clock. */
  constructor(limits: Limits = defaultLimits, elapsedMs: () => number = () => performance.now()) {
    this.limits = limits;
    this.#elapsedMs = elapsedMs;
    this.#resumedMs = elapsedMs();
  }

  get usedBytes(): number {
    return this.#bytes;
  }

  /** Work done off the event loop is not timed, so it is counted here instead: about 500 steps for each millisecond. */
  step(count = 1): void {
    this.#steps += count;
    if (this.#steps > this.limits.steps) throw new LimitFault(this.limits.steps, "steps");
    if (this.#steps < this.#nextClockReading) return;
    this.#nextClockReading = this.#steps + stepsPerClockReading;
    this.checkTime();
  }

  /** One value of a recursive walk, the outermost at depth 0. This is what ends cycles and exponential sharing. */
  visit(depth: number): void {
    if (depth > this.limits.depth) throw new LimitFault(this.limits.depth, "levels of nesting");
    this.step();
  }

  /** Refuses a string of this length, without charging for it. */
  checkString(length: number): void {
    if (length > this.limits.stringBytes) throw new LimitFault(this.limits.stringBytes, "bytes in a string");
  }

  reserveString(length: number): void {
    this.checkString(length);
    this.reserveBytes(length);
  }

  /** Refuses a list or map of this size, without charging for it. */
  checkItems(count: number): void {
    if (count > this.limits.listItems) throw new LimitFault(this.limits.listItems, "items in a list or map");
  }

  reserveItems(count: number): void {
    this.checkItems(count);
    this.reserveBytes(bytesPerList + count * bytesPerItem);
  }

  reserveEntries(count: number): void {
    this.checkItems(count);
    this.reserveBytes(bytesPerMap + count * bytesPerEntry);
  }

  /** One more entry in a map that has `size` already. */
  reserveEntry(size: number): void {
    this.checkItems(size + 1);
    this.reserveBytes(bytesPerEntry);
  }

  /** Refuses a call with this many bytes in its arguments, which bounds a function that reads each of them once. */
  checkArguments(bytes: number): void {
    if (bytes > this.limits.totalBytes) throw new LimitFault(this.limits.totalBytes, "bytes in all");
  }

  reserveBytes(count: number): void {
    if (count > 0) this.#bytes += count;
    if (this.#bytes > this.limits.totalBytes) throw new LimitFault(this.limits.totalBytes, "bytes in all");
  }

  /** Charges for what `reserve` asks, less whatever was reserved since `usedBytes` was `before`. */
  reserveRemainder(before: number, reserve: () => void): void {
    const reserved = this.#bytes;
    this.#bytes = before;
    reserve();
    this.#bytes = Math.max(this.#bytes, reserved);
  }

  countLookup(): void {
    this.#lookups += 1;
    if (this.#lookups > this.limits.lookups) throw new LimitFault(this.limits.lookups, "lookups");
  }

  /** Checks the time limit. Long loops that count no steps must call this. */
  checkTime(): void {
    if (this.#resumedMs !== undefined) this.#computedMs = this.#earlierMs + this.#elapsedMs() - this.#resumedMs;
    if (this.#computedMs > this.limits.computeMs) throw new LimitFault(this.limits.computeMs, "ms of computing");
  }

  /** For work that reads strings without making any, such as comparing them. Checks the time limit every 256 KiB. */
  scan(bytes: number): void {
    this.#scannedBytes += bytes + 16;
    if (this.#scannedBytes < bytesPerClockReading) return;
    this.#scannedBytes = 0;
    this.checkTime();
  }

  /** True once for every 10 ms of computing: time to let the event loop run. */
  shouldPause(): boolean {
    if (this.#computedMs - this.#sliceStartedMs < sliceMs) return false;
    this.#sliceStartedMs = this.#computedMs;
    return true;
  }

  /** Stops the clock until `work` settles. For the executor: a function just returns its promise. */
  async waitFor<T>(work: Promise<T>): Promise<T> {
    if (this.#resumedMs !== undefined) this.#earlierMs += this.#elapsedMs() - this.#resumedMs;
    this.#resumedMs = undefined;
    try {
      return await work;
    } finally {
      this.#resumedMs = this.#elapsedMs();
    }
  }
}

const piecesPerChunk = 1024;

/** Builds one string piece by piece, and refuses the piece that would make it too long. */
export class Writer {
  readonly #budget: Budget;
  #done = "";
  #pieces: Bytes[] = [];
  #length = 0;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  get length(): number {
    return this.#length;
  }

  write(piece: Bytes): void {
    this.#length += piece.length;
    this.#budget.checkString(this.#length);
    this.#budget.reserveBytes(piece.length);
    // Joined in chunks, because millions of tiny pieces would take many times the memory of their text.
    if (this.#pieces.push(piece) < piecesPerChunk) return;
    this.#done += this.#pieces.join("");
    this.#pieces = [];
    this.#budget.checkTime();
  }

  repeat(piece: Bytes, count: number): void {
    if (count <= 0) return;
    this.#budget.checkString(this.#length + piece.length * count);
    this.write(piece.repeat(count));
  }

  finish(): Bytes {
    return this.#done + this.#pieces.join("");
  }
}
