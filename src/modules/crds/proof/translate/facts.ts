/** Translates what the old schema guarantees about the locations in a goal. */
import { rulesOf } from "../../api/schema.ts";
import { and, type Formula, not, or } from "../logic/formula.ts";
import { isSet, type Location, viewOf } from "../logic/locations.ts";
import { judgesOnlyUpdates } from "./expressions.ts";
import { fitting, implied } from "./keywords.ts";
import { outcomeOfRule } from "./rules.ts";

/** Translating one location may add more locations, which are then translated too. */
export function factsUnder(top: Location): Formula {
  const [keywords, rules] = [[] as Formula[], [] as Formula[]];
  const visit = (location: Location): void => {
    if (location.exists === false) return;
    const view = viewOf(location);
    keywords.push(or(not(location.exists), and(fitting(view, location.schema), implied(view))));
    const always = rulesOf(location.schema).filter((rule) => !judgesOnlyUpdates(rule));
    rules.unshift(...always.map((rule) => or(not(isSet(location)), outcomeOfRule(rule, view).yes)));
    // A rule refers only to locations beneath its own.
    for (const child of location.children.values()) visit(child);
    if (location.stored) visit(location.stored);
  };
  visit(top);
  return and(...keywords, ...rules);
}
