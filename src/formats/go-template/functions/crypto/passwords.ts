/** Sprig's functions that hash, derive and encrypt with a password. */

import { createCipheriv, createDecipheriv, createHmac, scrypt } from "node:crypto";
import { type Bytes, decodeUtf8, fromBuffer, isValidUtf8, toBuffer } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { fault } from "../../core/fault.ts";
import type { CallContext } from "../../core/values.ts";
import { decodeBase64 } from "../encoding/base64-base32.ts";

const bcryptSteps = 40_000;
const scryptSteps = 100_000;

/** `bcryptjs` holds the event loop for up to 100 ms at a time, so only one hash runs at a time. */
let bcryptQueue: Promise<unknown> = Promise.resolve();

async function bcrypt(password: Bytes, { budget, randomBytes, signal }: CallContext): Promise<Bytes> {
  if (password.length > 72) return "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes";
  if (!isValidUtf8(password)) throw fault`the password is not valid UTF-8`;
  budget.step(bcryptSteps);
  const hashed = bcryptQueue.then(async () => {
    signal?.throwIfAborted();
    const { encodeBase64, hash } = await import("bcryptjs");
    return hash(decodeUtf8(password), `$2a$10$${encodeBase64(randomBytes(16), 16)}`);
  });
  bcryptQueue = hashed.then(ignore, ignore);
  return hashed;
}

function ignore(): void {}

// The scope and these tables are fixed by the Master Password algorithm.
const scope = "com.lyndir.masterpassword";
const longSyllables = ["vvv", "cvv", "vcv", "vvc", "ccv", "vcc", "cvc"];
const passwordTemplates = new Map([
  ["maximum", [`ano${"x".repeat(17)}`, `a${"x".repeat(17)}no`]],
  [
    "long",
    longSyllables.flatMap((ends) =>
      [0, 1, 2].map((at) => [...ends].map((end, index) => `Cvc${end}${index === at ? "no" : ""}`).join("")),
    ),
  ],
  ["medium", ["CvcnoCvc", "CvcCvcno"]],
  ["short", ["Cvcn"]],
  ["basic", ["aaanaaan", "aannaaan", "aaannaaa"]],
  ["pin", ["nnnn"]],
]);
const consonants = "bcdfghjklmnpqrstvwxyz";
const letters = `AEIOUaeiou${consonants.toUpperCase()}${consonants}`;
const alphabets: Readonly<Record<string, string>> = {
  C: consonants.toUpperCase(),
  c: consonants,
  v: "aeiou",
  a: letters,
  n: "0123456789",
  o: "@&%?,=[]_:-+*$#!'^~;()/.",
  x: `${letters}0123456789!@#$%^&*()`,
};

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function scoped(name: Bytes): Buffer {
  return Buffer.concat([toBuffer(scope), uint32(name.length), toBuffer(name)]);
}

const derivePassword = define(
  [param.uint32, param.string, param.string, param.string, param.string],
  async ([counter, kind, password, user, site], { budget }) => {
    const choices = passwordTemplates.get(kind);
    if (choices === undefined) return `cannot find password template ${kind}`;
    budget.step(scryptSteps);
    const key = await new Promise<Buffer>((resolve, reject) => {
      const cost = { N: 32_768, r: 8, p: 2, maxmem: 64 * 1024 * 1024 };
      scrypt(toBuffer(password), scoped(user), 64, cost, (error, derived) =>
        error ? reject(error) : resolve(derived),
      );
    });
    const seed = createHmac("sha256", key).update(scoped(site)).update(uint32(counter)).digest();
    const pick = (from: ArrayLike<string>, at: number): string => from[seed.readUInt8(at) % from.length] ?? "";
    return [...pick(choices, 0)].map((symbol, index) => pick(alphabets[symbol] ?? "", index + 1)).join("");
  },
);

const blockBytes = 16;

/** Sprig derives nothing: the key is the password, cut or padded with zeros. */
function aesKey(password: Bytes): Buffer {
  return toBuffer(password.slice(0, 32).padEnd(32, "\0"));
}

const encryptAES = define([param.string, param.string], ([password, text], { randomBytes }) => {
  if (text === "") return "";
  const vector = randomBytes(blockBytes);
  const cipher = createCipheriv("aes-256-cbc", aesKey(password), vector);
  return Buffer.concat([vector, cipher.update(toBuffer(text)), cipher.final()]).toString("base64");
});

const decryptAES = define([param.string, param.string], ([password, encoded]) => {
  if (encoded === "") return "";
  const encrypted = decodeBase64(encoded);
  if (typeof encrypted === "number" || encrypted.length < 2 * blockBytes || encrypted.length % blockBytes !== 0)
    throw fault`the text is not a result of encryptAES`;
  // Sprig trusts the last byte and checks no other padding, so a wrong password may give nonsense instead of an error.
  const decipher = createDecipheriv(
    "aes-256-cbc",
    aesKey(password),
    toBuffer(encrypted.slice(0, blockBytes)),
  ).setAutoPadding(false);
  const padded = Buffer.concat([decipher.update(toBuffer(encrypted.slice(blockBytes))), decipher.final()]);
  const length = padded.length - padded.readUInt8(padded.length - 1);
  if (length < 0) throw fault`the password is wrong`;
  return fromBuffer(padded.subarray(0, length));
});

export const passwordFunctions: FunctionTable = {
  bcrypt: define([param.string], ([password], context) => bcrypt(password, context)),
  htpasswd: define([param.string, param.string], async ([user, password], context) =>
    user.includes(":") ? `invalid username: ${user}` : `${user}:${await bcrypt(password, context)}`,
  ),
  derivePassword,
  encryptAES,
  decryptAES,
};
