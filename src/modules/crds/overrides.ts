import { type Finding, isAtLeast, type Report } from "./finding.ts";

export interface Overrides {
  readonly allowDataLoss?: boolean;
  readonly allowInvalid?: boolean;
  readonly allowUnverified?: boolean;
}

/** Why nothing may be written, with the exit code for that; `undefined` if the report leaves the way clear. */
export function objectionTo(
  { findings, unverified }: Report,
  allowed: Overrides,
): { code: 1 | 3; message: string } | undefined {
  const counted = findings.filter(({ ignored }) => !ignored);
  const isError = ({ severity, objects = [] }: Finding): boolean =>
    severity === "error" || objects.some(({ effect }) => effect === "invalid" || effect === "blocked");
  if (findings.some(({ rule }) => rule === "server-refused")) return { code: 1, message: "the server refuses a CRD" };
  if (!allowed.allowDataLoss && counted.some(({ severity }) => isAtLeast(severity, "loss")))
    return { code: 1, message: "data would be lost; --allow-data-loss accepts that" };
  if (!allowed.allowInvalid && counted.some(isError))
    return { code: 1, message: "objects or clients would break; --allow-invalid accepts that" };
  if (!allowed.allowUnverified && unverified.some(({ ignored }) => !ignored))
    return { code: 3, message: "not everything could be checked; --allow-unverified accepts that" };
  return undefined;
}
