/** `keelson crd diff`: compares two inputs, with no cluster. */

import { mergeReports, type Severity, type Waiver } from "../api/finding.ts";
import type { InputReader } from "../api/input.ts";
import { inputOf, noCrdError } from "../decide/input.ts";
import { type Checked, exitCodeOf } from "../decide/stop.ts";
import { diffAll } from "../diff/diff.ts";
import { diffDeletions } from "../helm/deletions.ts";

export interface DiffOptions {
  /** A CRD that only the old input has does not count as removed. */
  readonly isPartial: boolean;
  readonly waivers: readonly Waiver[];
  readonly failOn: Severity;
  readonly progress: (text: string) => void;
}

export async function diff(readOld: InputReader, readNew: InputReader, options: DiffOptions): Promise<Checked> {
  const { isPartial, waivers, failOn, progress } = options;
  const [old, next] = [inputOf(await readOld()), inputOf(await readNew())];
  const oldCrds = [...old.crds, ...old.unlisted.map(({ crd }) => crd)];
  // A CRD that a kustomization stops listing is removed, though its file stays.
  const wasListed = new Set(old.crds.map(({ metadata }) => metadata.name));
  const nextCrds = [...next.crds, ...next.unlisted.flatMap(({ crd }) => (wasListed.has(crd.metadata.name) ? [] : crd))];
  const dropsAll = !isPartial && oldCrds.length > 0 && old.outputs.length > 0 && next.outputs.length > 0;
  if (nextCrds.length === 0 && !dropsAll) throw noCrdError(next);
  if (oldCrds.length === 0) progress(`There is no CustomResourceDefinition in ${old.name}, so all are new.`);

  const changes = await diffAll(oldCrds, nextCrds, isPartial);
  const report = mergeReports([changes, diffDeletions(old.outputs, next.outputs), old.report, next.report], waivers);
  return { report, exitCode: exitCodeOf(report, failOn) };
}
