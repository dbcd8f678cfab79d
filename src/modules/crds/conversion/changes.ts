import { type Crd, hasWebhook, versionOf } from "../crd.ts";
import type { Finding } from "../finding.ts";

/** The findings of `diff` after which objects are converted in a way that they are not today. */
export function conversionChangesIn(live: Crd, next: Crd, differences: readonly Finding[]): Finding[] {
  if (next.spec.versions.length === 1 || !(hasWebhook(live) || hasWebhook(next))) return [];
  return differences.filter(
    ({ rule, version }) =>
      rule === "conversion-changed" ||
      rule === "storage-changed" ||
      (rule === "version-added" && versionOf(next, version)?.served),
  );
}
