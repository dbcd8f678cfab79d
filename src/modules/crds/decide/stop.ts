/** Decides from a report whether a command goes ahead, and with which exit code it ends. */
import { type Finding, isAtLeast, type Report, type Severity } from "../api/finding.ts";

export interface Overrides {
  readonly allowDataLoss?: boolean;
  readonly allowInvalid?: boolean;
  readonly allowUnverified?: boolean;
}

/** Why a command did not do all that it was asked to, with the exit code for that. */
export interface Stop {
  readonly code: 1 | 3;
  readonly message: string;
}

export interface Outcome {
  readonly report: Report;
  readonly stop?: Stop;
}

/** The result of a command that only reports. */
export interface Checked {
  readonly report: Report;
  readonly exitCode: 0 | 1 | 3;
}

export function stopBeforeWriting(report: Report, allowed: Overrides): Stop | undefined {
  const objection = objectionTo(report, allowed);
  return (
    objection && {
      ...objection,
      message: [`Stopped before writing: ${objection.message}.`, ...stepsFor(report)].join("\n"),
    }
  );
}

/** The steps that the user must take before a version that may hold objects can be removed. */
function stepsFor({ findings }: Report): string[] {
  const commands = new Set(findings.flatMap(({ command }) => command ?? []));
  if (commands.size === 0) return [];
  const unserved = findings.filter(({ rule, ignored }) => rule === "version-removed" && !ignored);
  const waivers = [...new Set(unserved.map(({ crd }) => ` --ignore version-removed:${crd}`))].join("");
  const steps = [...commands, `Run this command again${waivers && ` with${waivers}`}`];
  return ["To get there:", ...steps.map((step, index) => `  ${index + 1}. ${step}`)];
}

/** Why nothing may be written, with the exit code. `undefined` if the command may go ahead. */
export function objectionTo({ findings, unverified }: Report, allowed: Overrides): Stop | undefined {
  const counted = findings.filter(({ ignored }) => !ignored);
  const isError = ({ severity, objects = [] }: Finding): boolean =>
    severity === "error" ||
    (severity === "loss" && objects.some(({ effect }) => effect === "invalid" || effect === "blocked"));
  if (findings.some(({ rule }) => rule === "server-refused")) return { code: 1, message: "the server refuses a CRD" };
  if (!allowed.allowDataLoss && counted.some(({ severity }) => isAtLeast(severity, "loss")))
    return { code: 1, message: "data would be lost; --allow-data-loss accepts that" };
  if (!allowed.allowInvalid && counted.some(isError))
    return { code: 1, message: "objects or clients would break; --allow-invalid accepts that" };
  if (!allowed.allowUnverified && unverified.some(({ ignored }) => !ignored))
    return { code: 3, message: "not everything could be checked; --allow-unverified accepts that" };
  return undefined;
}

interface AfterWriting {
  /** All the findings that arose after the check. */
  readonly late: Report;
  /** Those among them that come from reading the objects through the conversion webhook. */
  readonly ofWebhook: Report;
  readonly backupFailure: string | undefined;
}

/** Why a CRD that has been written may not stay. With exit code 1, it is to be rolled back. */
export function stopAfterWriting(
  name: string,
  { late, ofWebhook, backupFailure }: AfterWriting,
  allowed: Overrides,
): Stop | undefined {
  const stop = (code: Stop["code"], why: string): Stop => ({ code, message: `${name} was written, but ${why}.` });
  // `--allow-data-loss` relies on the backup having the values, so it does not excuse a failed backup.
  if (backupFailure)
    return stop(1, `objects that were written meanwhile were not added to the backup: ${backupFailure}`);
  const advice = "check its address and CA bundle, or give the release that brings it as the input";
  if (ofWebhook.findings.some(({ rule }) => rule === "webhook-unreachable"))
    return stop(1, `its conversion webhook does not work; ${advice}`);
  const objection = objectionTo(late, allowed);
  return objection && stop(objection.code, objection.message);
}

/** One stop for all the CRDs that failed after they were written, with the lowest exit code. */
export function combineStops(stops: readonly Stop[], crdCount: number): Stop | undefined {
  const [worst] = stops.toSorted((a, b) => a.code - b.code);
  const rest = crdCount > 1 ? ["Other CRDs that are not named above were not written."] : [];
  return worst && { code: worst.code, message: [...stops.map(({ message }) => message), ...rest].join("\n") };
}

export function exitCodeOf({ findings, unverified }: Report, failOn: Severity): 0 | 1 | 3 {
  if (findings.some(({ severity, ignored }) => !ignored && isAtLeast(severity, failOn))) return 1;
  return unverified.some(({ ignored }) => !ignored) ? 3 : 0;
}
