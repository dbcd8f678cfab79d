export function page(title: string, ...blocks: readonly string[]): string {
  return `<!-- Written by \`npm run generate\`. -->\n${[`# ${title}`, ...blocks].filter(Boolean).join("\n\n")}\n`;
}

export function table(headings: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [line(headings), `|${"---|".repeat(headings.length)}`, ...rows.map(line)].join("\n");
}

export function code(text: string): string {
  return `\`${text}\``;
}
