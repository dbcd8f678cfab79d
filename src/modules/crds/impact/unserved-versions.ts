import { type Crd, storedOf, versionOf } from "../api/crd.ts";
import { type Finding, isAtLeast, type Unverified } from "../api/finding.ts";

/** What no list can show. It matters only if there are objects, or if that is not known either. */
export function blindSpotsOf(live: Crd, next: Crd, findings: readonly Finding[]): Unverified[] {
  const isRisky = (name: string): boolean =>
    findings.some(({ version, severity, probe }) => version === name && !probe?.proved && isAtLeast(severity, "error"));
  return storedOf(live)
    .filter((name) => !versionOf(live, name)?.served && isRisky(name))
    .map((version) => ({
      crd: next.metadata.name,
      version,
      path: "",
      message: "may hold objects, but is not served, so they cannot be read as they are stored",
    }));
}
