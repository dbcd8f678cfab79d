import { KeyObject, webcrypto } from "node:crypto";
import { expect, test } from "vitest";
import * as x509 from "../../../formats/x509-library.ts";
import { secretDataOf } from "../../../kube/objects/secret-data.ts";
import { issueAuthority, issueLeaf } from "../../../runtime/certificates/issue.ts";
import { certificateIn } from "./certificate.ts";

const redkey = { namespace: "shop", name: "db" };
const dayMs = 86_400_000;
const validity = (startDays, days) => ({ nowMs: Date.now() + startDays * dayMs, lifetimeMs: days * dayMs });
const authority = await issueAuthority("one", validity(-30, 365));
const filesOf = ({ cert, key }, ca = authority.cert) => ({ "tls.crt": cert, "tls.key": key, "ca.crt": ca });
const leafFor = (hosts, when = validity(0, 1), issuer = authority) => issueLeaf(issuer, { hosts }, when);
const good = filesOf(await leafFor(["db.shop.svc", "*.db.shop.svc", "10.0.0.1"]));
const read = (files, nowMs = Date.now()) => certificateIn("tls", { data: secretDataOf(files) }, redkey, nowMs);

test("a good certificate gives its names and dates", async () => {
  expect(await read(good)).toMatchObject({
    names: ["db.shop.svc", "*.db.shop.svc", "10.0.0.1"],
    authorities: [authority.cert],
  });
});

test.for([
  ["CRLF", (text) => Buffer.from(text.replaceAll("\n", "\r\n"))],
  ["a byte-order mark", (text) => Buffer.from(`\ufeff${text}`)],
  ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
  ["no last newline", (text) => Buffer.from(text.trim())],
  ["text around it", (text) => Buffer.from(`Bag Attributes\n    friendlyName: db\n${text}\n\n`)],
])("files saved with %s read as clean ones do", async ([, save]) => {
  const data = Object.fromEntries(Object.entries(good).map(([key, text]) => [key, save(text).toString("base64")]));
  expect(await certificateIn("tls", { data }, redkey, Date.now())).toEqual(await read(good));
});

test.for([
  ["tls.crt expired at", async () => filesOf(await leafFor(["db"], validity(-2, 1)))],
  ["tls.crt is not valid before", async () => filesOf(await leafFor(["db"], validity(1, 1)))],
  ["tls.key does not belong", async () => ({ ...good, "tls.key": authority.key })],
  ["tls.key is missing, or is not a private key", async () => ({ ...good, "tls.key": "" })],
  ["ca.crt is missing", async () => ({ ...good, "ca.crt": "" })],
  [
    "a certificate in ca.crt is damaged",
    async () => ({ ...good, "ca.crt": authority.cert + authority.cert.replace(/\nMII./, "\nAAAA") }),
  ],
  [
    "would refuse tls.crt (UNABLE_TO_VERIFY_LEAF_SIGNATURE)",
    async () => ({ ...good, "ca.crt": (await issueAuthority("two", validity(0, 1))).cert }),
  ],
  [
    "every authority in ca.crt has expired",
    async () => ({ ...good, "ca.crt": (await issueAuthority("one", validity(-2, 1))).cert }),
  ],
  [
    "would refuse tls.crt (INVALID_PURPOSE)",
    async () => filesOf(await issueLeaf(authority, { user: "a", group: "b" }, validity(0, 1))),
  ],
  ["for none of the Service's names, such as db.shop.svc", async () => filesOf(await leafFor(["db.other.svc"]))],
])("a certificate is refused: %s", async ([message, files]) => {
  expect(await read(await files())).toEqual({
    reason: "InvalidCertificate",
    message: expect.stringContaining(message),
  });
});

test("one that was good is refused once it has expired", async () => {
  const secret = { data: secretDataOf(good) };
  expect(await certificateIn("tls", secret, redkey, Date.now())).toHaveProperty("cert");
  expect(await certificateIn("tls", secret, redkey, Date.now() + 2 * dayMs)).toHaveProperty(
    "reason",
    "InvalidCertificate",
  );
});

test("ca.crt may hold only an intermediate authority", async () => {
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const [root, keys] = await Promise.all(
    [1, 2].map(() => webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"])),
  );
  const certificate = await x509.X509CertificateGenerator.create({
    ...{ subject: "CN=intermediate", issuer: "CN=root", publicKey: keys.publicKey, signingKey: root.privateKey },
    ...{ signingAlgorithm: algorithm, extensions: [new x509.BasicConstraintsExtension(true, 0, true)] },
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });
  const intermediate = { cert: certificate.toString("pem"), key };

  const found = await read(filesOf(await leafFor(["db"], undefined, intermediate), intermediate.cert));

  expect(found.authorities).toEqual([expect.stringContaining("TRUSTED CERTIFICATE")]);
});
