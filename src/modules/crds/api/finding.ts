/** Findings and reports: what every `keelson crd` command and the guard produce. */
import type { Json } from "../../../formats/json.ts";
import { nearest } from "../../../formats/text.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { SchemaPath } from "./path.ts";
import type { CelRule, Schema } from "./schema.ts";

/** The worst comes first. */
export const severities = ["loss", "error", "warn", "info"] as const;
export type Severity = (typeof severities)[number];

/** Each rule, with its usual severity. */
export const rules = {
  "crd-removed": "loss",
  "field-removed": "loss",
  "preserve-removed": "loss",
  "preserve-narrowed": "loss",
  "nullable-removed": "loss",
  "storage-lossy": "loss",
  "conversion-lossy": "loss",
  "type-changed": "error",
  "identity-changed": "error",
  "stored-version-removed": "error",
  "version-removed": "error",
  "served-versions-diverge": "error",
  "required-added": "error",
  "enum-narrowed": "error",
  "bound-tightened": "error",
  "pattern-changed": "error",
  "format-changed": "error",
  "cel-changed": "error",
  "junctor-changed": "error",
  "merge-type-changed": "error",
  "default-changed": "error",
  "subresource-changed": "error",
  "selectable-field-removed": "error",
  "unknown-change": "error",
  "server-refused": "error",
  "webhook-unreachable": "error",
  "default-added": "warn",
  "enum-widened": "warn",
  "nullable-added": "warn",
  "conversion-changed": "warn",
  "storage-changed": "warn",
  "name-removed": "warn",
  "too-large": "warn",
  "managed-fields-stale": "error",
  "manager-conflict": "warn",
  "field-added": "info",
  "version-added": "info",
  "crd-added": "info",
  loosened: "info",
  cosmetic: "info",
} as const satisfies Record<string, Severity>;
export type Rule = keyof typeof rules;

/** An `invalid` object could not be created again. A `blocked` one refuses some write that leaves the value alone. */
export type Effect = "pruned" | "invalid" | "blocked" | "defaulted";

/** `update` is any write to the object itself, even of a label. `apply` is a server-side apply of its manifest. */
export const operations = ["read", "update", "status", "edit", "apply", "create"] as const;
export type Operation = (typeof operations)[number];

export interface AffectedObject {
  readonly namespace: string | undefined;
  readonly name: string;
  readonly path: string;
  readonly section: "spec" | "status" | "other";
  readonly effect: Effect;
  /** What the server will refuse, if the object is `invalid` or `blocked`. */
  readonly fails?: readonly Operation[];
  /** The object or list in which no `edit` is possible that leaves the value as it is. */
  readonly within?: string;
  /** For a value that may only come from the old default: how it will read if it was never stored. */
  readonly unlessStored?: "changed" | "absent";
}

/** How to test whether a change in a schema affects an object. */
export interface Probe {
  readonly at: SchemaPath;
  /** The keywords that a value at `at` must now satisfy. `before` has their old values. */
  readonly constraints?: Schema;
  readonly before?: Schema;
  readonly cel?: { readonly rule: CelRule; readonly schema: Schema };
  /** On a change proved harmless: the original error, which still applies to objects that break the old schema. */
  readonly withoutProof?: Finding;
  /** On such an error: the harmless finding to report instead if no object fails it. */
  readonly withProof?: Finding;
}

export interface Finding {
  readonly rule: Rule;
  readonly severity: Severity;
  readonly crd: string;
  /** Empty for the CRD as a whole. */
  readonly version: string;
  readonly path: string;
  /** From the definitions, never from an object. */
  readonly old?: Json;
  readonly new?: Json;
  readonly message: string;
  /** What to run before the change can be applied. */
  readonly command?: string;
  /** A made-up value at `path` that the old schema accepts and the new one refuses. */
  readonly witness?: Json;
  /** Absent if the finding is not about objects, or if reading them cannot change its severity. */
  readonly probe?: Probe;
  /** How many objects it affects, once they have all been read. */
  readonly count?: number;
  readonly objects?: readonly AffectedObject[];
  readonly ignored?: boolean;
}

/** Something that could not be checked, and so is not known to be safe. */
export interface Unverified extends Pick<Finding, "crd" | "version" | "path" | "message" | "ignored"> {
  readonly rule?: Rule;
}

export interface CheckResult {
  readonly findings: readonly Finding[];
  readonly unverified: readonly Unverified[];
}

export interface Report extends CheckResult {
  /** By CRD, for those whose change can lose data. */
  readonly lossTokens: Readonly<Record<string, string>>;
}

export interface Waiver {
  readonly rule: Rule;
  readonly crd?: string;
  readonly path?: string;
}

export function isAtLeast(severity: Severity, floor: Severity): boolean {
  return severities.indexOf(severity) <= severities.indexOf(floor);
}

/** `version` is empty for the CRD as a whole. */
export function unverifiedIn(crd: string, version: string, message: string): Unverified {
  return { crd, version, path: "", message };
}

/** A CRD, or a chart, whose change could not be checked at all. */
export function unknownChange(crd: string, message: string): Unverified {
  return { rule: "unknown-change", crd, version: "", path: "", message };
}

export function asUnverified({ crd, version, path, rule, message }: Finding): Unverified {
  return { crd, version, path, rule, message };
}

/** Merges and sorts reports, and marks the waived findings as `ignored`. */
export function mergeReports(reports: readonly Report[], waivers: readonly Waiver[] = []): Report {
  const markAndSort = <T extends Unverified>(all: readonly T[]): T[] =>
    all
      .map((one) => (waivers.some((waiver) => isWaivedBy(waiver, one)) ? { ...one, ignored: true } : one))
      .map((one) => ({ one, key: [one.crd, one.version, one.path, one.rule, one.message].join("\0") }))
      .sort((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key)))
      .map(({ one }) => one);
  return {
    findings: markAndSort(reports.flatMap(({ findings }) => findings)),
    unverified: markAndSort(reports.flatMap(({ unverified }) => unverified)),
    lossTokens: Object.assign({}, ...reports.map(({ lossTokens }) => lossTokens)),
  };
}

/** Parses `RULE[:CRD[:PATH]]`. */
export function parseWaiver(text: string): Waiver {
  const [rule = "", crd, ...path] = text.split(":");
  if (Object.hasOwn(rules, rule))
    return { rule: rule as Rule, crd, path: path.length > 0 ? path.join(":") : undefined };
  const meant = nearest(rule, Object.keys(rules));
  throw new Error(`--ignore: there is no rule "${rule}"${meant ? `; did you mean ${meant}?` : ""}`);
}

function isWaivedBy({ rule, crd, path }: Waiver, one: Unverified): boolean {
  return rule === one.rule && (!crd || crd === one.crd) && (path === undefined || path === one.path);
}

/** Adds the findings of a later check. A finding that is in both appears once, with the objects of both. */
export function addLateFindings(report: Report, late: Report): Report {
  const idOf = ({ crd, version, path, rule, message }: Unverified): string =>
    JSON.stringify([crd, version, path, rule, message]);
  const lateById = new Map(late.findings.map((one) => [idOf(one), one]));
  const findings = report.findings.map((finding): Finding => {
    const duplicate = lateById.get(idOf(finding));
    if (duplicate === undefined) return finding;
    lateById.delete(idOf(finding));
    const all = [...(finding.objects ?? []), ...(duplicate.objects ?? [])];
    const objects = [...new Map(all.map((one) => [`${keyOf(one)} ${one.path} ${one.effect}`, one])).values()];
    const severity = severities.find((grade) => grade === finding.severity || grade === duplicate.severity) ?? "loss";
    return { ...finding, severity, objects, count: new Set(objects.map(keyOf)).size };
  });
  const unverified = new Map([...report.unverified, ...late.unverified].map((one) => [idOf(one), one]));
  return { ...report, findings: [...findings, ...lateById.values()], unverified: [...unverified.values()] };
}
