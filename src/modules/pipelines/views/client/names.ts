/** How the command line names a view. */

import { nearest } from "../../../../formats/text.ts";
import { viewGroup } from "../store.ts";

export interface ViewName {
  readonly operator: string;
  readonly kind: string;
  readonly apiVersion: string;
  readonly resource: string;
}

export function shortName({ resource, operator }: ViewName): string {
  return `${resource}.${operator}`;
}

/** `text` is KIND, KIND.OPERATOR, or the whole name that kubectl takes. */
export function chooseView(text: string, views: readonly ViewName[]): ViewName {
  const spellings = (view: ViewName): string[] => [
    view.resource,
    shortName(view),
    `${view.resource}.${viewGroup(view.operator)}`,
  ];
  const matching = views.filter((view) => spellings(view).includes(text.toLowerCase()));
  const [view] = matching;
  if (matching.length > 1)
    throw new Error(`several Operators have ${text}; use ${matching.map(shortName).join(" or ")}`);
  if (view !== undefined) return view;
  const near = nearest(text, views.flatMap(spellings));
  throw new Error(`there is no view ${text}; ${near ? `did you mean ${near}?` : "keelson view get lists them"}`);
}
