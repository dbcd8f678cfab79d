/** Reads a command's input as the next revision of a Helm release, and finds what that upgrade would delete. */

import type { Client } from "../../../kube/client/client.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { Crd } from "../api/crd.ts";
import { mergeReports, type Unverified, unknownChange } from "../api/finding.ts";
import type { Capabilities, InputReader, ReleaseSettings } from "../api/input.ts";
import { type Input, inputOf, noCrdError, servicesIn } from "../decide/input.ts";
import { capabilitiesOf } from "../helm/capabilities.ts";
import { checkDeletions, type Deletions } from "../helm/deletions.ts";
import type { ChartOutput } from "../helm/output.ts";
import { asWhole, outputsIn } from "../helm/output.ts";
import { type ReleaseChoice, ReleaseFinder } from "../helm/release-finder.ts";

export interface ReleaseOptions {
  readonly choice: ReleaseChoice;
  readonly progress: (text: string) => void;
}

export interface ReleasePreview {
  readonly crds: readonly Crd[];
  /** The input's Services, any of which may be a conversion webhook that is not deployed yet. */
  readonly services: readonly string[];
  readonly release: Omit<Deletions, "keptCount">;
}

export async function previewRelease(
  client: Client,
  read: InputReader,
  options: ReleaseOptions & { readonly command: "check" | "apply" | "adopt" },
): Promise<ReleasePreview> {
  const { choice, command, progress } = options;
  const releases = new ReleaseFinder(client, choice);
  // adopt always names a release, often before it is installed and with only some of its CRDs.
  const isWholeRelease = choice.name !== undefined && command !== "adopt";
  if (isWholeRelease) await releases.requireChosen();

  const unverified: Unverified[] = [];
  let capabilities: Promise<Capabilities> | undefined;
  const files = await read({
    capabilities() {
      capabilities ??= capabilitiesOf(client);
      return capabilities;
    },
    async settingsFor({ name, plain, chartName }) {
      const output: ChartOutput = outputsIn(plain ? [plain] : [])[0] ?? {
        chart: await chartName(),
        objects: [],
        extent: "whole",
      };
      const { whyDefaults, ...settings } = await settingsFor(output, releases, options);
      if (whyDefaults) unverified.push(unknownChange(name, `was rendered with its default values, as ${whyDefaults}`));
      return { ...settings, chartName: output.chart };
    },
  });
  const input = inputOf(files);

  const isOneRelease = isWholeRelease || (choice.name !== undefined && input.outputs.length > 1);
  const outputs = isOneRelease ? [asWhole(input.sources, input.outputs[0]?.chart)] : input.outputs;
  const deletions = await checkDeletions(client, releases, outputs, { isApplied: command === "apply", progress });
  const { report, deleted, keptCount, owners, misrendered } = deletions;
  const [wrong] = misrendered;
  if (wrong && command === "apply") throw new Error(`nothing was written: ${wrong.crd} ${wrong.message}`);
  unverified.push(...(command === "check" ? misrendered : await skipUnlisted(client, input, progress)));

  const crds = [...input.crds, ...(command === "check" ? input.unlisted.map(({ crd }) => crd) : [])];
  // Helm prints a line break for an empty chart, and nothing at all if it fails.
  const hasText = input.sources.some(({ text }) => text !== "");
  const dropsAll = hasText && keptCount + deleted.length + report.unverified.length > 0;
  if (crds.length === 0 && !dropsAll) throw noCrdError(input);
  return {
    crds,
    services: servicesIn(input.sources, choice.namespace),
    release: {
      report: mergeReports([input.report, report, { findings: [], unverified, lossTokens: {} }]),
      deleted,
      owners,
    },
  };
}

/** A kustomization may omit a CRD on purpose, so it is never written. An installed one is reported as unverified. */
async function skipUnlisted(
  client: Client,
  { unlisted }: Input,
  progress: ReleaseOptions["progress"],
): Promise<Unverified[]> {
  const unverified: Unverified[] = [];
  for (const { crd, origin } of unlisted) {
    const { name } = crd.metadata;
    const why = `no kustomization lists ${origin}; list it, or name it too`;
    if ((await client.get(Crd, { name })) === undefined) progress(`Skipped ${name}, as ${why}.`);
    else unverified.push(unknownChange(name, `is installed, and is left as it is, as ${why}`));
  }
  return unverified;
}

/** A chart is rendered with its release's name, namespace and values, as by a `helm upgrade` that gives no values. */
async function settingsFor(
  plain: ChartOutput,
  releases: ReleaseFinder,
  { choice, progress }: ReleaseOptions,
): Promise<Omit<ReleaseSettings, "chartName"> & { whyDefaults?: string }> {
  // A search that fails is reported by checkDeletions.
  const [match] = plain.chart === undefined ? [] : await releases.find(plain).catch(() => []);
  if (match === undefined) return choice;
  const { release, failure } = match.installed;
  if (failure !== undefined) return { ...release, whyDefaults: `release ${keyOf(release)} cannot be read: ${failure}` };
  if (match.whyUncertain !== undefined)
    return { ...choice, whyDefaults: `${match.whyUncertain}; name the release with --release` };
  progress(`Rendering chart ${plain.chart} with the values of release ${keyOf(release)}`);
  return { ...release, values: (await releases.records.current(release))?.values };
}
