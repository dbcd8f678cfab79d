import "reflect-metadata";
import { KeyObject, type webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";
import type { KeyPair } from "../../../src/runtime/certificates/rotation.ts";

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** A root and two intermediate authorities that it signed, as on RKE2. The intermediates end at `endMs`. */
export async function authorityChain(
  endMs = Date.now() + 3_600_000,
): Promise<Record<"root" | "intermediate" | "sibling", KeyPair>> {
  const newKeys = (): Promise<webcrypto.CryptoKeyPair> => crypto.subtle.generateKey(algorithm, true, ["sign"]);
  const rootKeys = await newKeys();
  const issue = async (name: string, keys: typeof rootKeys, notAfterMs: number): Promise<KeyPair> => {
    const certificate = await x509.X509CertificateGenerator.create({
      subject: `CN=${name}`,
      issuer: "CN=root",
      notBefore: new Date(Date.now() - 86_400_000),
      notAfter: new Date(notAfterMs),
      signingAlgorithm: algorithm,
      publicKey: keys.publicKey,
      signingKey: rootKeys.privateKey,
      extensions: [
        new x509.BasicConstraintsExtension(true, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
        await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
      ],
    });
    const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString();
    return { cert: `${certificate.toString("pem")}\n`, key };
  };
  return {
    root: await issue("root", rootKeys, Date.now() + 3_600_000),
    intermediate: await issue("intermediate", await newKeys(), endMs),
    sibling: await issue("sibling", await newKeys(), endMs),
  };
}
