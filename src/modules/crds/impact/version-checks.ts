/** Decides which versions to list for a change of a CRD, and which new schemas to check their objects against. */

import { change, changeAt } from "../api/change.ts";
import {
  type Crd,
  hasWebhook,
  schemaOf,
  servedVersionsOf,
  storageVersionOf,
  storedVersionsOf,
  type Version,
  versionOf,
} from "../api/crd.ts";
import { type Finding, isAtLeast, type Unverified, unverifiedIn } from "../api/finding.ts";
import { each, type SchemaPath } from "../api/path.ts";
import { childrenOf, preservingAll, rulesOf, type Schema } from "../api/schema.ts";
import { canPrune } from "../schema/can-prune.ts";
import { ruleKey } from "../schema/cel/tokens.ts";
import { type ChangedDefault, changedDefaultsIn } from "./defaults.ts";

/** A check of the objects of one listed version against one version of the new CRD. */
export interface VersionCheck {
  readonly version: string;
  /** What the objects were read under. */
  readonly old: Schema;
  readonly next: Schema;
  /** What this schema already prunes is no new problem. */
  readonly prunedTodayBy?: Schema;
  /** False if the schemas show that it prunes nothing new. */
  readonly prunes: boolean;
  readonly findings: readonly Finding[];
  /** Rules that are not findings themselves, but that judge values which the change alters or newly exposes. */
  readonly affectedRules: readonly Finding[];
  readonly changedDefaults: readonly ChangedDefault[];
  /** Whether the version has the status subresource. */
  readonly hasStatus?: boolean;
  /** The finding for pruning that no other finding explains, so that none goes unreported. */
  readonly fallbackFinding: Finding;
  /**
   * False for a version that objects only pass through on their way to or from storage: it prunes, but does not
   * validate.
   */
  readonly validates: boolean;
}

/** By the version that is listed. */
export type VersionChecks = ReadonlyMap<string, readonly VersionCheck[]>;

export function versionChecksOf(live: Crd, next: Crd, findings: readonly Finding[]): VersionChecks {
  const served = servedVersionsOf(live);
  const isPlain = !hasWebhook(live) && !hasWebhook(next);
  const checkFor = (read: Version, to: Version, validates: boolean): VersionCheck => {
    const earlier = versionOf(live, to.name);
    const isSameRole = earlier && to.name !== read.name && !hasWebhook(live) && (earlier.storage || !to.storage);
    const own = findings.filter(({ version }) => version === to.name);
    const check = versionCheckOf(next, read, to, own, validates);
    const prunes = [read, ...(isSameRole ? [earlier] : [])].every((one) =>
      canPrune(pruningSchemaOf(live, one), check.next),
    );
    // A read fills in the defaults of the version that the object is stored in.
    const isStoredAs = to.name === read.name && storedVersionsOf(live).includes(to.name);
    return {
      ...check,
      prunes,
      prunedTodayBy: isSameRole ? pruningSchemaOf(live, earlier) : undefined,
      changedDefaults: isStoredAs ? changedDefaultsIn(schemaOf(read), schemaOf(to)) : [],
      hasStatus: to.subresources?.status !== undefined,
    };
  };
  return new Map(
    served.map((read, index) => {
      const own = versionOf(next, read.name);
      // A read passes through the schema of the stored version, and a write through that of the storage version.
      // A version that goes with its webhook was only ever a view, unless objects are stored in it.
      const wasView = hasWebhook(live) && !storedVersionsOf(live).includes(read.name);
      const storing = hasWebhook(next) || wasView ? [] : [storageVersionOf(next).name, ...storedVersionsOf(live)];
      // With no webhook, a version that is not served yet will show the objects as the others do.
      const unlisted =
        isPlain && index === 0
          ? servedVersionsOf(next).filter(({ name }) => versionOf(live, name)?.served === false)
          : [];
      const names = new Set([...(own ? [own.name] : []), ...unlisted.map(({ name }) => name), ...storing]);
      return [
        read.name,
        [...names].flatMap((name) => {
          const to = versionOf(next, name);
          const earlier = versionOf(live, name);
          const isStored =
            name === storageVersionOf(next).name ||
            (to && earlier && canPrune(pruningSchemaOf(live, earlier), pruningSchemaOf(next, to)));
          const validates = to !== undefined && (to === own || unlisted.includes(to));
          return to && (validates || isStored) ? [checkFor(read, to, validates)] : [];
        }),
      ];
    }),
  );
}

/** Only the checks that can prune a value, without validation. A version that has none left is not listed. */
export function pruningOnly(checks: VersionChecks): VersionChecks {
  return new Map(
    [...checks].flatMap(([listed, all]) => {
      const pruning = all.filter(({ prunes }) => prunes).map((one) => ({ ...one, validates: false }));
      return pruning.length > 0 ? [[listed, pruning] as const] : [];
    }),
  );
}

/** For a CRD that serves no version, and so has no version checks. */
export function canPruneStored(live: Crd, next: Crd): boolean {
  return live.spec.versions
    .filter(({ name }) => storedVersionsOf(live).includes(name))
    .some((stored) =>
      [versionOf(next, stored.name), storageVersionOf(next)].some(
        (to) => to && canPrune(pruningSchemaOf(live, stored), pruningSchemaOf(next, to)),
      ),
    );
}

function pruningSchemaOf({ spec }: Crd, version: Version): Schema {
  return spec.preserveUnknownFields ? preservingAll : schemaOf(version);
}

export function versionCheckOf(
  next: Crd,
  read: Version,
  to: Version,
  findings: readonly Finding[],
  validates: boolean,
): VersionCheck {
  const where = { crd: next.metadata.name, version: to.name };
  const message = `holds what ${read.name} shows and ${to.name} does not keep`;
  return {
    version: to.name,
    old: schemaOf(read),
    next: pruningSchemaOf(next, to),
    prunes: true,
    findings,
    changedDefaults: [],
    affectedRules: validates ? affectedRulesIn(schemaOf(to), [], findings).map((one) => ({ ...one, ...where })) : [],
    fallbackFinding: {
      ...change(read.name === to.name ? "field-removed" : "storage-lossy", message),
      ...where,
      probe: { at: [] },
    },
    validates,
  };
}

/** The unchanged CEL rules whose values change. Each is reported only if an object fails it. */
function affectedRulesIn(
  schema: Schema,
  at: SchemaPath,
  findings: readonly Finding[],
): Omit<Finding, "crd" | "version">[] {
  const leadsTo = (path: SchemaPath, longer: SchemaPath): boolean =>
    path.length <= longer.length &&
    path.every((step, index) => step === longer[index] || step === each || longer[index] === each);
  const near = findings.filter(
    ({ rule, probe }) => probe && rule !== "cosmetic" && (leadsTo(at, probe.at) || leadsTo(probe.at, at)),
  );
  if (near.length === 0) return [];
  // Values that were undeclared, or had another type, have never been validated by these rules.
  const isFirstTime = near.some(
    ({ rule, probe }) =>
      probe &&
      ((rule === "preserve-narrowed" && leadsTo(probe.at, at)) || (rule === "type-changed" && leadsTo(at, probe.at))),
  );
  const changed = new Set(
    near.flatMap(({ probe }) => (probe?.cel?.schema === schema ? [ruleKey(probe.cel.rule)] : [])),
  );
  const own = rulesOf(schema)
    .filter((rule) => !changed.has(ruleKey(rule)))
    .map((rule) =>
      changeAt(at, "cel-changed", `the values under rule ${JSON.stringify(rule.rule)} change`, {
        severity: isFirstTime ? "warn" : "info",
        cel: { rule, schema },
      }),
    );
  return [...own, ...childrenOf(schema).flatMap(([step, child]) => affectedRulesIn(child, [...at, step], near))];
}

/** The stored versions that are at risk but not served, so that their objects cannot be checked. */
export function unservedStoredVersions(live: Crd, next: Crd, findings: readonly Finding[]): Unverified[] {
  const isRisky = (name: string): boolean =>
    findings.some(
      ({ version, severity, probe }) => version === name && !probe?.withProof && isAtLeast(severity, "error"),
    );
  const message = "may hold objects, but is not served, so they cannot be read as they are stored";
  return storedVersionsOf(live)
    .filter((name) => !versionOf(live, name)?.served && isRisky(name))
    .map((version) => unverifiedIn(next.metadata.name, version, message));
}
