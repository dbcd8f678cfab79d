export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function byteSize(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** `InSync` becomes `In sync`. */
export function spaced(word: string): string {
  return word.replace(/(?<=[a-z])[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
}

/**
 * Splits a line of advice into its words and the command that ends it. A command can quote a name from someone else's
 * object, so one in which a shell would do more than pipe into keelson or kubectl stays text.
 */
export function splitCommand(line: string): { readonly words: string; readonly command?: string } {
  const [, words = "", command = ""] = /^(|.*?(?:: |\b(?:[Rr]un|See) ))((?:keelson|kubectl) .*)$/.exec(line) ?? [];
  const isPlain = /^[\w ./:=@-]+(?:\| (?:keelson|kubectl) [\w ./:=@-]+)?$/.test(command);
  return isPlain ? { words: words.trim(), command } : { words: line };
}
