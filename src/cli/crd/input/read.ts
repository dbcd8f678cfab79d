/** The CRDs in a command's inputs, and what Helm made of the rest. Other kinds are skipped. */
import { isJsonObject, isList, type Json, sameJson } from "../../../formats/json.ts";
import { Crd, crdIn } from "../../../modules/crds/api/crd.ts";
import type { Report, Unverified } from "../../../modules/crds/api/finding.ts";
import type { Capabilities } from "../../../modules/crds/helm/capabilities.ts";
import { chartOf, isCrd, type Output, objectsIn, renderedIn } from "../../../modules/crds/helm/output.ts";
import { printProgress } from "../../common/print.ts";
import { type ChartSettings, renderChart, unrenderedFiles } from "../../input/chart.ts";
import { nameOf, readSources } from "../../input/files.ts";
import { type Place, type Source, within } from "../../input/source.ts";
import { crdKind, isManifest } from "../../input/stray.ts";
import { renderCrdsFolder, UnknownChartError } from "./chart.ts";
import { type Role, readTree } from "./folder.ts";

export interface Input {
  readonly crds: readonly Crd[];
  /** Those that lie in the folder of a kustomization, but are in no build. */
  readonly unlisted: readonly Located[];
  readonly sources: readonly Source[];
  /** One for each chart that the input holds or has output of. */
  readonly outputs: readonly Output[];
  /** The CRDs that a chart may have, but that could not be read. */
  readonly report: Report;
}

interface Located {
  readonly crd: Crd;
  readonly origin: string;
}

/** What a cluster tells of how to render a chart. */
export interface Rendering {
  capabilities(): Promise<Capabilities>;
  /** Chooses the release. `plain` is the chart with its default values, if those suffice. */
  settingsFor(chart: Place, plain: Source | undefined): Promise<ChartSettings & { chartName: string | undefined }>;
}

export async function readInput(inputs: readonly string[], rendering?: Rendering): Promise<Input> {
  const [unverified, charts]: [Unverified[], Output[]] = [[], []];
  const doubt = (crd: string, message: string): unknown =>
    unverified.push({ rule: "unknown-change", crd, version: "", path: "", message });
  const render = async (chart: Place, role: Role = "named"): Promise<Source> => {
    const capabilities = await rendering?.capabilities();
    const plain = renderChart(chart, { capabilities });
    const plainOrNone = await plain.catch(() => undefined);
    const chosen = role === "unlisted" ? undefined : await rendering?.settingsFor(chart, plainOrNone);
    const settings = { ...chosen, capabilities };
    const rendered = await (settings.namespace ? renderChart(chart, settings) : plain).catch(async (failure) => {
      const crds = await renderCrdsFolder(chart, settings, failure);
      if (role === "named" && !crdKind.test(crds.text)) throw failure;
      printProgress(`Skipped the templates of ${chart.name}, which do not render and hold no CRD.`);
      return crds;
    });
    if (chosen) charts.push({ chart: chosen.chartName, objects: [], ...extentOf([rendered]) });
    if (settings.values) return rendered;
    const message =
      "has a CRD that the chart's default values leave out; pipe in helm template --include-crds with your values";
    for (const file of await unrenderedFiles(chart, rendered, /^kind:\s*["']?CustomResourceDefinition/m))
      doubt(within(chart, file).name, message);
    return rendered;
  };
  const renderFound = (chart: Place, role: Role): Promise<Source | undefined> =>
    render(chart, role).catch((error: unknown) => {
      if (role === "named" || !(error instanceof UnknownChartError)) throw error;
      doubt(chart.name, `has no CRD of its own, but a dependency may: ${error.message.replaceAll("\n", ". ")}`);
      return undefined;
    });
  const all = await readSources(inputs, { render, readTree: (folder) => readTree(folder, renderFound) });
  const sources = all.filter(({ unlisted }) => !unlisted);
  const shown = outputsIn(sources);
  return {
    ...distinctCrds([...sources, ...all.filter(({ unlisted }) => unlisted)]),
    sources,
    // A chart that renders nothing leaves no comment to know it by.
    outputs: [...shown, ...charts.filter(({ chart }) => !shown.some((one) => one.chart === chart))],
    report: { findings: [], unverified, lossTokens: {} },
  };
}

/** How much of a chart these sources are, if each is taken at its word. */
export function extentOf(sources: readonly Source[]): Pick<Output, "extent" | "isRenderedHere"> {
  const [hasCrds, hasChart] = ["crds", "chart"].map((kind) => sources.some(({ from }) => from === kind));
  return { extent: hasCrds ? "crds" : "whole", isRenderedHere: hasCrds || hasChart };
}

export function noCrdError(inputs: readonly string[], { sources }: Input): Error {
  return new Error(`there is no CustomResourceDefinition in ${inputs.map(nameOf).join(", ")}${adviceOn(sources)}`);
}

function adviceOn(sources: readonly Source[]): string {
  if (sources.some(({ from }) => from === "chart"))
    return "; if a value turns them on, pipe in helm template --include-crds with it";
  const advice = "; helm template leaves out crds/ without --include-crds";
  // This is all that Helm prints for a chart that renders nothing.
  if (sources.some(({ text }) => text === "\n"))
    return `${advice}, and check --release shows what an empty chart deletes`;
  return outputsIn(sources).length > 0 ? advice : "";
}

/** One for each chart that the sources hold output of. */
export function outputsIn(sources: readonly Source[]): Output[] {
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

function isSingleCrd({ from, name, text }: Source, [object, ...more]: Output["objects"]): boolean {
  if (object === undefined || more.length > 0 || !isCrd(object)) return false;
  // Helm starts its output with a separator, and --output-dir puts each file at the path in its comment.
  if (from === "pipe") return !/^---\r?\n# Source: /m.test(text);
  return from === "file" || !name.endsWith(String(object.source));
}

/** The listed sources come first. */
function distinctCrds(sources: readonly Source[]): Pick<Input, "crds" | "unlisted"> {
  const [listed, unlisted] = [new Map<string, Located>(), new Map<string, Located>()];
  for (const source of sources) {
    for (const { value, line } of source.documents) {
      if (source.unlisted?.mayDiffer && objectsIn(value).every(({ metadata }) => listed.has(metadata.name))) continue;
      const origin = `${source.name}:${line}`;
      for (const crd of crdsIn(value, origin)) {
        const { name } = crd.metadata;
        if (source.unlisted?.mayDiffer && listed.has(name)) continue;
        const earlier = listed.get(name) ?? unlisted.get(name);
        if (earlier && !sameJson(earlier.crd.spec, crd.spec))
          throw new Error(`${origin}: ${name} differs from the one at ${earlier.origin}; name only one`);
        if (!earlier) (source.unlisted ? unlisted : listed).set(name, { crd, origin });
      }
    }
  }
  return { crds: [...listed.values()].map(({ crd }) => crd), unlisted: [...unlisted.values()] };
}

function crdsIn(value: Json, origin: string): Crd[] {
  if (isList(value)) return value.flatMap((item) => (isJsonObject(item) && "spec" in item ? crdsIn(item, origin) : []));
  if (typeof value === "string" && isManifest(value, []))
    throw new Error(`${origin}: not a Kubernetes object, but one long string; put a space after each colon`);
  if (!isJsonObject(value)) return [];
  const { apiVersion, kind, items } = value;
  if (kind === Crd.kind) return [crdIn(value, origin)];
  if (typeof kind === "string" && kind.endsWith("List") && isList(items)) {
    // The items of a list of one kind, as the API serves it, do not name that kind.
    const implied = kind === `${Crd.kind}List` ? { apiVersion, kind: Crd.kind } : {};
    return items.flatMap((item) => crdsIn(isJsonObject(item) ? { ...implied, ...item } : null, origin));
  }
  if (apiVersion === Crd.apiVersion && "spec" in value)
    throw new Error(`${origin}: not a usable CustomResourceDefinition: its kind must be ${Crd.kind}`);
  return [];
}
