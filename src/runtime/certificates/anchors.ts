/** Lets an intermediate authority end a chain, which OpenSSL otherwise allows only of a root. */

import type { X509Certificate } from "node:crypto";

/** OpenSSL's trust settings in DER, as `openssl x509 -addtrust` appends them to a certificate. */
const trustSettings = {
  clients: "300c300a06082b06010505070302",
  "clients and servers": "3016301406082b0601050507030206082b06010505070301",
};

/** The certificate as PEM, marked as trusted. OpenSSL does not check the dates of such an intermediate. */
export function asAnchor(certificate: X509Certificate, trustedFor: keyof typeof trustSettings): string {
  const base64 = Buffer.concat([certificate.raw, Buffer.from(trustSettings[trustedFor], "hex")]).toString("base64");
  const lines = base64.replace(/.{1,64}/g, "$&\n");
  return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines}-----END TRUSTED CERTIFICATE-----\n`;
}
