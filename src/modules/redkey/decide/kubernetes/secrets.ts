/** Writes Keelson's own Secrets, and has the kubelets refresh those that pods mount. */

import { hashJson } from "../../../../formats/hash.ts";
import { covers, type Json, sameJson } from "../../../../formats/json.ts";
import type { Labels } from "../../../../formats/selector.ts";
import { filesAnnotation, hashAnnotation } from "../../api/names.ts";
import { metadataOf } from "../../manifests/manifests.ts";
import { objectKinds } from "../../observe/objects.ts";
import type { Observed } from "../../observe/observed.ts";
import { type Action, patchMetadataAction } from "../common/decision.ts";
import { isAsLastApplied } from "./apply.ts";

export function applySecret(
  observed: Observed,
  key: "secret" | "tlsSecret" | "spareSecret",
  { annotations, data }: { readonly annotations: Labels; readonly data: Labels },
): Action[] {
  const { redkey, spec, objects } = observed;
  const live = objects[key];
  const base = metadataOf(redkey, spec, `${redkey.metadata.name}${objectKinds[key].suffix}`);
  const ownMetadata = { labels: base.labels, annotations: { ...base.annotations, ...annotations } };
  // The hash reveals a removed label. It leaves the data out, so that no password can be guessed from it.
  const metadata = {
    ...base,
    annotations: { ...ownMetadata.annotations, [hashAnnotation]: hashJson(ownMetadata, 16) },
  };
  const manifest = { apiVersion: "v1", kind: "Secret", metadata, data };
  const isAsWanted = sameJson(live?.data, data) && covers(live?.metadata as unknown as Json, metadata);
  return isAsWanted || isAsLastApplied(observed, manifest, live) ? [] : [{ do: "apply", key, manifest, live }];
}

/** A kubelet otherwise takes a minute or more, in which a container would restart with the earlier users or certificate. */
export function refreshMounts({ spec, objects, pods }: Observed): Action[] {
  const { secret, tlsSecret, configMap } = objects;
  const isNeeded = tlsSecret || secret?.data?.users || spec.externalAccess || spec.mode === "replication";
  const versions = [secret, tlsSecret, configMap].map((object) => object?.metadata.resourceVersion).join(" ");
  return pods
    .filter(
      ({ isDeleted, object }) => isNeeded && !isDeleted && object.metadata.annotations?.[filesAnnotation] !== versions,
    )
    .map(({ object }) => patchMetadataAction(object, { annotations: { [filesAnnotation]: versions } }));
}
