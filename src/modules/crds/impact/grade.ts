import type { JsonObject } from "../../../formats/json.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { type Effect, type Finding, type Severity, severities, type Touched, type Unverified } from "../api/finding.ts";
import { pathText } from "../api/path.ts";
import type { Hit } from "./effects.ts";

export interface Sighting {
  readonly finding: Finding;
  readonly touched: Touched;
  readonly severity: Severity;
}

export interface Doubt extends Omit<Hit, "effect"> {
  readonly version: string;
  readonly ref: Pick<Touched, "namespace" | "name">;
  /** As it will be read. */
  readonly object?: JsonObject;
}

export interface Scan {
  readonly sightings: readonly Sighting[];
  readonly doubts: readonly Doubt[];
  /** Why a version could not be listed. */
  readonly failures: ReadonlyMap<string, string>;
  readonly objectCount: number;
}

/** A finding about objects is as bad as the worst that it does to one, and at most a warning if it touches none. */
export function graded(
  crd: string,
  findings: readonly Finding[],
  { sightings, doubts, failures }: Scan,
  lossesOnly = false,
): { findings: Finding[]; unverified: Unverified[] } {
  const byFinding = groupedByFinding(sightings);
  const regraded = [...new Set([...findings, ...byFinding.keys()])].map((finding): Finding => {
    const seen = byFinding.get(finding) ?? [];
    if (finding.probe?.proved && seen.length === 0) return finding.probe.proved;
    const wasLookedFor = lossesOnly ? finding.severity === "loss" : finding.severity !== "info";
    if (!finding.probe || (!wasLookedFor && seen.length === 0)) return finding;
    const distinct = new Map(
      seen.map(({ touched }) => [`${keyOf(touched)} ${touched.path} ${touched.effect}`, touched]),
    );
    const objects = [...distinct.values()];
    const severity = severities.find((grade) => seen.some((one) => one.severity === grade)) ?? "warn";
    const count = failures.size > 0 && objects.length === 0 ? undefined : new Set(objects.map(keyOf)).size;
    return { ...finding, severity, count, objects };
  });
  const undecided = [...groupedByFinding(doubts)].map(([{ version, path, rule, message }, all]): Unverified => {
    const count = new Set(all.map(({ ref }) => keyOf(ref))).size;
    return {
      crd,
      version,
      path,
      rule,
      message: `${message}: not decided for ${count} ${count === 1 ? "object" : "objects"}`,
    };
  });
  const unlisted = [...failures].map(([version, message]) => ({
    crd,
    version,
    path: "",
    message: `cannot ${message}`,
  }));
  return { findings: regraded, unverified: [...unlisted, ...undecided] };
}

function groupedByFinding<T extends { readonly finding: Finding }>(all: readonly T[]): Map<Finding, T[]> {
  const groups = new Map<Finding, T[]>();
  for (const one of all) {
    const group = groups.get(one.finding) ?? [];
    group.push(one);
    groups.set(one.finding, group);
  }
  return groups;
}

export function sightingOf(
  { ref, ...hit }: Omit<Doubt, "version">,
  effect: Effect,
  { isStrict }: { readonly isStrict?: boolean },
): Sighting {
  const { finding, path, fails, within, unlessStored } = hit;
  const touched: Touched = {
    namespace: ref.namespace,
    name: ref.name,
    path: pathText(path),
    section: path[0] === "spec" || path[0] === "status" ? path[0] : "other",
    effect,
    ...(fails && { fails }),
    ...(within && { within: pathText(within) }),
    ...(unlessStored && { unlessStored }),
  };
  return { finding, severity: severityOf(hit, effect, isStrict), touched };
}

function severityOf(
  { isDefault, fails, unlessStored }: Omit<Hit, "effect">,
  effect: Effect,
  isStrict = false,
): Severity {
  switch (effect) {
    case "pruned":
      return isDefault && !isStrict ? "warn" : "loss";
    case "defaulted":
      return unlessStored === "absent" ? "error" : "warn";
    case "invalid":
    case "blocked":
      return fails?.includes("read") ? "loss" : "error";
  }
}
