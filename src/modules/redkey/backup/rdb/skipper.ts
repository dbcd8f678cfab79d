import { type Cursor, incomplete } from "./cursor.ts";
import { DamagedRdb } from "./errors.ts";
import type { Field, Layout } from "./layouts.ts";

interface Frame {
  readonly layout: Layout;
  index: number;
  /** Including the one under way. */
  rounds: number;
}

/** Moves a cursor past a value. It can stop at any byte and go on later, so no value has to be in memory whole. */
export class Skipper {
  readonly #frames: Frame[] = [];
  #bytesToSkip = 0;

  begin(layout: Layout): void {
    while (this.#frames.length > 0) this.#frames.pop();
    this.#bytesToSkip = 0;
    this.#enter(layout, 1);
  }

  /** True once the value has ended. Otherwise call it again when the cursor has more bytes. */
  advance(cursor: Cursor): boolean {
    const frames = this.#frames;
    for (;;) {
      if (this.#bytesToSkip > 0) {
        const count = Math.min(this.#bytesToSkip, cursor.end - cursor.position);
        cursor.position += count;
        this.#bytesToSkip -= count;
        if (this.#bytesToSkip > 0) return false;
      }
      if (frames.length === 0) return true;
      const frame = frames[frames.length - 1] as Frame;
      if (frame.index < frame.layout.length) {
        if (!this.#read(frame.layout[frame.index] as Field, frame, cursor)) return false;
      } else if (--frame.rounds > 0) frame.index = 0;
      else frames.pop();
    }
  }

  #read(field: Field, frame: Frame, cursor: Cursor): boolean {
    const number = field.is === "bytes" ? field.count : field.is === "string" ? cursor.stringHeader() : cursor.length();
    if (number === incomplete) return false;
    frame.index += 1;
    switch (field.is) {
      case "length":
        break;
      case "bytes":
      case "string":
        this.#bytesToSkip = number;
        break;
      case "list":
        this.#enter(field.item, number);
        this.#enter(field.header, 1);
        break;
      case "choice": {
        const chosen = field.cases[number];
        if (chosen === undefined) throw new DamagedRdb("a value has a part of an unknown kind");
        if (field.repeats && number !== 0) frame.index -= 1;
        this.#enter(chosen, 1);
        break;
      }
    }
    return true;
  }

  #enter(layout: Layout, rounds: number): void {
    if (rounds > 0 && layout.length > 0) this.#frames.push({ layout, index: 0, rounds });
  }
}
