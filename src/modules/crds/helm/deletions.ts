/** Reports the CRDs that `helm upgrade` would delete with all their objects. */
import type { Json } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { change } from "../api/change.ts";
import { Crd, type LiveCrd, servedVersionsOf } from "../api/crd.ts";
import { type Finding, type Report, type Unverified, unknownChange } from "../api/finding.ts";
import { isKeptOnUpgrade, policyAnnotation, type Release } from "../api/helm-ownership.ts";
import { objectRefs } from "../observe/objects.ts";
import { misrenderedCrds } from "./misrendered.ts";
import {
  type ChartOutput,
  isCrd,
  isInCrdsFolder,
  isInManifest,
  type RenderedObject,
  renderedObjectsOf,
} from "./output.ts";
import type { ReleaseFinder } from "./release-finder.ts";
import {
  type InstalledRelease,
  type LeavingCrd,
  leavingCrds,
  type ReleaseMatch,
  whyMaybeWhole,
} from "./release-match.ts";

export interface Deletions {
  readonly report: Report;
  readonly deleted: readonly LiveCrd[];
  /** How many CRDs leave a release, but are kept by their resource policy. */
  readonly keptCount: number;
  /** By CRD, the installed release whose templates have it. */
  readonly owners: ReadonlyMap<string, Release>;
}

export interface DeletionOptions {
  /** The CRDs will be applied before the Helm upgrade, so their resource policy will be on the live CRDs by then. */
  readonly isApplied: boolean;
  readonly progress: (text: string) => void;
}

export async function checkDeletions(
  client: Client,
  releases: ReleaseFinder,
  outputs: readonly ChartOutput[],
  { isApplied, progress }: DeletionOptions,
): Promise<Deletions & { misrendered: Unverified[] }> {
  const [findings, unverified, deleted]: [Finding[], Unverified[], LiveCrd[]] = [[], [], []];
  const misrendered: Unverified[] = [];
  let keptCount = 0;
  const owners = new Map<string, Release>();
  for (const output of outputs) {
    const matches = await releases.find(output).catch((error: unknown) => {
      const message = `cannot tell whether helm upgrade deletes a CRD: ${messageOf(error)}`;
      unverified.push({ rule: "crd-removed", crd: `chart ${output.chart}`, version: "", path: "", message });
      return [];
    });
    const [only, another] = matches;
    if (only && !another && only.whyUncertain === undefined) {
      for (const { metadata } of output.objects.filter((one) => isCrd(one) && one.source && isInManifest(one)))
        owners.set(metadata.name, only.installed.release);
      if (!output.isRenderedHere) misrendered.push(...(await checkRendering(client, output, only.installed)));
    }
    for (const match of matches) {
      const { leaving, unseen } = leavingCrds(output, match.installed);
      const why = whyMaybeWhole(output);
      if (unseen.length > 0 && why === undefined)
        progress(
          `This is taken for a part of release ${keyOf(match.installed.release)}, which has more CRDs. If it is all of the chart, add --release.`,
        );
      for (const one of [...leaving, ...(why ? unseen.map((name) => ({ name, now: undefined })) : [])]) {
        const live = await client.get(Crd, one);
        if (live === undefined) continue;
        if (isKeptOnUpgrade(live) || (isApplied && one.now && isKeptOnUpgrade(one.now))) {
          keptCount += 1;
          continue;
        }
        const isUnseen = unseen.includes(one.name);
        if (isUnseen && (await countObjects(client, live)) === 0) continue;
        if (!deleted.some(({ metadata }) => metadata.name === one.name)) deleted.push(live);
        const unverifiedDeletion = uncertainDeletion(match, one, isUnseen ? why : undefined);
        if (unverifiedDeletion) unverified.push(unverifiedDeletion);
        else findings.push(lossOf(match, one, await countObjects(client, live)));
      }
    }
  }
  return { report: { findings, unverified, lossTokens: {} }, deleted, keptCount, owners, misrendered };
}

async function checkRendering(
  client: Client,
  { objects }: ChartOutput,
  installed: InstalledRelease,
): Promise<Unverified[]> {
  const { release, manifest, ownedCrds } = installed;
  const live = manifest ? [] : await Promise.all(ownedCrds.map((name) => client.get(Crd, { name })));
  const known = manifest ?? live.flatMap((crd) => renderedObjectsOf((crd ?? null) as Json));
  return misrenderedCrds(objects, known, release).map(({ crd, field }) => {
    const message = `was rendered for another name or namespace than release ${keyOf(release)} has, which makes ${field} wrong. Pipe in: helm template ${release.name} CHART -n ${release.namespace} --include-crds`;
    return unknownChange(crd, message);
  });
}

/** With no cluster: the CRDs that both outputs have, but that leave the manifest. */
export function diffDeletions(olds: readonly ChartOutput[], nexts: readonly ChartOutput[]): Report {
  const crdsIn = (outputs: readonly ChartOutput[]): RenderedObject[] =>
    outputs.flatMap(({ objects }) => objects.filter(isCrd));
  const [before, after] = [crdsIn(olds), crdsIn(nexts)];
  const findings = before.flatMap((old) => {
    const { name } = old.metadata;
    const copies = after.filter(({ metadata }) => metadata.name === name);
    if (!isInManifest(old) || isKeptOnUpgrade(old) || copies.length === 0 || copies.some(isInManifest)) return [];
    const message = `helm upgrade deletes it with all its objects, as ${reasonOf(copies[0])}. ${fixFor(name)}`;
    return [{ ...change("crd-removed", message), crd: name, version: "" }];
  });
  return { findings, unverified: [], lossTokens: {} };
}

function lossOf({ installed }: ReleaseMatch, { name, now }: LeavingCrd, count: number | undefined): Finding {
  const message = `helm upgrade of release ${keyOf(installed.release)} deletes it with all its objects, as ${reasonOf(now)}. ${fixFor(name)}`;
  return {
    ...change("crd-removed", message, { severity: count === 0 ? "warn" : "loss" }),
    crd: name,
    version: "",
    count,
  };
}

function uncertainDeletion(
  { installed: { release, failure }, whyUncertain }: ReleaseMatch,
  { name, now }: LeavingCrd,
  whyUnseen: string | undefined,
): Unverified | undefined {
  const whyOther = whyUncertain && `${whyUncertain}; name the release with --release`;
  const why = failure === undefined ? (whyUnseen ?? whyOther) : `its record cannot be read: ${failure}`;
  if (why === undefined) return undefined;
  const message = `helm upgrade of release ${keyOf(release)} may delete it with all its objects, as ${reasonOf(now)}, but ${why}. ${fixFor(name)}`;
  return { rule: "crd-removed", crd: name, version: "", path: "", message };
}

function reasonOf(now: RenderedObject | undefined): string {
  if (now === undefined) return "the chart's templates no longer have it";
  return isInCrdsFolder(now.source) ? "it moves from templates/ to crds/" : "it becomes a hook";
}

function fixFor(crd: string): string {
  return `To keep it, first run: kubectl annotate crd ${crd} ${policyAnnotation}=keep --overwrite`;
}

/** Resolves to `undefined` if the objects cannot be listed. The deletion then counts as a loss. */
async function countObjects(client: Client, live: LiveCrd): Promise<number | undefined> {
  if (servedVersionsOf(live).length === 0) return undefined;
  return (await objectRefs(client, live).catch(() => undefined))?.length;
}
