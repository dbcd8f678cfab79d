/** Reads what TLS needs: the wanted certificate, and how Keelson itself connects to the servers. */

import { createSecureContext } from "node:tls";
import type { Secret } from "../../../kube/objects/kinds.ts";
import { unlessUnknownFormat } from "../api/blocked-error.ts";
import type { Redkey } from "../api/kind.ts";
import { issuerSuffix } from "../api/names.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { coveredName } from "../manifests/host-names.ts";
import { spareIn } from "../manifests/spare-secret.ts";
import type { Certificate, StoredTls } from "../manifests/tls-secret.ts";
import type { TlsTransport, Transport } from "../redis/protocol/socket.ts";
import { certificateIn } from "./certificate.ts";
import type { Objects, Snapshot } from "./observed.ts";

const transportsByRecord = new WeakMap<Certificate, TlsTransport>();

export async function observeTls(
  redkey: Redkey,
  spec: RevisionSpec,
  { issuerSecret, tlsSecret, spareSecret }: Objects,
  readSecret: (name: string) => Promise<Secret | undefined>,
): Promise<Pick<Snapshot, "certificate" | "freshPeer">> {
  if (spec.tls === undefined || spec.primaries === 0) return {};
  const { secretName } = spec.tls;
  const spare = unlessUnknownFormat(() => spareIn(spareSecret))?.peer;
  const secret = secretName ? await readSecret(secretName) : issuerSecret;
  // Keelson's own is issued in steps, and may have no leaf yet.
  if (!secretName && !secret?.data?.["tls.crt"]) return {};
  const name = secretName || `${redkey.metadata.name}${issuerSuffix}`;
  const certificate = await certificateIn(name, secret, redkey.metadata, Date.now());
  if (tlsSecret !== undefined || "reason" in certificate) return { certificate };
  return { certificate, freshPeer: spare ?? (await issuePeer()) };
}

async function issuePeer(): Promise<StoredTls["peer"]> {
  const { alwaysValid, issueAuthority, issueLeaf } = await import("../../../runtime/certificates/issue.ts");
  // A name of its own, since OpenSSL looks an issuer up by name.
  const authority = await issueAuthority(`keelson-peers-${crypto.randomUUID()}`, alwaysValid);
  return {
    ...(await issueLeaf(authority, { user: "keelson", group: "keelson" }, alwaysValid)),
    authority: authority.cert,
  };
}

/** Once every server has TLS, Keelson never sends a password in plain text. */
export function transportsOf(
  redkey: Redkey,
  stored: StoredTls | undefined,
  { certificate: wanted, freshPeer }: Pick<Snapshot, "certificate" | "freshPeer"> = {},
): Transport[] {
  const known = stored ?? (wanted && !("reason" in wanted) ? wanted : undefined);
  if (known === undefined) return ["plain"];
  const accepts: TlsTransport["accepts"] = (certificate, isVerified) => {
    // The very certificate that Keelson gave out is accepted even once it has expired, or it could not be replaced.
    if ([known.fingerprint, ...(stored?.earlier ?? [])].includes(certificate.fingerprint256)) return true;
    const { name, namespace } = redkey.metadata;
    const hosts = [coveredName(known.names, redkey.metadata), `${name}.${namespace}.svc`];
    return isVerified && hosts.some((host) => host && certificate.checkHost(host));
  };
  const { cert, key } = stored?.peer ?? freshPeer ?? {};
  const secured = transportsByRecord.get(known) ?? {
    secureContext: createSecureContext({ ca: [...known.authorities], cert, key }),
    accepts,
  };
  if (stored !== undefined) transportsByRecord.set(stored, secured);
  return stored?.isOn && !stored.isSwitching ? [secured] : ["plain", secured];
}
