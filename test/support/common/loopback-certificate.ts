import { issueAuthority, issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import type { KeyPair } from "../../../src/runtime/certificates/rotation.ts";

/** A serving certificate for 127.0.0.1, and the certificate of the new authority that signed it. */
export async function loopbackCertificate(authorityName: string): Promise<{ ca: string; pair: KeyPair }> {
  const validity = { nowMs: Date.now(), lifetimeMs: 86_400_000 };
  const authority = await issueAuthority(authorityName, validity);
  return { ca: authority.cert, pair: await issueLeaf(authority, { hosts: ["127.0.0.1"] }, validity) };
}
