/** `@hash`. Its results are used in object names, so changing a digest would delete and recreate live objects. */
import { createHash } from "node:crypto";
import { hashText } from "../../../../../formats/hash.ts";
import type { Dialect } from "../../api/dialect.ts";
import { charge } from "../values/context.ts";
import { asValue } from "../values/convert.ts";
import { serialize } from "../values/serialize.ts";
import { type Operators, unary } from "./define.ts";

const escapedByGo = /[<>&\u2028\u2029]/g;
const stepsPerDigest = 32;

const digests: Readonly<Record<Dialect["hash"], (text: string) => string>> = {
  "md5-base36": (text) =>
    BigInt(`0x${createHash("md5").update(text).digest("hex")}`)
      .toString(36)
      .padStart(25, "0")
      .slice(0, 6),
  "sha256-hex": (text) => hashText(text, 16),
};

export const hash: Operators = {
  "@hash": unary(
    asValue,
    (value, { dialect, location }, context) => {
      charge(context, stepsPerDigest, location);
      const text = serialize(value, context, location).replace(escapedByGo, (character) => {
        charge(context, 1, location);
        return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
      });
      return digests[dialect.hash](text);
    },
    "value",
  ),
};
