/** Reads the inputs of a `keelson crd` command, and renders the charts among them. */

import type { Source } from "../../../formats/manifest-source.ts";
import type { InputFiles, InputReader, RenderContext } from "../../../modules/crds/commands.ts";
import { printProgress } from "../../common/print.ts";
import { chartNameOf, renderChart, unrenderedFiles } from "../../input/chart.ts";
import { crdKind, isManifest } from "../../input/detect-manifests.ts";
import { nameOf, readSources } from "../../input/files.ts";
import { childPath, type InputPath } from "../../input/source.ts";
import { renderCrdsFolder, UnknownChartError } from "./chart.ts";
import { type Role, readTree } from "./folder.ts";

export function inputReader(inputs: readonly string[]): InputReader {
  return (context) => readInput(inputs, context);
}

async function readInput(inputs: readonly string[], context?: RenderContext): Promise<InputFiles> {
  const charts: InputFiles["charts"][number][] = [];
  const unreadable: InputFiles["unreadable"][number][] = [];

  const render = async (chart: InputPath, role: Role = "named"): Promise<Source> => {
    const capabilities = await context?.capabilities();
    const plain = renderChart(chart, { capabilities });
    const toRender = {
      name: chart.name,
      plain: await plain.catch(() => undefined),
      chartName: () => chartNameOf(chart),
    };
    const chosen = role === "unlisted" ? undefined : await context?.settingsFor(toRender);
    const settings = { ...chosen, capabilities };
    const rendered = await (settings.namespace ? renderChart(chart, settings) : plain).catch(async (failure) => {
      const crds = await renderCrdsFolder(chart, settings, failure);
      if (role === "named" && !crdKind.test(crds.text)) throw failure;
      printProgress(`Skipped the templates of ${chart.name}, which do not render and hold no CRD.`);
      return crds;
    });
    if (chosen) charts.push({ name: chosen.chartName, source: rendered });
    if (settings.values) return rendered;
    const message =
      "has a CRD that the chart's default values leave out; pipe in helm template --include-crds with your values";
    for (const file of await unrenderedFiles(chart, rendered, /^kind:\s*["']?CustomResourceDefinition/m))
      unreadable.push({ name: childPath(chart, file).name, message });
    return rendered;
  };
  const renderFound = (chart: InputPath, role: Role): Promise<Source | undefined> =>
    render(chart, role).catch((error: unknown) => {
      if (role === "named" || !(error instanceof UnknownChartError)) throw error;
      const message = `has no CRD of its own, but a dependency may: ${error.message.replaceAll("\n", ". ")}`;
      unreadable.push({ name: chart.name, message });
      return undefined;
    });
  const sources = await readSources(inputs, { render, readTree: (folder) => readTree(folder, renderFound) });
  sources.filter(({ unlisted }) => !unlisted?.mayDiffer).forEach(refuseStringDocuments);
  return { name: inputs.map(nameOf).join(", "), sources, charts, unreadable };
}

function refuseStringDocuments({ name, documents }: Source): void {
  for (const { value, line } of documents)
    if (typeof value === "string" && isManifest(value, []))
      throw new Error(`${name}:${line}: not a Kubernetes object, but one long string; put a space after each colon`);
}
