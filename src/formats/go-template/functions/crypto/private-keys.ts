/** Private keys in the PEM forms that Sprig uses. Node generates them off the event loop. */

import { createPrivateKey, createPublicKey, generateKeyPair, type KeyObject } from "node:crypto";
import { promisify } from "node:util";
import type { Budget } from "../../core/budget.ts";
import type { Bytes } from "../../core/bytes.ts";
import { define, param } from "../../core/define-function.ts";
import { fault } from "../../core/fault.ts";
import type { TemplateFunction } from "../../core/values.ts";
import { childrenOf, contentsOf, descend, element, firstPemBlock, sequence, tags, toPem } from "./der.ts";

const generate = promisify(generateKeyPair);

/** Room for an RSA key of 16,384 bits. A longer one would take minutes to sign with. */
const maxKeyBytes = 16 * 1024;

export async function generateRsaKey(bits: 2048 | 4096, budget: Budget): Promise<KeyObject> {
  budget.step(bits === 2048 ? 40_000 : 200_000);
  return (await generate("rsa", { modulusLength: bits })).privateKey;
}

async function generateKey(kind: Bytes, budget: Budget): Promise<KeyObject | undefined> {
  if (kind === "" || kind === "rsa") return generateRsaKey(4096, budget);
  budget.step(kind === "dsa" ? 200_000 : 1000);
  if (kind === "dsa") return (await generate("dsa", { modulusLength: 2048, divisorLength: 256 })).privateKey;
  if (kind === "ecdsa") return (await generate("ec", { namedCurve: "P-256" })).privateKey;
  return kind === "ed25519" ? (await generate("ed25519")).privateKey : undefined;
}

export function keyToPem(key: KeyObject): Bytes {
  const kind = key.asymmetricKeyType;
  if (kind === "dsa") return toPem("DSA PRIVATE KEY", traditionalDsa(key));
  return key.export({ format: "pem", type: kind === "rsa" ? "pkcs1" : kind === "ec" ? "sec1" : "pkcs8" }).toString();
}

/** Version, p, q, g, y and x in a row, which Node reads but does not write. */
function traditionalDsa(key: KeyObject): Buffer {
  const publicInfo = createPublicKey(key).export({ format: "der", type: "spki" });
  return sequence(
    element(tags.integer, Buffer.of(0)),
    ...childrenOf(descend(publicInfo, 0, 1)),
    contentsOf(descend(publicInfo, 1)).subarray(1),
    contentsOf(descend(key.export({ format: "der", type: "pkcs8" }), 2)),
  );
}

export function keyFromPem(text: Bytes): KeyObject {
  const block = firstPemBlock(text);
  if (block === undefined || !/^(?:RSA |EC |DSA )?PRIVATE KEY$/.test(block.label) || block.pem.length > maxKeyBytes)
    throw fault`the key is not an unencrypted private key in PEM form`;
  try {
    return createPrivateKey({ key: block.pem, passphrase: "" });
  } catch {
    throw fault`the private key is damaged or encrypted`;
  }
}

export const genPrivateKey: TemplateFunction = define([param.string], async ([kind], { budget }) => {
  const key = await generateKey(kind, budget);
  return key === undefined ? `Unknown type ${kind}` : keyToPem(key);
});
