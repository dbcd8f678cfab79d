/** Certificates with the fields and extensions that Sprig's have. Signing happens off the event loop. */
import { createHash, createPublicKey, type KeyObject, sign, type X509Certificate } from "node:crypto";
import { promisify } from "node:util";
import { type Bytes, toBuffer } from "../../core/bytes.ts";
import { fault } from "../../core/fault.ts";
import { childrenOf, contentsOf, descend, element, objectId, sequence, tags, toPem } from "./der.ts";

export interface Request {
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

const ids = {
  commonName: "2.5.4.3",
  subjectKeyId: "2.5.29.14",
  keyUsage: "2.5.29.15",
  alternativeNames: "2.5.29.17",
  basicConstraints: "2.5.29.19",
  authorityKeyId: "2.5.29.35",
  extendedKeyUsage: "2.5.29.37",
  serverAuth: "1.3.6.1.5.5.7.3.1",
  clientAuth: "1.3.6.1.5.5.7.3.2",
};

/** By key type or curve. */
const signatures = new Map([
  ["rsa", { hash: "sha256", id: "1.2.840.113549.1.1.11" }],
  ["secp224r1", { hash: "sha256", id: "1.2.840.10045.4.3.2" }],
  ["prime256v1", { hash: "sha256", id: "1.2.840.10045.4.3.2" }],
  ["secp384r1", { hash: "sha384", id: "1.2.840.10045.4.3.3" }],
  ["secp521r1", { hash: "sha512", id: "1.2.840.10045.4.3.4" }],
  ["ed25519", { hash: null, id: "1.3.101.112" }],
]);

function signatureFor(key: KeyObject): { readonly hash: string | null; readonly algorithm: Buffer } {
  const kind = key.asymmetricKeyDetails?.namedCurve ?? key.asymmetricKeyType ?? "";
  const signature = signatures.get(kind);
  if (signature === undefined) throw fault`a certificate needs an RSA, ECDSA or Ed25519 key`;
  return {
    hash: signature.hash,
    algorithm: sequence(objectId(signature.id), ...(kind === "rsa" ? [element(tags.null)] : [])),
  };
}

/** In PEM form. Without an authority, the certificate is signed with its own key. */
export async function issueCertificate(request: Request, key: KeyObject, authority?: Authority): Promise<Bytes> {
  const own = signatureFor(key);
  const { hash, algorithm } = authority === undefined ? own : signatureFor(authority.key);
  if (authority?.certificate.checkPrivateKey(authority.key) === false)
    throw fault`the authority's key does not belong to its certificate`;
  const subject = nameOf(request.commonName);
  const issuer = authority === undefined ? { name: subject, keyId: undefined } : identityOf(authority.certificate);
  const publicInfo = createPublicKey(key).export({ format: "der", type: "spki" });
  const body = sequence(
    element(0xa0, element(tags.integer, Buffer.of(2))),
    // The leading 1 keeps the number positive and its encoding minimal.
    element(tags.integer, Buffer.of(1), request.serial),
    algorithm,
    issuer.name,
    sequence(timeOf(request.notBeforeMs), timeOf(request.notAfterMs)),
    subject,
    publicInfo,
    element(
      0xa3,
      sequence(...extensionsOf(request, publicInfo, issuer.name.equals(subject) ? undefined : issuer.keyId)),
    ),
  );
  const signature = await promisify(sign)(hash, body, authority?.key ?? key);
  return toPem("CERTIFICATE", sequence(body, algorithm, element(tags.bits, Buffer.of(0), signature)));
}

function nameOf(commonName: Bytes): Buffer {
  if (commonName === "") return sequence();
  const tag = /^[A-Za-z\d '()+,./:=?-]*$/.test(commonName) ? tags.printable : tags.utf8;
  return sequence(element(tags.set, sequence(objectId(ids.commonName), element(tag, toBuffer(commonName)))));
}

/** The name is copied byte for byte, because that is how Go matches an issuer. */
function identityOf(certificate: X509Certificate): { readonly name: Buffer; readonly keyId: Buffer | undefined } {
  const fields = childrenOf(descend(certificate.raw, 0)).filter((field) => field[0] !== 0xa0);
  const extensions = fields.filter((field) => field[0] === 0xa3).flatMap((field) => childrenOf(descend(field, 0)));
  const keyId = extensions.find((one) => descend(one, 0).equals(objectId(ids.subjectKeyId)));
  const value = keyId && childrenOf(keyId).at(-1);
  return { name: fields[4] ?? sequence(), keyId: value && contentsOf(contentsOf(value)) };
}

function timeOf(epochMs: number): Buffer {
  const digits = `${new Date(epochMs).toISOString().slice(0, 19).replace(/\D/g, "")}Z`;
  const short = digits >= "1950" && digits < "2050";
  return element(short ? tags.utcTime : tags.generalTime, toBuffer(short ? digits.slice(2) : digits));
}

function extensionsOf(request: Request, publicInfo: Buffer, authorityKeyId: Buffer | undefined): Buffer[] {
  const yes = element(tags.boolean, Buffer.of(0xff));
  const extension = (id: string, critical: boolean, value: Buffer): Buffer =>
    sequence(objectId(id), ...(critical ? [yes] : []), element(tags.octets, value));
  // Digital signature and key encipherment, and for an authority certificate signing, after the count of unused bits.
  const usage = request.isAuthority ? Buffer.of(2, 0b1010_0100) : Buffer.of(5, 0b1010_0000);
  const extensions = [
    extension(ids.keyUsage, true, element(tags.bits, usage)),
    extension(ids.extendedKeyUsage, false, sequence(objectId(ids.serverAuth), objectId(ids.clientAuth))),
    extension(ids.basicConstraints, true, request.isAuthority ? sequence(yes) : sequence()),
  ];
  if (request.isAuthority) {
    const keyId = createHash("sha1")
      .update(contentsOf(descend(publicInfo, 1)).subarray(1))
      .digest();
    extensions.push(extension(ids.subjectKeyId, false, element(tags.octets, keyId)));
  }
  if (authorityKeyId !== undefined)
    extensions.push(extension(ids.authorityKeyId, false, sequence(element(0x80, authorityKeyId))));
  const names = [
    ...request.dnsNames.map((name) => element(0x82, toBuffer(name))),
    ...request.addresses.map((address) => element(0x87, address)),
  ];
  if (names.length > 0)
    extensions.push(extension(ids.alternativeNames, request.commonName === "", sequence(Buffer.concat(names))));
  return extensions;
}
