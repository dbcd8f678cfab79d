/** Encodes commands in RESP, the Redis wire protocol. */

/** Commands as they go on the wire. */
export type Command = readonly [name: string, ...args: (string | number | Buffer)[]];

/** A type, ten digits and two line ends. */
const framingBytes = 15;
const [star, dollar, zero, carriageReturn, lineFeed] = [42, 36, 48, 13, 10];

/** Writes all of them into one buffer and allocates nothing for a word, since a slot move has several words a key. */
export function encodeCommands(commands: readonly Command[]): Buffer {
  const texts = new Map<string | number, Buffer>();
  const bytesOf = (word: Command[number]): Buffer => {
    if (typeof word === "object") return word;
    let bytes = texts.get(word);
    if (bytes === undefined) {
      bytes = Buffer.from(`${word}`);
      texts.set(word, bytes);
    }
    return bytes;
  };
  let size = 0;
  for (const command of commands) {
    size += framingBytes;
    for (const word of command) size += framingBytes + bytesOf(word).length;
  }
  const wire = Buffer.allocUnsafe(size);
  let end = 0;
  for (const command of commands) {
    end = writeHeader(wire, end, star, command.length);
    for (const word of command) {
      const bytes = bytesOf(word);
      end = writeHeader(wire, end, dollar, bytes.length);
      wire.set(bytes, end);
      end = writeLineEnd(wire, end + bytes.length);
    }
  }
  return wire.subarray(0, end);
}

/** Each returns the offset after what it wrote. */
function writeHeader(wire: Buffer, offset: number, type: number, count: number): number {
  wire[offset] = type;
  return writeLineEnd(wire, writeDigits(wire, offset + 1, count));
}

function writeDigits(wire: Buffer, offset: number, value: number): number {
  const last = value < 10 ? offset : writeDigits(wire, offset, Math.floor(value / 10));
  wire[last] = zero + (value % 10);
  return last + 1;
}

function writeLineEnd(wire: Buffer, offset: number): number {
  wire[offset] = carriageReturn;
  wire[offset + 1] = lineFeed;
  return offset + 2;
}
