/** Gives each finding its severity from its effects on the objects. */
import type { JsonObject } from "../../../formats/json.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import {
  type AffectedObject,
  type Effect,
  type Finding,
  type Severity,
  severities,
  type Unverified,
  unverifiedIn,
} from "../api/finding.ts";
import { pathText } from "../api/path.ts";
import type { FieldEffect } from "./effects.ts";

export interface ObjectEffect {
  readonly finding: Finding;
  readonly object: AffectedObject;
  readonly severity: Severity;
}

export interface UndecidedEffect extends Omit<FieldEffect, "effect"> {
  readonly version: string;
  readonly ref: Pick<AffectedObject, "namespace" | "name">;
  /** As it will be read. */
  readonly object?: JsonObject;
}

export interface ScanResult {
  readonly effects: readonly ObjectEffect[];
  readonly undecided: readonly UndecidedEffect[];
  /** Why a version could not be listed. */
  readonly failures: ReadonlyMap<string, string>;
  readonly objectCount: number;
}

/** A finding gets the severity of its worst effect on an object, and at most `warn` if it affects none. */
export function gradeFindings(
  crd: string,
  findings: readonly Finding[],
  { effects, undecided, failures }: ScanResult,
  lossesOnly = false,
): { findings: Finding[]; unverified: Unverified[] } {
  const byFinding = groupedByFinding(effects);
  const regraded = [...new Set([...findings, ...byFinding.keys()])].map((finding): Finding => {
    const seen = byFinding.get(finding) ?? [];
    if (finding.probe?.withProof && seen.length === 0) return finding.probe.withProof;
    const wasLookedFor = lossesOnly ? finding.severity === "loss" : finding.severity !== "info";
    if (!finding.probe || (!wasLookedFor && seen.length === 0)) return finding;
    const distinct = new Map(seen.map(({ object }) => [`${keyOf(object)} ${object.path} ${object.effect}`, object]));
    const objects = [...distinct.values()];
    const severity = severities.find((grade) => seen.some((one) => one.severity === grade)) ?? "warn";
    const count = failures.size > 0 && objects.length === 0 ? undefined : new Set(objects.map(keyOf)).size;
    return { ...finding, severity, count, objects };
  });
  const open = [...groupedByFinding(undecided)].map(([{ version, path, rule, message }, all]): Unverified => {
    const count = new Set(all.map(({ ref }) => keyOf(ref))).size;
    return {
      crd,
      version,
      path,
      rule,
      message: `${message}: not decided for ${count} ${count === 1 ? "object" : "objects"}`,
    };
  });
  const unlisted = [...failures].map(([version, message]) => unverifiedIn(crd, version, `cannot ${message}`));
  return { findings: regraded, unverified: [...unlisted, ...open] };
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

export function objectEffectOf(
  { ref, ...fieldEffect }: Omit<UndecidedEffect, "version">,
  effect: Effect,
  { isStrict }: { readonly isStrict?: boolean },
): ObjectEffect {
  const { finding, path, fails, within, unlessStored } = fieldEffect;
  const object: AffectedObject = {
    namespace: ref.namespace,
    name: ref.name,
    path: pathText(path),
    section: path[0] === "spec" || path[0] === "status" ? path[0] : "other",
    effect,
    ...(fails && { fails }),
    ...(within && { within: pathText(within) }),
    ...(unlessStored && { unlessStored }),
  };
  return { finding, severity: severityOf(fieldEffect, effect, isStrict), object };
}

function severityOf(
  { isDefault, fails, unlessStored }: Omit<FieldEffect, "effect">,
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
