/** For `keelson plan`: the objects that a Helm upgrade would delete, since its chart no longer renders them. */
import type { Source } from "../../../formats/manifest-source.ts";
import { hasCode } from "../../../kube/errors.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import type { StoredObject } from "../../../runtime/overlay/objects.ts";
import type { Ledger } from "../../../runtime/plan/ledger.ts";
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

/** It is empty unless the sources are the output of `helm template`, or the user has named a release. */
export async function leavingRelease(ledger: Ledger, input: ReleaseInput): Promise<Manifest[]> {
  const { sources, live, namespace, name } = input;
  const charts = outputsIn(sources).map(({ chart }) => chart);
  if (charts.length === 0 && name === undefined) return [];
  const records = new ReleaseRecords(ledger.overlay.shared.live.client);
  const owners = name === undefined ? live.flatMap((object) => releaseOf(object) ?? []) : [{ name, namespace }];
  const rendered = asWhole(sources, undefined).objects;
  const isOneTemplate = new Set(rendered.map(({ source }) => source)).size === 1;
  const leaving: Manifest[] = [];
  try {
    if (owners.length === 0) await noteOtherReleases(ledger, records, namespace, charts);
    for (const release of new Map(owners.map((one) => [keyOf(one), one])).values()) {
      const record = await records.current(release);
      if (record === undefined && name !== undefined)
        throw new Error(`there is no Helm release ${keyOf(release)}; a first install needs no --release`);
      const gone = leavingOf(record?.objects() ?? [], rendered, release);
      if (gone.length > 0 && isOneTemplate && name === undefined)
        ledger.gaps.add(
          `Release ${keyOf(release)} has more objects than this one template. If it is all of the chart, add --release`,
        );
      else leaving.push(...gone);
    }
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    ledger.gaps.add(
      "You may not read Helm's release records, which are Secrets, so what Helm would delete is unknown; give --base",
    );
  }
  return leaving;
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
