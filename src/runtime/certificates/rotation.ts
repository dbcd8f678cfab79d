import { createPrivateKey, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { certificatesIn } from "../../kube/config/certificate-authorities.ts";

/** A certificate and its private key, as PEM. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

/** A certificate starts this much early, for peers whose clocks are behind. */
export const backdateMs = 300_000;

/** What the Secret holds. A pair that does not parse, or whose halves do not match, is absent. */
export interface Keyring {
  readonly leaf?: KeyPair;
  /** The newest authority. The leaf may still be from the one before. */
  readonly authority?: KeyPair;
  /** Every authority that callers should trust. */
  readonly bundle: string;
  /** Since when every webhook configuration has been seen to carry `bundle`. */
  readonly publishedMs?: number;
}

export type RotationStep = "issueAuthority" | "issueLeaf" | "notePublished" | "keep";

export interface RotationState {
  readonly keyring: Keyring;
  readonly hosts: readonly string[];
  /** Every configuration carries the bundle now. */
  readonly published: boolean;
  /** By the API server's clock, which is the one that judges the certificate. */
  readonly nowMs: number;
  /** How long API servers are given to notice a new bundle. */
  readonly settleMs: number;
}

/** The next change to the Secret. A working leaf is only ever replaced by one whose authority callers already trust. */
export function nextRotationStep({ keyring, hosts, published, nowMs, settleMs }: RotationState): RotationStep {
  if (keyring.authority === undefined || !canSign(keyring.authority)) return "issueAuthority";
  const authority = new X509Certificate(keyring.authority.cert);
  if (!isValidAt(authority, nowMs)) return "issueAuthority";
  if (keyring.leaf === undefined) return "issueLeaf";
  const leaf = new X509Certificate(keyring.leaf.cert);
  const covers = hosts.every((host) => (isIP(host) ? leaf.checkIP(host) : leaf.checkHost(host)) !== undefined);
  const fromNewest = leaf.verify(authority.publicKey);
  if (isDue(authority, nowMs) && fromNewest) return "issueAuthority";
  if (!isValidAt(leaf, nowMs)) return "issueLeaf";
  if (fromNewest) return isDue(leaf, nowMs) || !covers ? "issueLeaf" : "keep";
  // Callers who have this bundle refuse the leaf, so waiting would only prolong the failure.
  if (!signersOf(keyring).some((pem) => isValidAt(new X509Certificate(pem), nowMs))) return "issueLeaf";
  if (!published) return "keep";
  if (keyring.publishedMs === undefined || keyring.publishedMs > nowMs) return "notePublished";
  return nowMs - keyring.publishedMs >= settleMs ? "issueLeaf" : "keep";
}

/** The bundle once `added` joins it: of the old authorities, only the one that signed the leaf in use stays. */
export function bundleWith(added: KeyPair, keyring: Keyring): string {
  return [added.cert, ...signersOf(keyring).map((pem) => `${pem}\n`)].join("");
}

/** The authorities in the bundle that signed the leaf. */
function signersOf({ bundle, leaf }: Keyring): string[] {
  const signed = (pem: string): boolean => {
    const authority = parseCertificate(pem);
    return leaf !== undefined && authority !== undefined && new X509Certificate(leaf.cert).verify(authority.publicKey);
  };
  return certificatesIn(bundle).filter(signed);
}

/** The pair of `key` and the first certificate of `pem`, if they belong together. */
export function pairFrom(pem: string, key: string): KeyPair | undefined {
  try {
    return parseCertificate(pem)?.checkPrivateKey(createPrivateKey(key)) ? { cert: pem, key } : undefined;
  } catch {
    return undefined;
  }
}

export function parseCertificate(pem: string): X509Certificate | undefined {
  try {
    return new X509Certificate(pem);
  } catch {
    return undefined;
  }
}

/** Another tool may have left an authority in the Secret, with a type of key that we do not sign with. */
function canSign({ key }: KeyPair): boolean {
  return createPrivateKey(key).asymmetricKeyDetails?.namedCurve === "prime256v1";
}

export function isValidAt({ validFrom, validTo }: X509Certificate, nowMs: number): boolean {
  return Date.parse(validFrom) <= nowMs && nowMs < Date.parse(validTo);
}

/** Two thirds of its life have passed. */
export function isDue(certificate: X509Certificate, nowMs: number): boolean {
  const issuedMs = Date.parse(certificate.validFrom) + backdateMs;
  return nowMs >= issuedMs + ((Date.parse(certificate.validTo) - issuedMs) * 2) / 3;
}
