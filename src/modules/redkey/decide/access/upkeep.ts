/** The upkeep of certificates, credentials and addresses. */

import { unlessUnknownFormat } from "../../api/blocked-error.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import { storedPasswords } from "../../manifests/auth-secret.ts";
import { isGenerated, spareIn, spareSecretParts } from "../../manifests/spare-secret.ts";
import { storedTlsIn } from "../../manifests/tls-secret.ts";
import type { Observed } from "../../observe/observed.ts";
import { isExposed } from "../../observe/pod-services.ts";
import { deleteAction } from "../common/decision.ts";
import type { Upkeep } from "../common/upkeep.ts";
import { applySecret } from "../kubernetes/secrets.ts";
import { announceUpkeep } from "./announce.ts";
import { decideAuth } from "./auth.ts";
import { externalUpkeep } from "./external-services.ts";
import { issuerUpkeep } from "./issuer.ts";
import { tlsUpkeep } from "./tls.ts";

/** `isRefused`: the active revision is blocked. */
export function accessUpkeep(observed: Observed, isRefused: boolean): Upkeep[] {
  if (observed.spec.primaries === 0) return [];
  const inForce = { ...observed, spec: specInForce(observed, isRefused) };
  const parts = [issuerUpkeep, tlsUpkeep, spareUpkeep, externalUpkeep, announceUpkeep];
  return parts.flatMap((upkeep) => unlessUnknownFormat(() => upkeep(inForce)) ?? []);
}

/** An edit opens or closes outside access only once it has been accepted, and its passwords and users are in place. */
function specInForce(observed: Observed, isRefused: boolean): RevisionSpec {
  const { spec, previousSpec, isApplied, isPaused, active } = observed;
  if (isApplied || isPaused) return spec;
  if (!isRefused && active.status?.pinned && decideAuth(observed).actions.length === 0) return spec;
  const externalAccess = isExposed(observed) ? (previousSpec?.externalAccess ?? spec.externalAccess) : undefined;
  return { ...(active.status?.pinned ? spec : (previousSpec ?? spec)), externalAccess };
}

/** What a missing Secret had stays in the spare one, from which it is about to be made again. */
function spareUpkeep(observed: Observed): Upkeep {
  const { spec, objects, foreign } = observed;
  const before = spareIn(objects.spareSecret);
  const { current } = storedPasswords(objects);
  const password = objects.secret ? (isGenerated(current) ? current : undefined) : before.password;
  const peer = storedTlsIn(objects.tlsSecret)?.peer ?? (spec.tls && before.peer);
  if (password === undefined && peer === undefined) return { actions: deleteAction(objects.spareSecret) };
  return {
    actions: foreign.spareSecret ? [] : applySecret(observed, "spareSecret", spareSecretParts({ password, peer })),
  };
}
