import { createPrivateKey, KeyObject, randomBytes, type webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "../../formats/x509-library.ts";
import { backdateMs, type KeyPair } from "./rotation.ts";

export interface Validity {
  readonly nowMs: number;
  readonly lifetimeMs: number;
}

/** For a key that is never stored, and so ends with its process. No correction of the clock makes it invalid. */
export const alwaysValid: Validity = { nowMs: backdateMs, lifetimeMs: Date.UTC(9999, 0) };

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

export async function issueAuthority(commonName: string, validity: Validity): Promise<KeyPair> {
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    ...commonFields(validity),
    name: [{ CN: [commonName] }],
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return pairOf(certificate, keys.privateKey);
}

/** A certificate for a server with these host names or addresses, or for a Kubernetes user. */
export async function issueLeaf(
  authority: KeyPair,
  subject: { readonly hosts: readonly string[] } | { readonly user: string; readonly group: string },
  validity: Validity,
): Promise<KeyPair> {
  const keys = await newKeys();
  const issuer = new x509.X509Certificate(authority.cert);
  const der = createPrivateKey(authority.key).export({ type: "pkcs8", format: "der" });
  const names =
    "hosts" in subject ? subject.hosts.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }) as const) : [];
  const usage = "hosts" in subject ? x509.ExtendedKeyUsage.serverAuth : x509.ExtendedKeyUsage.clientAuth;
  const certificate = await x509.X509CertificateGenerator.create({
    ...commonFields(validity),
    subject: "hosts" in subject ? [{ CN: ["keelson"] }] : [{ O: [subject.group] }, { CN: [subject.user] }],
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey: await crypto.subtle.importKey("pkcs8", der, algorithm, false, ["sign"]),
    extensions: [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([usage]),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return pairOf(certificate, keys.privateKey);
}

function newKeys(): Promise<webcrypto.CryptoKeyPair> {
  return crypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
}

function commonFields({ nowMs, lifetimeMs }: Validity): {
  serialNumber: string;
  notBefore: Date;
  notAfter: Date;
  signingAlgorithm: typeof algorithm;
} {
  return {
    // The leading 01 keeps the number positive and its encoding minimal, as Go's parser demands.
    serialNumber: `01${randomBytes(15).toString("hex")}`,
    notBefore: new Date(nowMs - backdateMs),
    notAfter: new Date(nowMs + lifetimeMs),
    signingAlgorithm: algorithm,
  };
}

function pairOf(certificate: x509.X509Certificate, key: webcrypto.CryptoKey): KeyPair {
  const pem = KeyObject.from(key).export({ type: "pkcs8", format: "pem" }).toString();
  return { cert: `${certificate.toString("pem")}\n`, key: pem };
}
