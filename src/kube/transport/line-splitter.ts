import { NetworkError } from "../errors.ts";

/** Well above the largest object that an API server stores. */
const maxLineBytes = 64 * 2 ** 20;

/** Splits bytes into lines before decoding them, so that a character may span chunks. */
export class LineSplitter {
  #partial: Buffer[] = [];
  #partialBytes = 0;

  *push(chunk: Buffer): Generator<string> {
    let start = 0;
    for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10, start)) {
      const tail = chunk.subarray(start, end);
      const line = this.#partial.length === 0 ? tail : Buffer.concat([...this.#partial, tail]);
      this.#partial = [];
      this.#partialBytes = 0;
      start = end + 1;
      if (line.length > 0) yield line.toString();
    }
    if (start === chunk.length) return;
    this.#partial.push(chunk.subarray(start));
    this.#partialBytes += chunk.length - start;
    if (this.#partialBytes > maxLineBytes) throw new NetworkError("a watch event is over 64 MiB", { sent: true });
  }
}
