/** The input of a command that has a cluster, with what it would do to a Helm release there. */

import { printProgress as progress } from "../../../cli/common/print.ts";
import { extentOf, type Input, noCrdError, outputsIn, readInput } from "../../../cli/crd/input/read.ts";
import { type ChartSettings, chartNameOf } from "../../../cli/input/chart.ts";
import type { Source } from "../../../cli/input/source.ts";
import type { Client } from "../../../kube/client/client.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { Crd } from "../api/crd.ts";
import { joined, type Unverified } from "../api/finding.ts";
import { type Capabilities, capabilitiesOf } from "../helm/capabilities.ts";
import { checkDeletions, type Deletions } from "../helm/deletions.ts";
import { type Output, renderedIn } from "../helm/output.ts";
import { type ReleaseChoice, Releases } from "../helm/release-finder.ts";

export async function readForRelease(
  client: Client,
  inputs: readonly string[],
  choice: ReleaseChoice,
  command: "check" | "apply" | "adopt",
): Promise<{ crds: readonly Crd[]; services: readonly string[]; release: Omit<Deletions, "keptCount"> }> {
  const releases = new Releases(client, choice);
  // adopt always names a release, often before it is installed and with only some of its CRDs.
  const isWholeRelease = choice.name !== undefined && command !== "adopt";
  if (isWholeRelease) await releases.requireChosen();
  const unverified: Unverified[] = [];
  let capabilities: Promise<Capabilities> | undefined;
  const input = await readInput(inputs, {
    capabilities() {
      capabilities ??= capabilitiesOf(client);
      return capabilities;
    },
    async settingsFor(chart, plain) {
      const output = outputsIn(plain ? [plain] : [])[0] ?? emptyOutputOf(await chartNameOf(chart));
      const { doubt, ...settings } = await settingsFor(output, releases, choice);
      const message = `was rendered with its default values, as ${doubt}`;
      if (doubt) unverified.push({ rule: "unknown-change", crd: chart.name, version: "", path: "", message });
      return { ...settings, chartName: output.chart };
    },
  });
  const { outputs } = input;
  const isOneRelease = isWholeRelease || (choice.name !== undefined && outputs.length > 1);
  const { report, deleted, keptCount, owners, misrendered } = await checkDeletions(
    client,
    releases,
    isOneRelease ? [asWhole(input.sources, outputs[0]?.chart)] : outputs,
    { isApplied: command === "apply", progress },
  );
  const [wrong] = misrendered;
  if (wrong && command === "apply") throw new Error(`nothing was written: ${wrong.crd} ${wrong.message}`);
  if (command === "check") unverified.push(...misrendered);
  else unverified.push(...(await passOver(client, input.unlisted)));
  const crds = [...input.crds, ...(command === "check" ? input.unlisted.map(({ crd }) => crd) : [])];
  // Helm prints a line break for an empty chart, and nothing at all if it fails.
  const hasText = input.sources.some(({ text }) => text !== "");
  const dropsAll = hasText && keptCount + deleted.length + report.unverified.length > 0;
  if (crds.length === 0 && !dropsAll) throw noCrdError(inputs, input);
  return {
    crds,
    services: servicesIn(input.sources, choice.namespace),
    release: { report: joined([input.report, report, { findings: [], unverified, lossTokens: {} }]), deleted, owners },
  };
}

/** A kustomization may leave a CRD out on purpose, so it is never written. One that is installed may then fall behind. */
async function passOver(client: Client, unlisted: Input["unlisted"]): Promise<Unverified[]> {
  const unverified: Unverified[] = [];
  for (const { crd, origin } of unlisted) {
    const { name } = crd.metadata;
    const why = `no kustomization lists ${origin}; list it, or name it too`;
    if ((await client.get(Crd, { name })) === undefined) progress(`Skipped ${name}, as ${why}.`);
    else {
      const message = `is installed, and is left as it is, as ${why}`;
      unverified.push({ rule: "unknown-change", crd: name, version: "", path: "", message });
    }
  }
  return unverified;
}

/** As `namespace/name`, or `/name` if the installer will choose the namespace. */
function servicesIn(sources: readonly Source[], namespace = ""): string[] {
  return sources
    .flatMap(({ text, documents }) => renderedIn(text, documents))
    .flatMap(({ kind, metadata }) => (kind === "Service" ? `${metadata.namespace || namespace}/${metadata.name}` : []));
}

function emptyOutputOf(chart: string | undefined): Output {
  return { chart, objects: [], extent: "whole" };
}

/** With the documents that have no comment, since a post-renderer or a filter may have dropped those. */
function asWhole(sources: readonly Source[], chart: string | undefined): Output {
  return {
    chart,
    objects: sources.flatMap(({ text, documents }) => renderedIn(text, documents)),
    ...extentOf(sources),
  };
}

/** A chart is rendered with its release's name, namespace and values, as by a `helm upgrade` that gives no values. */
async function settingsFor(
  plain: Output,
  releases: Releases,
  choice: ReleaseChoice,
): Promise<ChartSettings & { doubt?: string }> {
  // A search that fails is reported by checkDeletions.
  const [match] = plain.chart === undefined ? [] : await releases.find(plain).catch(() => []);
  if (match === undefined) return choice;
  const { release, failure } = match.installed;
  if (failure !== undefined) return { ...release, doubt: `release ${keyOf(release)} cannot be read: ${failure}` };
  if (match.doubt !== undefined) return { ...choice, doubt: `${match.doubt}; name the release with --release` };
  progress(`Rendering chart ${plain.chart} with the values of release ${keyOf(release)}`);
  return { ...release, values: (await releases.records.current(release))?.values };
}
