import { type Crd, hasWebhook, storedVersionsOf, versionOf } from "../api/crd.ts";
import type { Finding } from "../api/finding.ts";

/** The findings of `diff` after which objects are converted in a way that they are not today. */
export function conversionChangesIn(live: Crd, next: Crd, differences: readonly Finding[]): Finding[] {
  if (next.spec.versions.length === 1) return [];
  const isConverted = hasWebhook(live) || hasWebhook(next);
  return differences.filter(({ rule, version }) => {
    // Every read and write of what is stored in it then goes through another version.
    if (rule === "version-removed")
      return storedVersionsOf(live).includes(version) && versionOf(next, version) !== undefined;
    if (rule === "version-added") return isConverted && versionOf(next, version)?.served;
    return isConverted && (rule === "conversion-changed" || rule === "storage-changed");
  });
}
