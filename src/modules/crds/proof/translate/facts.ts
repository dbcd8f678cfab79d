/** What the old schema says of the places that a question touches. */
import { rulesOf } from "../../api/schema.ts";
import { and, type Formula, not, or } from "../logic/formula.ts";
import { isSet, type Place, viewOf } from "../logic/locations.ts";
import { judgesOnlyUpdates } from "./expressions.ts";
import { fitting, implied } from "./keywords.ts";
import { outcomeOfRule } from "./rules.ts";

/** To state the facts of one place may name more places, whose facts are then stated too. */
export function factsUnder(top: Place): Formula {
  const [keywords, rules] = [[] as Formula[], [] as Formula[]];
  const visit = (place: Place): void => {
    if (place.exists === false) return;
    const view = viewOf(place);
    keywords.push(or(not(place.exists), and(fitting(view, place.schema), implied(view))));
    const always = rulesOf(place.schema).filter((rule) => !judgesOnlyUpdates(rule));
    rules.unshift(...always.map((rule) => or(not(isSet(place)), outcomeOfRule(rule, view).yes)));
    // A rule names only places beneath its own.
    for (const child of place.children.values()) visit(child);
    if (place.stored) visit(place.stored);
  };
  visit(top);
  return and(...keywords, ...rules);
}
