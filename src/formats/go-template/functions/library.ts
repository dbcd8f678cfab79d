/** The functions that stand for a Go library: encodings, patterns, times, versions and cryptography. */
import type { FunctionTable } from "../function.ts";
import { casingFunctions } from "./casing.ts";
import { certificateFunctions } from "./certificates.ts";
import { deserializationFunctions } from "./deserialization.ts";
import { encodingFunctions } from "./encoding.ts";
import { passwordFunctions } from "./passwords.ts";
import { pathFunctions } from "./paths.ts";
import { randomFunctions, shuffle } from "./random.ts";
import { regexFunctions } from "./regex.ts";
import { semverFunctions } from "./semver.ts";
import { serializationFunctions } from "./serialization.ts";
import { clockFunctions, timeFunctions } from "./time.ts";
import { urlFunctions } from "./urls.ts";
import { wrappingFunctions } from "./wrapping.ts";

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
