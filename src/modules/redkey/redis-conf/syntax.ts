/** The syntax of redis.conf. The server reads bytes, so a word here has one character for each byte, as in latin1. */

export interface ConfLine {
  /** From 1. */
  readonly number: number;
  /** The directive in lower case, then its arguments; `undefined` if the quotes do not balance. */
  readonly words: readonly string[] | undefined;
}

const escapes: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t", b: "\b", a: "\x07" };

/** All lines but blanks and comments. A `#` starts a comment only at the start of a line. */
export function confLinesOf(text: string): ConfLine[] {
  return Buffer.from(text)
    .toString("latin1")
    .split("\n")
    .flatMap((line, index): ConfLine[] => {
      if (/^[ \t\r]*#/.test(line)) return [];
      const words = wordsOf(line)?.map((word, place) => (place === 0 ? word.toLowerCase() : word));
      return words?.length === 0 ? [] : [{ number: index + 1, words }];
    });
}

function wordsOf(line: string): string[] | undefined {
  const words: string[] = [];
  let at = 0;
  while (at < line.length) {
    if (isSpace(line.charAt(at))) {
      at++;
      continue;
    }
    const start = at;
    while (at < line.length && !` \t\r"'`.includes(line.charAt(at))) at++;
    let word = line.slice(start, at);
    if (line[at] === '"' || line[at] === "'") {
      const rest = quotedFrom(line, at);
      if (rest === undefined || (rest.end < line.length && !isSpace(line.charAt(rest.end)))) return undefined;
      word += rest.text;
      at = rest.end;
    }
    words.push(word);
  }
  return words;
}

function isSpace(character: string): boolean {
  return " \t\r\v\f".includes(character);
}

function quotedFrom(line: string, start: number): { text: string; end: number } | undefined {
  const mark = line[start];
  let text = "";
  for (let at = start + 1; at < line.length; at++) {
    if (line[at] === mark) return { text, end: at + 1 };
    const next = line.charAt(at + 1);
    if (line[at] !== "\\" || (mark === "'" && next !== "'")) {
      text += line[at];
    } else if (/^x[0-9a-fA-F]{2}/.test(line.slice(at + 1, at + 4))) {
      text += String.fromCharCode(Number.parseInt(line.slice(at + 2, at + 4), 16));
      at += 3;
    } else {
      text += escapes[next] ?? next;
      at++;
    }
  }
  return undefined;
}

/** One word of printable ASCII, which the server reads back as exactly these bytes. */
export function quoted(bytes: Uint8Array): string {
  const spelled = Array.from(bytes, (byte) => {
    const character = String.fromCharCode(byte);
    return /[!#-[\]-~]/.test(character) ? character : `\\x${byte.toString(16).padStart(2, "0")}`;
  });
  return `"${spelled.join("")}"`;
}
