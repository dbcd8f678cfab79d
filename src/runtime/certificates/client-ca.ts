import { readFile } from "node:fs/promises";
import { messageOf } from "../../formats/text.ts";
import { certificatesIn } from "../../kube/config/certificate-authorities.ts";
import { asAnchor } from "./anchors.ts";
import { isValidAt, parseCertificate } from "./rotation.ts";

/** The `ca` option of a server that admits the callers of the authorities in `path`, be they roots or intermediates. */
export async function readClientAuthorities(path: string): Promise<string> {
  try {
    const certificates = certificatesIn(await readFile(path, "utf8")).flatMap((pem) => parseCertificate(pem) ?? []);
    // TLS takes a file with no certificate in it without complaint.
    if (certificates.length === 0) throw new Error("it holds none");
    // Node's servers drop `allowPartialTrustChain`. Only a valid certificate is marked, as a mark hides its dates.
    return certificates.map((one) => (isValidAt(one, Date.now()) ? asAnchor(one, "clients") : one.toString())).join("");
  } catch (cause) {
    throw new Error(`--webhook-client-ca: cannot read a PEM certificate from ${path}: ${messageOf(cause)}`, { cause });
  }
}
