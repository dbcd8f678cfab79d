import { createPrivateKey, createPublicKey, generateKeyPairSync, sign, verify, X509Certificate } from "node:crypto";
import { expect, test } from "vitest";
import { issueAuthority } from "../../../../runtime/certificates/issue.ts";
import type { Json } from "../../../json.ts";
import { parseTemplate } from "../../template.ts";

const nowMs = Date.UTC(2030, 0, 1);

async function render(text: string, dot: Json = {}): Promise<string> {
  return (await parseTemplate(text).render(dot, { nowMs: () => nowMs })).text;
}

async function issue(action: string, dot?: Json) {
  const pem: { Cert: string; Key: string } = JSON.parse(await render(`{{ ${action} | toJson }}`, dot));
  return { pem, certificate: new X509Certificate(pem.Cert), key: createPrivateKey(pem.Key) };
}

const authorityOfDot = "(buildCustomCert (b64enc .Cert) (b64enc .Key))";

test.each([
  ["rsa", "RSA PRIVATE KEY", { modulusLength: 4096 }],
  ["dsa", "DSA PRIVATE KEY", { modulusLength: 2048, divisorLength: 256 }],
  ["ecdsa", "EC PRIVATE KEY", { namedCurve: "prime256v1" }],
  ["ed25519", "PRIVATE KEY", {}],
])("genPrivateKey %s gives a working %s", async (kind, label, details) => {
  const pem = await render(`{{ genPrivateKey "${kind}" }}`);

  const key = createPrivateKey(pem);
  const message = Buffer.from("message");
  expect(pem.split("\n")[0]).toBe(`-----BEGIN ${label}-----`);
  expect(key.asymmetricKeyDetails).toMatchObject(details);
  expect(verify(null, message, createPublicKey(key), sign(null, message, key))).toBe(true);
});

test("the event loop keeps running while a key is generated", async () => {
  let turned = false;
  setImmediate(() => {
    turned = true;
  });

  await render('{{ genCA "ca" 1 }}');

  expect(turned).toBe(true);
});

test.each([
  'genCA "Our CA é" 365',
  'genCAWithKey "Our CA é" 365 (genPrivateKey "ecdsa")',
  'genCAWithKey "Our CA é" 365 (genPrivateKey "ed25519")',
])("%s signs certificates for the given hosts", async (action) => {
  const authority = await issue(action);
  const hosts = '(list "10.0.0.1" "2001:db8::1" "::ffff:10.0.0.2") (list "web.shop" "*.shop")';

  const { certificate, key } = await issue(`genSignedCert "web" ${hosts} 30 ${authorityOfDot}`, authority.pem);

  expect(authority.certificate).toMatchObject({ ca: true, subject: "CN=Our CA é" });
  expect(authority.certificate.verify(authority.certificate.publicKey)).toBe(true);
  expect(certificate.checkIssued(authority.certificate)).toBe(true);
  expect(certificate.verify(authority.certificate.publicKey)).toBe(true);
  expect(certificate.checkPrivateKey(key)).toBe(true);
  expect(certificate).toMatchObject({
    ca: false,
    subject: "CN=web",
    subjectAltName:
      "DNS:web.shop, DNS:*.shop, IP Address:10.0.0.1, IP Address:2001:DB8:0:0:0:0:0:1, IP Address:10.0.0.2",
    validFrom: "Jan  1 00:00:00 2030 GMT",
    validTo: "Jan 31 00:00:00 2030 GMT",
    keyUsage: ["1.3.6.1.5.5.7.3.1", "1.3.6.1.5.5.7.3.2"],
  });
});

test("an authority made elsewhere can sign, and a given key is kept", async () => {
  const { cert, key } = await issueAuthority("elsewhere", { nowMs, lifetimeMs: 1000 });
  const own = await render('{{ genPrivateKey "ecdsa" }}');

  const leaf = await issue(`genSignedCertWithKey "web" nil nil 1 ${authorityOfDot} .own`, {
    Cert: cert,
    Key: key,
    own,
  });

  expect(leaf.certificate.checkIssued(new X509Certificate(cert))).toBe(true);
  expect(leaf.certificate.verify(new X509Certificate(cert).publicKey)).toBe(true);
  expect(leaf.pem.Key).toBe(own);
});

test("a self-signed certificate is no authority, and may outlive 2049", async () => {
  const { certificate } = await issue('genSelfSignedCert "web" nil nil 36500');

  expect(certificate).toMatchObject({ ca: false, issuer: "CN=web", validTo: "Dec  8 00:00:00 2129 GMT" });
  expect(certificate.verify(certificate.publicKey)).toBe(true);
});

test("an authority whose key is not its own cannot sign", async () => {
  const { pem } = await issue('genCAWithKey "ca" 1 (genPrivateKey "ecdsa")');
  const dot = { Cert: pem.Cert, Key: await render('{{ genPrivateKey "ecdsa" }}') };

  await expect(issue(`genSignedCertWithKey "web" nil nil 1 ${authorityOfDot} .Key`, dot)).rejects.toThrow(
    "does not belong",
  );
});

test.each(["secp224r1", "secp384r1", "secp521r1"])("a key on the curve %s can sign", async (namedCurve) => {
  const key = generateKeyPairSync("ec", { namedCurve }).privateKey.export({ format: "pem", type: "sec1" });

  const { certificate } = await issue('genCAWithKey "ca" 1 .key', { key });

  expect(certificate.verify(certificate.publicKey)).toBe(true);
});

test.each(["#00", '"quoted"', "back\\slash"])("the common name %s is taken literally", async (name) => {
  const { certificate } = await issue('genCAWithKey .name 1 (genPrivateKey "ecdsa")', { name });

  expect(certificate.toLegacyObject().subject.CN).toBe(name);
});
