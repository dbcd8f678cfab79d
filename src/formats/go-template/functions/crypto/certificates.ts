/** Sprig's functions that generate keys and certificates. */

import { X509Certificate } from "node:crypto";
import { type Bytes, isAscii, isValidUtf8 } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { fault, shown } from "../../core/fault.ts";
import { type CallContext, Opaque, type Slice, typeOf, type Value } from "../../core/values.ts";
import { decodeBase64 } from "../encoding/base64-base32.ts";
import { firstPemBlock } from "./der.ts";
import { parseIpAddress } from "./ip-address.ts";
import { generateRsaKey, genPrivateKey, keyFromPem, keyToPem } from "./private-keys.ts";

/** A certificate and its key, both in PEM form. */
class Certificate extends Opaque {
  readonly type = "sprig.certificate";
  readonly cert: Bytes;
  readonly key: Bytes;

  constructor(cert: Bytes, key: Bytes) {
    super();
    this.cert = cert;
    this.key = key;
  }

  override fields(): ReadonlyMap<string, Value> {
    return new Map([
      ["Cert", this.cert],
      ["Key", this.key],
    ]);
  }
}

function certificateFromPem(text: Bytes): X509Certificate {
  try {
    return new X509Certificate(firstPemBlock(text)?.pem ?? "");
  } catch {
    throw fault`the certificate is not a valid one in PEM form`;
  }
}

interface IssueOptions {
  readonly commonName: Bytes;
  readonly days: number;
  /** An authority has none. */
  readonly hosts?: { readonly addresses: Slice; readonly names: Slice };
  readonly signer?: Certificate;
  /** Without it, a key is generated. */
  readonly key?: Bytes;
}

const signingSteps = 5000;
/** The library encodes hosts slowly and without yielding, so this bounds how long the event loop is blocked. */
const hostSteps = 100;
/** What a Go duration can hold. */
const maxDays = 106_751;

function stringsIn(list: Slice | undefined, what: string, { budget }: CallContext): Bytes[] {
  return (list?.items ?? []).map((item) => {
    if (typeof item !== "string") throw fault`${shown(what)} must be a string, not ${shown(typeOf(item))}`;
    budget.step(hostSteps + item.length);
    if (!isAscii(item)) throw fault`${shown(what)} must be ASCII, and ${item} is not`;
    return item;
  });
}

async function issue(
  { commonName, days, hosts, signer, key }: IssueOptions,
  context: CallContext,
): Promise<Certificate> {
  context.budget.step(signingSteps + commonName.length);
  if (Math.abs(days) > maxDays) throw fault`${days} days is more than ${shown(maxDays)}`;
  if (!isValidUtf8(commonName)) throw fault`the common name is not valid UTF-8`;
  const dnsNames = stringsIn(hosts?.names, "a DNS name", context);
  const addresses = stringsIn(hosts?.addresses, "an IP address", context).map((text) => {
    const address = parseIpAddress(text);
    if (address === undefined) throw fault`${text} is not an IP address`;
    return address;
  });
  const authority = signer && { certificate: certificateFromPem(signer.cert), key: keyFromPem(signer.key) };
  const ownKey = key === undefined ? await generateRsaKey(2048, context.budget) : keyFromPem(key);
  const { issueCertificate } = await import("./x509.ts");
  const notBeforeMs = context.nowMs();
  const validity = { serial: context.randomBytes(16), notBeforeMs, notAfterMs: notBeforeMs + days * 86_400_000 };
  const request = { commonName, addresses, dnsNames, isAuthority: hosts === undefined, ...validity };
  return new Certificate(await issueCertificate(request, ownKey, authority), keyToPem(ownKey));
}

const leaf = [param.string, param.list, param.list, param.int] as const;
const signedLeaf = [...leaf, param.opaque("sprig.certificate", Certificate)] as const;

export const certificateFunctions: FunctionTable = {
  genPrivateKey,
  buildCustomCert: define([param.string, param.string], ([encodedCert, encodedKey]) => {
    const cert = decodeBase64(encodedCert);
    const key = decodeBase64(encodedKey);
    if (typeof cert === "number" || typeof key === "number") throw fault`the certificate and the key must be in base64`;
    certificateFromPem(cert);
    keyFromPem(key);
    return new Certificate(cert, key);
  }),
  genCA: define([param.string, param.int], ([commonName, days], context) => issue({ commonName, days }, context)),
  genCAWithKey: define([param.string, param.int, param.string], ([commonName, days, key], context) =>
    issue({ commonName, days, key }, context),
  ),
  genSelfSignedCert: define(leaf, ([commonName, addresses, names, days], context) =>
    issue({ commonName, days, hosts: { addresses, names } }, context),
  ),
  genSelfSignedCertWithKey: define([...leaf, param.string], ([commonName, addresses, names, days, key], context) =>
    issue({ commonName, days, hosts: { addresses, names }, key }, context),
  ),
  genSignedCert: define(signedLeaf, ([commonName, addresses, names, days, signer], context) =>
    issue({ commonName, days, hosts: { addresses, names }, signer }, context),
  ),
  genSignedCertWithKey: define(
    [...signedLeaf, param.string],
    ([commonName, addresses, names, days, signer, key], context) =>
      issue({ commonName, days, hosts: { addresses, names }, signer, key }, context),
  ),
};
