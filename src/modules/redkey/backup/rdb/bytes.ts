/** Below this size a loop is faster than a call of `copy`. */
const shortBytes = 48;

/** Returns the offset in `target` after the copy. */
export function copyBytes(source: Buffer, start: number, end: number, target: Buffer, offset: number): number {
  if (end - start > shortBytes) return offset + source.copy(target, offset, start, end);
  let to = offset;
  for (let from = start; from < end; from += 1) target[to++] = source[from] as number;
  return to;
}
