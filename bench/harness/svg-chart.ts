import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { rounded } from "./report.ts";
import type { Settings } from "./settings.ts";

/** One measurement of Keelson and a peer, where less is better. Each row has its own scale. */
export interface ChartRow {
  readonly title: string;
  readonly unit: string;
  readonly ours: number;
  readonly theirs: number;
  /** The peer had not finished. */
  readonly isLowerBound?: boolean;
}

const [width, barsAt, longest, pairHeight] = [640, 150, 360, 72];

export async function drawChart(
  { charts }: Settings,
  name: string,
  peerName: string,
  chartRows: readonly ChartRow[],
): Promise<void> {
  const parts = chartRows.flatMap(({ title, unit, ours, theirs, isLowerBound }, index) => {
    const top = 22 + index * pairHeight;
    const bar = (y: number, who: string, value: number, fill: string, prefix = ""): string => {
      const length = Math.max(1, Math.round((longest * value) / Math.max(ours, theirs)));
      const label = `<text x="${barsAt + length + 6}" y="${y + 13}">${prefix}${rounded(value)} ${unit}</text>`;
      return `<text x="12" y="${y + 13}">${who}</text><rect x="${barsAt}" y="${y}" width="${length}" height="16" fill="${fill}"/>${label}`;
    };
    return [
      `<text x="12" y="${top}" font-weight="bold">${title}</text>`,
      bar(top + 8, "Keelson", ours, "#0969da"),
      bar(top + 28, peerName, theirs, "#8c959f", isLowerBound ? "over " : ""),
    ];
  });
  const height = 8 + chartRows.length * pairHeight;
  const lines = [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="13">`,
    `<title>Keelson beside ${peerName}; shorter is better</title>`,
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    ...parts,
    "</svg>\n",
  ];
  await mkdir(charts, { recursive: true });
  await writeFile(join(charts, `${name}.svg`), lines.join("\n"));
}
