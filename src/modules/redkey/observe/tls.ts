/** Reads what TLS needs: the wanted certificate, and how Keelson itself connects to the servers. */

import { createSecureContext } from "node:tls";
import type { Secret } from "../../../kube/objects/kinds.ts";
import type { Redkey } from "../api/kind.ts";
import { issuerSuffix } from "../api/names.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { coveredName } from "../manifests/host-names.ts";
import type { Certificate, StoredTls } from "../manifests/tls-secret.ts";
import type { TlsTransport, Transport } from "../redis/protocol/socket.ts";
import { certificateIn } from "./certificate.ts";
import type { Objects, Snapshot } from "./observed.ts";

const transportsByRecord = new WeakMap<Certificate, Transport[]>();

export async function observeTls(
  redkey: Redkey,
  spec: RevisionSpec,
  { issuerSecret, tlsSecret }: Objects,
  readSecret: (name: string) => Promise<Secret | undefined>,
): Promise<Pick<Snapshot, "certificate" | "freshPeer">> {
  if (spec.tls === undefined || spec.primaries === 0) return {};
  const { secretName } = spec.tls;
  const secret = secretName ? await readSecret(secretName) : issuerSecret;
  // Keelson's own is issued in steps, and may have no leaf yet.
  if (!secretName && !secret?.data?.["tls.crt"]) return {};
  const name = secretName || `${redkey.metadata.name}${issuerSuffix}`;
  const certificate = await certificateIn(name, secret, redkey.metadata, Date.now());
  return { certificate, freshPeer: tlsSecret || "reason" in certificate ? undefined : await issuePeer() };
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
  wanted: Snapshot["certificate"],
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
  // The servers' own certificate comes second. They still accept it if NAME-tls-conf was deleted and made again.
  const secured =
    transportsByRecord.get(known) ??
    [stored?.peer ?? [], known].flat().map(({ cert, key }) => ({
      secureContext: createSecureContext({ ca: [...known.authorities], cert, key }),
      accepts,
    }));
  if (stored !== undefined) transportsByRecord.set(stored, secured);
  return stored?.isOn && !stored.isSwitching ? secured : ["plain", ...secured];
}
