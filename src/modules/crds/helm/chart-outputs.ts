/** Finds the output of each Helm chart in a command's input, and how much of the chart that is. */

import type { Source } from "../api/input.ts";
import { type ChartOutput, chartOf, isCrd, renderedIn } from "./output.ts";

/** One for each chart that the sources hold output of. */
export function outputsIn(sources: readonly Source[]): ChartOutput[] {
  const parts = sources
    .filter(({ text }) => text.includes("# Source: "))
    .map((source) => ({ source, objects: renderedIn(source.text, source.documents) }));
  const charts = new Set(parts.flatMap(({ objects }) => objects.flatMap(({ source }) => chartOf(source) ?? [])));
  return [...charts].map((chart) => {
    const own = parts
      .map(({ source, objects }) => ({ source, objects: objects.filter((one) => chartOf(one.source) === chart) }))
      .filter(({ objects }) => objects.length > 0);
    const { extent, isRenderedHere } = extentOf(own.map(({ source }) => source));
    const areFiles = own.every(({ source, objects }) => isSingleCrd(source, objects));
    return {
      chart,
      objects: own.flatMap(({ objects }) => objects),
      extent: isRenderedHere ? extent : areFiles ? "files" : "stream",
      isRenderedHere,
    };
  });
}

/** How much of a chart these sources are, if they are all that the user has. */
export function extentOf(sources: readonly Source[]): Pick<ChartOutput, "extent" | "isRenderedHere"> {
  const [hasCrds, hasChart] = ["crds", "chart"].map((kind) => sources.some(({ from }) => from === kind));
  return { extent: hasCrds ? "crds" : "whole", isRenderedHere: hasCrds || hasChart };
}

function isSingleCrd({ from, name, text }: Source, [object, ...more]: ChartOutput["objects"]): boolean {
  if (object === undefined || more.length > 0 || !isCrd(object)) return false;
  // Helm starts its output with a separator, and --output-dir puts each file at the path in its comment.
  if (from === "pipe") return !/^---\r?\n# Source: /m.test(text);
  return from === "file" || !name.endsWith(String(object.source));
}

/** All of the input as one chart, even documents with no `# Source:` comment: a post-renderer may have dropped it. */
export function asWhole(sources: readonly Source[], chart: string | undefined): ChartOutput {
  return {
    chart,
    objects: sources.flatMap(({ text, documents }) => renderedIn(text, documents)),
    ...extentOf(sources),
  };
}
