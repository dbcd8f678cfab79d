/**
 * The format of the Secret NAME-tls-conf. The pods mount it in place of the user's Secret, so that only a certificate
 * which Keelson has checked can reach a server, also at a restart.
 */

import { hashJson } from "../../../formats/hash.ts";
import { canonicalJson } from "../../../formats/json.ts";
import type { Labels } from "../../../formats/selector.ts";
import type { Secret } from "../../../kube/objects/kinds.ts";
import { secretDataOf, secretText } from "../../../kube/objects/secret-data.ts";
import type { KeyPair } from "../../../runtime/certificates/rotation.ts";
import { clientPort, tlsFolder } from "../api/names.ts";
import { certificateConfig, protocolConfig } from "../redis-conf/tls.ts";
import { checkFormat, versionAnnotation } from "./auth-secret.ts";

/** A certificate that has passed the checks. */
export interface Certificate extends KeyPair {
  /** Each as PEM. */
  readonly authorities: readonly string[];
  /** Its DNS names and IP addresses. */
  readonly names: readonly string[];
  readonly notBeforeMs: number;
  readonly notAfterMs: number;
  readonly fingerprint: string;
}

export interface StoredTls extends Certificate {
  /**
   * The client certificate of the servers and of Keelson, from an authority of its own. It never expires, so Keelson
   * can always connect to load a renewal, and the user's certificate need not be one for clients.
   */
  readonly peer: KeyPair & { readonly authority: string };
  /** The fingerprints of certificates that a server may still present. */
  readonly earlier: readonly string[];
  /** False while the pods are replaced with ones that mount this Secret, or with ones that do not. */
  readonly isOn: boolean;
  readonly demandsClientCertificates: boolean;
  /** Some servers may not have followed the last change of `isOn`. */
  readonly isSwitching: boolean;
  /** Some servers may not trust the newest authority yet. */
  readonly isAddingAuthority: boolean;
}

const parsed = new WeakMap<Secret, StoredTls>();

/** Throws `BlockedError` for an unknown format. */
export function storedTlsIn(secret: Secret | undefined): StoredTls | undefined {
  if (secret === undefined) return undefined;
  checkFormat(secret);
  const stored = parsed.get(secret) ?? (JSON.parse(secretText(secret, "record.json")) as StoredTls);
  parsed.set(secret, stored);
  return stored;
}

/**
 * The name changes with everything that a server reads. A kubelet swaps all files of a volume at once, so a server that
 * can load this one has the rest too, and would start with them.
 */
export function authoritiesFileOf({ cert, authorities, peer, isOn, demandsClientCertificates }: StoredTls): string {
  return `ca-${hashJson([cert, authorities, peer.cert, isOn, demandsClientCertificates], 16)}.crt`;
}

export function certificateConfigOf(stored: StoredTls): [directive: string, value: string][] {
  return certificateConfig(tlsFolder, authoritiesFileOf(stored), stored.demandsClientCertificates);
}

export function tlsSecretParts(stored: StoredTls): { annotations: Labels; data: Labels } {
  const { cert, key, authorities, peer, isOn } = stored;
  const directives = [...certificateConfigOf(stored), ...protocolConfig(isOn, clientPort)];
  const data = secretDataOf({
    "record.json": canonicalJson(stored),
    "tls.conf": directives.map((pair) => `${pair.join(" ")}\n`).join(""),
    "tls.crt": cert,
    "tls.key": key,
    "peer.crt": peer.cert,
    "peer.key": peer.key,
    // For a redis-cli in the pod.
    "ca.crt": authorities.join(""),
    [authoritiesFileOf(stored)]: [...authorities, peer.authority].join(""),
  });
  return { annotations: { [versionAnnotation]: "1" }, data };
}
