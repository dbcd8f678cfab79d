/** Which features a spec turns on. */

import type { RevisionSpec } from "./schema.ts";

/** False for a standalone server and for `mode: replication`, where one pod takes all writes. */
export function isSharded({ mode = "cluster" }: Pick<RevisionSpec, "mode">): boolean {
  return mode === "cluster";
}

export function isSelfIssued({ tls }: RevisionSpec): boolean {
  return tls !== undefined && !tls.secretName;
}

/** Whether Keelson chooses the addresses to which the servers redirect clients. */
export function announcesAddresses(spec: Pick<RevisionSpec, "mode" | "tls" | "externalAccess">): boolean {
  return isSharded(spec) && (spec.tls !== undefined || spec.externalAccess !== undefined);
}

/** With `externalAccess` and only `users`, the default user gets a password that Keelson generates. */
export function requiresPassword({ auth, externalAccess }: RevisionSpec): boolean {
  return Boolean(auth?.secret) || externalAccess !== undefined;
}
