/** Every function that a template can name. */
import { nearest } from "../../text.ts";
import type { Bytes } from "../core/bytes.ts";
import type { FunctionTable } from "../core/define-function.ts";
import { type Fault, fault, shown } from "../core/fault.ts";
import type { Callable } from "../execution/frame.ts";
import { builtinFunctions } from "./builtins.ts";
import { dictFunctions } from "./collections/dicts.ts";
import { listFunctions } from "./collections/lists.ts";
import { comparisonFunctions } from "./comparison.ts";
import { certificateFunctions } from "./crypto/certificates.ts";
import { passwordFunctions } from "./crypto/passwords.ts";
import { randomFunctions, shuffle } from "./crypto/random.ts";
import { defaultAndTypeFunctions } from "./defaults-and-types.ts";
import { deserializationFunctions } from "./encoding/deserialization.ts";
import { encodingFunctions } from "./encoding/encoding.ts";
import { serializationFunctions } from "./encoding/serialization.ts";
import { helmFunctions } from "./helm.ts";
import { floatFunctions } from "./numbers/floats.ts";
import { integerFunctions } from "./numbers/integers.ts";
import { semverFunctions } from "./semver/semver.ts";
import { letterCaseFunctions } from "./strings/letter-case.ts";
import { pathFunctions } from "./strings/paths.ts";
import { regexFunctions } from "./strings/regex.ts";
import { splitAndJoinFunctions } from "./strings/split-and-join.ts";
import { stringFunctions } from "./strings/strings.ts";
import { urlFunctions } from "./strings/urls.ts";
import { wordCaseFunctions } from "./strings/word-case.ts";
import { wrappingFunctions } from "./strings/wrapping.ts";
import { clockFunctions, timeFunctions } from "./time/time.ts";

/** What Sprig counts as unrepeatable. A patch that is enforced again and again would never settle with these. */
export const volatileFunctions: FunctionTable = { ...clockFunctions, ...randomFunctions };

export const functions: ReadonlyMap<Bytes, Callable> = new Map(
  [
    builtinFunctions,
    wordCaseFunctions,
    certificateFunctions,
    comparisonFunctions,
    deserializationFunctions,
    dictFunctions,
    encodingFunctions,
    helmFunctions,
    floatFunctions,
    integerFunctions,
    letterCaseFunctions,
    listFunctions,
    defaultAndTypeFunctions,
    passwordFunctions,
    pathFunctions,
    regexFunctions,
    semverFunctions,
    serializationFunctions,
    splitAndJoinFunctions,
    stringFunctions,
    timeFunctions,
    urlFunctions,
    volatileFunctions,
    wrappingFunctions,
    { shuffle },
  ].flatMap((table) => Object.entries<Callable>(table)),
);

const unsafeFunctions = new Set(["env", "expandenv", "getHostByName"]);

/** Why a template may not use `name`, or `undefined` if it may. */
export function refuseFunction(name: Bytes, allowVolatile: boolean): Fault | undefined {
  if (!allowVolatile && Object.hasOwn(volatileFunctions, name))
    return fault`depends on the clock or on chance. A Patch is rendered again and again, so it would never settle; this function works in the inject annotation`;
  if (functions.has(name)) return undefined;
  if (unsafeFunctions.has(name)) return fault`not offered, as it would expose the operator's environment or network`;
  const suggestion = nearest(name, functions.keys());
  return suggestion === undefined
    ? fault`no such function`
    : fault`no such function; did you mean ${shown(suggestion)}?`;
}
