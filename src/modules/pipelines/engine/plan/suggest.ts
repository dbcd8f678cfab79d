import { nearest } from "../../../../formats/text.ts";

/** The end of a message about an unknown name. */
export function suggest(name: string, known: readonly string[]): string {
  const likely = nearest(name, known);
  return likely === undefined ? `choose from ${known.join(", ")}` : `did you mean "${likely}"?`;
}
