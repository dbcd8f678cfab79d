/** Decides how CRDs are handed to a Helm release. Only their metadata changes. */

import { type JsonObject, sameJson } from "../../../formats/json.ts";
import { fieldSetOf, leafPathsOf, managedFieldsOf, mergeEntries } from "../../../kube/objects/managed-fields.ts";
import type { LiveCrd } from "../api/crd.ts";
import { helmManager, type Release, releaseMetadataOf, releaseOf } from "../api/helm-ownership.ts";

export type AdoptionStep =
  | { readonly action: "leave-to-helm" | "already-adopted" }
  | {
      readonly action: "adopt";
      /** The merge patch. It fails with a conflict if the CRD has changed since it was read. */
      readonly patch: { readonly metadata: object };
      /** The release that has the CRD now, if that is another. */
      readonly formerRelease: Release | undefined;
    };

/** Throws if any of the CRDs belongs to another release or to OLM. */
export function refuseOwnedByOthers(crds: readonly (LiveCrd | undefined)[], release: Release): void {
  const taken = crds.flatMap((live) => {
    const owner = live && otherOwnerOf(live, release);
    return owner ? [`${live.metadata.name} belongs to ${owner}`] : [];
  });
  if (taken.length > 0) throw new Error(`nothing was adopted: ${taken.join("; ")}. --force takes them all the same`);
}

export function decideAdoption(live: LiveCrd | undefined, release: Release): AdoptionStep {
  if (live === undefined) return { action: "leave-to-helm" };
  const entries = managedFieldsOf(live);
  const specOwners = entries.filter(ownsSpec);
  const isHelms = ({ manager, operation }: JsonObject): boolean => manager === helmManager && operation === "Apply";
  const isInRelease = sameJson(releaseOf(live), release);
  if (isInRelease && specOwners.every(isHelms)) return { action: "already-adopted" };

  const forHelm = entries.filter((entry) => specOwners.includes(entry) || isHelms(entry));
  const others = entries.filter((entry) => !forHelm.includes(entry));
  const managedFields =
    forHelm.length > 0
      ? [{ ...mergeEntries(forHelm), manager: helmManager, operation: "Apply" }, ...others]
      : undefined;
  const metadata = { ...releaseMetadataOf(release), resourceVersion: live.metadata.resourceVersion, managedFields };
  return { action: "adopt", patch: { metadata }, formerRelease: isInRelease ? undefined : releaseOf(live) };
}

export function otherOwnerOf(live: LiveCrd, release: Release): string | undefined {
  const former = releaseOf(live);
  if (former) return sameJson(former, release) ? undefined : `release ${former.namespace}/${former.name}`;
  const keys = Object.keys({ ...live.metadata.labels, ...live.metadata.annotations });
  return keys.some((key) => /^(olm\.|operators\.coreos\.com\/|operatorframework\.io\/)/.test(key)) ? "OLM" : undefined;
}

/** A CA injector must keep its own entry, or Helm's next apply would remove the bundle. */
function ownsSpec(entry: JsonObject): boolean {
  return leafPathsOf(fieldSetOf(entry)).some(
    (path) => path.startsWith(".spec.") && !path.endsWith(".clientConfig.caBundle"),
  );
}
