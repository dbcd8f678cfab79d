/** Settles each error about a value: harmless, shown by a witness, or neither. */
import type { Json } from "../../../formats/json.ts";
import { brief } from "../api/change.ts";
import { type Crd, versionOf } from "../api/crd.ts";
import type { Finding, Probe, Rule } from "../api/finding.ts";
import { rulesOf, typeOf } from "../api/schema.ts";
import { servedSchema } from "./effective-schema.ts";
import { holdsForAll } from "./enumerate.ts";
import { type Pair, type Question, questionOf } from "./goal.ts";
import { hasUnfitBound } from "./logic/fits.ts";
import { and, modelsOf } from "./logic/formula.ts";
import { typedAlike, typeIn } from "./logic/locations.ts";
import { valueFor } from "./logic/solver.ts";
import { judgesOnlyUpdates } from "./translate/expressions.ts";
import { refusedUpdate, siteIn, witnessTo } from "./witness.ts";

/** These do more than refuse values: they change what clients read, how writes merge or what is kept. */
const neverHarmless: readonly Rule[] = ["type-changed", "merge-type-changed", "preserve-narrowed"];
const maxWork = 100_000;
const undecided = "that it accepts all it did before is neither proved nor refuted";

export function proverOf(old: Crd, next: Crd): (finding: Finding) => Finding {
  const roots = new Map<string, Pair | undefined>();
  return (finding) => {
    const { version, probe } = finding;
    if (!roots.has(version)) roots.set(version, rootsOf(old, next, version));
    const root = roots.get(version);
    const question = probe && root && questionFor(probe, root);
    return (question && settled(finding, question)) ?? { ...finding, message: `${finding.message}; ${undecided}` };
  };
}

function rootsOf(old: Crd, next: Crd, name: string): Pair | undefined {
  const [from, to] = [versionOf(old, name), versionOf(next, name)];
  return from && to && { old: servedSchema(old, from), next: servedSchema(next, to) };
}

/** Where no old value has the new type, the type refuses them all, and no keyword beside it is called harmless. */
function questionFor(probe: Probe, root: Pair): Question | undefined {
  const question = questionOf(probe, root);
  if (!question) return undefined;
  const type = typeIn(question.site.next);
  const canKeepItsType = valueFor(typeOf(question.site.old), [{ test: type, passes: true }]) !== undefined;
  return canKeepItsType ? question : questionOf({ at: probe.at, demands: type }, root);
}

function settled(finding: Finding, question: Question): Finding | undefined {
  const { rule, message } = finding;
  const { at, cel } = question.probe;
  if (!neverHarmless.includes(rule) && isHarmless(question)) {
    const proved = `${message}, and accepts all that was valid`;
    return { ...finding, rule: "loosened", severity: "info", message: proved, probe: { at, unproved: finding } };
  }
  const shown = (whole: Json): string => brief(siteIn(whole, question));
  if (cel && judgesOnlyUpdates(cel.rule)) {
    const update = refusedUpdate(question);
    return update && { ...finding, message: `${message} refuses an update from ${update.map(shown).join(" to ")}` };
  }
  const whole = witnessTo(question);
  return whole === undefined ? undefined : { ...finding, witness: siteIn(whole, question) };
}

function isHarmless({ refusal, facts, site, chain, probe }: Question): boolean {
  // A new format can change what an unchanged rule sees.
  const isRetyped = !typedAlike(site.old, site.next) && chain.some(({ next }) => rulesOf(next).length > 0);
  // A null that used to be dropped now comes before the enum, which refuses it.
  const isNullRefused = probe.demands?.enum && site.next.nullable && !site.old.nullable;
  if ((probe.demands?.format && isRetyped) || isNullRefused || hasUnfitBound(site.next)) return false;
  const budget = { work: maxWork };
  if (modelsOf(and(refusal, facts), budget).next().done && budget.work > 0) return true;
  return probe.cel !== undefined && holdsForAll(probe.cel.rule, site);
}
