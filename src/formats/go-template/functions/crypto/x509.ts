/** Issues certificates with the fields and extensions that Sprig's have. Import it lazily, as the library is large. */
import { createPublicKey, type KeyObject, sign, type webcrypto, type X509Certificate } from "node:crypto";
import { promisify } from "node:util";
import * as x509 from "../../../x509-library.ts";
import { type Bytes, decodeUtf8, toBuffer } from "../../core/bytes.ts";
import { fault } from "../../core/fault.ts";
import { element, sequence, tags } from "./der.ts";

export interface CertificateRequest {
  readonly commonName: Bytes;
  readonly addresses: readonly Uint8Array[];
  readonly dnsNames: readonly Bytes[];
  readonly isAuthority: boolean;
  readonly serial: Uint8Array;
  readonly notBeforeMs: number;
  readonly notAfterMs: number;
}

export interface Authority {
  readonly certificate: X509Certificate;
  readonly key: KeyObject;
}

interface SigningAlgorithm {
  readonly name: string;
  readonly namedCurve?: string;
  readonly hash?: string;
}

/** By Node's name for the key type or the curve. */
const signingAlgorithms = new Map<string | undefined, SigningAlgorithm>([
  ["rsa", { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" }],
  ["secp224r1", { name: "ECDSA", namedCurve: "P-224", hash: "SHA-256" }],
  ["prime256v1", { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" }],
  ["secp384r1", { name: "ECDSA", namedCurve: "P-384", hash: "SHA-384" }],
  ["secp521r1", { name: "ECDSA", namedCurve: "P-521", hash: "SHA-512" }],
  ["ed25519", { name: "Ed25519" }],
]);
x509.AsnEcSignatureFormatter.namedCurveSize.set("P-224", 28);

const subjectAltNameId = "2.5.29.17";

/** In PEM form. Without an authority, the certificate is signed with its own key. */
export async function issueCertificate(
  request: CertificateRequest,
  key: KeyObject,
  authority?: Authority,
): Promise<Bytes> {
  const ownAlgorithm = signingAlgorithmOf(key);
  const algorithm = authority === undefined ? ownAlgorithm : signingAlgorithmOf(authority.key);
  if (authority?.certificate.checkPrivateKey(authority.key) === false)
    throw fault`the authority's key does not belong to its certificate`;
  const subject = subjectOf(request.commonName);
  const issuer = authority && new x509.X509Certificate(authority.certificate.raw);
  const publicKey = new x509.PublicKey(createPublicKey(key).export({ format: "der", type: "spki" }));
  const certificate = await x509.X509CertificateGenerator.create(
    {
      // The leading 01 keeps the number positive and its encoding minimal.
      serialNumber: `01${Buffer.from(request.serial).toString("hex")}`,
      subject,
      issuer: issuer?.subjectName ?? subject,
      notBefore: validityDate(request.notBeforeMs),
      notAfter: validityDate(request.notAfterMs),
      publicKey,
      signingKey: { algorithm } as webcrypto.CryptoKey,
      extensions: await extensionsOf(request, publicKey, authorityKeyIdOf(issuer, subject)),
    },
    signerWith(authority?.key ?? key, algorithm),
  );
  return `${certificate.toString("pem")}\n`;
}

function signingAlgorithmOf(key: KeyObject): SigningAlgorithm {
  const algorithm = signingAlgorithms.get(key.asymmetricKeyDetails?.namedCurve ?? key.asymmetricKeyType);
  if (algorithm === undefined) throw fault`a certificate needs an RSA, ECDSA or Ed25519 key`;
  return algorithm;
}

type CryptoProvider = NonNullable<Parameters<typeof x509.X509CertificateGenerator.create>[1]>;

/** Stands in for WebCrypto, which lacks the curve P-224 that Go has. Node signs off the event loop. */
function signerWith(key: KeyObject, { hash }: SigningAlgorithm): CryptoProvider {
  const signData = (_algorithm: unknown, _key: unknown, data: ArrayBuffer): Promise<Buffer> =>
    promisify(sign)(hash, Buffer.from(data), { key, dsaEncoding: "ieee-p1363" });
  return { subtle: { sign: signData } } as unknown as CryptoProvider;
}

/** The string type is given, because the library would otherwise interpret quotes, backslashes and a leading `#`. */
function subjectOf(commonName: Bytes): x509.Name {
  const text = decodeUtf8(commonName);
  const value = x509.Name.isPrintableString(text) ? { printableString: text } : { utf8String: text };
  return new x509.Name(text === "" ? [] : [{ CN: [value] }]);
}

/** Go leaves the identifier out if the issuer has the same name as the subject. */
function authorityKeyIdOf(issuer: x509.X509Certificate | undefined, subject: x509.Name): string | undefined {
  if (!issuer || Buffer.from(issuer.subjectName.toArrayBuffer()).equals(Buffer.from(subject.toArrayBuffer())))
    return undefined;
  return issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
}

/** In whole seconds. The library cannot write a time before 1950, which only a negative lifetime gives. */
function validityDate(epochMs: number): Date {
  return new Date(Math.max(Math.floor(epochMs / 1000) * 1000, Date.UTC(1950, 0)));
}

async function extensionsOf(
  { commonName, addresses, dnsNames, isAuthority }: CertificateRequest,
  publicKey: x509.PublicKey,
  authorityKeyId: string | undefined,
): Promise<x509.Extension[]> {
  const { digitalSignature, keyEncipherment, keyCertSign } = x509.KeyUsageFlags;
  // A template may give thousands of hosts, and the library encodes them several times more slowly.
  const names = [
    ...dnsNames.map((name) => element(tags.dnsName, toBuffer(name))),
    ...addresses.map((address) => element(tags.ipAddress, address)),
  ];
  return [
    new x509.KeyUsagesExtension(digitalSignature | keyEncipherment | (isAuthority ? keyCertSign : 0), true),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
    new x509.BasicConstraintsExtension(isAuthority, undefined, true),
    ...(isAuthority ? [await x509.SubjectKeyIdentifierExtension.create(publicKey)] : []),
    ...(authorityKeyId === undefined ? [] : [new x509.AuthorityKeyIdentifierExtension(authorityKeyId)]),
    ...(names.length > 0
      ? [new x509.Extension(subjectAltNameId, commonName === "", Uint8Array.from(sequence(Buffer.concat(names))))]
      : []),
  ];
}
