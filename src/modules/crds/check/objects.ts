/** What a change of schema would do to the objects that a cluster has. */
import { messageOf } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { Crd } from "../api/crd.ts";
import { type CheckResult, type Finding, type Unverified, unverifiedIn } from "../api/finding.ts";
import { gradeFindings, objectEffectOf, type ScanResult } from "../impact/grade.ts";
import type { RuleEvaluator } from "../impact/validation.ts";
import { canPruneStored, pruningOnly, unservedStoredVersions, versionChecksOf } from "../impact/version-checks.ts";
import { listProgress, objectLister } from "../observe/objects.ts";
import { effectOf, ratchetingOf } from "../schema/ratcheting.ts";
import { type ScanOptions, scan } from "./scan.ts";

export interface CheckOptions {
  readonly isStrict?: boolean;
  readonly usesServerValidation?: boolean;
  /** Looks for pruned values alone. Findings of other kinds stay as `diff` gave them. */
  readonly lossesOnly?: boolean;
  readonly progress: (text: string) => void;
}

/** `list` may give the objects from elsewhere than the cluster. */
export async function checkObjects(
  client: Client,
  live: Crd,
  next: Crd,
  differences: readonly Finding[],
  { isStrict, usesServerValidation, lossesOnly, progress }: CheckOptions,
  list = objectLister(client, live),
): Promise<CheckResult> {
  if (differences.every(({ rule }) => rule === "cosmetic")) return { findings: differences, unverified: [] };
  const crd = next.metadata.name;
  const all = versionChecksOf(live, next, differences);
  const unserved = unservedStoredVersions(live, next, differences);
  const checks = lossesOnly ? pruningOnly(all) : all;
  const hasRules = [...checks.values()]
    .flat()
    .some(
      ({ validates, findings, affectedRules }) =>
        validates && [...findings, ...affectedRules].some(({ probe }) => probe?.cel),
    );
  const evaluate: RuleEvaluator | undefined = hasRules
    ? (await import("../schema/cel/evaluate.ts")).evaluateRule
    : undefined;
  const options = {
    list,
    evaluate,
    isStrict,
    ...(lossesOnly ? {} : ratchetingOf(await minorVersionOf(client))),
    keepsUndecided: usesServerValidation,
    onProgress: listProgress(live, progress),
  };
  // An unserved version matters only if the CRD has objects, so they are listed even if there is nothing to check.
  const [first] = all.keys();
  const isCounted = checks.size === 0 && unserved.length > 0 && first !== undefined;
  const scanned = await scan(isCounted ? new Map([[first, []]]) : checks, options);
  const { decided, problem } = usesServerValidation
    ? await decideOnServer(client, next, scanned, options)
    : { decided: scanned, problem: undefined };
  const { findings, unverified } = gradeFindings(crd, differences, decided, lossesOnly);
  const whole = (message: string): Unverified => unverifiedIn(crd, "", message);
  return {
    findings,
    unverified: [
      ...unverified,
      ...(problem === undefined ? [] : [whole(`the server could not be asked: ${problem}`)]),
      ...(all.size === 0 && (!lossesOnly || canPruneStored(live, next))
        ? [whole("no version is served, so its objects cannot be read")]
        : []),
      ...(scanned.objectCount > 0 ? unserved : []),
    ],
  };
}

async function decideOnServer(
  client: Client,
  next: Crd,
  scanned: ScanResult,
  options: ScanOptions,
): Promise<{ decided: ScanResult; problem?: string }> {
  if (scanned.undecided.length === 0) return { decided: scanned };
  try {
    const { invalid, remaining } = await (await import("./server-validate.ts")).validateOnServer(
      client,
      next,
      scanned.undecided,
    );
    const effects = [...scanned.effects, ...invalid.map((one) => objectEffectOf(one, effectOf(one), options))];
    return { decided: { ...scanned, effects, undecided: remaining } };
  } catch (error) {
    return { decided: scanned, problem: messageOf(error) };
  }
}

async function minorVersionOf(client: Client): Promise<number> {
  const { minor } = (await client.request({ method: "GET", path: "/version", action: "get the server's version" })) as {
    minor?: string;
  };
  return Number.parseInt(minor ?? "", 10);
}
