/** Every function that a template can name. */
import { nearest } from "../../text.ts";
import type { Bytes } from "../bytes.ts";
import type { Callable } from "../execution/frame.ts";
import { type Fault, fault, shown } from "../fault.ts";
import { builtinFunctions } from "./builtins.ts";
import { comparisonFunctions } from "./comparison.ts";
import { dictFunctions } from "./dicts.ts";
import { engineFunctions } from "./engine.ts";
import { fractionFunctions } from "./fractions.ts";
import { integerFunctions } from "./integers.ts";
import { letterCaseFunctions } from "./letter-case.ts";
import { libraryFunctions, volatileFunctions } from "./library.ts";
import { listFunctions } from "./lists.ts";
import { logicFunctions } from "./logic.ts";
import { splittingFunctions } from "./splitting.ts";
import { textFunctions } from "./text.ts";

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
