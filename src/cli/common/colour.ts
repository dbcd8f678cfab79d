import { escapeControls } from "../../formats/text.ts";

const codes = { bold: 1, red: 31, green: 32, yellow: 33 } as const;
export type Colour = keyof typeof codes;

/** Escapes control characters, and adds colour if stdout is a terminal that accepts it. */
export function paint(text: string, colour?: Colour): string {
  const { NO_COLOR, TERM } = process.env;
  const isWanted = colour !== undefined && process.stdout.isTTY && !NO_COLOR && TERM !== "dumb";
  return isWanted ? `\x1b[${codes[colour]}m${escapeControls(text)}\x1b[0m` : escapeControls(text);
}
