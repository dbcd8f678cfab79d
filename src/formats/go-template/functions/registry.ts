/** Every function that a template can name. */
import { nearest } from "../../text.ts";
import type { Bytes } from "../core/bytes.ts";
import { type Fault, fault, shown } from "../core/fault.ts";
import type { Callable } from "../execution/frame.ts";
import { builtinFunctions } from "./builtins.ts";
import { dictFunctions } from "./collections/dicts.ts";
import { listFunctions } from "./collections/lists.ts";
import { comparisonFunctions } from "./comparison.ts";
import { logicFunctions } from "./defaults-and-types.ts";
import { engineFunctions } from "./helm.ts";
import { libraryFunctions, volatileFunctions } from "./library.ts";
import { fractionFunctions } from "./numbers/floats.ts";
import { integerFunctions } from "./numbers/integers.ts";
import { letterCaseFunctions } from "./strings/letter-case.ts";
import { splittingFunctions } from "./strings/split-and-join.ts";
import { textFunctions } from "./strings/strings.ts";

export const functions: ReadonlyMap<Bytes, Callable> = new Map(
  [
    builtinFunctions,
    comparisonFunctions,
    dictFunctions,
    engineFunctions,
    fractionFunctions,
    integerFunctions,
    letterCaseFunctions,
    libraryFunctions,
    listFunctions,
    logicFunctions,
    splittingFunctions,
    textFunctions,
    volatileFunctions,
  ].flatMap((table) => Object.entries<Callable>(table)),
);

const withheld = new Set(["env", "expandenv", "getHostByName"]);

/** Why a template may not use `name`, or `undefined` if it may. */
export function refuseFunction(name: Bytes, allowVolatile: boolean): Fault | undefined {
  if (!allowVolatile && Object.hasOwn(volatileFunctions, name))
    return fault`depends on the clock or on chance. A Patch is rendered again and again, so it would never settle; this function works in the inject annotation`;
  if (functions.has(name)) return undefined;
  if (withheld.has(name)) return fault`not offered, as it would expose the operator's environment or network`;
  const suggestion = nearest(name, functions.keys());
  return suggestion === undefined
    ? fault`no such function`
    : fault`no such function; did you mean ${shown(suggestion)}?`;
}
