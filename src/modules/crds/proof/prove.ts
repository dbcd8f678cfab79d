/** Proves each validation change harmless, refutes it with a witness, or says that it could do neither. */
import type { Json } from "../../../formats/json.ts";
import { briefJson } from "../api/change.ts";
import { type Crd, versionOf } from "../api/crd.ts";
import type { Finding, Probe, Rule } from "../api/finding.ts";
import { rulesOf, typeOf } from "../api/schema.ts";
import { effectiveSchema } from "./effective-schema.ts";
import { holdsForAll } from "./enumerate.ts";
import { type Goal, goalOf, type SchemaPair } from "./goal.ts";
import { hasUnfitBound } from "./logic/fits.ts";
import { and, modelsOf } from "./logic/formula.ts";
import { typedAlike, typeIn } from "./logic/locations.ts";
import { solve } from "./logic/solver.ts";
import { judgesOnlyUpdates } from "./translate/expressions.ts";
import { refusedUpdate, targetIn, witnessTo } from "./witness.ts";

/** These do more than refuse values: they change what clients read, how writes merge or what is kept. */
const neverHarmless: readonly Rule[] = ["type-changed", "merge-type-changed", "preserve-narrowed"];
const maxWork = 100_000;
const undecided = "that it accepts all it did before is neither proved nor refuted";

export function proverOf(old: Crd, next: Crd): (finding: Finding) => Finding {
  const roots = new Map<string, SchemaPair | undefined>();
  return (finding) => {
    const { version, probe } = finding;
    if (!roots.has(version)) roots.set(version, rootsOf(old, next, version));
    const root = roots.get(version);
    const goal = probe && root && goalFor(probe, root);
    return (goal && proveOrRefute(finding, goal)) ?? { ...finding, message: `${finding.message}; ${undecided}` };
  };
}

function rootsOf(old: Crd, next: Crd, name: string): SchemaPair | undefined {
  const [from, to] = [versionOf(old, name), versionOf(next, name)];
  return from && to && { old: effectiveSchema(old, from), next: effectiveSchema(next, to) };
}

/** Where no old value has the new type, the type refuses them all, and no keyword beside it is called harmless. */
function goalFor(probe: Probe, root: SchemaPair): Goal | undefined {
  const goal = goalOf(probe, root);
  if (!goal) return undefined;
  const type = typeIn(goal.target.next);
  const canKeepItsType = solve(typeOf(goal.target.old), [{ test: type, passes: true }]) !== undefined;
  return canKeepItsType ? goal : goalOf({ at: probe.at, constraints: type }, root);
}

function proveOrRefute(finding: Finding, goal: Goal): Finding | undefined {
  const { rule, message } = finding;
  const { at, cel } = goal.probe;
  if (!neverHarmless.includes(rule) && isHarmless(goal)) {
    const proved = `${message}, and accepts all that was valid`;
    return { ...finding, rule: "loosened", severity: "info", message: proved, probe: { at, withoutProof: finding } };
  }
  const shown = (whole: Json): string => briefJson(targetIn(whole, goal));
  if (cel && judgesOnlyUpdates(cel.rule)) {
    const update = refusedUpdate(goal);
    return update && { ...finding, message: `${message} refuses an update from ${update.map(shown).join(" to ")}` };
  }
  const whole = witnessTo(goal);
  return whole === undefined ? undefined : { ...finding, witness: targetIn(whole, goal) };
}

function isHarmless({ refusal, facts, target, chain, probe }: Goal): boolean {
  // A new format can change what an unchanged rule sees.
  const isRetyped = !typedAlike(target.old, target.next) && chain.some(({ next }) => rulesOf(next).length > 0);
  // A null that used to be dropped now comes before the enum, which refuses it.
  const isNullRefused = probe.constraints?.enum && target.next.nullable && !target.old.nullable;
  if ((probe.constraints?.format && isRetyped) || isNullRefused || hasUnfitBound(target.next)) return false;
  const budget = { work: maxWork };
  if (modelsOf(and(refusal, facts), budget).next().done && budget.work > 0) return true;
  return probe.cel !== undefined && holdsForAll(probe.cel.rule, target);
}
