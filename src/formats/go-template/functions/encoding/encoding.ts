/** Sprig's base64, base32 and checksum functions. */
import { createHash } from "node:crypto";
import type { Bytes } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import type { TemplateFunction } from "../../core/values.ts";
import { decodeBase32, decodeBase64, encodeBase32, encodeBase64 } from "./base64-base32.ts";

/** Sprig does not fail on bad input: the result is Go's error message. */
function decoder(name: string, decode: (text: Bytes) => Bytes | number): TemplateFunction {
  return define([param.string], ([text]) => {
    const result = decode(text);
    return typeof result === "number" ? `illegal ${name} data at input byte ${result}` : result;
  });
}

function digest(algorithm: string): TemplateFunction {
  return define([param.string], ([text]) => createHash(algorithm).update(text, "latin1").digest("hex"));
}

function adler32(bytes: Bytes): number {
  const modulus = 65_521;
  let low = 1;
  let high = 0;
  for (let at = 0; at < bytes.length; at += 1) {
    low = (low + bytes.charCodeAt(at)) % modulus;
    high = (high + low) % modulus;
  }
  return high * 65_536 + low;
}

export const encodingFunctions: FunctionTable = {
  b64enc: define([param.string], ([text]) => encodeBase64(text)),
  b64dec: decoder("base64", decodeBase64),
  b32enc: define([param.string], ([text]) => encodeBase32(text)),
  b32dec: decoder("base32", decodeBase32),
  sha1sum: digest("sha1"),
  sha256sum: digest("sha256"),
  adler32sum: define([param.string], ([text]) => String(adler32(text))),
};
