/** Reads a TLS Secret, and checks that a server could serve its certificate and a client would accept it. */

import { createPrivateKey, type KeyObject, type X509Certificate } from "node:crypto";
import { duplexPair } from "node:stream";
import { connect, createSecureContext, TLSSocket } from "node:tls";
import { decodeText, messageOf } from "../../../formats/text.ts";
import { timestamp } from "../../../formats/time.ts";
import { certificatesIn } from "../../../kube/config/certificate-authorities.ts";
import type { Secret } from "../../../kube/objects/kinds.ts";
import type { ObjectRef } from "../../../kube/objects/object.ts";
import { asAnchor } from "../../../runtime/certificates/anchors.ts";
import { parseCertificate } from "../../../runtime/certificates/rotation.ts";
import type { BlockedReason } from "../api/blocked-error.ts";
import { coveredName } from "../manifests/host-names.ts";
import type { Certificate } from "../manifests/tls-secret.ts";

/** What the official images' OpenSSL demands: no SHA-1, and RSA keys of at least 2,048 bits. */
const ciphers = "DEFAULT@SECLEVEL=2";

const checked = new WeakMap<Secret, Certificate>();

/** `redkey` gives the names that it must cover. No message holds any part of the Secret but a date. */
export async function certificateIn(
  name: string,
  secret: Secret | undefined,
  redkey: ObjectRef,
  nowMs: number,
): Promise<Certificate | BlockedReason> {
  if (secret === undefined)
    return { reason: "SecretNotFound", message: `there is no Secret ${name}, which tls.secretName names` };
  try {
    const certificate = checked.get(secret) ?? (await readCertificate(secret, nowMs));
    checked.set(secret, certificate);
    if (certificate.notAfterMs <= nowMs) throw new Error(`tls.crt expired at ${timestamp(certificate.notAfterMs)}`);
    if (!coveredName(certificate.names, redkey) && !coveredName(certificate.names, redkey, `${redkey.name}-0`))
      throw new Error(`tls.crt is for none of the Service's names, such as ${redkey.name}.${redkey.namespace}.svc`);
    return certificate;
  } catch (error) {
    return { reason: "InvalidCertificate", message: `Secret ${name}: ${messageOf(error)}` };
  }
}

async function readCertificate(secret: Secret, nowMs: number): Promise<Certificate> {
  const chain = certificatesAt(secret, "tls.crt");
  const [leaf] = chain;
  const key = privateKeyIn(secret);
  if (!leaf.checkPrivateKey(key)) throw new Error("tls.key does not belong to the first certificate in tls.crt");
  if (Date.parse(leaf.validFrom) > nowMs)
    throw new Error(`tls.crt is not valid before ${timestamp(Date.parse(leaf.validFrom))}`);
  if (endOf(leaf) <= nowMs) throw new Error(`tls.crt expired at ${timestamp(endOf(leaf))}`);
  const authorities = certificatesAt(secret, "ca.crt").filter((authority) => endOf(authority) > nowMs);
  if (authorities.length === 0) throw new Error("every authority in ca.crt has expired");
  const issuers = authorities.filter((authority) => chain.some((one) => one.checkIssued(authority)));
  const certificate = {
    cert: chain.join(""),
    key: key.export({ type: "pkcs8", format: "pem" }).toString(),
    authorities: authorities.map((one) =>
      one.subject === one.issuer ? `${one}` : asAnchor(one, "clients and servers"),
    ),
    names: [...(leaf.subjectAltName ?? "").matchAll(/(?:^|, )(?:DNS|IP Address):([\w.*-]+)(?=,|$)/g)].map(
      ([, name = ""]) => name.toLowerCase(),
    ),
    notBeforeMs: Date.parse(leaf.validFrom),
    notAfterMs: Math.min(...chain.map(endOf), Math.max(0, ...issuers.map(endOf)) || endOf(leaf)),
    fingerprint: leaf.fingerprint256,
  };
  await tryHandshake(certificate).catch((error: NodeJS.ErrnoException) => {
    throw new Error(`a client that trusts ca.crt would refuse tls.crt (${error.code})`);
  });
  return certificate;
}

function textAt(secret: Secret, key: string): string {
  return decodeText(Buffer.from(secret.data?.[key] ?? "", "base64"), key);
}

function certificatesAt(secret: Secret, key: string): [X509Certificate, ...X509Certificate[]] {
  const all = certificatesIn(textAt(secret, key)).map(parseCertificate);
  const [first, ...rest] = all.filter((one) => one !== undefined);
  if (first === undefined) throw new Error(`${key} is missing, or holds no certificate in PEM`);
  if (all.includes(undefined)) throw new Error(`a certificate in ${key} is damaged`);
  return [first, ...rest];
}

function privateKeyIn(secret: Secret): KeyObject {
  try {
    return createPrivateKey(textAt(secret, "tls.key"));
  } catch {
    throw new Error("tls.key is missing, or is not a private key in PEM without a passphrase");
  }
}

function endOf({ validTo }: X509Certificate): number {
  return Date.parse(validTo);
}

/** In memory, so that OpenSSL itself judges the chain, the key and what the certificate may be used for. */
async function tryHandshake({ cert, key, authorities }: Certificate): Promise<void> {
  const [near, far] = duplexPair();
  const server = new TLSSocket(far, { isServer: true, secureContext: createSecureContext({ cert, key, ciphers }) });
  const client = connect({ socket: near, ca: [...authorities], ciphers, checkServerIdentity: () => undefined });
  try {
    await new Promise((resolve, reject) => {
      server.on("error", reject);
      client.on("error", reject).once("secureConnect", resolve);
    });
  } finally {
    client.destroy();
    server.destroy();
  }
}
