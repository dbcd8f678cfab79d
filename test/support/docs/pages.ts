/** Reads the manual's pages, and the code blocks in them. */
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { inRepository } from "../../../tools/common/paths.ts";

export interface CodeBlock {
  /** What follows the opening fence, such as `yaml title="patch.yaml"`. */
  readonly info: string;
  readonly text: string;
}

export interface Command {
  readonly line: string;
  readonly exitCode: number;
  /** Matches the output that the page shows. A line `...` stands for any lines, and no lines for any output. */
  readonly output: RegExp;
}

async function pagesIn(folder: string): Promise<string[]> {
  const names = await readdir(inRepository(folder), { recursive: true });
  return names.filter((name) => name.endsWith(".md")).map((name) => join(folder, name));
}

export const pages = ["README.md", "CHANGELOG.md", ...(await pagesIn("docs")), ...(await pagesIn("examples"))];

export function readPage(path: string): Promise<string> {
  return readFile(inRepository(path), "utf8");
}

export function codeBlocksIn(page: string): CodeBlock[] {
  return [...page.matchAll(/^( *)```(.*)\n([\s\S]*?)^\1```$/gm)].map(([, indent = "", info = "", text = ""]) => ({
    info,
    text: text.replace(new RegExp(`^${indent}`, "gm"), ""),
  }));
}

/** The commands of a `console` block. Each starts with `$ `, and ends with `# exits N` unless it exits 0. */
export function commandsIn({ text }: CodeBlock): Command[] {
  return [...text.matchAll(/^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)/gm)].map(([, line = "", shown = ""]) => {
    const patterns = (shown.trim() === "" ? "..." : shown.trimEnd())
      .split("\n")
      .map((one) => (one.trim() === "..." ? "(?:.*\n)*?" : `${one.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")} *\n`));
    return {
      line,
      exitCode: Number(/# exits (\d+)$/.exec(line)?.[1] ?? 0),
      output: new RegExp(`^${patterns.join("")}$`),
    };
  });
}
