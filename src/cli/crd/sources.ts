/** The CRDs in a command's inputs, and what Helm made of the rest. Other kinds are skipped. */
import { isJsonObject, isList, type Json, sameJson } from "../../formats/json.ts";
import { Crd, crdIn } from "../../modules/crds/crd.ts";
import type { Report, Unverified } from "../../modules/crds/finding.ts";
import { chartOf, isCrd, type Output, renderedIn } from "../../modules/crds/release/output.ts";
import { nameOf, readSources } from "../files.ts";
import { type ChartSettings, renderChart, unrenderedFiles } from "../input/chart.ts";
import { type Place, type Source, within } from "../input/source.ts";
import { isManifest } from "../input/stray.ts";

export interface Input {
  readonly crds: readonly Crd[];
  readonly sources: readonly Source[];
  /** The CRDs that a chart has, but that its default values leave out. */
  readonly report: Report;
}

/** Chooses the release to render a chart as. `plain` is the chart with its default values, if those suffice. */
type SettingsFor = (chart: Place, plain: Source | undefined) => Promise<ChartSettings>;

export async function readInput(inputs: readonly string[], settingsFor?: SettingsFor): Promise<Input> {
  const unverified: Unverified[] = [];
  const render = async (chart: Place): Promise<Source> => {
    const plain = renderChart(chart);
    const settings = await settingsFor?.(chart, await plain.catch(() => undefined));
    const rendered = await (settings?.namespace ? renderChart(chart, settings) : plain);
    if (settings?.values) return rendered;
    const message =
      "has a CRD that the chart's default values leave out; pipe in helm template --include-crds with your values";
    for (const file of await unrenderedFiles(chart, rendered, /^kind:\s*["']?CustomResourceDefinition/m))
      unverified.push({ rule: "unknown-change", crd: within(chart, file).name, version: "", path: "", message });
    return rendered;
  };
  const sources = await readSources(inputs, { isRecursive: true, render });
  return { crds: distinctCrds(sources), sources, report: { findings: [], unverified, lossTokens: {} } };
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
    const isWhole = own.some(({ source }) => source.from === "chart");
    const areFiles = own.every(({ source, objects }) => isSingleCrd(source, objects));
    return {
      chart,
      objects: own.flatMap(({ objects }) => objects),
      extent: isWhole ? "whole" : areFiles ? "files" : "stream",
    };
  });
}

function isSingleCrd({ from, name, text }: Source, [object, ...more]: Output["objects"]): boolean {
  if (object === undefined || more.length > 0 || !isCrd(object)) return false;
  // Helm starts its output with a separator, and --output-dir puts each file at the path in its comment.
  if (from === "pipe") return !/^---\r?\n# Source: /m.test(text);
  return from === "file" || !name.endsWith(String(object.source));
}

function distinctCrds(sources: readonly Source[]): Crd[] {
  const found = new Map<string, { crd: Crd; origin: string }>();
  for (const { name, documents } of sources) {
    for (const { value, line } of documents) {
      const origin = `${name}:${line}`;
      for (const crd of crdsIn(value, origin)) {
        const earlier = found.get(crd.metadata.name);
        if (earlier && !sameJson(earlier.crd.spec, crd.spec))
          throw new Error(`${origin}: ${crd.metadata.name} differs from the one at ${earlier.origin}; name only one`);
        found.set(crd.metadata.name, earlier ?? { crd, origin });
      }
    }
  }
  return [...found.values()].map(({ crd }) => crd);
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
