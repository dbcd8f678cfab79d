import { type Crd, hasWebhook, storageOf, storedOf, versionOf } from "../crd.ts";
import { type Finding, isAtLeast, type Unverified } from "../finding.ts";

/** What no list can show. It matters only if there are objects, or if that is not known either. */
export function blindSpotsOf(live: Crd, next: Crd, findings: readonly Finding[]): Unverified[] {
  const at = (version: string, message: string): Unverified => ({
    crd: next.metadata.name,
    version,
    path: "",
    message,
  });
  const isListed = (name: string): boolean => versionOf(live, name)?.served === true;
  const isRisky = (name: string): boolean =>
    findings.some(({ version, severity }) => version === name && isAtLeast(severity, "error"));
  const unconverted = hasWebhook(next)
    ? next.spec.versions.filter(
        ({ name, served, storage }) => (served || (storage && name !== storageOf(live).name)) && !isListed(name),
      )
    : [];
  const isSwitched = hasWebhook(live) !== hasWebhook(next);
  const others = isSwitched
    ? storedOf(live).filter((name) =>
        next.spec.versions.some((one) => (one.served || one.storage) && one.name !== name),
      )
    : [];
  return [
    ...unconverted.map(({ name }) =>
      at(name, "is not served yet, so what the webhook will make of the objects is unknown"),
    ),
    ...storedOf(live)
      .filter((name) => !isListed(name) && isRisky(name))
      .map((name) => at(name, "may hold objects, but is not served, so they cannot be read as they are stored")),
    ...others.map((name) =>
      at(name, "may hold objects, which will be converted to other versions in another way than now"),
    ),
  ];
}
