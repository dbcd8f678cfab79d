/** Certificates for a Redkey, as a team's own authority would issue them. */

import type { ObjectRef } from "../../../src/kube/objects/object.ts";
import { issueAuthority, issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import type { KeyPair } from "../../../src/runtime/certificates/rotation.ts";

const dayMs = 86_400_000;

export interface TlsFiles {
  readonly "tls.crt": string;
  readonly "tls.key": string;
  readonly "ca.crt": string;
}

export function newAuthority(): Promise<KeyPair> {
  return issueAuthority(`test-${crypto.randomUUID()}`, { nowMs: Date.now() - 30 * dayMs, lifetimeMs: 365 * dayMs });
}

/** For servers only, and for the Service's full name and those under it, unless `hosts` says otherwise. */
export async function serverFiles(
  authority: KeyPair,
  { name, namespace }: ObjectRef,
  {
    hosts = ["", "*."].map((pod) => `${pod}${name}.${namespace}.svc.cluster.local`),
    startMs = Date.now(),
    lifetimeMs = dayMs,
  } = {},
): Promise<TlsFiles> {
  const { cert, key } = await issueLeaf(authority, { hosts }, { nowMs: startMs, lifetimeMs });
  return { "tls.crt": cert, "tls.key": key, "ca.crt": authority.cert };
}

export function clientPair(authority: KeyPair): Promise<KeyPair> {
  return issueLeaf(authority, { user: "app", group: "apps" }, { nowMs: Date.now(), lifetimeMs: dayMs });
}
