import type { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { messageOf } from "../../formats/text.ts";
import { certificatesIn } from "../../kube/config/certificate-authorities.ts";
import { isValidAt, parseCertificate } from "./rotation.ts";

/** OpenSSL's trust settings in DER, as `openssl x509 -addtrust clientAuth` appends them to a certificate. */
const trustedForClients = Buffer.from("300c300a06082b06010505070302", "hex");

/** The `ca` option of a server that admits the callers of the authorities in `path`, be they roots or intermediates. */
export async function readClientAuthorities(path: string): Promise<string> {
  try {
    const certificates = certificatesIn(await readFile(path, "utf8")).flatMap((pem) => parseCertificate(pem) ?? []);
    // TLS takes a file with no certificate in it without complaint.
    if (certificates.length === 0) throw new Error("it holds none");
    return certificates.map((certificate) => asAnchor(certificate, Date.now())).join("");
  } catch (cause) {
    throw new Error(`--webhook-client-ca: cannot read a PEM certificate from ${path}: ${messageOf(cause)}`, { cause });
  }
}

/**
 * Node's servers drop `allowPartialTrustChain`, but a chain may also end at a certificate that is marked as trusted.
 * OpenSSL does not check the dates of such an intermediate, so only a valid one is marked.
 */
function asAnchor(certificate: X509Certificate, nowMs: number): string {
  if (!isValidAt(certificate, nowMs)) return certificate.toString();
  const base64 = Buffer.concat([certificate.raw, trustedForClients]).toString("base64");
  const lines = base64.replace(/.{1,64}/g, "$&\n");
  return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines}-----END TRUSTED CERTIFICATE-----\n`;
}
