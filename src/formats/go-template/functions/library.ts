/** The functions that stand for a Go library: encodings, patterns, times, versions and cryptography. */
import type { FunctionTable } from "../core/define-function.ts";
import { certificateFunctions } from "./crypto/certificates.ts";
import { passwordFunctions } from "./crypto/passwords.ts";
import { randomFunctions, shuffle } from "./crypto/random.ts";
import { deserializationFunctions } from "./encoding/deserialization.ts";
import { encodingFunctions } from "./encoding/encoding.ts";
import { serializationFunctions } from "./encoding/serialization.ts";
import { semverFunctions } from "./semver/semver.ts";
import { pathFunctions } from "./strings/paths.ts";
import { regexFunctions } from "./strings/regex.ts";
import { urlFunctions } from "./strings/urls.ts";
import { casingFunctions } from "./strings/word-case.ts";
import { wrappingFunctions } from "./strings/wrapping.ts";
import { clockFunctions, timeFunctions } from "./time/time.ts";

export const libraryFunctions: FunctionTable = {
  ...casingFunctions,
  ...certificateFunctions,
  ...deserializationFunctions,
  ...encodingFunctions,
  ...passwordFunctions,
  ...pathFunctions,
  ...regexFunctions,
  ...semverFunctions,
  ...serializationFunctions,
  ...timeFunctions,
  ...urlFunctions,
  ...wrappingFunctions,
  shuffle,
};

/** What Sprig counts as unrepeatable. A patch that is enforced again and again would never settle with these. */
export const volatileFunctions: FunctionTable = { ...clockFunctions, ...randomFunctions };
