/** Parses `helm template` output and release manifests: documents under `# Source:` comments. */
import { isJsonObject, isList, type Json } from "../../../formats/json.ts";
import type { Source } from "../../../formats/manifest-source.ts";
import type { ObjectMeta } from "../../../kube/objects/object.ts";
import { Crd } from "../api/crd.ts";

export interface RenderedObject {
  readonly apiVersion?: string;
  readonly kind: string;
  readonly metadata: ObjectMeta;
  /** Such as `app/charts/db/templates/crd.yaml`. Absent if no comment says. */
  readonly source: string | undefined;
  /** Of a CRD. */
  readonly conversion?: Json | undefined;
}

/** The objects that one chart gave, with its subcharts. */
export interface ChartOutput {
  readonly chart: string | undefined;
  readonly objects: readonly RenderedObject[];
  /**
   * `whole` is known to be all of the chart. `files` are single CRDs in files of their own. A `stream` could be all, or
   * only what `--show-only` or a filter let through. `crds` is the `crds/` of a chart whose templates do not render.
   */
  readonly extent: "whole" | "stream" | "files" | "crds";
  /** Keelson rendered it, and so chose its name and namespace. */
  readonly isRenderedHere?: boolean;
}

interface Document {
  readonly value: Json;
  readonly line: number;
}

const sourcePath = /^([^/\s]+)\/(?:charts\/[^/]+\/)*(templates|crds)\/.*\S/;

export function chartOf(source: string | undefined): string | undefined {
  return sourcePath.exec(source ?? "")?.[1];
}

export function isInCrdsFolder(source: string | undefined): boolean {
  return sourcePath.exec(source ?? "")?.[2] === "crds";
}

export function isCrd({ kind }: RenderedObject): boolean {
  return kind === Crd.kind;
}

/** Hooks and the files of `crds/` are no part of a release's manifest, so an upgrade counts them as gone. */
export function isInManifest({ source, metadata }: RenderedObject): boolean {
  return !isInCrdsFolder(source) && metadata.annotations?.["helm.sh/hook"] === undefined;
}

/** `documents` must have been parsed from `text`. */
export function renderedIn(text: string, documents: readonly Document[]): RenderedObject[] {
  const lines = text.split(/\r\n?|\n/);
  let file: File | undefined;
  return documents
    .filter(({ value }) => value !== null)
    .flatMap(({ value, line }) => {
      const objects = renderedObjectsOf(value);
      file = fileOf(headerAbove(lines, line), file, objects.every(isCrd));
      return objects.map((object) => ({ ...object, source: file?.source }));
    });
}

export function renderedObjectsOf(value: Json): RenderedObject[] {
  if (!isJsonObject(value) || typeof value.kind !== "string") return [];
  const { apiVersion, kind, items, metadata, spec } = value;
  if (kind.endsWith("List") && isList(items)) return items.flatMap(renderedObjectsOf);
  if (!isJsonObject(metadata)) return [];
  const conversion = isJsonObject(spec) ? spec.conversion : undefined;
  return [
    {
      apiVersion: String(apiVersion),
      kind,
      metadata: metadata as unknown as ObjectMeta,
      source: undefined,
      conversion,
    },
  ];
}

/** The comments and separators between a document and the one before it. */
function headerAbove(lines: readonly string[], line: number): string {
  let start = line - 1;
  while (start > 0 && /^(#|---|\s*$)/.test(lines[start - 1] ?? "")) start -= 1;
  return lines.slice(start, line - 1).join("\n");
}

interface File {
  readonly source: string;
  /**
   * Helm prints a file of `crds/` as it is. If that was pasted from Helm's output, its own comments start with this.
   */
  readonly pasted?: string;
}

function fileOf(header: string, previous: File | undefined, holdsCrds: boolean): File | undefined {
  // A blank line before the separator ends a file that held only comments.
  const parts = header.split(/\n\n---\n(?=# Source: )/).filter((part) => part.includes("# Source: "));
  const lastOfCrds = parts.findLast((part) => isInCrdsFolder(commentsIn(part)[0]));
  const isForeign = lastOfCrds && chartOf(commentsIn(lastOfCrds)[0]) !== chartOf(commentsIn(parts.at(-1))[0]);
  const part = isForeign ? header.slice(header.indexOf(lastOfCrds)) : (parts.at(-1) ?? "");
  const [source, inner] = commentsIn(part);
  if (source === undefined) return isInCrdsFolder(previous?.source) ? previous : undefined;
  if (holdsCrds && previous?.pasted && source.startsWith(previous.pasted) && !isInCrdsFolder(source)) return previous;
  if (inner === undefined || !isInCrdsFolder(source)) return { source };
  const isOneFile = chartOf(inner) === chartOf(source) && !part.includes(`---\n# Source: ${inner}`);
  return { source, pasted: isOneFile ? inner : `${chartOf(inner)}/` };
}

function commentsIn(text = ""): string[] {
  return [...text.matchAll(/^# Source: (.*)/gm)].flatMap(([, path = ""]) => sourcePath.exec(path)?.[0] ?? []);
}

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
