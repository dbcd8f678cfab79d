/** Decides which release a chart's output would upgrade, and which CRDs Helm would then delete. */
import { keyOf } from "../../../kube/objects/object.ts";
import { groupOfCrdName } from "../api/crd.ts";
import type { Release } from "../api/helm-ownership.ts";
import { type ChartOutput, isCrd, isInManifest, type RenderedObject } from "./output.ts";

/** A release in the cluster. */
export interface InstalledRelease {
  readonly release: Release;
  /** The live CRDs whose Helm annotations name this release. */
  readonly ownedCrds: readonly string[];
  readonly chart?: string | undefined;
  /** The manifest that an upgrade compares with. Absent if the record cannot be read. */
  readonly manifest?: readonly RenderedObject[];
  readonly crdFiles?: string;
  readonly failure?: string;
}

export interface ReleaseMatch {
  readonly installed: InstalledRelease;
  /** Why the output may be for another release. */
  readonly whyUncertain?: string;
}

export interface LeavingCrd {
  readonly name: string;
  /** Where the output has it now, if anywhere. */
  readonly now: RenderedObject | undefined;
}

/** Helm updates a template's CRD only for the release that its annotations name, so they identify the release. */
export function isOwnerOf(output: ChartOutput, { ownedCrds }: Pick<InstalledRelease, "ownedCrds">): boolean {
  return output.objects.some((one) => isCrd(one) && isInManifest(one) && ownedCrds.includes(one.metadata.name));
}

/** `isNarrowed` says that the user has named the namespace of these releases. */
export function matchesFor(output: ChartOutput, all: readonly InstalledRelease[], isNarrowed: boolean): ReleaseMatch[] {
  const owners = all.filter((installed) => isOwnerOf(output, installed));
  if (owners.length > 0) return owners.flatMap((installed) => ownerMatch(output, installed));

  const hasCrds = output.objects.some(isCrd);
  const related = all.filter((one) => !hasCrds || isNarrowed || isRelated(output, one));
  const ofChart = related.filter(({ chart, manifest }) => manifest && chart === output.chart);
  const most = Math.max(...ofChart.map((one) => sharedObjects(output, one).length));
  const best = ofChart.filter((one) => sharedObjects(output, one).length === most);
  const uncertaintyOf = (installed: InstalledRelease): string | undefined => {
    if (best.length > 1) return `chart ${output.chart} has ${best.length} releases that this output could be for`;
    return sharesNoObject(output, installed) ? "the output has no other object in common with that release" : undefined;
  };
  return [
    ...best.map((installed) => ({ installed, whyUncertain: uncertaintyOf(installed) })),
    ...(most > 0 ? [] : related.filter(({ manifest }) => !manifest).map((installed) => ({ installed }))),
  ];
}

function ownerMatch(output: ChartOutput, installed: InstalledRelease): ReleaseMatch[] {
  const { chart, manifest } = installed;
  if (manifest === undefined || chart === output.chart) return [{ installed }];
  // A subchart that is rendered alone says nothing of its parent's other CRDs.
  if (manifest.some(({ source }) => source?.includes(`/charts/${output.chart}/`))) return [];
  const isRenamed = nonCrdsIn(manifest).length === 0 || nonCrdsIn(sharedObjects(output, installed)).length > 0;
  return [
    { installed, whyUncertain: isRenamed ? undefined : `that release is of chart ${chart}, not ${output.chart}` },
  ];
}

/**
 * Many charts are named `app` or `crds`, so a match also needs a common API group or an object that names the release.
 */
function isRelated(output: ChartOutput, installed: InstalledRelease): boolean {
  const crds = crdNamesIn(output.objects);
  const groups = new Set(crds.map(groupOfCrdName));
  const { name } = installed.release;
  return (
    crdsOf(installed).some((crd) => groups.has(groupOfCrdName(crd))) ||
    crds.some((crd) => installed.crdFiles?.includes(crd)) ||
    output.objects.some(({ metadata }) => metadata.labels?.["app.kubernetes.io/instance"] === name) ||
    sharedObjects(output, installed).some(
      ({ metadata }) => metadata.namespace !== undefined || String(metadata.name).includes(name),
    )
  );
}

/** True of the output for a second release that is not installed yet. Without a name, Helm uses `release-name`. */
function sharesNoObject(output: ChartOutput, installed: InstalledRelease): boolean {
  const others = nonCrdsIn(output.objects);
  return (
    others.length > 0 &&
    nonCrdsIn(installed.manifest ?? []).length > 0 &&
    sharedObjects(output, installed).length === 0 &&
    !others.some(({ metadata }) => String(metadata.name).includes("release-name"))
  );
}

function sharedObjects({ objects }: ChartOutput, { manifest = [] }: InstalledRelease): RenderedObject[] {
  const idOf = ({ kind, metadata }: RenderedObject): string => `${kind} ${keyOf(metadata)}`;
  const ids = new Set(manifest.map(idOf));
  return objects.filter((one) => ids.has(idOf(one)));
}

/**
 * The release's CRDs that the new manifest lacks. `unseen` are those that may only be missing because the output is
 * partial.
 */
export function leavingCrds(
  output: ChartOutput,
  installed: InstalledRelease,
): { leaving: LeavingCrd[]; unseen: string[] } {
  const staying = new Set(crdNamesIn(output.objects.filter(isInManifest)));
  const all = crdsOf(installed)
    .filter((name) => !staying.has(name))
    .map((name) => ({ name, now: output.objects.find((one) => isCrd(one) && one.metadata.name === name) }));
  const isSeen = ({ name, now }: LeavingCrd): boolean => now !== undefined || wouldShow(output, installed, name);
  return { leaving: all.filter(isSeen), unseen: all.filter((one) => !isSeen(one)).map(({ name }) => name) };
}

/** Why output that looks partial could still be the whole chart. A single template is clearly a part. */
export function whyMaybeWhole({ extent, objects }: ChartOutput): string | undefined {
  if (extent === "crds")
    return "the chart's templates do not render; pipe in helm template --include-crds with your values";
  if (extent !== "stream" || new Set(objects.map(({ source }) => source)).size < 2) return undefined;
  return "this output has only CRDs, and may be a part; if it is all of the chart, add --release";
}

/** Whether the output would hold this CRD if the chart still had it. */
function wouldShow({ extent, objects }: ChartOutput, { manifest = [] }: InstalledRelease, crd: string): boolean {
  if (extent !== "stream") return extent === "whole";
  // Output with only CRDs, for a release with other objects, is a selection. Each template in it is still complete.
  if (nonCrdsIn(objects).length > 0 || nonCrdsIn(manifest).length === 0) return true;
  const template = manifest.find((one) => isCrd(one) && one.metadata.name === crd)?.source;
  return objects.some(({ source }) => source === template);
}

function crdsOf({ manifest, ownedCrds }: InstalledRelease): readonly string[] {
  return manifest ? crdNamesIn(manifest) : ownedCrds;
}

function crdNamesIn(objects: readonly RenderedObject[]): string[] {
  return [...new Set(objects.filter(isCrd).map(({ metadata }) => String(metadata.name)))];
}

function nonCrdsIn(objects: readonly RenderedObject[]): RenderedObject[] {
  return objects.filter((one) => !isCrd(one));
}
