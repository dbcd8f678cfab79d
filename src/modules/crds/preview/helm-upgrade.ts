/** For `keelson plan`: what a Helm upgrade would delete or refuse, by the record of its release. */
import type { Source } from "../../../formats/manifest-source.ts";
import { hasCode } from "../../../kube/errors.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import { idOfObject, type StoredObject } from "../../../runtime/overlay/objects.ts";
import { type Ledger, plannedObjectOf, titleOf } from "../../../runtime/plan/ledger.ts";
import type { Manifest } from "../../../runtime/plan/manifests/manifest.ts";
import { type Release, releaseOf } from "../api/helm-ownership.ts";
import { asWhole, isInManifest, outputsIn, type RenderedObject } from "../helm/output.ts";
import { ReleaseRecords } from "../helm/records.ts";

export interface ReleaseInput {
  readonly sources: readonly Source[];
  /** The objects of the sources that exist today. They tell which release the sources are for. */
  readonly live: readonly KubeObject[];
  readonly namespace: string;
  /** The name of the release, if the user has given it. */
  readonly name: string | undefined;
}

/**
 * Reports the objects that Helm would refuse to take over, and resolves to those that it would delete. It does neither
 * unless the sources are the output of `helm template`, or the user has named a release.
 */
export async function compareWithRelease(ledger: Ledger, input: ReleaseInput): Promise<Manifest[]> {
  const { sources, live, namespace, name } = input;
  const charts = outputsIn(sources).map(({ chart }) => chart);
  if (charts.length === 0 && name === undefined) return [];
  const records = new ReleaseRecords(ledger.overlay.shared.live.client);
  const rendered = asWhole(sources, undefined).objects;
  const isOneTemplate = new Set(rendered.map(({ source }) => source)).size === 1;
  try {
    const releases = name === undefined ? await releasesOf(live, rendered, charts, records) : [{ name, namespace }];
    const leaving: Manifest[] = [];
    for (const release of releases) {
      const record = await records.current(release);
      if (record === undefined)
        throw new Error(`there is no Helm release ${keyOf(release)}; a first install needs no --release`);
      const gone = leavingOf(record.objects(), rendered, release);
      if (gone.length > 0 && isOneTemplate && name === undefined)
        ledger.gaps.add(
          `Release ${keyOf(release)} has more objects than this one template. If it is all of the chart, add --release`,
        );
      else leaving.push(...gone);
    }
    if (releases.length === 0) await noteOtherReleases(ledger, records, namespace, charts);
    refuseForeign(ledger, live, rendered, releases);
    return leaving;
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    ledger.gaps.add(
      "You may not read Helm's release records, which are Secrets, so what Helm would delete is unknown; give --base",
    );
    return [];
  }
}

/** Only reports what Helm would refuse. It goes by the live objects alone, so it needs no right to read Secrets. */
export function checkHelmOwnership(ledger: Ledger, { sources, live }: Pick<ReleaseInput, "sources" | "live">): void {
  if (outputsIn(sources).length === 0) return;
  const rendered = asWhole(sources, undefined).objects;
  refuseForeign(ledger, live, rendered, ownersOf(live, rendered));
}

/** The releases that own some of the live objects, unless the output's labels name another. */
function ownersOf(live: readonly KubeObject[], rendered: readonly RenderedObject[]): Release[] {
  const instances = rendered.flatMap(({ metadata }) => metadata.labels?.["app.kubernetes.io/instance"] ?? []);
  const owners = new Map(live.flatMap((object) => releaseOf(object) ?? []).map((one) => [keyOf(one), one]));
  return [...owners.values()].filter(
    ({ name }) => instances.length === 0 || instances.some((one) => String(one).includes(name)),
  );
}

/** The owners that are of one of these charts. */
async function releasesOf(
  live: readonly KubeObject[],
  rendered: readonly RenderedObject[],
  charts: readonly (string | undefined)[],
  records: ReleaseRecords,
): Promise<Release[]> {
  const found: Release[] = [];
  for (const release of ownersOf(live, rendered)) {
    const chart = (await records.current(release))?.chart;
    if (chart !== undefined && charts.includes(chart)) found.push(release);
  }
  return found;
}

/** With no release, the output may be for kubectl or Argo CD, which take over any object that no release has. */
function refuseForeign(
  ledger: Ledger,
  live: readonly KubeObject[],
  rendered: readonly RenderedObject[],
  releases: readonly Release[],
): void {
  const titles = new Set(rendered.filter(isInManifest).map(({ kind, metadata }) => `${kind} ${metadata.name}`));
  for (const one of live.filter(({ kind, metadata }) => titles.has(`${kind} ${metadata.name}`))) {
    const owner = releaseOf(one);
    if (owner ? releases.some((release) => keyOf(release) === keyOf(owner)) : releases.length === 0) continue;
    const object = plannedObjectOf(one);
    ledger.findings.add({
      severity: "Refused",
      reason: "Refused",
      object,
      summary: `${titleOf(object)} belongs to ${owner ? `release ${keyOf(owner)}` : "no release"}, so Helm refuses to take it over`,
      cause: ledger.writesTo(idOfObject(one))[0],
    });
  }
}

function leavingOf(before: readonly RenderedObject[], after: readonly RenderedObject[], release: Release): Manifest[] {
  const idOf = ({ kind, metadata }: RenderedObject): string =>
    `${kind} ${metadata.namespace || release.namespace}/${metadata.name}`;
  const staying = new Set(after.filter(isInManifest).map(idOf));
  return before
    .filter((one) => !staying.has(idOf(one)))
    .map(({ apiVersion, kind, metadata: { name, namespace } }) => ({
      object: { apiVersion, kind, metadata: { name, namespace: namespace || release.namespace } } as StoredObject,
      origin: `release ${keyOf(release)}`,
    }));
}

/** A chart that is rendered under another name than its release has looks like a new install. */
async function noteOtherReleases(
  ledger: Ledger,
  records: ReleaseRecords,
  namespace: string,
  charts: readonly (string | undefined)[],
): Promise<void> {
  for (const release of await records.releases(namespace)) {
    const chart = (await records.current(release))?.chart;
    if (chart !== undefined && charts.includes(chart))
      ledger.gaps.add(
        `Release ${keyOf(release)} is of chart ${chart}, and has none of these objects. If they are to upgrade it, add --release`,
      );
  }
}
