/** Finds the CRDs and the Helm charts in a command's input. Other kinds are skipped. */

import { isJsonObject, isList, type Json, sameJson } from "../../../formats/json.ts";
import type { Source } from "../../../formats/manifest-source.ts";
import { Crd, crdIn } from "../api/crd.ts";
import { type Report, unknownChange } from "../api/finding.ts";
import type { InputFiles } from "../api/input.ts";
import { type ChartOutput, extentOf, outputsIn, renderedIn, renderedObjectsOf } from "../helm/output.ts";

export interface Input {
  readonly name: string;
  readonly crds: readonly Crd[];
  /** The CRDs that lie in the folder of a kustomization, but are in no build. */
  readonly unlisted: readonly Located[];
  readonly sources: readonly Source[];
  /** One for each chart that the input holds or has output of. */
  readonly outputs: readonly ChartOutput[];
  /** The CRDs that a chart may have, but that could not be read. */
  readonly report: Report;
}

interface Located {
  readonly crd: Crd;
  readonly origin: string;
}

export function inputOf({ name, sources: all, charts, unreadable }: InputFiles): Input {
  const sources = all.filter(({ unlisted }) => !unlisted);
  const outputs = outputsIn(sources);
  const emptyOutputs = charts
    .filter((chart) => !outputs.some((one) => one.chart === chart.name))
    .map((chart): ChartOutput => ({ chart: chart.name, objects: [], ...extentOf([chart.source]) }));
  const unverified = unreadable.map((one) => unknownChange(one.name, one.message));
  return {
    name,
    ...distinctCrds([...sources, ...all.filter(({ unlisted }) => unlisted)]),
    sources,
    outputs: [...outputs, ...emptyOutputs],
    report: { findings: [], unverified, lossTokens: {} },
  };
}

export function noCrdError({ name, sources }: Input): Error {
  return new Error(`there is no CustomResourceDefinition in ${name}${adviceOn(sources)}`);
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

/** `sources` must have the listed ones first. */
function distinctCrds(sources: readonly Source[]): Pick<Input, "crds" | "unlisted"> {
  const [listed, unlisted] = [new Map<string, Located>(), new Map<string, Located>()];
  for (const source of sources) {
    for (const { value, line } of source.documents) {
      if (source.unlisted?.mayDiffer && renderedObjectsOf(value).every(({ metadata }) => listed.has(metadata.name)))
        continue;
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

/** As `namespace/name`, or `/name` if the installer will choose the namespace. */
export function servicesIn(sources: readonly Source[], namespace = ""): string[] {
  return sources
    .flatMap(({ text, documents }) => renderedIn(text, documents))
    .flatMap(({ kind, metadata }) => (kind === "Service" ? `${metadata.namespace || namespace}/${metadata.name}` : []));
}
