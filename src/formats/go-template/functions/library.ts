/** The functions that stand for a Go library: encodings, patterns, times, versions and cryptography. */
import type { FunctionTable } from "../function.ts";
import { casingFunctions } from "./casing.ts";
import { deserializationFunctions } from "./deserialization.ts";
import { encodingFunctions } from "./encoding.ts";
import { pathFunctions } from "./paths.ts";
import { randomFunctions, shuffle } from "./random.ts";
import { serializationFunctions } from "./serialization.ts";
import { urlFunctions } from "./urls.ts";
import { wrappingFunctions } from "./wrapping.ts";

export const libraryFunctions: FunctionTable = {
  ...casingFunctions,
  ...deserializationFunctions,
  ...encodingFunctions,
  ...pathFunctions,
  ...serializationFunctions,
  ...urlFunctions,
  ...wrappingFunctions,
  shuffle,
};

/** What Sprig counts as unrepeatable. A patch that is enforced again and again would never settle with these. */
export const volatileFunctions: FunctionTable = { ...randomFunctions };
