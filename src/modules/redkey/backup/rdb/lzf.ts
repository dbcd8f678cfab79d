import { copyBytes } from "./bytes.ts";
import { DamagedRdb } from "./errors.ts";

/** From this length on, a call is faster than a loop. */
const longReference = 32;
/** A Buffer's own `fill` is several times slower. */
const { fill } = Uint8Array.prototype;

/** Expands LZF data into `target`. It must fill exactly the bytes from `first` up to `last`. */
export function expandLzf(
  source: Buffer,
  start: number,
  end: number,
  target: Buffer,
  first: number,
  last: number,
): void {
  let from = start;
  let to = first;
  while (from < end) {
    const control = source[from++] as number;
    if (control < 32) {
      const literalEnd = from + control + 1;
      if (literalEnd > end || to + control >= last) throw damaged();
      to = copyBytes(source, from, literalEnd, target, to);
      from = literalEnd;
      continue;
    }
    let count = (control >> 5) + 2;
    if (count === 9) count += source[from++] as number;
    const distance = ((control & 31) << 8) + (source[from++] as number) + 1;
    if (from > end || to - distance < first || to + count > last) throw damaged();
    // A reference may overlap what it writes, and then repeats it.
    const [origin, stop] = [to - distance, to + count];
    if (count < longReference) for (; to < stop; to += 1) target[to] = target[to - distance] as number;
    else if (distance === 1) fill.call(target, target[origin] as number, to, stop);
    else for (; to < stop; to += to - origin) target.copyWithin(to, origin, origin + Math.min(to - origin, stop - to));
    to = stop;
  }
  if (to !== last) throw damaged();
}

function damaged(): DamagedRdb {
  return new DamagedRdb("a compressed string does not expand to its length");
}
