/** What the old schema says of the places that a question touches. */
import { rulesOf } from "../../api/schema.ts";
import { and, type Formula, not, or } from "../logic/formula.ts";
import { isSet, type Location, viewOf } from "../logic/locations.ts";
import { judgesOnlyUpdates } from "./expressions.ts";
import { fitting, implied } from "./keywords.ts";
import { outcomeOfRule } from "./rules.ts";

/** To state the facts of one place may name more places, whose facts are then stated too. */
export function factsUnder(top: Location): Formula {
  const [keywords, rules] = [[] as Formula[], [] as Formula[]];
  const visit = (location: Location): void => {
    if (location.exists === false) return;
    const view = viewOf(location);
    keywords.push(or(not(location.exists), and(fitting(view, location.schema), implied(view))));
    const always = rulesOf(location.schema).filter((rule) => !judgesOnlyUpdates(rule));
    rules.unshift(...always.map((rule) => or(not(isSet(location)), outcomeOfRule(rule, view).yes)));
    // A rule names only places beneath its own.
    for (const child of location.children.values()) visit(child);
    if (location.stored) visit(location.stored);
  };
  visit(top);
  return and(...keywords, ...rules);
}
